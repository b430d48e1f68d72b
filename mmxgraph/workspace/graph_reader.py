"""Opening the graph in the workspace database."""

from mmxgraph.core.errors import WorkspaceStateError, warn
from mmxgraph.core.graph.metadata import GRAPH_FORMAT, GraphMetadata
from mmxgraph.core.graph.snapshot import get_snapshot_path
from mmxgraph.core.paths import WorkspacePaths
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.storage.attach.config import read_attach_config
from mmxgraph.storage.graph.backend import Neo4jGraphBackend
from mmxgraph.storage.graph.factory import create_graph_backend
from mmxgraph.storage.graph.freshness import ChangeDetector
from mmxgraph.storage.graph.metadata import mark_graph_changed, read_metadata
from mmxgraph.workspace.connections import ConnectionManager
from mmxgraph.workspace.settings import read_workspace_id

NO_GRAPH_HINT = "Run `mmxgraph load PATH`, `mmxgraph attach` or `mmxgraph demo`."


class GraphReader:
    """Reads the graph's metadata, and caches its backend while the graph is unchanged.

    Each method connects to the workspace database, unless that is known to be empty.
    """

    def __init__(
        self,
        paths: WorkspacePaths,
        connections: ConnectionManager,
        change_detector: ChangeDetector,
        scaling: ScalingConfig,
    ) -> None:
        self._paths = paths
        self._connections = connections
        self._change_detector = change_detector
        self._scaling = scaling
        self._graph: Neo4jGraphBackend | None = None

    def read_metadata(self) -> GraphMetadata | None:
        """Return None if the workspace has no graph."""
        workspace_id = read_workspace_id(self._paths)
        if workspace_id is None or self._connections.is_database_new:
            return None
        return read_metadata(self._connections.connect(), workspace_id)

    def migrate_and_read_metadata(self) -> GraphMetadata | None:
        """Upgrade a graph of an earlier format, and return its metadata."""
        metadata = self.read_metadata()
        if not metadata or metadata.format_version == GRAPH_FORMAT:
            return metadata

        from mmxgraph.storage.graph.migration import migrate_graph

        client = self._connections.connect()
        migrate_graph(client, metadata.workspace_id, self._paths.snapshots, self._paths.attachment_file, self._scaling)
        return self.read_metadata()

    def open_graph(self) -> Neo4jGraphBackend:
        """Open the graph, and report any changes as a warning and, for the saved queries, in Neo4j."""
        graph = self.check_graph(mark_changes=True)
        for message in graph.get_warnings():
            warn(message)
        return graph

    def check_graph(self, *, mark_changes: bool = False) -> Neo4jGraphBackend:
        """Open the graph with its changes since the snapshot; `mark_changes` records in Neo4j whether it has any."""
        metadata = self._read_ready_metadata()
        client = self._connections.connect()
        source = self._connections.try_connect_source() if metadata.origin.has_source_database else None
        attach_config = read_attach_config(self._paths.attachment_file) if source else None
        changes = self._change_detector.detect(client, metadata, source, attach_config)
        if mark_changes:
            mark_graph_changed(client, metadata, has_changes=bool(changes))

        graph = self._graph
        if graph and (graph.client, graph.source, graph.metadata, graph.changes) == (client, source, metadata, changes):
            return graph
        snapshot_path = get_snapshot_path(self._paths.snapshots, metadata.fingerprint)
        self._graph = create_graph_backend(
            client, metadata, snapshot_path=snapshot_path, changes=changes, scaling=self._scaling, source=source
        )
        return self._graph

    def clear_cache(self) -> None:
        self._graph = None

    def _read_ready_metadata(self) -> GraphMetadata:
        if not (metadata := self.migrate_and_read_metadata()):
            hint = NO_GRAPH_HINT
            if self._paths.attachment_file.exists():
                hint = "Set NEO4J_URI as it was for `mmxgraph attach`, or attach again."
            raise WorkspaceStateError(f"The workspace {self._paths.root} holds no graph.", hint=hint)
        if metadata.state != "ready":
            raise build_interruption_error(metadata)
        return metadata


def build_interruption_error(metadata: GraphMetadata) -> WorkspaceStateError:
    """Build the error for a graph whose state is not "ready"."""
    if metadata.state == "synchronizing":
        return WorkspaceStateError(
            "Synchronizing the edits that were made in Neo4j did not finish.", hint="Rerun `mmxgraph train`."
        )
    return WorkspaceStateError("The last load, attach or detach did not finish.", hint="Rerun that command.")
