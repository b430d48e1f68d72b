"""Error handling and reuse in batches of explanations."""

import pytest

from mmxgraph import BatchError, DivergenceError, Explanation, StorageError, UnsupportedOperationError
from mmxgraph.testing.workspace import InMemoryWorkspace
from tests.support.failpoints import on_log, record_logs
from tests.workspace.helpers import QUICK_TRAINING, RING_FACTS

TRIPLES = RING_FACTS[:3]


@pytest.fixture
def ring_workspace(ring_directory, tmp_path):
    workspace = InMemoryWorkspace.from_files(tmp_path / "workspace", ring_directory, embeddings=False)
    workspace.train(**QUICK_TRAINING)
    return workspace


def fail_second_explanation(error):
    def raise_error():
        raise error

    return on_log("^Explaining ", raise_error, occurrence=2)


def test_explain_many_computes_only_missing_explanations(ring_workspace):
    stored = ring_workspace.explain(*TRIPLES[1])
    with record_logs("^Explaining ") as messages:
        explanations = ring_workspace.explain_many([*TRIPLES, TRIPLES[0]])
    assert messages == ["Explaining n0 next n1", "Explaining n0 faces n15"]
    assert [explanation.relation for explanation in explanations] == ["next", "skips", "faces", "next"]
    assert explanations[1] == stored
    assert {type(explanation) for explanation in explanations} == {Explanation}


def test_explain_many_with_unknown_entity_explains_the_other_triples(ring_workspace):
    with pytest.raises(BatchError, match="1 of 2 rows failed") as raised:
        ring_workspace.explain_many([("absent", "next", "n1"), TRIPLES[0]])
    assert "no entity 'absent'" in raised.value.faults[0]
    assert raised.value.explanations == [ring_workspace.explanation()]


def test_explain_many_with_only_invalid_triples_raises_before_opening_the_model(ring_workspace):
    with pytest.raises(BatchError, match="1 of 1 rows failed"):
        ring_workspace.explain_many([("absent", "next", "n1")], name="absent")


def test_explain_many_when_one_explanation_fails_skips_it(ring_workspace):
    with (
        fail_second_explanation(UnsupportedOperationError("Cause.", hint="Hint.")),
        pytest.raises(BatchError) as raised,
    ):
        ring_workspace.explain_many(TRIPLES)
    assert raised.value.faults == ["n0 → skips → n2: Cause. Hint."]
    assert [explanation.relation for explanation in raised.value.explanations] == ["next", "faces"]


@pytest.mark.parametrize("error_type", [StorageError, DivergenceError])
def test_explain_many_when_storage_or_model_fails_stops(ring_workspace, error_type):
    with fail_second_explanation(error_type("Cause.")), pytest.raises(error_type):
        ring_workspace.explain_many(TRIPLES)
    assert [explanation.relation for explanation in ring_workspace.explanations()] == ["next"]
