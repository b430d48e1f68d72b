"""The managed server. Each start takes seconds, so all tests share one workspace, and leave its server running."""

import json
import os
import shutil
import socket
import zipfile
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from mmxgraph import Workspace
from mmxgraph.core.errors import DataFormatError, ServerUnreachableError, StorageError, WorkspaceStateError
from mmxgraph.storage.client import Neo4jClient
from mmxgraph.storage.server.distribution import fetch_neo4j_jars
from mmxgraph.storage.server.process import ManagedServer
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from tests.support.failpoints import on_log

FACTS = generate_ring_facts()


def get_server_process(workspace):
    return psutil.Process(json.loads((workspace.paths.server / "launch.json").read_text())["pid"])


def get_password(workspace):
    return workspace.db_status(show_password=True).password


@pytest.fixture(scope="module")
def managed(server_stack, tmp_path_factory):
    """Holds a `workspace` with a model, an `explanation` and a review. A test that moves the workspace replaces it."""
    fetch_neo4j_jars()
    directory = tmp_path_factory.mktemp("a directory with spaces")
    state = SimpleNamespace(workspace=Workspace(directory / "workspace"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMXGRAPH_MAVEN_URL", (directory / "missing").as_uri())  # a warm cache needs no download
        try:
            state.workspace.load(write_rows(directory / "facts.tsv", FACTS), embeddings=False)
            state.workspace.train(epochs=2, rank=4)
            state.explanation = state.workspace.explain(*FACTS[-1])
            state.workspace.review(*FACTS[-2], "accepted")
            yield state
        finally:
            state.workspace.db_stop()


@pytest.fixture(scope="module")
def crash(managed):
    """Kill the server before the third write of a batch, and restart it while another socket has its port."""
    workspace = managed.workspace
    previous_uri = workspace.db_status().uri
    previous_ids = set(workspace.explanation_ids())
    process = get_server_process(workspace)

    def kill_server():
        process.kill()
        process.wait()

    with (
        on_log("Running write query create_explanation", kill_server, occurrence=3),
        pytest.raises(ServerUnreachableError) as exception_info,
    ):
        workspace.explain_many(FACTS[:4])
    with socket.create_server(("127.0.0.1", urlsplit(previous_uri).port)):
        saved_ids = set(workspace.explanation_ids()) - previous_ids
    return SimpleNamespace(
        error=exception_info.value, saved_ids=saved_ids, previous_uri=previous_uri, uri=workspace.db_status().uri
    )


@pytest.fixture(scope="module")
def backup(managed, tmp_path_factory):
    """The `path` of a backup, its `result`, and the workspace's `info` at that time."""
    path = tmp_path_factory.mktemp("backup") / "backup.zip"
    return SimpleNamespace(info=managed.workspace.info(), result=managed.workspace.backup(path), path=path)


def test_server_listens_on_loopback_only(managed):
    connections = get_server_process(managed.workspace).net_connections()
    addresses = [connection.laddr.ip for connection in connections if connection.status == psutil.CONN_LISTEN]
    assert len(addresses) == 2
    assert all(address.endswith("127.0.0.1") for address in addresses)


def test_server_serves_the_browser(managed):
    with build_opener(ProxyHandler({})).open(managed.workspace.db_status().browser_url) as response:
        assert b"Neo4j Browser" in response.read()


@pytest.mark.parametrize("password", [None, "neo4j"], ids=["none", "default of Neo4j"])
def test_server_without_the_generated_password_refuses_login(managed, password):
    config = ManagedServer(managed.workspace.paths.server).get_connection_config()
    with pytest.raises(StorageError, match="refused the login"):
        Neo4jClient(replace(config, password=password))


def test_password_is_stored_in_one_private_file(managed):
    home = managed.workspace.paths.server
    password = get_password(managed.workspace)
    assert password not in " ".join(get_server_process(managed.workspace).cmdline())
    paths = [path for path in home.rglob("*") if path.is_file() and password.encode() in path.read_bytes()]
    assert paths == [home / "password"]
    if os.name == "posix":
        assert (home / "password").stat().st_mode & 0o777 == 0o600


def test_password_is_returned_only_on_request(managed):
    workspace = managed.workspace
    assert "password" not in workspace.db_status().to_json()
    assert workspace.browse().password is None
    link = workspace.browse(show_password=True)
    assert link.password == get_password(workspace)
    assert link.password not in link.url
    assert link.url.startswith(workspace.db_status().browser_url)


def test_stop_when_another_process_has_the_pid_leaves_it_running(tmp_path):
    sleeper = psutil.Popen(["sleep", "60"])
    try:
        launch = {"pid": sleeper.pid, "token": "-Dmmxgraph.launch=0", "bolt": 0, "http": 0}
        (tmp_path / "launch.json").write_text(json.dumps(launch))
        server = ManagedServer(tmp_path)
        server.stop()
        assert server.get_connection_config() is None
        assert sleeper.poll() is None
    finally:
        sleeper.kill()
        sleeper.wait()


def test_stop_in_copied_directory_leaves_original_server_running(managed, tmp_path):
    copy = Workspace(tmp_path / "copy")
    copy.paths.server.mkdir(parents=True)
    shutil.copy(managed.workspace.paths.server / "launch.json", copy.paths.server)
    assert not copy.db_stop().running
    assert managed.workspace.db_status().running


def test_explain_many_when_server_is_killed_reports_it_and_keeps_saved_explanations(crash):
    assert "stopped answering" in str(crash.error)
    assert len(crash.saved_ids) == 2


def test_explain_many_after_crash_completes_the_batch(managed, crash):
    ids = {explanation.id for explanation in managed.workspace.explain_many(FACTS[:4])}
    assert crash.saved_ids < ids <= set(managed.workspace.explanation_ids())


def test_restart_when_port_is_taken_uses_another_port(crash):
    assert crash.uri not in (None, crash.previous_uri)


def test_workspace_moved_while_running_replaces_its_server(managed, tmp_path_factory):
    original = managed.workspace
    expected_info = original.info()
    original_process = get_server_process(original)
    original.close()
    managed.workspace = Workspace(original.path.rename(tmp_path_factory.mktemp("moved") / "workspace"))
    assert managed.workspace.info() == expected_info
    assert get_server_process(managed.workspace).pid != original_process.pid
    assert not original.path.exists()


def test_backup_has_the_database_and_no_password(managed, backup):
    password = get_password(managed.workspace).encode()
    assert backup.result.with_database
    with zipfile.ZipFile(backup.path) as archive:
        assert not any(password in archive.read(name) for name in archive.namelist())


def test_restore_after_truncated_backup_was_refused_recreates_the_workspace(managed, backup, tmp_path, request):
    restored = Workspace(tmp_path / "restored")
    request.addfinalizer(restored.db_stop)
    truncated_path = tmp_path / "truncated.zip"
    truncated_path.write_bytes(backup.path.read_bytes()[:-100])
    with pytest.raises(DataFormatError, match="Nothing was restored"):
        restored.restore(truncated_path)
    assert restored.restore(backup.path) == backup.info
    assert restored.explanation(managed.explanation.id) == managed.explanation


def test_restore_into_used_workspace_raises(managed, backup):
    with pytest.raises(WorkspaceStateError, match="in use"):
        managed.workspace.restore(backup.path)
