"""A killed command leaves no partial result that counts as complete, and rerunning it finishes the work."""

from dataclasses import replace

import pytest

from mmxgraph import Plan, WorkspaceStateError
from mmxgraph.testing.synthetic import write_rows
from tests.support.failpoints import record_logs
from tests.support.processes import CHECKPOINT_EVERY_EPOCH
from tests.workspace.helpers import RING_FACTS, count_facts


@pytest.mark.parametrize(
    "kill_at",
    [
        ("Encoding a batch", 1),
        ("Running write query create_facts", 3),
        ("Rebuilding the embedding indexes", 1),
    ],
    ids=["encoding", "writing facts", "after writing embeddings"],
)
def test_load_after_kill_stores_the_complete_graph(
    workspace, start_command, cypher, ring_directory, tiny_encoders, kill_at
):
    arguments = ["load", ring_directory, "--text-encoder", tiny_encoders["text_encoder"]]
    assert start_command(*arguments, kill_at=kill_at, scaling={"fact_write_batch_size": 20}).wait().status < 0
    assert workspace.info().facts == 0
    with pytest.raises(WorkspaceStateError, match=r"did not finish|holds no graph"):
        workspace.train()
    assert workspace.load(ring_directory, **tiny_encoders).embedded == {"text": 2}
    assert count_facts(cypher) == len(RING_FACTS)


def test_train_after_kill_resumes_to_the_same_weights(workspace, start_command, ring_directory, tiny_encoders):
    workspace.load(ring_directory, **tiny_encoders)
    with record_logs("Training batch") as all_batches:
        expected = workspace.train(epochs=6, rank=8, name="uninterrupted").model
    kill_at = ("Training batch", len(all_batches) - 12)
    command = start_command("train", "--epochs=6", "--rank=8", kill_at=kill_at, scaling=CHECKPOINT_EVERY_EPOCH)
    assert command.wait().status < 0
    assert workspace.info().models == [expected]
    with record_logs("Training batch") as resumed_batches:
        assert workspace.train(epochs=6, rank=8).model.digest == expected.digest
    assert 12 < len(resumed_batches) < len(all_batches) / 2
    assert not any(path.is_dir() for path in workspace.paths.checkpoints.iterdir())


def test_explain_many_after_kill_computes_only_missing_explanations(trained_workspace, start_command, tmp_path):
    triples = RING_FACTS[:4]
    path = write_rows(tmp_path / "triples.tsv", triples)
    assert start_command("explain", "--from", path, kill_at=("query create_explanation", 3)).wait().status < 0
    assert len(trained_workspace.explanation_ids()) == 2
    with record_logs("^Explaining ") as messages:
        explanations = trained_workspace.explain_many(path)
    assert len(messages) == 2
    for explanation, triple in zip(explanations, triples, strict=True):
        assert replace(explanation, seconds=0) == replace(trained_workspace.explain(*triple), seconds=0)


def test_verify_after_kill_reuses_finished_retrainings(trained_workspace, start_command):
    trained_workspace.explain_many(RING_FACTS[:3])
    command = start_command("verify", "--stored", "--seeds=2", "--controls=none", kill_at=("Retraining with seed", 4))
    assert command.wait().status < 0
    assert not any(explanation.verification for explanation in trained_workspace.explanations())
    with record_logs("Retraining with seed") as retrainings:
        assert trained_workspace.verify_stored(plan=Plan(seeds=2, controls=()))
    assert len(retrainings) == 1
    assert all(explanation.verification for explanation in trained_workspace.explanations())
