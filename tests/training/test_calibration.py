from statistics import mean

import pytest

from mmxgraph import Settings


def assert_top_probability_between(workspace, test_facts, minimum, maximum):
    """Check the mean probability of the top guild, and that probabilities descend with the score."""
    rankings = [workspace.predict(head, relation, among="guild") for head, relation, _ in test_facts]
    assert minimum < mean(ranking[0].probability for ranking in rankings) < maximum
    for ranking in rankings:
        probabilities = [prediction.probability for prediction in ranking if not prediction.known]
        assert probabilities == sorted(probabilities, reverse=True)


def test_top_probability_with_the_causal_modality_is_high(synthetic_workspace):
    workspace, ground_truth = synthetic_workspace("text")
    assert_top_probability_between(workspace, ground_truth.test_facts, 0.7, 1)


def test_top_probability_without_the_causal_modality_is_near_chance(synthetic_workspace):
    workspace, ground_truth = synthetic_workspace("text")
    workspace.train(modalities=["structure"], epochs=10, rank=16)
    assert_top_probability_between(workspace, ground_truth.test_facts, 0.1, 0.45)  # There are four guilds.


@pytest.mark.parametrize("among", [None, "guild"])
def test_prediction_probability_is_independent_of_among_and_matches_the_explanation(synthetic_workspace, among):
    workspace, ground_truth = synthetic_workspace("structure")
    head, relation, tail = ground_truth.test_facts[0]
    prediction = workspace.predict(head, relation, among=among)[0]
    explanation = workspace.explain(head, relation, tail, settings=Settings(levels=("modalities",)))
    assert prediction.tail == tail
    assert prediction.probability == pytest.approx(explanation.probability, abs=1e-4)
