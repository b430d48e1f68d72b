"""Invalid input, a full disk, damaged files, and an unreachable network or server."""

import json
import os
import socket

import numpy as np
import pytest

from mmxgraph import DataFormatError, DivergenceError
from mmxgraph.testing.synthetic import write_rows
from mmxgraph.testing.workspace import InMemoryWorkspace
from tests.support.processes import Command
from tests.workspace.helpers import QUICK_TRAINING, RING_FACTS

MAX_FILE_BYTES = 20_000
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs a limit on the file size")


@pytest.fixture
def closed_port():
    """A local port that is reserved, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def list_problems(workspace):
    return [check.name for check in workspace.doctor() if check.health == "problem"]


def test_explain_command_with_invalid_rows_prints_the_others_and_fails(trained_workspace, start_command, tmp_path):
    rows = [RING_FACTS[0], ("n1", "next", "absent"), ("n2", "next"), ("", "next", "n3"), RING_FACTS[1]]
    command = start_command("explain", "--from", write_rows(tmp_path / "triples.tsv", rows), "--json").wait()
    assert command.status == 1
    assert [explanation["relation"] for explanation in json.loads(command.stdout)] == ["next", "skips"]
    assert all(f"triples.tsv, line {line}: " in command.stderr for line in (2, 3, 4))


@requires_posix
def test_train_when_disk_is_full_keeps_existing_models_and_can_be_rerun(trained_workspace, start_command):
    models = trained_workspace.info().models
    command = start_command("train", "--epochs=2", max_file_bytes=MAX_FILE_BYTES).wait()
    assert command.status == 1
    assert "free some space" in command.stderr
    assert trained_workspace.info().models == models
    assert trained_workspace.train(epochs=2).model not in models


@requires_posix
def test_report_when_disk_is_full_leaves_no_file(trained_workspace, start_command, tmp_path):
    trained_workspace.explain(*RING_FACTS[0])
    command = start_command("report", "-o", tmp_path / "report.html", max_file_bytes=MAX_FILE_BYTES).wait()
    assert command.status == 1
    assert "free some space" in command.stderr
    assert not (tmp_path / "report.html").exists()


def test_train_that_diverges_stores_no_model(ring_directory, tiny_encoders, tmp_path):
    template = InMemoryWorkspace.from_files(tmp_path / "template", ring_directory, **tiny_encoders)
    embeddings = template.embeddings["text"]
    invalid_embeddings = embeddings._replace(vectors=np.full_like(embeddings.vectors, np.nan))
    workspace = InMemoryWorkspace(tmp_path / "workspace", template.graph, {"text": invalid_embeddings})
    with pytest.raises(DivergenceError):
        workspace.train(**QUICK_TRAINING)
    assert workspace.open_session().models.is_empty


@pytest.mark.parametrize("file_name", ["weights.safetensors", "model.json"])
def test_truncated_model_raises_without_fallback_until_retrained(trained_workspace, file_name):
    workspace = trained_workspace
    record = workspace.train(epochs=1, rank=8).model
    path = workspace.paths.models / record.id / file_name
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(DataFormatError, match=file_name):
        workspace.predict("n0", "next")
    assert list_problems(workspace) == ["models"]
    assert workspace.train(epochs=1, rank=8).model.id == record.id
    assert workspace.predict("n0", "next")
    assert list_problems(workspace) == []


def test_db_start_without_network_or_cache_names_the_network(tmp_path, closed_port):
    environment = {
        "MMXGRAPH_MAVEN_URL": f"http://127.0.0.1:{closed_port}",
        "MMXGRAPH_CACHE_DIR": str(tmp_path / "cache"),
    }
    command = Command(tmp_path, "db", "start", "-w", tmp_path / "workspace", environment=environment).wait()
    assert command.status == 1
    assert "Check the network" in command.stderr


@pytest.mark.parametrize("arguments", [["query", "RETURN 1"], ["doctor"], ["db", "status"]], ids=" ".join)
@pytest.mark.parametrize("variable", ["NEO4J_PASSWORD", "NEO4J_URI"])
def test_wrong_password_is_reported_and_never_printed(workspace, start_command, neo4j_server, variable, arguments):
    values = {"NEO4J_PASSWORD": "s3cret", "NEO4J_URI": neo4j_server.uri.replace("//", "//me:s3cret@")}
    command = start_command(*arguments, environment={variable: values[variable]}).wait()
    workspace.query("RETURN 1")  # a successful login keeps Neo4j from locking the user out
    output = command.stdout + command.stderr
    assert command.status == 1
    assert variable in output
    assert "s3cret" not in output
