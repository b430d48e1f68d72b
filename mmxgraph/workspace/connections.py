"""Selection of the Neo4j server, and the open connections."""

from contextlib import suppress

from mmxgraph.core.errors import ServerUnreachableError, WorkspaceStateError
from mmxgraph.core.paths import WorkspacePaths
from mmxgraph.storage.attach.config import read_attach_config
from mmxgraph.storage.client import Neo4jClient
from mmxgraph.storage.connection_config import ConnectionConfig
from mmxgraph.storage.server.process import ManagedServer
from mmxgraph.workspace.settings import create_workspace


class ConnectionManager:
    """Opens and caches the connections to the workspace database and to the source database.

    The workspace database stores what mmxgraph writes. It is the one at NEO4J_URI if that is set, and otherwise that
    of the managed server. The source database is the attached one. The two differ only after `attach --read-only`,
    which reads from NEO4J_URI and stores a copy in the managed server.
    """

    def __init__(self, paths: WorkspacePaths) -> None:
        self.managed_server = ManagedServer(paths.server)
        self._paths = paths
        self._environment_config = ConnectionConfig.from_environment()
        self._client: Neo4jClient | None = None
        self._source_client: Neo4jClient | None = None

    @property
    def external_server(self) -> ConnectionConfig | None:
        """The server of the workspace database, or None if that is the managed server."""
        attach_config = read_attach_config(self._paths.attachment_file)
        return None if attach_config and attach_config.read_only else self._environment_config

    @property
    def is_database_new(self) -> bool:
        """Whether the workspace database is known to be empty without starting its server."""
        return not self.external_server and self.managed_server.is_new

    @property
    def source_address(self) -> str:
        """NEO4J_URI and NEO4J_DATABASE, in the form by which a read-only attachment identifies its source."""
        config = self._environment_config
        return f"{config.uri}/{config.database or ''}" if config else ""

    def connect(self) -> Neo4jClient:
        """Connect to the workspace database.

        If its server is the managed one and is not running, create the workspace and start that server.
        """
        if config := self.external_server:
            self._client = self._client or Neo4jClient(config)
        elif not self._client or self._client.config != self.managed_server.get_connection_config():
            create_workspace(self._paths)
            if self._client:
                self.close()
            self._client = Neo4jClient(self.managed_server.start(), stop_server=self.managed_server.stop)
        return self._client

    def connect_source(self, *, read_only: bool) -> Neo4jClient:
        """Connect to the database that is to be attached."""
        if not read_only:
            return self.connect()
        if not self._environment_config:
            raise WorkspaceStateError(
                "A read-only attachment needs a source database.",
                hint="Set NEO4J_URI, NEO4J_USERNAME and NEO4J_PASSWORD.",
            )
        self._source_client = self._source_client or Neo4jClient(self._environment_config)
        return self._source_client

    def try_connect_source(self) -> Neo4jClient | None:
        """Connect to the attached database; return None if it is unreachable, or if NEO4J_URI names another one.

        Neither is an error, since a copy is usable without its source.
        """
        config = read_attach_config(self._paths.attachment_file)
        with suppress(ServerUnreachableError):
            if not (config and config.read_only):
                return self.connect()
            if config.server == self.source_address:
                return self.connect_source(read_only=True)
        return None

    def close(self) -> None:
        """Close both connections. The managed server keeps running."""
        for client in filter(None, (self._client, self._source_client)):
            client.close()
        self._client = None
        self._source_client = None
