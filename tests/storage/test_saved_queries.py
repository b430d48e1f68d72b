"""Each saved query, compared with what the library returns for the same explanations."""

from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest

from mmxgraph import Plan
from mmxgraph.storage.queries import get_saved_queries, get_saved_query
from tests.support.sample import FORMULA, HOSTILE_TEXT, NEXT

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def get_ids(rows):
    return {row["id"] for row in rows}


def train_temporary_model(workspace, seed):
    return workspace.train(name="temporary", modalities=["structure"], rank=4, epochs=2, seed=seed).model


@pytest.fixture
def temporary_explanation(sample):
    """An explanation by the model `temporary`. All models of that name are deleted afterwards."""
    train_temporary_model(sample.workspace, seed=0)
    yield sample.workspace.explain("n8", "skips", "n10")
    for model in sample.workspace.models():
        if model.record.name == "temporary":
            sample.workspace.delete_model(model.record.id)


@pytest.mark.parametrize("name", get_saved_queries())
def test_saved_query_run_unmodified_equals_query_by_name(sample, name):
    rows = sample.workspace.query(get_saved_query(name).cypher)
    assert rows == sample.workspace.query(name)
    assert rows or name == "stale"


def test_saved_queries_are_all_documented():
    text = (DOCS_DIRECTORY / "queries.md").read_text(encoding="utf-8")
    assert [name for name in get_saved_queries() if f"| `{name}` |" not in text] == []


@pytest.mark.parametrize("text", [HOSTILE_TEXT, FORMULA, "São Tomé"])
def test_render_with_special_characters_quotes_the_value(sample, text):
    rendered = get_saved_query("entity-facts").render({"entity": text, "limit": "3"})
    assert sample.workspace.query(rendered) == sample.workspace.query("entity-facts", entity=text, limit=3) != []


def test_entity_explanations_by_name_returns_predictions_with_that_endpoint(sample):
    expected = {stored.id for stored in sample.workspace.explanations() if "n2" in (stored.head, stored.tail)}
    assert get_ids(sample.workspace.query("entity-explanations", entity="São Tomé")) == expected


def test_rests_on_with_a_fact_returns_explanations_that_cite_it(sample):
    fact = sample.first.facts[0]
    rows = sample.workspace.query(
        "rests-on", head=fact.head, relation=fact.relation, tail=sample.first.names[fact.tail]
    )
    expected = {
        (explanation.id, evidence.rank_without > explanation.rank)
        for explanation in sample.workspace.explanations()
        for evidence in explanation.facts
        if explanation.wording(evidence) == sample.first.wording(fact) and explanation.mode != "why-not"
    }
    assert {(row["id"], row["falls"]) for row in rows} == expected


def test_rests_on_omits_why_not_explanations(sample):
    (why_not,) = (explanation for explanation in sample.others if explanation.mode == "why-not")
    assert why_not.id not in get_ids(sample.workspace.query("rests-on"))


def test_most_used_for_a_model_counts_citations_of_each_fact(sample):
    citation_counts = Counter(
        (fact.head, fact.relation, fact.tail)
        for explanation in sample.workspace.explanations()
        if explanation.mode != "why-not" and explanation.model == "plain"
        for fact in explanation.facts
    )
    rows = sample.workspace.query("most-used", model="plain")
    assert [row["explanations"] for row in rows] == sorted(citation_counts.values(), reverse=True)


@pytest.mark.parametrize("modality", ["text", "image"])
def test_leans_on_returns_explanations_above_the_share(sample, modality):
    expected = {stored.id for stored in sample.workspace.explanations() if stored.modalities[modality] >= 0.02}
    assert get_ids(sample.workspace.query("leans-on", modality=modality, share="0.02")) == expected != set()


def test_modality_weights_returns_mean_shares_per_relation(sample):
    shares = [stored.modalities for stored in sample.workspace.explanations() if stored.relation == "skips"]
    (row,) = (row for row in sample.workspace.query("modality-weights", model="rich") if row["relation"] == "skips")
    for modality in ("structure", "text", "image"):
        assert row[modality] == pytest.approx(fmean(share[modality] for share in shares))


def test_compare_models_returns_one_row_per_model_with_shared_facts(sample):
    plain, rich = sample.workspace.query("compare-models", head="n0", relation=NEXT, tail=FORMULA)
    assert (plain["id"], rich["id"]) == (sample.others[2].id, sample.first.id)
    assert set(plain["shared"]) == set(rich["shared"]) == set(plain["facts"]) & set(rich["facts"])
    assert len(rich["facts"]) == len(sample.first.facts)


def test_reviews_filters_by_status_and_note(sample):
    (row,) = sample.workspace.query("reviews", status="rejected", note="ONERROR")
    assert (row["head"], row["note"], row["explanations"]) == ("São Tomé", HOSTILE_TEXT, [sample.others[0].id])
    assert sample.workspace.query("reviews", status="accepted") == []


def test_unverified_after_verification_omits_the_explanation(sample, temporary_explanation):
    assert get_ids(sample.workspace.query("unverified", model="temporary")) == {temporary_explanation.id}
    sample.workspace.verify_stored([temporary_explanation.id], plan=Plan(seeds=1, controls=()))
    assert sample.workspace.query("unverified", model="temporary") == []


def test_stale_after_retraining_names_the_newer_model(sample, temporary_explanation):
    assert sample.workspace.query("stale") == []
    newer_model = train_temporary_model(sample.workspace, seed=1)
    (row,) = sample.workspace.query("stale")
    assert (row["id"], row["reason"]) == (temporary_explanation.id, f"trained again as {newer_model.id}")
