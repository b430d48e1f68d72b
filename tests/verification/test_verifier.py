"""Retraining must confirm the planted causes, and find no effect of other evidence."""

import pytest

from mmxgraph import InvalidArgumentError, NotFoundError, Plan, Settings, UnsupportedOperationError
from tests.support.failpoints import interrupt_at, record_logs

ONE_SEED = Plan(seeds=1, controls=())
RETRAINING_MESSAGE = "Retraining with seed"


def index_by_method(verdicts, protocol="strict"):
    return {
        f"{verdict.method} {verdict.variant}".strip(): verdict for verdict in verdicts if verdict.protocol == protocol
    }


@pytest.fixture(scope="module")
def structure_model(tiny_workspace):
    """A workspace whose structure-only model retrains in under a second, and its ground truth."""
    workspace, ground_truth = tiny_workspace()
    workspace.train(modalities=["structure"], rank=16, seed=1)
    return workspace, ground_truth


@pytest.fixture
def workspace(structure_model, tmp_path):
    """A copy of that workspace without explanations and cached retrainings."""
    return structure_model[0].clone(tmp_path, with_models=True)


@pytest.fixture
def test_facts(structure_model):
    return structure_model[1].test_facts


@pytest.fixture(scope="module")
def fact_verification(structure_model, tmp_path_factory):
    """The verdicts on a sample with all controls, and the explanations as they are stored afterwards."""
    workspace = structure_model[0].clone(tmp_path_factory.mktemp("facts"), with_models=True)
    verdicts = workspace.verify(sample=16, settings=[Settings(facts=1)], plan=Plan(seeds=2))
    return verdicts, workspace.explanations()


@pytest.fixture(scope="module")
def text_verdicts(synthetic_workspace):
    workspace, ground_truth = synthetic_workspace("text")
    plan = Plan(levels=("phrases", "modalities"), seeds=1)
    return index_by_method(workspace.verify(ground_truth.test_facts[:16], settings=[Settings(phrases=1)], plan=plan))


@pytest.mark.parametrize("protocol", ["strict", "published"])
def test_verify_facts_with_default_plan_reports_every_control(fact_verification, protocol):
    verdicts = index_by_method(fact_verification[0], protocol)
    assert list(verdicts) == ["default facts=1", "nothing", *Plan.controls]
    assert [verdict.control for verdict in verdicts.values()] == [False, True, True, True, True]


def test_verify_facts_with_two_seeds_skips_the_seed_of_the_model(fact_verification):
    assert {tuple(verdict.seeds) for verdict in fact_verification[0]} == {(0, 2)}


def test_verify_facts_with_planted_cause_beats_the_random_control(fact_verification):
    verdicts = index_by_method(fact_verification[0])
    verdict = verdicts["default facts=1"]
    assert (verdict.predictions, verdict.size) == (16, 1)
    assert verdict.net_mrr < min(-3 * verdict.stderr, verdicts["random"].net_mrr)


def test_verify_facts_without_relevant_edit_finds_no_change(fact_verification):
    verdicts = index_by_method(fact_verification[0])
    assert verdicts["nothing"].delta_mrr == verdicts["siblings"].net_mrr == 0


def test_verify_facts_stores_the_retrained_ranks(fact_verification):
    verifications = [explanation.verification for explanation in fact_verification[1]]
    assert [verification.together for verification in verifications] == [16] * 16
    assert len([result for result in verifications if result.rank > result.control_rank == 1]) >= 8


def test_verify_siblings_lowers_the_rank_only_under_the_published_protocol(workspace):
    # Each person joins g0 in training. With that fact removed, the published protocol no longer filters g0.
    triples = [(person, "joins", "g1") for person in ("p0", "p4", "p8")]
    verdicts = workspace.verify(triples, settings=[Settings(method="siblings")], plan=ONE_SEED)
    published = index_by_method(verdicts, "published")["siblings"]
    assert published.net_mrr < index_by_method(verdicts)["siblings"].net_mrr - 0.05


