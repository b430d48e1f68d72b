import pytest
import torch

from mmxgraph.data.feature_store import EmbeddingStore


@pytest.mark.parametrize("cache", [False, True])
def test_get_tensor_returns_zeros_for_an_entity_without_the_modality(planted_graph, cache):
    graph, _ = planted_graph
    entities = torch.tensor([graph.vocabulary.entities.resolve(id_) for id_ in ("p0", "hermit", "p0")])
    features = EmbeddingStore(graph, ["image"], cache=cache).get_tensor(None, "image", entities)
    assert features.norm(dim=1).tolist() == pytest.approx([1, 0, 1])


def test_get_tensor_size_without_an_index_counts_all_entities(planted_graph):
    graph, _ = planted_graph
    expected = (graph.metadata.num_entities, graph.metadata.encoders["image"].dimensions)
    assert EmbeddingStore(graph, ["image"], cache=False).get_tensor_size(None, "image") == expected
