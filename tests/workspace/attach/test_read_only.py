"""Attaching a database read-only, which copies its graph into the managed server."""

import pytest

from mmxgraph import MmxWarning, Settings, Workspace
from mmxgraph.core.errors import WorkspaceStateError
from mmxgraph.storage.server.process import ManagedServer
from tests.workspace.attach.helpers import read_database_state, train_small_model


@pytest.fixture(scope="module")
def workspace_path(server_stack, tmp_path_factory):
    """One directory for all tests, so that its managed server starts once."""
    path = tmp_path_factory.mktemp("workspace")
    yield path
    ManagedServer(path / "neo4j").stop()


@pytest.fixture
def workspace(workspace_path, films):
    with Workspace(workspace_path) as workspace:
        yield workspace
        workspace.detach()


def test_attach_and_explain_write_nothing_to_the_source(workspace, films):
    state = read_database_state(films)
    workspace.attach(read_only=True, embeddings=False, fact_properties="roles")
    train_small_model(workspace)
    explanation = workspace.explain("Film 1", "ACTED_IN", "Film 7", settings=Settings(method="random"))
    assert explanation.facts[0].source["roles"] == "lead|extra"
    assert read_database_state(films) == state


def test_attach_after_source_changed_updates_the_copy(workspace, films):
    workspace.attach(read_only=True, embeddings=False)
    train_small_model(workspace)
    workspace.explain("Person 2", "ACTED_IN")
    films("MATCH (:Person {id: 1})-[r:`KNOWS WELL`]-() DELETE r")
    with Workspace(workspace.path) as reopened:
        assert reopened.attach(embeddings=False).facts == 161
        assert reopened.query("MATCH ()-[r:ACTED_IN|KNOWS_WELL]->() RETURN count(r) AS count") == [{"count": 161}]
        assert reopened.explanation().stale


def test_attach_in_place_after_read_only_raises(workspace):
    workspace.attach(read_only=True, embeddings=False)
    with pytest.raises(WorkspaceStateError, match="attached read-only"):
        workspace.attach(read_only=False)


def test_copy_when_environment_names_another_database_works_with_a_warning(workspace, monkeypatch):
    workspace.attach(read_only=True, embeddings=False)
    monkeypatch.setenv("NEO4J_DATABASE", "another")
    with Workspace(workspace.path) as reopened:
        with pytest.warns(MmxWarning, match="is unreachable"):
            train_small_model(reopened)
        with pytest.warns(MmxWarning, match="is unreachable"):
            assert "is unreachable" in str(reopened.explain("Person 2", "ACTED_IN").notes)