def test_verify_after_interruption_repeats_no_finished_retraining(workspace, test_facts):
    def run_verification():
        settings = [Settings(), Settings(method="random", facts=1)]
        return workspace.verify(test_facts[:3], settings=settings, plan=ONE_SEED)

    with interrupt_at(RETRAINING_MESSAGE, occurrence=3):  # the baseline and the first method have finished
        run_verification()
    with record_logs(RETRAINING_MESSAGE) as messages:
        resumed_verdicts = run_verification()
        assert run_verification() == resumed_verdicts
    assert len(messages) == 1


def test_verify_sufficient_facts_raises_the_scores_of_conversion_entities(workspace, test_facts):
    verdicts = workspace.verify(test_facts[:1], settings=[Settings(mode="sufficient", facts=1)], plan=ONE_SEED)
    verdict = index_by_method(verdicts)["default facts=1"]
    assert verdict.net_score > 2 * verdict.score_stderr > 0
    assert verdict.predictions == len(workspace.explanation().verification.carrier_ranks) == 10


def test_verify_stored_head_explanations_ranks_heads(workspace, test_facts):
    explanations = workspace.explain_many(test_facts[:4], settings=Settings(side="head", facts=1))
    verdicts = workspace.verify_stored([explanation.id for explanation in explanations], plan=ONE_SEED)
    assert index_by_method(verdicts)["default facts=1 side=head"].net_score < -1
    assert workspace.explanation(explanations[0].id).verification.rank > explanations[0].rank


def test_verify_with_explanation_stored_at_more_levels_reuses_it(workspace, test_facts):
    explanation = workspace.explain(*test_facts[0], settings=Settings(facts=3))
    workspace.verify([test_facts[0], test_facts[0]], settings=[Settings(facts=3)], plan=ONE_SEED)
    assert workspace.explanation_ids() == [explanation.id]
    assert workspace.explanation().verification.together == 1


def test_verify_phrases_with_planted_keyword_beats_random_phrases(text_verdicts):
    assert text_verdicts["default phrases=1"].net_score < min(-1, 2 * text_verdicts["random"].net_score)


def test_verify_phrases_masked_after_training_beats_random_phrases(text_verdicts):
    verdict = text_verdicts["default phrases=1 masked after training"]
    assert verdict.net_mrr < text_verdicts["random masked after training"].net_mrr


def test_verify_modalities_with_planted_text_confirms_only_text(text_verdicts):
    assert text_verdicts["heaviest"].net_mrr == text_verdicts["text"].net_mrr < -0.2
    assert text_verdicts["lightest"].net_mrr > -0.05


def test_verify_stored_without_the_planned_level_raises(workspace, test_facts):
    workspace.explain(*test_facts[0], settings=Settings(levels=("modalities",)))
    with pytest.raises(NotFoundError, match="stored with the level facts"):
        workspace.verify_stored()


@pytest.mark.parametrize(
    ("call", "error_class", "message"),
    [
        (lambda workspace: workspace.verify([]), InvalidArgumentError, "nothing to verify"),
        (lambda workspace: workspace.verify_stored(["absent"]), NotFoundError, "no explanation 'absent'"),
        (lambda workspace: workspace.verify(plan=Plan(("phrases",))), UnsupportedOperationError, "does not use text"),
        (lambda workspace: workspace.verify(plan=Plan(seeds=0)), InvalidArgumentError, "between 1 and"),
        (lambda workspace: workspace.verify(settings=[Settings(mode="why-not")]), InvalidArgumentError, "why-not"),
    ],
    ids=["no triples", "unknown id", "unused modality", "no seeds", "why-not sample"],
)
def test_verify_with_invalid_arguments_raises_before_retraining(workspace, call, error_class, message):
    with record_logs(RETRAINING_MESSAGE) as messages, pytest.raises(error_class, match=message):
        call(workspace)
    assert messages == []
