"""Reading the user's nodes and relationships as a `KnowledgeGraph`. Nothing is written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmxgraph.core.errors import DataFormatError, StorageError
from mmxgraph.core.graph.builder import MAX_CELL_CHARACTERS, GraphBuilder
from mmxgraph.core.graph.knowledge_graph import TRAIN, IntArray, KnowledgeGraph
from mmxgraph.core.graph.snapshot import ABSENT, find_keys
from mmxgraph.core.types.results import LabelMapping
from mmxgraph.core.utils.formatting import format_cell
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.storage.attach.config import AttachConfig, AttachOverrides
from mmxgraph.storage.attach.schema_inference import infer_label_mappings, select_relationship_types
from mmxgraph.storage.client import Neo4jClient
from mmxgraph.storage.graph.codec import encode_source_node, wrap_in_list

HEAD_BATCH_SIZE = 5_000  # nodes per query for their outgoing relationships
MAX_READ_ATTEMPTS = 5
MAX_SHOWN_KEY_LENGTH = 80


@dataclass(frozen=True)
class SourceGraph:
    graph: KnowledgeGraph  # not split yet, and with image paths as the database has them
    label_mappings: list[LabelMapping]


class _SourceNode(NamedTuple):
    node_id: int  # Neo4j's internal id
    element_id: str
    labels: list[str]
    key_label: str  # of the mapping that supplies `key_value`
    key_value: Any
    name: Any
    text: Any
    image: Any


class _RelationshipGroup(NamedTuple):
    type: str
    is_negated: bool
    endpoint_ids: IntArray  # (2, num_relationships): internal ids of heads and tails


def read_source_graph(source: Neo4jClient, config: AttachConfig, overrides: AttachOverrides) -> SourceGraph:
    """Read the graph as `config` selects it. `overrides` are merged into `config` already, and are only validated."""
    warnings: list[str] = []
    with track_progress("Reading the schema"):
        mappings = infer_label_mappings(source, config, overrides, warnings)
        relationship_types = set(select_relationship_types(source, config))
    nodes, groups = _read_consistently(source, mappings, relationship_types)
    builder = GraphBuilder()
    nodes = _add_nodes(builder, nodes)
    _add_relationships(builder, groups, np.array([node.node_id for node in nodes], np.int64))
    if not builder.num_facts:
        raise DataFormatError(
            "No relationship joins two of the nodes that are read.", hint="See `mmxgraph attach --dry-run`, and --key."
        )
    builder.resolve_ids()
    if not config.image_directory and any(builder.images.values()):
        builder.images.clear()
        image_keys = ", ".join(sorted({mapping.picture for mapping in mappings if mapping.picture}))
        warnings.append(f"The images in the property {image_keys} are not read. Give their directory with --pictures.")
    graph = builder.build(Path(config.image_directory), None)

    key_properties = {mapping.label: mapping.key for mapping in mappings}
    source_nodes = [
        encode_source_node(node.element_id, key_properties[node.key_label], node.key_value)
        for node in (nodes[builder.entities[entity.id]] for entity in graph.entities)
    ]
    return SourceGraph(replace(graph, source_nodes=source_nodes, warnings=warnings + graph.warnings), mappings)


def _read_consistently(
    source: Neo4jClient, mappings: Sequence[LabelMapping], relationship_types: set[str]
) -> tuple[list[_SourceNode], list[_RelationshipGroup]]:
    """Read nodes and relationships so that no relationship is assigned to the wrong node.

    Neo4j has no snapshot isolation, and reuses the ids of deleted nodes. So if any transaction was committed meanwhile,
    the nodes are read again: deleted nodes are omitted, and an id with another key restarts the reading.
    """
    for _ in range(MAX_READ_ATTEMPTS):
        source.run_source_read("ping")
        transaction = source.last_transaction
        nodes = _read_nodes(source, mappings)
        groups = _read_relationships(source, sorted(node.node_id for node in nodes), relationship_types)
        if source.last_transaction == transaction:
            return nodes, groups
        current_keys = {node.node_id: (node.key_label, node.key_value) for node in _read_nodes(source, mappings)}
        nodes = [node for node in nodes if node.node_id in current_keys]
        if all(current_keys[node.node_id] == (node.key_label, node.key_value) for node in nodes):
            return nodes, groups
    raise StorageError(
        f"Nodes were replaced during each of {MAX_READ_ATTEMPTS} reads of the database.", hint="Try again later."
    )


def _read_nodes(source: Neo4jClient, mappings: Sequence[LabelMapping]) -> list[_SourceNode]:
    parameters = [
        {
            "label": mapping.label,
            "key": mapping.key,
            "name": mapping.name,
            "text": mapping.text,
            "image": mapping.picture,
        }
        for mapping in mappings
    ]
    with track_progress("Reading nodes"):
        return [_SourceNode(**record) for record in source.run_source_read("nodes", mappings=parameters)]


def _read_relationships(
    source: Neo4jClient, node_ids: list[int], relationship_types: set[str]
) -> list[_RelationshipGroup]:
    groups = []
    with track_progress("Reading relationships", len(node_ids)) as advance:
        for batch in batched(node_ids, HEAD_BATCH_SIZE, strict=False):
            for record in source.run_source_read("relationships", node_ids=batch):
                if record["type"] in relationship_types:
                    endpoint_ids = np.array([record["head_ids"], record["tail_ids"]], np.int64)
                    groups.append(_RelationshipGroup(record["type"], record["is_negated"], endpoint_ids))
            advance(len(batch))
    return groups


def _add_nodes(builder: GraphBuilder, nodes: list[_SourceNode]) -> list[_SourceNode]:
    """Add the nodes that have a key, and return them in the order of the builder's indices."""
    added_nodes = []
    keyless_counts = Counter[str]()
    for node in nodes:
        if not (key := format_cell(node.key_value)):
            keyless_counts[":".join(sorted(node.labels))] += 1
            continue
        if (node.key_label, key) in builder.entities:
            raise DataFormatError(
                f"Two nodes of {node.key_label} have the key '{key[:MAX_SHOWN_KEY_LENGTH]}'.",
                hint=f"Name another: --key '{node.key_label}=PROPERTY'",
            )
        index = builder.entities[node.key_label, key]
        added_nodes.append(node)
        builder.types[index] = set(node.labels)
        if name := format_cell(wrap_in_list(node.name)[:1]).strip():
            builder.names[index] = name[:MAX_CELL_CHARACTERS]
        builder.descriptions[index] = "\n".join(map(format_cell, wrap_in_list(node.text)))[:MAX_CELL_CHARACTERS]
        builder.images[index] += filter(None, map(format_cell, wrap_in_list(node.image)))
    builder.warnings += [
        f"Nodes of {labels} that are left out for having no key: {count:,}."
        for labels, count in sorted(keyless_counts.items())
    ]
    return added_nodes


def _add_relationships(builder: GraphBuilder, groups: list[_RelationshipGroup], node_ids: IntArray) -> None:
    """Add the relationships between the nodes `node_ids`, whose positions are the builder's entity indices."""
    endpoint_ids = np.concatenate([np.empty((2, 0), np.int64), *(group.endpoint_ids for group in groups)], axis=1)
    group_stops = np.cumsum([group.endpoint_ids.shape[1] for group in groups])
    endpoints = np.split(find_keys(node_ids, endpoint_ids), group_stops, axis=1)[:-1]
    skipped_counts = Counter[str]()
    for group, (heads, tails) in zip(groups, endpoints, strict=True):
        has_head = heads != ABSENT
        if group.is_negated:
            skipped_counts["being negated"] += int(np.count_nonzero(has_head))
            continue
        skipped_counts["leading to a node that is not read"] += int(np.count_nonzero(has_head & (tails == ABSENT)))
        is_fact = has_head & (tails != ABSENT)
        if is_fact.any():
            builder.add_facts(
                [heads[is_fact], builder.relations[group.type], tails[is_fact], TRAIN], file="The database"
            )
    builder.warnings += [
        f"Relationships left out for {reason}: {count:,}." for reason, count in sorted(skipped_counts.items()) if count
    ]
