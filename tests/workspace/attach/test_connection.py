"""A server that accepts only TLS, and whose database is not named neo4j."""

import logging

import neo4j
import pytest
import trustme

from mmxgraph import Workspace
from mmxgraph.core.errors import ServerUnreachableError, StorageError
from mmxgraph.storage.server.process import ManagedServer
from tests.readers.layouts import FILMS_CYPHER
from tests.support.failpoints import on_log

TLS_SETTINGS = """
initial.dbms.default_database=films
server.bolt.tls_level=REQUIRED
dbms.ssl.policy.bolt.enabled=true
dbms.ssl.policy.bolt.client_auth=NONE
dbms.ssl.policy.bolt.base_directory=certificates
"""


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def tls_server(server_stack, authority, tmp_path_factory):
    """The `ConnectionConfig` of a server with the films and a certificate of `authority`."""
    server = ManagedServer(tmp_path_factory.mktemp("tls"))
    certificate_directory = server.home / "certificates"
    certificate_directory.mkdir()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_pem.write_to_path(certificate_directory / "private.key")
    certificate.cert_chain_pems[0].write_to_path(certificate_directory / "public.crt")

    def append_settings():
        with (server.home / "conf" / "neo4j.conf").open("a") as file:
            file.write(TLS_SETTINGS)

    server_stack.callback(server.stop)
    with on_log("Launching Neo4j", append_settings):
        config = server.start()
    with neo4j.GraphDatabase.driver(config.uri.replace("bolt", "bolt+ssc"), auth=("neo4j", config.password)) as driver:
        driver.execute_query(FILMS_CYPHER)
    yield config
    server.stop()


@pytest.fixture
def open_workspace(tls_server, tmp_path, monkeypatch):
    """A function from a URI scheme and a database name to a workspace on the TLS server."""

    def open_with(scheme, database):
        monkeypatch.setenv("NEO4J_URI", tls_server.uri.replace("bolt", scheme))
        monkeypatch.setenv("NEO4J_PASSWORD", tls_server.password)
        monkeypatch.setenv("NEO4J_DATABASE", database)
        return Workspace(tmp_path / "workspace")

    return open_with


@pytest.mark.parametrize("scheme", ["bolt", "bolt+s"], ids=["no TLS", "untrusted certificate"])
def test_attach_with_failing_handshake_mentions_tls(open_workspace, scheme):
    with open_workspace(scheme, "films") as workspace, pytest.raises(ServerUnreachableError, match="TLS"):
        workspace.attach()


def test_attach_with_unknown_database_names_it(open_workspace):
    with open_workspace("bolt+ssc", "unknown") as workspace, pytest.raises(StorageError, match="unknown"):
        workspace.attach()


def test_every_transaction_over_tls_names_the_database(open_workspace, authority, tmp_path, monkeypatch, caplog):
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    with caplog.at_level(logging.DEBUG, logger="neo4j"), open_workspace("neo4j+s", "films") as workspace:
        assert workspace.attach(embeddings=False).facts == 167
        workspace.train(epochs=1, rank=4)
        assert workspace.explain("Person 1", "ACTED_IN").id == workspace.query("explanations")[0]["id"]
        workspace.detach()
    begin_messages = [message for message in caplog.messages if "C: BEGIN" in message]  # the driver's protocol log
    assert begin_messages
    assert all("'db': 'films'" in message for message in begin_messages)
