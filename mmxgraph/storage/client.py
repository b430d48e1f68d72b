"""A connection to Neo4j that runs the packaged queries by name, and translates driver errors."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import neo4j
from neo4j import RoutingControl
from neo4j.exceptions import (
    AuthError,
    ClientError,
    ConfigurationError,
    DatabaseError,
    DatabaseUnavailable,
    DriverError,
    Neo4jError,
    TransientError,
)

from mmxgraph.core.errors import (
    DISK_FULL_HINT,
    DependencyError,
    InvalidArgumentError,
    ServerUnreachableError,
    StorageError,
)
from mmxgraph.storage.bookmarks import TransactionId, parse_bookmarks
from mmxgraph.storage.connection_config import ConnectionConfig
from mmxgraph.storage.property_prefix import prefix_keys, prefix_query, unprefix_keys
from mmxgraph.storage.queries import load_queries
from mmxgraph.storage.tokens import PROPERTY_KEYS

logger = logging.getLogger(__name__)

Record = dict[str, Any]

MIN_SERVER_VERSION = (5, 26)
RETRY_TIMEOUT_SECONDS = 30
MANAGED_RETRY_TIMEOUT_SECONDS = 2
NUM_READ_THREADS = 3  # Neo4j runs each query on one core, and is idle while the result is decoded

ACCESS_MODE_CODE = "Neo.ClientError.Statement.AccessMode"
INDEX_EXISTS_CODE = "Neo.ClientError.Schema.IndexAlreadyExists"
FORBIDDEN_CODES = ("Neo.ClientError.Security.Forbidden", "Neo.ClientError.General.WriteOnReadOnlyAccessDatabase")
WRITE_FAILURE_CODES = (
    "Neo.DatabaseError.Transaction.TransactionCommitFailed",
    "Neo.DatabaseError.Transaction.TransactionStartFailed",
    "Neo.DatabaseError.Transaction.TransactionLogError",
)


class Neo4jClient:
    """Only the `storage` package calls the `run_*` methods."""

    def __init__(self, config: ConnectionConfig, stop_server: Callable[[], None] | None = None) -> None:
        """Connect, and check the server's version.

        Args:
            stop_server: Stops a managed server after a failure, so that the next command restarts it.
        """
        self.config = config
        self.property_prefix = ""  # set when the metadata is read or first written
        self._stop_server = stop_server
        self._has_connected = False
        try:
            self._driver = neo4j.GraphDatabase.driver(
                config.uri,
                auth=(config.username, config.password) if config.password else None,
                database=config.database,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
                max_transaction_retry_time=MANAGED_RETRY_TIMEOUT_SECONDS if stop_server else RETRY_TIMEOUT_SECONDS,
            )
        except (ConfigurationError, ValueError) as error:
            # The message omits the value, which may contain a password.
            raise InvalidArgumentError(
                "NEO4J_URI must look like bolt://HOST:PORT or neo4j+s://HOST, with no user or password in it."
            ) from error
        try:
            self._check_server()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._driver.close()

    @property
    def last_transaction(self) -> TransactionId:
        """The last transaction that any client had committed when this client's latest query ended."""
        return parse_bookmarks(self._driver.execute_query_bookmark_manager.get_bookmarks())

    @property
    def property_keys(self) -> list[str]:
        """The property keys that mmxgraph writes, with the prefix."""
        return [self.property_prefix + key for key in PROPERTY_KEYS]

    def read_server_version(self) -> str:
        return str(self.run_read("server_version")[0]["version"])

    def run_read(self, name: str, /, **parameters: Any) -> list[Record]:
        """Run a query of cypher/read, applying the property prefix."""
        logger.debug("Running read query %s", name)
        return self._execute_with_prefix(self._execute, load_queries("read")[name], parameters)

    def run_leader_read(self, name: str, /, **parameters: Any) -> list[Record]:
        """Run a query of cypher/read on a cluster's leader, without the prefix. Later reads see all its commits."""
        logger.debug("Running read query %s", name)
        return self._execute(load_queries("read")[name], parameters, RoutingControl.WRITE)

    def run_source_read(self, name: str, /, **parameters: Any) -> list[Record]:
        """Run a query of cypher/attach, which reads the user's nodes and relationships."""
        logger.debug("Running source query %s", name)
        return self._execute(load_queries("attach")[name], parameters)

    def run_write(self, name: str, /, **parameters: Any) -> list[Record]:
        """Run a query of cypher/write in one transaction, applying the property prefix and counting the write."""
        logger.debug("Running write query %s", name)
        return self._execute_with_prefix(self._execute_counted_write, load_queries("write")[name], parameters)

    def run_schema_command(self, cypher: str) -> None:
        """Create or drop an index or a constraint, unless an index of the user's serves the same lookups."""
        with self._translate_errors():
            try:
                self._driver.execute_query(cypher, database_=self.config.database)
            except ClientError as error:
                if error.code != INDEX_EXISTS_CODE:
                    raise

    def run_uncommitted(self, cypher: str, parameters: Mapping[str, Any]) -> list[Record]:
        """Run any Cypher in a read transaction that is never committed."""
        with self._translate_errors(), self._open_session(neo4j.READ_ACCESS) as session:
            transaction = session.begin_transaction()
            try:
                return [dict(record) for record in transaction.run(cypher, dict(parameters))]
            finally:
                transaction.close()

    def _execute(self, cypher: str, parameters: Record, routing: RoutingControl = RoutingControl.READ) -> list[Record]:
        with self._translate_errors():
            result = self._driver.execute_query(cypher, parameters, routing, self.config.database)
        return [dict(record) for record in result.records]

    def _execute_counted_write(self, cypher: str, parameters: Record) -> list[Record]:
        def run_transaction(transaction: neo4j.ManagedTransaction) -> list[Record]:
            transaction.run(prefix_query(load_queries("write")["increment_write_count"], self.property_prefix))
            return [dict(record) for record in transaction.run(cypher, parameters)]

        with self._translate_errors(), self._open_session(neo4j.WRITE_ACCESS) as session:
            return session.execute_write(run_transaction)

    def _execute_with_prefix(
        self, execute: Callable[[str, Record], list[Record]], cypher: str, parameters: Record
    ) -> list[Record]:
        if not (prefix := self.property_prefix):
            return execute(cypher, parameters)
        parameters = {name: prefix_keys(value, prefix) for name, value in parameters.items()}
        records = execute(prefix_query(cypher, prefix), parameters)
        return [{column: unprefix_keys(value, prefix) for column, value in record.items()} for record in records]

    def _open_session(self, access_mode: str) -> neo4j.Session:
        return self._driver.session(
            database=self.config.database,
            default_access_mode=access_mode,
            bookmark_manager=self._driver.execute_query_bookmark_manager,
        )

    def _check_server(self) -> None:
        with self._translate_errors():
            self._driver.verify_connectivity()  # fails immediately, whereas a query would be retried
        version = self.read_server_version()
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < MIN_SERVER_VERSION:
            raise DependencyError(f"The server at {self.config.uri} is Neo4j {version}. mmxgraph needs 5.26 or later.")
        self._has_connected = True

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except Neo4jError as error:
            if self._stop_server and (isinstance(error, DatabaseUnavailable) or error.code in WRITE_FAILURE_CODES):
                self._stop_server()  # after a failed write, Neo4j serves nothing until it is restarted
                raise StorageError(f"Neo4j failed, and was stopped: {error.message}", hint=DISK_FULL_HINT) from error
            raise _translate_server_error(error, self.config.uri) from error
        except DriverError as error:
            if not self._has_connected:
                raise ServerUnreachableError(
                    f"Neo4j at {self.config.uri} cannot be reached.",
                    hint="Check the address, that the server runs, and its TLS: neo4j+s:// needs a certificate that "
                    "this machine trusts, and neo4j+ssc:// accepts a self-signed one.",
                ) from error
            raise ServerUnreachableError(
                f"Neo4j at {self.config.uri} stopped answering. Completed work is kept.",
                hint="Rerun the command." if self._stop_server else "Rerun the command once the server is back.",
            ) from error


