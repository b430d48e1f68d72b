"""Listing, reading, reviewing and deleting what is stored."""

import pytest

from mmxgraph import InvalidArgumentError, NotFoundError, Plan, Selection, Settings
from tests.support.sample import HOSTILE_TEXT, NEXT

COUNT_ELEMENTS = "RETURN COUNT { () } AS nodes, COUNT { ()-->() } AS relationships"


@pytest.fixture
def train_temporary_model(sample):
    """A function that trains a model named `temporary`. All such models are deleted afterwards."""
    workspace = sample.workspace
    yield lambda seed=0: workspace.train(name="temporary", modalities=["structure"], rank=4, epochs=2, seed=seed).model
    for model in workspace.models():
        if model.record.name == "temporary":
            workspace.delete_model(model.record.id)


def test_explanation_loads_as_it_was_computed(sample):
    for expected in (sample.first, *sample.others):
        stored = sample.workspace.explanation(expected.id)
        assert stored.to_json() | {"review": None} == expected.to_json()


@pytest.mark.parametrize(
    ("selection", "indices"),
    [
        (Selection(model="plain"), [2, 1, 0]),
        (Selection(model="plain", last=1), [2]),
        (Selection(entity="são tomé", relation="skips"), [4, 3]),
        (Selection(review="rejected"), [0]),
        (Selection(review="accepted"), []),
    ],
)
def test_explanation_ids_returns_matches_newest_first(sample, selection, indices):
    assert sample.workspace.explanation_ids(selection) == [sample.others[index].id for index in indices]


def test_list_completions_returns_ids_with_their_names(sample):
    workspace = sample.workspace
    assert dict(zip(*workspace.list_completions("entity"), strict=True))["n5"] == "Mount Etna"
    assert NEXT in workspace.list_completions("relation")[0]
    assert set(workspace.list_completions("explanation")[0]) == set(workspace.explanation_ids())


def test_review_is_updated_and_cleared_without_becoming_a_fact(sample):
    workspace = sample.workspace
    triple = ("n0", NEXT, "n1")
    fact_count = workspace.info().facts
    element_counts = workspace.query(COUNT_ELEMENTS)
    workspace.review(*triple, "accepted", note=HOSTILE_TEXT)
    review = workspace.review(*triple, "rejected")
    assert (review.status, review.note) == ("rejected", HOSTILE_TEXT)
    assert [explanation.review for explanation in workspace.explanations(Selection(entity="n0"))] == [review, review]
    info = workspace.info()
    assert (info.facts, info.reviews) == (fact_count, 2)
    assert workspace.review(*triple, None) is None
    assert workspace.query(COUNT_ELEMENTS) == element_counts


def test_delete_explanations_deletes_only_the_listed_ones(sample, train_temporary_model):
    workspace = sample.workspace
    train_temporary_model()
    retained = workspace.explain("n2", NEXT, "n3")
    deleted = workspace.explain("n2", NEXT, "n3", settings=Settings(mode="why-not"))
    assert workspace.delete_explanations([]) == []
    assert workspace.delete_explanations([deleted.id]) == [deleted.id]
    assert workspace.explanation(retained.id).facts == retained.facts
    assert workspace.query("MATCH ()-[r {explanation: $id}]->() RETURN r", id=deleted.id) == []


def test_delete_model_deletes_its_nodes_and_files(sample, train_temporary_model):
    workspace = sample.workspace
    element_counts = workspace.query(COUNT_ELEMENTS)
    models = workspace.models()
    train_temporary_model()
    workspace.verify_stored([workspace.explain("n2", NEXT, "n3").id], plan=Plan(seeds=1, controls=()))
    assert workspace.delete_model("temporary").explanations == 1
    assert workspace.query(COUNT_ELEMENTS) == element_counts
    assert workspace.models() == models
    assert list(workspace.path.glob("*/temporary*")) == []


def test_superseded_model_is_listed_and_makes_its_name_ambiguous_for_deletion(sample, train_temporary_model):
    workspace = sample.workspace
    first = train_temporary_model(seed=0)
    second = train_temporary_model(seed=1)
    assert [(model.superseded, model.default) for model in workspace.models()[-2:]] == [(True, False), (False, True)]
    assert workspace.model("temporary").record == second
    with pytest.raises(InvalidArgumentError, match=f"Pass an id: {first.id}, {second.id}"):
        workspace.delete_model("temporary")


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda workspace: workspace.explanation("absent"), "no explanation 'absent'"),
        (lambda workspace: workspace.explanation(""), "no explanation ''"),
        (lambda workspace: workspace.explanations(Selection(model="plian")), "no model 'plian'"),
        (lambda workspace: workspace.delete_model("../models"), "no model"),
        (lambda workspace: workspace.report(Selection(review="accepted")), "no such explanation"),
    ],
)
def test_unknown_name_raises(sample, operation, message):
    with pytest.raises(NotFoundError, match=message):
        operation(sample.workspace)


@pytest.mark.parametrize(
    ("status", "note", "message"),
    [("maybe", None, "accepted, rejected"), ("accepted", "x" * 10_001, "limit of 10,000")],
    ids=["status", "note"],
)
def test_review_with_invalid_argument_raises(sample, status, note, message):
    with pytest.raises(InvalidArgumentError, match=message):
        sample.workspace.review("n0", NEXT, "n1", status, note=note)
