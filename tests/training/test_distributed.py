"""Two processes on gloo, with the variables that torchrun sets, against one Neo4j server at a neo4j:// URI."""

import json
import socket
import sys

import pytest

from mmxgraph import Selection, Workspace
from mmxgraph.core.utils.distributed import select_backend
from mmxgraph.testing.synthetic import write_planted_graph, write_rows
from tests.conftest import use_empty_database
from tests.support.processes import CHECKPOINT_EVERY_EPOCH, Command

LOOPBACK_INTERFACE = "lo" if sys.platform == "linux" else "lo0"
TRAIN_ARGUMENTS = ["train", "--name=distributed", "--epochs=12", "--rank=24", "--modalities=structure,image"]


class Cluster:
    def __init__(self, workspace, ground_truth, server):
        self.workspace = workspace
        self.ground_truth = ground_truth
        self.server = server

    def run(self, *arguments, kill_worker_at=None, scaling=None):
        """Run a command in two processes, and return both. `kill_worker_at` applies to rank 1."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            free_port = listener.getsockname()[1]
        environment = {
            "NEO4J_URI": self.server.uri.replace("bolt:", "neo4j:"),
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(free_port),
            "WORLD_SIZE": "2",
            "GLOO_SOCKET_IFNAME": LOOPBACK_INTERFACE,
        }
        commands = [
            Command(
                self.workspace.path.parent,
                *[*arguments, "--workspace", self.workspace.path, "--json"],
                environment=environment | {"RANK": rank},
                kill_at=kill_at,
                scaling=scaling,
            )
            for rank, kill_at in (("0", None), ("1", kill_worker_at))
        ]
        return [command.wait() for command in commands]


@pytest.fixture(scope="module")
def cluster(neo4j_server, tiny_encoders, tmp_path_factory):
    directory = tmp_path_factory.mktemp("distributed")
    ground_truth = write_planted_graph(directory / "data", "structure", person_count=120)
    with use_empty_database(neo4j_server), Workspace(directory / "workspace") as workspace:
        workspace.load(ground_truth.directory, **tiny_encoders)
        yield Cluster(workspace, ground_truth, neo4j_server)


@pytest.fixture(scope="module")
def distributed_model(cluster):
    """The JSON output of an uninterrupted distributed training."""
    main, worker = cluster.run(*TRAIN_ARGUMENTS)
    assert (main.status, worker.status, worker.stdout) == (0, 0, "")
    return json.loads(main.stdout)


def test_distributed_train_matches_the_mrr_of_one_process(cluster, distributed_model):
    evaluation = cluster.workspace.train(name="single", epochs=12, rank=24, modalities=["structure", "image"])
    assert distributed_model["mrr"] == pytest.approx(evaluation.metrics.mrr, abs=0.03)


def test_distributed_train_after_a_worker_is_killed_resumes_to_the_same_model(cluster, distributed_model):
    failpoint = ("Training batch 3 of epoch 4", 1)
    main, _ = cluster.run(*TRAIN_ARGUMENTS, kill_worker_at=failpoint, scaling=CHECKPOINT_EVERY_EPOCH)
    assert main.status == 1
    assert "worker is lost" in main.stderr

    main, _ = cluster.run(*TRAIN_ARGUMENTS)
    assert "resuming after epoch 3" in main.stderr
    assert json.loads(main.stdout)["id"] == distributed_model["id"]


def test_distributed_explain_after_a_worker_is_killed_computes_only_the_missing_explanations(cluster, tmp_path):
    def read_durations():
        explanations = cluster.workspace.explanations(Selection(model=model.id))
        return {explanation.id: explanation.seconds for explanation in explanations}

    model = cluster.workspace.train(name="explained", epochs=4, rank=8, modalities=["structure"]).model
    facts = cluster.ground_truth.test_facts[:10] + cluster.ground_truth.test_facts[:2]
    arguments = ["explain", "--from", write_rows(tmp_path / "facts.tsv", facts), "--name", model.id]
    main, _ = cluster.run(*arguments, kill_worker_at=("^Explaining p", 2))
    assert main.status == 1
    assert "worker is lost" in main.stderr
    first_durations = read_durations()
    assert len(first_durations) == 6

    # Two explanations remain for each process, so the worker is killed only if it repeats one.
    main, worker = cluster.run(*arguments, kill_worker_at=("^Explaining p", 3))
    assert (main.status, worker.status) == (0, 0)
    output = json.loads(main.stdout)
    assert [explanation["head"] for explanation in output] == [head for head, _, _ in facts]
    durations = read_durations()
    assert {explanation["id"]: explanation["seconds"] for explanation in output} == durations
    assert first_durations.items() <= durations.items()


@pytest.mark.parametrize(
    ("gpu_ids", "expected"),
    [
        (["GPU-a", "GPU-b"], "cpu:gloo,cuda:nccl"),
        (["GPU-a", "GPU-a"], "gloo"),
        (["GPU-a", "GPU-b", "GPU-c", "GPU-c"], "gloo"),
        (["GPU-a", None], "gloo"),
        ([None, None], "gloo"),
    ],
)
def test_select_backend_uses_nccl_only_if_every_process_has_a_different_gpu(gpu_ids, expected):
    assert select_backend(gpu_ids) == expected
