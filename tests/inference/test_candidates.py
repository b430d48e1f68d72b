"""Predictions are limited to plausible candidates, and all operations rank among the same candidates."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from torch.testing import assert_close

from mmxgraph import NewEntity, Plan, ScalingConfig, Settings
from mmxgraph.core.errors import InvalidArgumentError, MmxWarning
from mmxgraph.data.candidates import CandidateRule
from mmxgraph.testing.synthetic import write_rows
from mmxgraph.testing.workspace import InMemoryWorkspace
from mmxgraph.verification.cases import load_cases
from mmxgraph.verification.interventions import NO_INTERVENTION
from mmxgraph.verification.ranking import RankingTargets

SAILORS = [f"sailor{index}" for index in range(40)]
SHIPS = [f"ship{index}" for index in range(8)]
ENTITIES = [*SAILORS, *SHIPS, "recruit", "buoy"]
RELATIONS = ["knows", "serves_on", "signals", "pays"]
CREW_FACTS = [(sailor, "serves_on", SHIPS[index % len(SHIPS)]) for index, sailor in enumerate(SAILORS)]
SHIPMATE_FACTS = [
    (head, "knows", tail)
    for head, _, head_ship in CREW_FACTS
    for tail, _, tail_ship in CREW_FACTS
    if head != tail and head_ship == tail_ship
]
HELD_OUT_FACTS = SHIPMATE_FACTS[::5]
VALID_FACTS = HELD_OUT_FACTS[4:]
UNRELATED_FACT = ("sailor1", "pays", "sailor2")
CADET = NewEntity("cadet", facts=[("cadet", "knows", "sailor1")])

FACTS_ONLY = Settings(levels=("facts",), effort="low")
WHY_NOT = Settings(levels=("facts",), mode="why-not")
SUFFICIENT = replace(FACTS_ONLY, mode="sufficient")

pytestmark = pytest.mark.filterwarnings("ignore::mmxgraph.core.errors.MmxWarning")


def write_fleet_graph(directory):
    """Write a graph in which shipmates know each other.

    All entities except the buoy also have the type Node, and the recruit has no training fact.
    """
    train_facts = [fact for fact in SHIPMATE_FACTS if fact not in HELD_OUT_FACTS] + CREW_FACTS[8:]
    train_facts += [(ship, "signals", "buoy") for ship in SHIPS]
    train_facts += [("sailor0", "pays", "sailor0"), UNRELATED_FACT]
    outliers = [("sailor9", "knows", "sailor9"), ("sailor9", "serves_on", "sailor1"), ("recruit", "serves_on", "ship0")]
    write_rows(directory / "train.tsv", train_facts)
    write_rows(directory / "valid.tsv", VALID_FACTS)
    write_rows(directory / "test.tsv", HELD_OUT_FACTS[:4] + CREW_FACTS[:8] + outliers)
    types = [(sailor, "Sailor Node") for sailor in [*SAILORS, "recruit"]] + [(ship, "Ship Node") for ship in SHIPS]
    write_rows(directory / "entity2type.txt", types)
    return directory


def write_similarity_model(directory):
    """Write TransE arrays with one cluster per ship and zero relations, which score self-loops highest."""
    generator = np.random.default_rng(0)
    centers = generator.normal(size=(len(SHIPS), 16))[np.arange(len(ENTITIES)) % len(SHIPS)]
    for name, ids in {"entities": ENTITIES, "relations": RELATIONS}.items():
        write_rows(directory / f"{name}.tsv", [(str(index), id_) for index, id_ in enumerate(ids)])
    np.save(directory / "entities.npy", centers + 0.3 * generator.normal(size=centers.shape))
    np.save(directory / "relations.npy", np.zeros((len(RELATIONS), 16)))
    return directory


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """A workspace whose default model scores self-loops highest and ignores types."""
    directory = tmp_path_factory.mktemp("fleet")
    workspace = InMemoryWorkspace.from_files(directory, write_fleet_graph(directory / "data"), embeddings=False)
    workspace.import_model(write_similarity_model(directory / "arrays"), name="similarity", score="transe-l1")
    return workspace


def predict_tails(workspace, head, relation, **options):
    return [prediction.tail for prediction in workspace.predict(head, relation, top=99, **options)]


def predict_heads(workspace, relation, tail):
    return [prediction.head for prediction in workspace.predict("?", relation, tail, top=99)]


def test_predict_for_a_relation_without_self_loops_excludes_the_anchor(fleet):
    assert "sailor3" not in predict_tails(fleet, "sailor3", "knows")
    assert "sailor3" not in predict_tails(fleet, "sailor3", "knows", among="Sailor")
    assert "sailor3" not in predict_heads(fleet, "knows", "sailor3")


@pytest.mark.parametrize(("relation", "among"), [("pays", None), ("knows", "any")])
def test_predict_with_a_training_self_loop_or_among_any_includes_the_anchor(fleet, relation, among):
    assert predict_tails(fleet, "sailor3", relation, among=among)[0] == "sailor3"


@pytest.mark.parametrize(
    ("head", "among", "is_self_loop"), [("sailor3", None, False), ("sailor9", None, False), ("sailor3", "any", True)]
)
def test_explain_without_a_tail_selects_a_self_loop_only_among_any(fleet, head, among, is_self_loop):
    explanation = fleet.explain(head, "knows", settings=replace(FACTS_ONLY, among=among))
    assert (explanation.tail == head) == is_self_loop


def test_predict_lists_only_the_types_that_occur_on_that_side(fleet):
    assert set(predict_tails(fleet, "sailor3", "serves_on")) == {*SHIPS, "buoy"}
    assert set(predict_heads(fleet, "serves_on", "ship0")) == {*SAILORS, "recruit", "buoy"}


def test_predict_with_among_overrides_the_inferred_types(fleet):
    assert set(predict_tails(fleet, "sailor3", "knows", among="Ship")) == set(SHIPS)
    assert set(predict_tails(fleet, "sailor3", "serves_on", among="any")) == set(ENTITIES)


def test_what_if_lists_only_the_types_that_occur_on_that_side(fleet):
    predictions = fleet.what_if("sailor11", "serves_on", remove=[("sailor11", "serves_on", "ship3")], top=99)
    assert {prediction.tail for prediction in predictions} == {*SHIPS, "buoy"}


def test_predict_for_a_new_entity_constrains_types_and_excludes_no_self_loop(fleet):
    assert set(predict_tails(fleet, CADET, "serves_on")) == {*SHIPS, "buoy"}
    assert set(predict_tails(fleet, CADET, "knows")) == {*SAILORS, "recruit", "buoy"}


def test_predict_lists_known_answers_that_violate_the_inferred_constraints(fleet):
    assert "sailor9" in predict_tails(fleet, "sailor9", "knows")
    assert "sailor1" in predict_tails(fleet, "sailor9", "serves_on")


@pytest.mark.parametrize("options", [{"new": True}, {"among": "Ship"}], ids=["new", "among"])
def test_predict_with_new_or_among_filters_known_answers(fleet, options):
    assert "sailor1" not in predict_tails(fleet, "sailor9", "serves_on", **options)


@pytest.mark.parametrize(
    ("fact", "reason"),
    [(("sailor3", "knows", "sailor3"), "no self-loop"), (("sailor3", "serves_on", "sailor4"), "types never occur")],
)
def test_explain_a_non_candidate_adds_a_note_and_ranks_as_what_if(fleet, fact, reason):
    explanation = fleet.explain(*fact, settings=FACTS_ONLY)
    assert reason in " ".join(explanation.notes)
    assert reason not in " ".join(fleet.explain(*fact, settings=replace(FACTS_ONLY, among="any")).notes)
    predictions = {prediction.tail: prediction for prediction in fleet.what_if(*fact, remove=[UNRELATED_FACT])}
    assert predictions[explanation.tail].filtered_rank_before == explanation.rank


@pytest.mark.parametrize("among", [None, "any", "Sailor"])
def test_predict_explain_and_verify_agree_on_ranks_and_probabilities(fleet, among):
    session = fleet.open_model()
    rule = CandidateRule.from_among(among)
    candidates = set(predict_tails(fleet, "sailor3", "knows", among=among))
    default_probabilities = {
        prediction.tail: prediction.probability for prediction in fleet.predict("sailor3", "knows", top=99)
    }
    for prediction in fleet.predict("sailor3", "knows", top=12, among=among)[::3]:
        explanation = fleet.explain("sailor3", "knows", prediction.tail, settings=replace(FACTS_ONLY, among=among))
        assert explanation.rank == prediction.filtered_rank
        assert explanation.probability == pytest.approx(prediction.probability)
        assert default_probabilities.get(prediction.tail, 0) == pytest.approx(prediction.probability)
        assert {competitor.entity for competitor in explanation.rivals} <= candidates

        triple = session.graph.vocabulary.resolve("sailor3", "knows", prediction.tail)
        ranks = session.retrainer.compute_original_ranks(RankingTargets([triple], rule))
        assert ranks.strict_rank == explanation.rank
        assert_close(ranks.log_odds, session.explainer.create_ranking(triple, rule).original.log_odds)


def test_retrained_log_odds_use_the_temperature_of_the_explained_model(fleet, tmp_path):
    workspace = fleet.clone(tmp_path)
    workspace.train("transe", rank=8, epochs=2, seed=0)
    session = workspace.open_model()
    triple = session.graph.vocabulary.resolve("sailor3", "serves_on", "ship3")
    ranks = session.retrainer.compute_retrained_ranks(NO_INTERVENTION, 0, RankingTargets([triple]))
    assert session.record.calibration.sharpness != pytest.approx(1, abs=0.1)
    assert_close(ranks.log_odds, session.explainer.create_ranking(triple).original.log_odds)


def test_probabilities_are_calibrated_although_the_self_loop_scores_highest(fleet):
    probabilities = [
        prediction.probability
        for head, relation, tail in VALID_FACTS
        for prediction in fleet.predict(head, relation, top=99)
        if prediction.tail == tail
    ]
    assert np.mean(probabilities) > 0.8
    assert fleet.predict("sailor3", "knows", among="any")[0].probability < 0.01


def test_evaluate_by_default_ranks_among_all_entities(fleet):
    metrics = fleet.evaluate(split="valid").metrics
    assert metrics == fleet.evaluate(split="valid", among="any").metrics
    assert metrics.hits_at_1 == 0  # The self-loop always ranks first.


def test_evaluate_among_a_type_excludes_self_loops(fleet):
    assert fleet.evaluate(split="valid", among="Sailor").metrics.hits_at_1 > 0.8


def test_explain_sample_selects_only_candidates_that_rank_first(fleet):
    explanations = fleet.explain_sample(99, settings=Settings(levels=("modalities",)))
    assert {explanation.rank for explanation in explanations} == {1}
    assert {explanation.relation for explanation in explanations} == {"knows", "serves_on"}
    assert all(explanation.head != explanation.tail for explanation in explanations)


def test_explain_sample_predicts_the_head_if_only_the_head_has_the_type(fleet):
    explanations = fleet.explain_sample(99, settings=Settings(levels=("modalities",), among="sailor"))
    outcomes = {(explanation.tail in SAILORS, explanation.side, explanation.rank) for explanation in explanations}
    assert outcomes == {(True, "tail", 1), (False, "head", 1)}


def test_why_not_winner_is_the_top_new_candidate(fleet):
    explanation = fleet.explain("sailor3", "serves_on", "ship4", settings=WHY_NOT)
    assert explanation.why_not.winner == predict_tails(fleet, "sailor3", "serves_on", new=True)[0]


def test_why_not_additions_satisfy_the_type_constraints(fleet):
    additions = fleet.explain("ship0", "knows", "sailor4", settings=WHY_NOT).why_not.additions
    assert additions
    assert all(fact.head != "ship0" for fact in additions)


@pytest.fixture(scope="module")
def conversion_entities(fleet):
    return fleet.explain("sailor3", "knows", "sailor11", settings=SUFFICIENT).carriers


def test_conversion_entities_satisfy_the_type_constraints(conversion_entities):
    assert len(conversion_entities) == 10
    assert {conversion.entity for conversion in conversion_entities} <= {*SAILORS, "buoy"}


def test_conversion_entities_do_not_depend_on_the_batch_size(fleet, conversion_entities, tmp_path):
    workspace = fleet.clone(tmp_path, with_models=True, scaling=ScalingConfig(evaluation_batch_size=3))
    assert workspace.explain("sailor3", "knows", "sailor11", settings=SUFFICIENT).carriers == conversion_entities


@pytest.mark.parametrize(("among", "num_candidates"), [(None, 50), ("Sailor", 41)])
def test_verify_an_explanation_of_version_2_uses_unconstrained_candidates(fleet, tmp_path, among, num_candidates):
    workspace = fleet.clone(tmp_path)
    model = workspace.train(rank=8, epochs=4).model
    explanation = workspace.explain("sailor3", "knows", "sailor4", settings=replace(FACTS_ONLY, among=among))
    explanation = replace(explanation, id="version-2", method_version=2)
    session = workspace.open_session()
    session.explanations.save(explanation, model)

    verdict, *_ = workspace.verify_stored([explanation.id], plan=Plan(seeds=1, controls=("random",)))

    assert "version=2" in verdict.variant
    (case,) = load_cases(session.explanations, session.graph.vocabulary, model.id, [explanation.id]).values()
    anchor, relation, _ = session.graph.vocabulary.resolve("sailor3", "knows", "sailor4")
    assert session.triple_store.candidates.get_mask(anchor, relation, case.candidate_rule).sum() == num_candidates


@pytest.mark.parametrize("relation", ["knows", "pays", "serves_on"])
def test_predict_with_the_streaming_store_has_the_same_candidates(fleet, tmp_path, relation):
    streaming = fleet.clone(tmp_path, with_models=True, cache=False, scaling=ScalingConfig(self_loop_batch_size=7))
    assert streaming.predict("sailor3", relation, top=99) == fleet.predict("sailor3", relation, top=99)


UNTRAINED_MESSAGE = "'recruit' has no training facts"
UNTRAINED_CALLS = {
    "predict tails": lambda workspace: workspace.predict("recruit", "serves_on"),
    "predict heads": lambda workspace: workspace.predict("?", "knows", "recruit"),
    "what_if": lambda workspace: workspace.what_if("sailor3", "knows", "recruit", remove=[UNRELATED_FACT]),
}


@pytest.mark.parametrize("operation", UNTRAINED_CALLS)
def test_prediction_with_an_untrained_entity_warns(fleet, operation):
    with pytest.warns(MmxWarning, match=UNTRAINED_MESSAGE):
        UNTRAINED_CALLS[operation](fleet)


def test_evaluate_with_an_untrained_entity_warns_with_the_query_count(fleet):
    with pytest.warns(MmxWarning, match=f"{UNTRAINED_MESSAGE}.* 2 of the 30 ranked queries"):
        fleet.evaluate()


def test_explain_with_an_untrained_entity_adds_a_note(fleet):
    explanation = fleet.explain("recruit", "serves_on", "ship0", settings=Settings(levels=("modalities",)))
    assert UNTRAINED_MESSAGE in " ".join(explanation.notes)


def test_predict_and_evaluate_with_only_trained_entities_do_not_warn(fleet):
    with warnings.catch_warnings(action="error", category=MmxWarning):
        fleet.predict("sailor3", "serves_on")
        fleet.evaluate(split="valid")


COUNT_CALLS = {
    "explain_sample": lambda workspace, count: workspace.explain_sample(count),
    "predict": lambda workspace, count: workspace.predict("sailor3", "knows", top=count),
    "predict new entity": lambda workspace, count: workspace.predict(CADET, "knows", top=count),
    "what_if": lambda workspace, count: workspace.what_if("sailor3", "knows", remove=[UNRELATED_FACT], top=count),
    "evaluate": lambda workspace, count: workspace.evaluate(sample=count),
}


@pytest.mark.parametrize("count", [-1, 0, 2.5])
@pytest.mark.parametrize("operation", COUNT_CALLS)
def test_operation_with_an_invalid_count_raises(fleet, operation, count):
    with pytest.raises(InvalidArgumentError, match="at least"):
        COUNT_CALLS[operation](fleet, count)


def test_explain_sample_with_an_out_of_range_seed_raises(fleet):
    with pytest.raises(InvalidArgumentError, match="seed must be"):
        fleet.explain_sample(1, seed=2**80)
