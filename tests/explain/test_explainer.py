"""Explanations recover planted causes, and give nothing to inputs that cannot affect the score."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch

from mmxgraph import Settings
from mmxgraph.explain.explainer import Explainer
from mmxgraph.training.log_partition import compute_log_partition

PREDICTION_COUNT = 12
FACTS = Settings(levels=("facts",))


def explain_with_modified_model(workspace, modify_model, facts, settings):
    """Explain `facts` for a copy of the workspace's model, to which `modify_model` is applied."""
    session = workspace.open_model()
    model = deepcopy(session.model)
    with torch.no_grad():
        modify_model(model)
    log_partition = compute_log_partition(model, session.triple_store)
    saved_model = replace(session.saved_model, model=model, log_partition=log_partition)
    explainer = Explainer(saved_model, session.record, session.triple_store, workspace.paths.indexes)
    return [explainer.explain(session.graph.vocabulary.resolve(*fact), settings) for fact in facts]


def randomize_relations(model):
    generator = torch.Generator().manual_seed(0)
    for scorer in model.scorers.values():
        embeddings = scorer.relation_embeddings
        embeddings.copy_(float(embeddings.std()) * torch.randn(embeddings.shape, generator=generator))


def get_evidence(explanation):
    return [(fact.head, fact.tail) for fact in explanation.facts], [phrase.text for phrase in explanation.phrases]


def test_explain_when_structure_is_causal_finds_the_planted_fact(structure_workspace):
    workspace, ground_truth = structure_workspace
    explanations = workspace.explain_many(ground_truth.test_facts[:PREDICTION_COUNT], settings=FACTS)
    for explanation in explanations:
        best, *others = explanation.facts
        person = explanation.head
        assert (best.head, best.relation, best.tail) == (person, "attended", ground_truth.schools[person])
        assert all(best.relevance > 10 * other.relevance for other in others)
    # Without the school, the model picks one of four guilds by chance, and sometimes the right one.
    assert len([explanation for explanation in explanations if explanation.decisive]) >= PREDICTION_COUNT / 2


def test_explain_when_text_is_causal_reports_no_decisive_facts(text_workspace):
    workspace, ground_truth = text_workspace
    for explanation in workspace.explain_many(ground_truth.test_facts[:PREDICTION_COUNT], settings=FACTS):
        assert not explanation.decisive
        assert explanation.rank_without == 1


def test_explain_with_zero_fusion_weights_gives_those_modalities_no_evidence(image_workspace):
    workspace, ground_truth = image_workspace
    (explanation,) = explain_with_modified_model(
        workspace,
        lambda model: model.fusion_weights[:, :2].zero_(),
        ground_truth.test_facts[:1],
        Settings(levels=("modalities", "facts", "phrases")),
    )
    assert explanation.modalities == pytest.approx({"structure": 0, "text": 0, "image": 1}, abs=1e-6)
    assert explanation.facts == explanation.phrases == []
    assert explanation.score_without == explanation.score
    assert not explanation.decisive


@pytest.mark.parametrize(("causal_modality", "level"), [("structure", "facts"), ("text", "phrases")])
def test_explain_with_randomized_weights_changes_the_evidence(synthetic_workspace, causal_modality, level):
    workspace, ground_truth = synthetic_workspace(causal_modality)
    facts = ground_truth.test_facts[:8]
    settings = Settings(levels=(level,))
    original = map(get_evidence, workspace.explain_many(facts, settings=settings))
    randomized = map(get_evidence, explain_with_modified_model(workspace, randomize_relations, facts, settings))
    changed = [before for before, after in zip(original, randomized, strict=True) if before != after]
    assert len(changed) >= len(facts) / 2


def test_explain_alone_equals_explain_in_a_batch(text_workspace, tmp_path):
    workspace, ground_truth = text_workspace
    *_, in_batch = workspace.explain_many(ground_truth.test_facts[:3])
    alone = workspace.clone(tmp_path, with_models=True).explain(*ground_truth.test_facts[2])
    assert replace(alone, seconds=0) == replace(in_batch, seconds=0)


@pytest.mark.parametrize(
    ("triple", "expected_note"),
    [
        (("p0", "joins", "p0"), "this relation has no self-loop"),
        (("g0", "attended", "g1"), "its types never occur as the tail"),
        (("p0", "joins", "g0"), "trained on this very fact"),
    ],
)
def test_explain_unusual_triple_adds_a_note_and_respects_the_limits(structure_workspace, triple, expected_note):
    workspace, _ = structure_workspace
    explanation = workspace.explain(*triple, settings=Settings(facts=2, phrases=1))
    assert expected_note in explanation.notes[0]
    assert len(explanation.facts) <= 2
    assert len(explanation.phrases) <= 1
    assert explanation.decisive == (explanation.rank_without > explanation.rank)
    assert sum(explanation.modalities.values()) == pytest.approx(1)
