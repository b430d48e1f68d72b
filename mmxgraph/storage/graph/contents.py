"""Reading the current contents of a stored graph, with all edits that were made in Cypher."""

import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmxgraph.core.graph.knowledge_graph import SPLIT_COLUMN, UNASSIGNED, IntArray, KnowledgeGraph
from mmxgraph.core.graph.metadata import GraphMetadata
from mmxgraph.core.graph.snapshot import ABSENT, Snapshot, encode_facts
from mmxgraph.core.graph.splitting import join_twin_splits
from mmxgraph.core.graph.triples import SPLITS, Entity, Relation, TripleCodec
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.utils.formatting import format_cell
from mmxgraph.storage.client import NUM_READ_THREADS, Neo4jClient
from mmxgraph.storage.graph.codec import EntityRecord, decode_entity, decode_relation

logger = logging.getLogger(__name__)

UNKNOWN_IMAGE_DIGEST = "unknown"  # format 1 stored none


@dataclass(frozen=True, eq=False)
class StoredContents:
    """The arrays have one row per relationship, so they may repeat a fact of `graph`."""

    graph: KnowledgeGraph
    entity_records: list[EntityRecord]
    facts: IntArray  # (num_relationships, 4), in the indices of `graph`; a new relationship's split is UNASSIGNED
    internal_ids: IntArray  # (num_relationships, 3): Neo4j's ids of the relationship, its head and its tail
    is_complete: NDArray[np.bool_]  # (num_relationships,): whether it has the properties `relation` and `split`
    relationship_types: dict[str, str]  # by relation id
    errors: list[str]  # edits that have no clear meaning

    @property
    def has_repeated_facts(self) -> bool:
        return len(self.facts) > len(self.graph.facts)

    @property
    def is_streamable(self) -> bool:
        return bool(self.is_complete.all()) and not self.has_repeated_facts

    @property
    def entity_ids(self) -> set[str]:
        """The ids of all entity nodes, including those that have left the graph."""
        return {record.id for record in self.entity_records}

    def get_entities_by_id(self) -> dict[str, Entity]:
        """Return the entities of all entity nodes, including those that have left the graph."""
        return {record.id: record.to_entity() for record in self.entity_records}


class _RelationshipGroup(NamedTuple):
    """Relationships with the same type and the same values of `relation` and `split`, which may be of any type."""

    type: str
    relation: object
    split: object
    internal_ids: IntArray  # as in StoredContents
    endpoints: IntArray  # (num_relationships, 2): entity indices of head and tail


def read_entity_records(client: Neo4jClient, *, include_new: bool) -> list[EntityRecord]:
    """Return all entity nodes; with `include_new`, also the nodes that the user has created with the label Entity."""
    return [EntityRecord(**record) for record in client.run_read("entity_records", include_new=include_new)]


def read_contents(
    client: Neo4jClient, metadata: GraphMetadata, snapshot: Snapshot | None, scaling: ScalingConfig
) -> StoredContents:
    """Read the whole graph.

    An entity is a node with an index or, in an editable graph, with the label Entity. Any relationship between two
    entities is a fact.
    """
    logger.debug("Scanning the stored graph")
    records = read_entity_records(client, include_new=metadata.origin.is_editable)
    errors: list[str] = []
    nodes = sorted(_select_entities(records, errors), key=lambda node: node[0].id)
    entities = [entity for entity, _ in nodes]
    node_ids = np.array([record.node_id for _, record in nodes], np.int64)
    groups = _read_relationships(client, metadata, node_ids, scaling) if metadata.origin.stores_facts else []

    relation_nodes = [record["properties"] for record in client.run_read("relation_records")]
    relationship_types = {node["id"]: node["type"] for node in relation_nodes}
    group_relation_ids = _resolve_relations(groups, relationship_types, errors)
    relations_by_id = {relation_id: Relation(relation_id, relation_id) for relation_id in group_relation_ids}
    relations_by_id |= {node["id"]: decode_relation(node) for node in relation_nodes if node.get("row") is not None}
    relations = [relations_by_id[relation_id] for relation_id in sorted(relations_by_id)]
    relation_indices = {relation.id: index for index, relation in enumerate(relations)}
    facts, internal_ids, is_complete = _stack_groups(groups, [relation_indices[id_] for id_ in group_relation_ids])

    # Of a repeated fact, the relationship in the earliest split counts.
    codec = TripleCodec(len(entities), len(relations))
    sorted_facts = facts[facts[:, SPLIT_COLUMN].argsort(stable=True)]
    _, first_indices = np.unique(encode_facts(sorted_facts, codec, relations), return_index=True)
    distinct_facts = sorted_facts[first_indices]
    splits = distinct_facts[:, SPLIT_COLUMN]
    if UNASSIGNED in splits:
        splits = join_twin_splits(distinct_facts, codec, splits)

    image_digests = {
        entity.id: record.image_digest or UNKNOWN_IMAGE_DIGEST
        for entity, record in nodes
        if entity.images and (snapshot is None or snapshot.has_same_attribute(entity.id, entity, "images"))
    }
    graph = KnowledgeGraph(
        entities=entities,
        relations=relations,
        facts=distinct_facts,
        image_directory=Path(metadata.image_directory),
        warnings=[],
        stored_image_digests=image_digests,
    )
    return StoredContents(
        graph=replace(graph.with_splits(splits), layout=metadata.layout, columns=metadata.columns),
        entity_records=records,
        facts=facts,
        internal_ids=internal_ids,
        is_complete=is_complete,
        relationship_types=relationship_types,
        errors=errors,
    )


