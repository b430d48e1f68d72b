"""Creating a stored graph, or updating one by writing only what differs. The caller writes the final metadata."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mmxgraph.core.graph.knowledge_graph import KnowledgeGraph
from mmxgraph.core.graph.metadata import GraphMetadata, GraphState
from mmxgraph.core.graph.snapshot import Snapshot, get_snapshot_path
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.storage.client import Neo4jClient
from mmxgraph.storage.explanations.catalog import delete_explanations, read_explanation_ids
from mmxgraph.storage.graph.contents import StoredContents, read_contents
from mmxgraph.storage.graph.entity_diff import EntityDiff
from mmxgraph.storage.graph.fact_diff import FactDiff
from mmxgraph.storage.graph.freshness import read_revision
from mmxgraph.storage.graph.metadata import write_metadata
from mmxgraph.storage.graph.writer import delete_graph, write_facts, write_relations
from mmxgraph.storage.property_prefix import ATTACHED_PREFIX
from mmxgraph.storage.schema import create_schema


@dataclass(frozen=True)
class PreviousGraph:
    metadata: GraphMetadata
    revision: str  # from before `contents` was read
    snapshot: Snapshot | None
    contents: StoredContents


@dataclass(frozen=True)
class GraphUpdate:
    previous: PreviousGraph
    stored_ids: dict[str, str]  # from the entity ids of the new graph to the ids of the same entities in `previous`
    state: GraphState  # of the metadata during the update


def read_previous_graph(
    client: Neo4jClient, metadata: GraphMetadata, snapshot_directory: Path, scaling: ScalingConfig
) -> PreviousGraph:
    revision = read_revision(client, metadata.workspace_id)
    snapshot = Snapshot.read(get_snapshot_path(snapshot_directory, metadata.fingerprint))
    return PreviousGraph(metadata, revision, snapshot, read_contents(client, metadata, snapshot, scaling))


def create_graph(
    client: Neo4jClient, graph: KnowledgeGraph, metadata: GraphMetadata, entity_diff: EntityDiff, scaling: ScalingConfig
) -> None:
    """Delete what mmxgraph has stored, and write `graph` without its embeddings."""
    client.property_prefix = ATTACHED_PREFIX if metadata.origin.shares_database else ""
    write_metadata(client, replace(metadata, state="loading"))
    delete_graph(client, scaling)
    create_schema(client, metadata.origin)
    entity_diff.write(client)
    relationship_types = write_relations(client, graph)
    if metadata.origin.stores_facts:
        write_facts(client, graph, np.arange(len(graph.facts)), relationship_types, scaling)


def update_graph(
    client: Neo4jClient,
    graph: KnowledgeGraph,
    metadata: GraphMetadata,
    update: GraphUpdate,
    entity_diff: EntityDiff,
    scaling: ScalingConfig,
) -> bool:
    """Make the stored graph equal to `graph`, except for missing embeddings, and return whether anything differed."""
    previous = update.previous.metadata
    contents = update.previous.contents
    stores_facts = metadata.origin.stores_facts
    is_replacement = update.state == "replacing"
    fact_diff = FactDiff(graph, contents, update.stored_ids, scaling)
    has_all_facts = not stores_facts or (contents.is_complete.all() and not len(fact_diff.missing_facts))
    has_surplus_facts = len(contents.graph.facts) > len(graph.facts)
    is_same_graph = previous.state == "ready" and previous.fingerprint == metadata.fingerprint and has_all_facts
    if is_same_graph and not (entity_diff.has_changes or is_replacement or has_surplus_facts):
        return False

    client.run_write("add_missing_model_fingerprints", fingerprint=previous.fingerprint)
    pending_metadata = replace(
        previous,
        state=update.state,
        pending_fingerprint=metadata.fingerprint,
        edits=metadata.edits,
        encoders=metadata.encoders,
        split_settings=metadata.split_settings,
    )
    write_metadata(client, pending_metadata)
    create_schema(client, metadata.origin)
    if is_replacement:
        delete_explanations(client, read_explanation_ids(client))
    if stores_facts:
        fact_diff.delete_surplus(client, include_new=is_replacement)
        fact_diff.update_properties(client, previous.property_checksums if is_replacement else None)
    entity_diff.write(client)
    relationship_types = write_relations(client, graph, contents.relationship_types)
    if stores_facts:
        write_facts(client, graph, fact_diff.missing_facts, relationship_types, scaling)
    return True
