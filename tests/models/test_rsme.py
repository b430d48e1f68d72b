import numpy as np
import pytest

from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.knowledge_graph import Embeddings
from mmxgraph.models.rsme import SIMILARITY_WEIGHT
from mmxgraph.readers.dataset import ReadOptions, read_graph
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from mmxgraph.testing.workspace import InMemoryWorkspace

RING_SIZE = 60


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """RSME on a ring whose images lie on a circle: `next` links similar images, and `faces` links opposite ones."""
    directory = tmp_path_factory.mktemp("ring")
    write_rows(directory / "data" / "train.tsv", generate_ring_facts(RING_SIZE))
    graph = read_graph(directory / "data", ReadOptions())
    angles = np.array([2 * np.pi * int(entity.id.removeprefix("n")) / RING_SIZE for entity in graph.entities])
    features = np.stack([np.cos(angles), np.sin(angles)], 1).astype(np.float32)
    embeddings = {"image": Embeddings(EncoderSpec("circle", 0, 2), list(range(RING_SIZE)), features)}
    workspace = InMemoryWorkspace(directory / "workspace", graph, embeddings)
    workspace.train("rsme", rank=4, epochs=1)
    return workspace.open_model()


@pytest.mark.parametrize(("relation_id", "expected_rank"), [("next", 3), ("skips", 5), ("faces", RING_SIZE)])
def test_rank_proportion_is_rank_of_answer_by_image_similarity(session, relation_id, expected_rank):
    relation = session.graph.vocabulary.relations.resolve(relation_id)
    assert session.model.scorers["image"].rank_proportions[relation] == pytest.approx(expected_rank / RING_SIZE)


@pytest.mark.parametrize(("relation_id", "expected_weight"), [("next", SIMILARITY_WEIGHT), ("faces", 0)])
def test_forget_gate_opens_only_where_images_predict_the_answer(session, relation_id, expected_weight):
    relation = session.graph.vocabulary.relations.resolve(relation_id)
    assert session.model.fusion_weights[relation, 1] == expected_weight
