import csv
from dataclasses import replace

import pytest

from mmxgraph import InvalidArgumentError, save_predictions
from mmxgraph.core.types.explanation import Review
from mmxgraph.core.types.prediction import Prediction
from mmxgraph.reporting.html.report import Report
from tests.reporting.examples import NECESSARY, WHY_NOT
from tests.support.sample import FORMULA


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_to_frame_has_one_row_for_the_prediction_and_each_piece_of_evidence():
    frames = dict(list(NECESSARY.to_frame().groupby("kind")))
    row_counts = {kind: len(frame) for kind, frame in frames.items()}
    assert row_counts == {"prediction": 1, "modality": 3, "fact": 2, "rule": 1, "phrase": 1, "picture": 1, "region": 1}
    assert list(frames["prediction"]["rank_without"]) == [7]
    assert list(frames["fact"]["relevance"]) == [2.0, -0.5]
    assert list(frames["fact"]["source"].dropna()) == ['{"year": "1815"}']
    assert list(frames["phrase"]["evidence"]) == ["English"]
    assert tuple(frames["region"][["left", "top", "right", "bottom"]].iloc[0]) == (1, 2, 30, 20)


def test_to_frame_in_mode_why_not_has_the_winner_and_missing_facts():
    evidence = WHY_NOT.to_frame().set_index("kind")["evidence"]
    assert evidence["for the winner"] == "London → capital of → France"
    assert evidence["missing fact"] == "Ada → born in → Britain"


def test_report_to_frame_with_review_has_its_note():
    review = Review("ada", "lives_in", "uk", status="rejected", note="Moved abroad.", reviewed="2027-01-01T00:00:00Z")
    frame = Report([NECESSARY, replace(NECESSARY, review=review)]).to_frame()
    assert frame[["review", "note"]].dropna().to_numpy().tolist() == [["rejected", "Moved abroad."]]


def test_to_csv_with_formula_as_name_escapes_text_but_not_numbers(tmp_path):
    explanation = replace(NECESSARY, names=NECESSARY.names | {"ada": FORMULA}, score=-1.5)
    explanation.to_csv(tmp_path / "explanation.csv")
    rows = read_csv_rows(tmp_path / "explanation.csv")
    assert len(rows) == len(explanation.to_frame())
    assert (rows[0]["prediction"], rows[0]["score"]) == (f"'{explanation.name}", "-1.5")
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_report_save_with_csv_suffix_writes_all_explanations(tmp_path):
    rows = read_csv_rows(Report([NECESSARY, WHY_NOT]).save(tmp_path / "report.CSV"))
    assert [row["rank"] for row in rows if row["kind"] == "prediction"] == ["1", "5"]


def test_report_save_with_other_suffix_keeps_the_existing_file(tmp_path):
    path = tmp_path / "train.tsv"
    path.write_text("user data")
    with pytest.raises(InvalidArgumentError, match=r"\.html or \.csv"):
        Report([NECESSARY]).save(path)
    assert path.read_text() == "user data"


def test_save_predictions_with_formula_as_name_escapes_it(tmp_path):
    names = {"head_name": FORMULA, "relation_name": "knows", "tail_name": "Bob"}
    prediction = Prediction("a", "r", "b", score=-2.0, rank=1, known=False, filtered_rank=1, probability=None, **names)
    save_predictions([prediction], tmp_path / "predictions.csv")
    (row,) = read_csv_rows(tmp_path / "predictions.csv")
    assert (row["head_name"], row["score"], row["tail"]) == (f"'{FORMULA}", "-2.0", "b")


def test_save_predictions_with_other_suffix_raises(tmp_path):
    with pytest.raises(InvalidArgumentError, match=r"ends in \.csv"):
        save_predictions([], tmp_path / "predictions.tsv")


@pytest.mark.parametrize("explanation", [NECESSARY, replace(NECESSARY, facts=[], paths=[])], ids=["facts", "no facts"])
def test_to_pyg_returns_a_valid_explanation(explanation):
    pyg_explanation = explanation.to_pyg()
    assert type(pyg_explanation).__module__ == "torch_geometric.explain.explanation"
    assert pyg_explanation.validate()


def test_to_pyg_has_facts_then_path_steps_as_edges():
    graph = NECESSARY.to_pyg()
    edges = zip(*graph.edge_index.tolist(), graph.edge_type.tolist(), strict=True)
    facts = [(graph.entities[head], graph.relations[relation], graph.entities[tail]) for head, tail, relation in edges]
    assert facts == [("ada", "born_in", "london"), ("london", "lives_in", "ada"), ("london", "capital_of", "uk")]
    assert graph.edge_mask.tolist() == [1, 0, 0]


def test_to_pyg_with_equal_numbers_of_edges_nodes_and_relations_supports_subgraphs():
    subgraph = NECESSARY.to_pyg().get_explanation_subgraph()
    assert subgraph.num_edges == 1
    assert subgraph.entities == ["ada", "uk", "london"]
    assert subgraph.relations == ["lives_in", "born_in", "capital_of"]