def is_reachable(config: ConnectionConfig) -> bool:
    """Return whether the server answers. Any other failure, such as a wrong password, is raised."""
    try:
        Neo4jClient(config).close()
    except ServerUnreachableError:
        return False
    return True


def _translate_server_error(error: Neo4jError, uri: str) -> StorageError:
    if isinstance(error, AuthError):
        return StorageError(f"Neo4j at {uri} refused the login.", hint="Check NEO4J_USERNAME and NEO4J_PASSWORD.")
    if error.code == ACCESS_MODE_CODE:
        return StorageError("This query would write, and `query` is read-only.", hint="Use Neo4j Browser to write.")
    if error.code in FORBIDDEN_CODES:
        return StorageError(
            f"Neo4j at {uri} does not allow this: {error.message}", hint="`attach --read-only` needs only read access."
        )
    if "Memory" in (error.code or ""):  # classed as transient, but a retry fails in the same way
        return StorageError(f"Neo4j at {uri} ran out of memory: {error.message}", hint="Give it a larger heap.")
    if isinstance(error, TransientError):
        return StorageError(
            f"Neo4j at {uri} is temporarily unable to run the query: {error.message} Completed work is kept.",
            hint="Rerun the command.",
        )
    if isinstance(error, DatabaseError):  # a failure of the server, not of the query
        is_write_failure = error.code in WRITE_FAILURE_CODES or "No space left" in (error.message or "")
        return StorageError(f"Neo4j failed: {error.message}", hint=DISK_FULL_HINT if is_write_failure else None)
    return StorageError(f"Neo4j refused the query: {error.message}")