def _select_entities(records: list[EntityRecord], errors: list[str]) -> list[tuple[Entity, EntityRecord]]:
    """Return the nodes that belong to the graph, and append a message to `errors` for each invalid id."""
    id_counts = Counter(format_cell(record.id) for record in records)
    selected = []
    for record in records:
        if record.labels and "Entity" not in record.labels:  # it has left the graph
            continue
        properties = record.properties
        if record.is_user_created and not properties["types"]:
            properties = properties | {"types": sorted(set(record.labels or ()) - {"Entity"})}
        entity = decode_entity(properties)
        if entity.id and entity.id == record.id and id_counts[entity.id] == 1:
            selected.append((entity, record))
        else:
            errors.append(f"a node :Entity has the id {record.id!r}, and needs a string that no other has")
    return selected


def _read_relationships(
    client: Neo4jClient, metadata: GraphMetadata, node_ids: IntArray, scaling: ScalingConfig
) -> list[_RelationshipGroup]:
    """Read the relationships between the nodes `node_ids`, whose positions are the entity indices."""
    index_by_node_id = np.full(int(node_ids.max(initial=0)) + 2, ABSENT)  # the last element serves all larger ids
    index_by_node_id[node_ids] = np.arange(len(node_ids))

    def read_batch(head_ids: tuple[int, ...]) -> list[_RelationshipGroup]:
        groups = []
        for record in client.run_read("fact_records", node_ids=head_ids):
            internal_ids = np.array([record["relationship_ids"], record["head_ids"], record["tail_ids"]], np.int64).T
            endpoints = index_by_node_id[internal_ids[:, 1:].clip(max=len(index_by_node_id) - 1)]
            is_fact = endpoints[:, 1] != ABSENT
            if is_fact.any():
                groups.append(
                    _RelationshipGroup(
                        type=record["type"],
                        relation=record["relation"],
                        split=record["split"],
                        internal_ids=internal_ids[is_fact],
                        endpoints=endpoints[is_fact],
                    )
                )
        return groups

    num_entities = metadata.num_entities
    batch_size = max(1, num_entities * scaling.fact_scan_batch_size // max(metadata.num_facts, num_entities, 1))
    with ThreadPoolExecutor(NUM_READ_THREADS) as pool:
        results = pool.map(read_batch, batched(node_ids.tolist(), batch_size, strict=False))
        return [group for groups in results for group in groups]


def _resolve_relations(
    groups: list[_RelationshipGroup], relationship_types: dict[str, str], errors: list[str]
) -> list[str]:
    """Return the relation id of each group, adding new relations to `relationship_types` and conflicts to `errors`."""
    relation_ids = {relationship_type: id_ for id_, relationship_type in relationship_types.items()}
    for group in groups:
        if group.type not in relation_ids:
            new_id = group.type
            if isinstance(group.relation, str) and group.relation and group.relation not in relationship_types:
                new_id = group.relation
            if stored_type := relationship_types.get(new_id):
                errors.append(
                    f"the relation '{new_id}' is stored as :{stored_type}, and a relationship has the type "
                    f":{group.type}"
                )
            relation_ids[group.type] = new_id
            relationship_types.setdefault(new_id, group.type)
        subject = f"a relationship :{group.type}"
        if group.relation not in (None, relation_ids[group.type]):
            errors.append(f"{subject} has the `relation` {group.relation!r}, which is not '{relation_ids[group.type]}'")
        if group.split not in (None, *SPLITS):
            errors.append(f"{subject} has the `split` {group.split!r}, which is not {', '.join(SPLITS)}")
    return [relation_ids[group.type] for group in groups]


def _stack_groups(
    groups: list[_RelationshipGroup], relation_indices: list[int]
) -> tuple[IntArray, IntArray, NDArray[np.bool_]]:
    """Return `facts`, `internal_ids` and `is_complete` of `StoredContents`, given each group's relation index."""
    facts = [np.empty((0, 4), np.int64)]
    internal_ids = [np.empty((0, 3), np.int64)]
    is_complete = [np.empty(0, np.bool_)]
    for group, relation in zip(groups, relation_indices, strict=True):
        split = SPLITS.index(group.split) if group.split in SPLITS else UNASSIGNED
        heads, tails = group.endpoints.T
        facts.append(np.stack(np.broadcast_arrays(heads, relation, tails, split), axis=1))
        internal_ids.append(group.internal_ids)
        is_complete.append(np.full(len(heads), group.relation is not None and split != UNASSIGNED))
    return np.concatenate(facts), np.concatenate(internal_ids), np.concatenate(is_complete)
