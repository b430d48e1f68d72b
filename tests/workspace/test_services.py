"""Agreement of prediction, evaluation, explanation and verification on candidate types and symmetric facts."""

import csv
import shutil
from statistics import mean

import pytest

from mmxgraph import InvalidArgumentError, Plan, Settings, UnsupportedOperationError, Workspace, save_predictions
from mmxgraph.core.graph.triples import Triple
from mmxgraph.testing.synthetic import write_rows
from mmxgraph.testing.workspace import InMemoryWorkspace
from mmxgraph.verification.cases import load_cases
from mmxgraph.verification.interventions import remove_facts
from tests.readers.layouts import write_adamf, write_hetionet
from tests.workspace.helpers import QUICK_TRAINING

COMPOUND_COUNT = 24
COMPOUND_HEAD_SETTINGS = Settings(levels=("facts",), among="compound", side="head")


@pytest.fixture(scope="module")
def hetionet_workspace(tmp_path_factory):
    """Its model is so weak that entities of other types outrank the true compounds."""
    directory = tmp_path_factory.mktemp("hetionet")
    data_directory = write_hetionet(directory / "data", COMPOUND_COUNT)
    workspace = InMemoryWorkspace.from_files(directory, data_directory, hold_out=["treats"], embeddings=False)
    workspace.train(epochs=1, rank=2)
    return workspace


@pytest.fixture(scope="module")
def held_out_facts(hetionet_workspace):
    session = hetionet_workspace.open_session()
    triples = session.triple_store.get_triples("test").tolist()
    return [session.graph.vocabulary.get_ids(Triple(*triple)) for triple in triples]


@pytest.fixture(scope="module")
def compound_predictions(hetionet_workspace, held_out_facts):
    return [
        prediction
        for head, _, tail in held_out_facts
        for prediction in hetionet_workspace.predict("?", "treats", tail, among="Compound", top=99)
        if prediction.head == head
    ]


@pytest.fixture(scope="module")
def compound_explanations(hetionet_workspace, held_out_facts):
    return hetionet_workspace.explain_many(held_out_facts, settings=Settings(among="Compound"))


@pytest.fixture(scope="module")
def spouse_workspace(tmp_path_factory):
    """Each person lives where their spouse does, and only that predicts the town of a0."""
    directory = tmp_path_factory.mktemp("spouses")
    rows = [("head", "relation", "tail", "Seen in")]
    for index in range(60):
        rows.append((f"a{index}", "weds", f"b{index}", f"register {index}"))
        rows.append((f"b{index}", "weds", f"a{index}", f"register {index}"))
    rows += [(f"{prefix}{index}", "lives in", f"town{index % 6}", "") for index in range(60) for prefix in "ab"]
    rows.remove(("a0", "lives in", "town0", ""))
    path = write_rows(directory / "spouses.tsv", rows)
    workspace = InMemoryWorkspace.from_files(directory, path, hold_out=["lives in"], seed=1)
    workspace.train()
    return workspace


@pytest.fixture(scope="module")
def spouse_explanation(spouse_workspace):
    return spouse_workspace.explain("a0", "lives in", "town0", settings=Settings(facts=1))


@pytest.fixture(scope="module")
def precomputed_workspace(tmp_path_factory):
    directory = tmp_path_factory.mktemp("precomputed")
    workspace = InMemoryWorkspace.from_files(directory / "workspace", write_adamf(directory))
    workspace.train(**QUICK_TRAINING)
    return workspace


def test_explain_among_type_has_the_ranks_and_probabilities_of_predict(compound_explanations, compound_predictions):
    for explanation, prediction in zip(compound_explanations, compound_predictions, strict=True):
        assert (explanation.side, explanation.rank) == ("head", prediction.filtered_rank)
        assert explanation.probability == pytest.approx(prediction.probability)
        assert {competitor.entity.partition("::")[0] for competitor in explanation.rivals} == {"Compound"}


def test_evaluate_among_type_has_the_ranks_of_explain(hetionet_workspace, compound_explanations):
    metrics = hetionet_workspace.evaluate(relation="treats", among="Compound").metrics
    assert metrics.mean_rank == pytest.approx(mean(explanation.rank for explanation in compound_explanations))


def test_explain_among_any_type_has_worse_ranks(hetionet_workspace, held_out_facts, compound_explanations):
    settings = Settings(levels=("modalities",), side="head", among="any")
    explanations = hetionet_workspace.explain_many(held_out_facts, settings=settings)
    compound_rank = mean(explanation.rank for explanation in compound_explanations)
    assert mean(explanation.rank for explanation in explanations) > compound_rank


