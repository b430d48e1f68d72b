"""Every method and mode, on the graph in which a person's school determines their guild."""

from dataclasses import replace

import pytest

from mmxgraph import Settings
from mmxgraph.core.errors import InvalidArgumentError, UnsupportedOperationError
from mmxgraph.core.graph.triples import Triple
from mmxgraph.core.types.settings import METHODS
from mmxgraph.data.candidates import DEFAULT_RULE
from mmxgraph.explain.facts.context import FactSearchContext
from mmxgraph.explain.facts.prefilters import select_by_path_length
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from mmxgraph.testing.workspace import InMemoryWorkspace


@pytest.fixture(scope="module")
def explain(structure_workspace):
    workspace, _ = structure_workspace
    return lambda *triple, **settings: workspace.explain(*triple, settings=Settings(levels=("facts",), **settings))


@pytest.fixture(scope="module")
def ground_truth(structure_workspace):
    _, ground_truth = structure_workspace
    return ground_truth


def get_triples(facts):
    return [(fact.head, fact.relation, fact.tail) for fact in facts]


@pytest.mark.parametrize(("mode", "prediction_count"), [("necessary", 3), ("sufficient", 1)])
@pytest.mark.parametrize(
    "settings",
    [{"effort": "low"}, {}, {"effort": "high"}, {"method": "kelpie"}, {"method": "k1"}, {"method": "dp"}],
    ids=str,
)
def test_method_lists_the_planted_fact_first(explain, ground_truth, mode, prediction_count, settings):
    for person, relation, guild in ground_truth.test_facts[:prediction_count]:
        explanation = explain(person, relation, guild, mode=mode, **settings)
        assert get_triples(explanation.facts)[0] == (person, "attended", ground_truth.schools[person])


@pytest.mark.parametrize("method", [method for method in METHODS if method != "attention"])
def test_method_selects_training_facts_of_its_endpoints_deterministically(explain, session, method):
    explanation = explain("p0", "joins", "g1", method=method, facts=2)
    training_facts = set(map(Triple._make, session.triple_store.get_triples("train").tolist()))
    endpoints = {"p0", "g1"} if method in ("default", "criage") else {"p0"}
    assert 1 <= len(explanation.facts) <= (1 if method in ("k1", "dp", "criage") else 2)
    for head, relation, tail in get_triples(explanation.facts):
        assert {head, tail} & endpoints
        assert session.graph.vocabulary.resolve(head, relation, tail) in training_facts
    assert replace(explain("p0", "joins", "g1", method=method, facts=2), seconds=0) == replace(explanation, seconds=0)


def test_attention_method_without_graph_attention_raises(explain):
    with pytest.raises(UnsupportedOperationError, match="needs a model with graph attention"):
        explain("p0", "joins", "g1", method="attention")


def test_explain_with_zero_facts_returns_none(explain, ground_truth):
    explanation = explain(*ground_truth.test_facts[0], facts=0)
    assert explanation.facts == []
    assert explanation.rank_curve == [explanation.rank]


@pytest.mark.parametrize("settings", [{"method": "joining"}, {"mode": "sufficient"}, {"mode": "why-not"}], ids=str)
def test_select_facts_returns_the_facts_of_the_explanation(explain, session, settings):
    vocabulary = session.graph.vocabulary
    query = vocabulary.resolve("p0", "joins", "g1")
    selected = session.explainer.select_facts(query, DEFAULT_RULE, Settings(**settings))
    assert selected
    assert set(map(vocabulary.get_ids, selected)) == set(get_triples(explain("p0", "joins", "g1", **settings).facts))


def test_kelpie_prefilter_sorts_by_path_length(session):
    post_trainer = session.explainer.post_trainer
    vocabulary = session.graph.vocabulary
    ranking = session.explainer.create_ranking(vocabulary.resolve("p0", "attended", "school0"))
    keys = select_by_path_length(FactSearchContext(post_trainer, ranking, Settings(), get_text_index=lambda: None))
    # The first path has one step. The others have three, through a classmate with the same guild or inn.
    relations = [vocabulary.get_ids(post_trainer.decode_triple(key)).relation for key in keys]
    assert relations == ["attended", "joins", "visits"]


