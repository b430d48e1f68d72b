"""Selection of the backend class for a stored graph."""

from pathlib import Path

from mmxgraph.core.graph.changes import GraphChanges
from mmxgraph.core.graph.metadata import GraphMetadata
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.storage.attach.backend import AttachedGraphBackend
from mmxgraph.storage.client import Neo4jClient
from mmxgraph.storage.graph.backend import LoadedGraphBackend, Neo4jGraphBackend


def create_graph_backend(
    client: Neo4jClient,
    metadata: GraphMetadata,
    *,
    snapshot_path: Path,
    changes: GraphChanges,
    scaling: ScalingConfig,
    source: Neo4jClient | None = None,
) -> Neo4jGraphBackend:
    backend_class = AttachedGraphBackend if metadata.origin.has_source_database else LoadedGraphBackend
    return backend_class(client, metadata, snapshot_path=snapshot_path, changes=changes, scaling=scaling, source=source)
