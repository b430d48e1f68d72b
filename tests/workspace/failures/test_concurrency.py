"""Two commands that use one workspace at the same time."""

import json

import pytest

from mmxgraph import StorageError, Workspace
from mmxgraph.testing.synthetic import write_rows
from tests.support.failpoints import on_log
from tests.workspace.helpers import RING_FACTS, count_facts


@pytest.fixture
def run_twice(start_command):
    """A function that runs a command in two concurrent processes, and returns their JSON outputs."""

    def run_commands(*arguments):
        commands = [start_command(*arguments, "--json") for _ in range(2)]
        assert [command.wait().status for command in commands] == [0, 0], [command.stderr for command in commands]
        return [json.loads(command.stdout) for command in commands]

    return run_commands


def test_concurrent_loads_store_each_fact_once(run_twice, cypher, ring_directory):
    run_twice("load", ring_directory, "--no-embeddings")
    assert count_facts(cypher) == len(RING_FACTS)


def test_concurrent_trainings_store_one_model(workspace, run_twice, ring_directory):
    workspace.load(ring_directory, embeddings=False)
    run_twice("train", "--epochs=5", "--rank=8")
    assert len(workspace.models()) == 1


def test_concurrent_batches_store_each_explanation_once(trained_workspace, run_twice, cypher, tmp_path):
    outputs = run_twice("explain", "--from", write_rows(tmp_path / "triples.tsv", RING_FACTS[:5]))
    assert [len(output) for output in outputs] == [5, 5]
    assert trained_workspace.info().explanations == 5
    assert cypher("MATCH ()-[p:MMX_PREDICTED]->() RETURN count(p) AS count") == [{"count": 5}]


def test_explain_when_graph_is_replaced_meanwhile_stores_nothing(trained_workspace, tmp_path):
    def replace_graph():
        with Workspace(trained_workspace.path) as workspace:
            workspace.load(write_rows(tmp_path / "other.tsv", RING_FACTS[3:]), replace=True)

    with on_log("^Explaining ", replace_graph), pytest.raises(StorageError, match="Another command changed the graph"):
        trained_workspace.explain_many([RING_FACTS[5]])
    assert trained_workspace.info().explanations == 0