def test_published_protocol_selects_the_sibling_that_outranks_the_target(explain):
    explanation = explain("p0", "joins", "g1", protocol="published")
    assert ("p0", "joins", "g0") in get_triples(explanation.facts)
    assert any("published protocol" in note for note in explanation.notes)


def test_rank_curve_runs_from_the_rank_to_the_rank_without_all_facts(explain):
    explanation = explain("p0", "joins", "g0", method="random", facts=3)
    assert len(explanation.rank_curve) == len(explanation.lead_curve) == 4
    assert explanation.rank_curve[:2] == [explanation.rank, explanation.facts[0].rank_without]
    assert explanation.rank_curve[-1] == explanation.rank_without
    assert explanation.lead_curve[-1] < explanation.lead_curve[0]


def test_sufficient_facts_raise_the_target_for_conversion_entities(explain, ground_truth):
    carriers = explain(*ground_truth.test_facts[0], mode="sufficient").carriers
    assert len(carriers) == 10
    assert all(carrier.rank > 1 for carrier in carriers)
    assert len([carrier for carrier in carriers if carrier.rank_with < carrier.rank]) >= 5


def test_sufficient_mode_without_conversion_entities_returns_a_note(tmp_path):
    write_rows(tmp_path / "data" / "train.tsv", generate_ring_facts())  # every entity has its one successor
    workspace = InMemoryWorkspace.from_files(tmp_path / "workspace", tmp_path / "data", embeddings=False)
    workspace.train(epochs=1, rank=8)
    explanation = workspace.explain("n0", "next", "n1", settings=Settings(levels=("facts",), mode="sufficient"))
    assert explanation.facts == explanation.carriers == []
    assert "No other entity could take the prediction" in explanation.notes[-1]


def test_why_not_returns_the_winner_and_the_missing_fact(structure_workspace, explain):
    workspace, ground_truth = structure_workspace
    person = next(person for person, _, guild in ground_truth.test_facts if guild == "g0")
    explanation = explain(person, "joins", "g1", mode="why-not")
    why_not = explanation.why_not
    assert why_not.winner == workspace.predict(person, "joins", new=True)[0].tail
    assert explanation.rank_without <= explanation.rank
    assert explanation.rank > why_not.rank_with_additions == 1
    assert get_triples(why_not.additions)[0] == (person, "attended", "school1")
    assert all(facts[0].relevance > 0 for facts in (explanation.facts, why_not.favouring, why_not.additions))


def test_why_not_for_a_head_finds_the_planted_facts_that_lower_it(explain):
    explanation = explain("p1", "joins", "g0", mode="why-not", side="head")
    assert {("p1", "attended", "school1"), ("p1", "joins", "g1")} <= set(get_triples(explanation.facts))
    assert explanation.decisive


def test_why_not_for_the_top_prediction_returns_only_a_note(explain, ground_truth):
    explanation = explain(*ground_truth.test_facts[0], mode="why-not")
    assert explanation.why_not is None
    assert explanation.facts == []
    assert "ranks first already" in explanation.notes[0]


def test_explain_head_query_ranks_and_explains_the_head(structure_workspace, explain):
    workspace, _ = structure_workspace
    explanation = explain("?", "joins", "g2")
    predictions = {prediction.head: prediction for prediction in workspace.predict("?", "joins", "g2", top=99)}
    prediction = predictions[explanation.head]
    assert (explanation.side, explanation.tail, explanation.rank) == ("head", "g2", prediction.filtered_rank)
    assert explanation.score == pytest.approx(prediction.score, abs=1e-3)
    assert get_triples(explanation.facts)[0] == (explanation.head, "attended", "school2")
    assert explanation.id != explain(explanation.head, "joins", "g2").id


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "kelpi"}, "kelpi"),
        ({"method": "dp", "mode": "why-not"}, "why-not"),
        ({"method": "kelpie", "facts": 9}, "at most 4"),
        ({"levels": ("paths",)}, "facts"),
    ],
)
def test_settings_with_an_unsupported_combination_raise(settings, message):
    with pytest.raises(InvalidArgumentError, match=message):
        Settings(**settings)


def test_settings_ignore_only_fields_that_the_method_does_not_use():
    assert Settings(seed=5) == Settings()
    assert Settings(method="dp", effort="high", candidates=3) == Settings(method="dp")
    assert Settings(method="random", seed=5) != Settings(method="random")
