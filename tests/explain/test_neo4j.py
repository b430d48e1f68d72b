"""The effects of explaining and of hypothetical queries on the stored graph."""

import shutil

from mmxgraph import NewEntity, Settings
from mmxgraph.testing.synthetic import write_planted_graph

PERSON_COUNT = 40


def train_structure_model(workspace, directory):
    ground_truth = write_planted_graph(directory, "structure", PERSON_COUNT)
    workspace.load(directory, embeddings=False)
    workspace.train(rank=16)
    return ground_truth


def test_explain_stores_the_steps_of_a_path_in_order(workspace, tmp_path):
    ground_truth = train_structure_model(workspace, tmp_path / "data")
    explanation = workspace.explain(*ground_truth.test_facts[0], settings=Settings(levels=("facts", "paths")))
    query = "MATCH ()-[s:MMX_STEP {explanation: $id, path: 1}]->() RETURN s.relation AS relation ORDER BY s.position"
    assert [row["relation"] for row in workspace.query(query, id=explanation.id)] == ["attended", "attended", "joins"]


def test_what_if_and_new_entity_predictions_store_nothing(workspace, cypher, tmp_path):
    train_structure_model(workspace, tmp_path / "data")
    count_query = "RETURN COUNT { () } AS node_count, COUNT { ()-->() } AS relationship_count"
    counts = cypher(count_query)
    workspace.what_if("p0", "joins", remove=[("p0", "attended", "school0")])
    workspace.predict(NewEntity("Ada", facts=[("Ada", "attended", "school1")]), "joins")
    assert cypher(count_query) == counts


def test_explain_after_loading_moved_data_reads_the_images_there(workspace, tiny_encoders, tmp_path):
    ground_truth = write_planted_graph(tmp_path / "data", "image", PERSON_COUNT)
    workspace.load(ground_truth.directory, **tiny_encoders)
    workspace.train(modalities=["image"], rank=16)
    moved_directory = shutil.move(ground_truth.directory, tmp_path / "moved")
    workspace.load(moved_directory)
    explanation = workspace.explain(*ground_truth.test_facts[0], settings=Settings(levels=("regions",)))
    assert explanation.pictures
    assert explanation.picture_folder == str(moved_directory)
