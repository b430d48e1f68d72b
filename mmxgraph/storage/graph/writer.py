"""Writing relations, facts and proxy links, and deleting a stored graph."""

from collections.abc import Mapping
from itertools import batched

import numpy as np

from mmxgraph.core.graph.knowledge_graph import SPLIT_COLUMN, IntArray, KnowledgeGraph
from mmxgraph.core.graph.triples import SPLITS
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.storage.client import Neo4jClient, Record
from mmxgraph.storage.graph.codec import encode_relation
from mmxgraph.storage.graph.identifiers import assign_identifiers, assign_property_keys

NODE_BATCH_SIZE = 2_000  # per transaction; small enough for a server with little memory


def delete_graph(client: Neo4jClient, scaling: ScalingConfig) -> None:
    """Delete all of mmxgraph's nodes and their relationships, except the metadata node."""
    batch_sizes = {"delete_relationships": scaling.fact_write_batch_size, "delete_nodes": NODE_BATCH_SIZE}
    with track_progress("Deleting the stored graph"):
        for query_name, batch_size in batch_sizes.items():
            while client.run_write(query_name, batch_size=batch_size)[0]["num_deleted"]:
                pass


def write_relations(client: Neo4jClient, graph: KnowledgeGraph, stored_types: Mapping[str, str] = {}) -> dict[str, str]:
    """Write the relation nodes, and return the relationship type of each relation id, which extends `stored_types`."""
    types = assign_identifiers((relation.id for relation in graph.relations), stored_types)
    relations = [encode_relation(relation, index, types[relation.id]) for index, relation in enumerate(graph.relations)]
    client.run_write("merge_relations", relations=relations)
    return types


def write_facts(
    client: Neo4jClient,
    graph: KnowledgeGraph,
    fact_indices: IntArray,
    relationship_types: Mapping[str, str],
    scaling: ScalingConfig,
) -> None:
    """Create the relationships of `graph.facts[fact_indices]`.

    Facts are sorted by head, and batches keep that order, so that a transaction locks and touches fewer nodes.
    """
    property_keys = assign_property_keys(graph)

    def encode_group(indices: IntArray) -> Record:
        heads, relations, tails, splits = graph.facts[indices].T
        relation_id = graph.relations[relations[0]].id
        rows = zip(*(graph.fact_properties[column][indices] for column in property_keys), strict=True)
        return {
            "type": relationship_types[relation_id],
            "relation": relation_id,
            "split": SPLITS[splits[0]],
            "heads": heads.tolist(),
            "tails": tails.tolist(),
            "properties": [
                {key: text for key, text in zip(property_keys.values(), row, strict=True) if text} for row in rows
            ],
        }

    with track_progress("Writing facts", len(fact_indices)) as advance:
        for start in range(0, len(fact_indices), scaling.fact_write_batch_size):
            batch = fact_indices[start : start + scaling.fact_write_batch_size]
            group_keys = graph.facts[batch, 1] * len(SPLITS) + graph.facts[batch, SPLIT_COLUMN]  # relation and split
            order = group_keys.argsort(stable=True)
            _, group_starts = np.unique(group_keys[order], return_index=True)
            groups = np.split(batch[order], group_starts[1:])
            client.run_write("create_facts", groups=[encode_group(indices) for indices in groups])
            advance(len(batch))


def write_proxy_links(client: Neo4jClient, num_entities: int, *, link: bool) -> None:
    """Link each proxy node to the user's node by an MMX_STANDS_FOR relationship, or remove these links."""
    for indices in batched(range(num_entities), NODE_BATCH_SIZE, strict=False):
        client.run_write("set_proxy_links", indices=indices, link=link)