def test_verify_among_type_ranks_only_that_type(hetionet_workspace, compound_explanations):
    ids = [explanation.id for explanation in compound_explanations]
    hetionet_workspace.verify_stored(ids, plan=Plan(seeds=1, controls=()))
    for explanation_id in ids:
        assert hetionet_workspace.explanation(explanation_id).verification.control_rank <= COMPOUND_COUNT


def test_explain_of_missing_head_selects_an_entity_of_the_type(hetionet_workspace):
    explanation = hetionet_workspace.explain("?", "treats", "hypertension", settings=COMPOUND_HEAD_SETTINGS)
    assert explanation.head.startswith("Compound")


def test_explain_of_head_with_another_type_raises(hetionet_workspace):
    with pytest.raises(InvalidArgumentError, match="not of the type Compound"):
        hetionet_workspace.explain("gene 1", "treats", "hypertension", settings=COMPOUND_HEAD_SETTINGS)


def test_save_predictions_writes_one_row_per_prediction(compound_predictions, tmp_path):
    save_predictions(compound_predictions, tmp_path / "predictions.csv")
    with (tmp_path / "predictions.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["head_name"], row["known"]) for row in csv.DictReader(file)]
    assert rows == [(prediction.head_name, "True") for prediction in compound_predictions]


def test_undirected_fact_is_stored_once_and_read_in_both_directions(workspace, tmp_path):
    workspace.load(write_hetionet(tmp_path / "data"), embeddings=False)
    assert workspace.query("MATCH ()-[f:CrC]->() RETURN count(f) AS count") == [{"count": 36}]
    digest = workspace.train(epochs=2, rank=4).model.digest
    known_tails = {prediction.tail for prediction in workspace.predict("drug 18", "CrC", top=99) if prediction.known}
    assert known_tails == {"Compound::0", "Compound::6", "Compound::12"}
    with Workspace(workspace.path, cache=False) as streaming_workspace:
        assert streaming_workspace.train(epochs=2, rank=4).model.digest == digest


def test_explain_treats_symmetric_pair_as_one_fact(spouse_explanation):
    (fact,) = spouse_explanation.facts
    assert (fact.relation, fact.mirrored, spouse_explanation.decisive) == ("weds", True, True)


def test_explain_shows_fact_properties_from_neo4j(workspace, spouse_workspace):
    workspace.load(spouse_workspace.path / "spouses.tsv", hold_out="lives in", seed=1)
    shutil.copytree(spouse_workspace.paths.models, workspace.paths.models)
    (fact,) = workspace.explain("a0", "lives in", "town0", settings=Settings(facts=1)).facts
    assert fact.source == {"Seen_in": "register 0"}
    assert "register 0" in workspace.explanation().to_frame()["source"].dropna().item()


def test_what_if_removes_both_facts_of_symmetric_pair(spouse_workspace):
    forward = spouse_workspace.what_if("a0", "lives in", remove=[("a0", "weds", "b0")])
    backward = spouse_workspace.what_if("a0", "lives in", remove=[("b0", "weds", "a0")])
    assert forward == backward
    assert any(prediction.score != prediction.score_before for prediction in forward)


def test_verification_removes_both_facts_of_symmetric_pair(spouse_workspace, spouse_explanation):
    session = spouse_workspace.open_session()
    vocabulary = session.graph.vocabulary
    cases = load_cases(session.explanations, vocabulary, spouse_explanation.model_id, [spouse_explanation.id])
    removed = remove_facts(list(cases.values()), session.triple_store).removed
    assert {vocabulary.get_ids(triple) for triple in removed} == {("a0", "weds", "b0"), ("b0", "weds", "a0")}


def test_explain_with_precomputed_features_has_only_modality_weights(precomputed_workspace):
    explanation = precomputed_workspace.explain("n1", "next", "n2")
    assert all(explanation.contributions.values())
    assert (explanation.phrases, explanation.regions) == ([], [])
    assert len([note for note in explanation.notes if "came with the data" in note]) == 2


def test_what_if_with_description_and_precomputed_features_raises(precomputed_workspace):
    with pytest.raises(UnsupportedOperationError, match="no new text can be encoded"):
        precomputed_workspace.what_if("n1", "next", describe={"n1": "Words."})
