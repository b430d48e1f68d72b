import pytest

from mmxgraph import Settings
from mmxgraph.core.graph.triples import MODALITIES
from mmxgraph.explain.shapley import compute_shapley_values


def test_shapley_values_split_an_interaction_equally():
    values = {frozenset({"structure"}): 3, frozenset({"structure", "text"}): 6}
    actual = compute_shapley_values(MODALITIES, lambda coalition: values.get(frozenset(coalition) - {"image"}, 1))
    assert actual == pytest.approx({"structure": 3.5, "text": 1.5, "image": 0})


@pytest.mark.parametrize("causal_modality", MODALITIES)
def test_causal_modality_gets_the_largest_weight(synthetic_workspace, causal_modality):
    workspace, ground_truth = synthetic_workspace(causal_modality)
    for explanation in workspace.explain_many(ground_truth.test_facts[:12], settings=Settings(levels=("modalities",))):
        assert explanation.rank == 1
        for weights in (explanation.modalities, explanation.model_modalities):
            assert max(weights, key=weights.get) == causal_modality
            assert sum(weights.values()) == pytest.approx(1)


def test_modalities_that_neither_endpoint_has_get_zero_and_no_evidence(text_workspace):
    workspace, _ = text_workspace
    explanation = workspace.explain("hermit", "visits", "island")
    assert explanation.modalities == {"structure": 1, "text": 0, "image": 0}
    assert explanation.contributions["text"] == explanation.contributions["image"] == 0
    assert explanation.phrases == explanation.regions == []
    assert [(fact.head, fact.tail) for fact in explanation.facts] == [("hermit", "island")]


@pytest.mark.parametrize(
    ("trained_modality", "unused_modality", "level"), [("text", "structure", "facts"), ("structure", "text", "phrases")]
)
def test_modality_that_the_model_does_not_use_gets_zero_and_a_note(
    tiny_workspace, trained_modality, unused_modality, level
):
    workspace, ground_truth = tiny_workspace()
    workspace.train(modalities=[trained_modality], epochs=1, rank=8)
    explanation = workspace.explain(*ground_truth.test_facts[0])
    assert explanation.contributions[unused_modality] == explanation.model_modalities[unused_modality] == 0
    assert getattr(explanation, level) == []
    assert any(f"does not use {unused_modality}" in note for note in explanation.notes)
    assert "does not use pictures" in explanation.notes[-1]
