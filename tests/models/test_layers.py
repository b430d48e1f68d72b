"""The optimized layers match their direct definitions."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from mmxgraph.models.base import ModelConfig
from mmxgraph.models.nn.convkb import ConvKBScorer
from mmxgraph.models.nn.functional import MIN_MULTITHREADED_CANDIDATES, compute_dot_products
from mmxgraph.models.nn.type_projection import TypeProjection
from mmxgraph.models.nn.word_cnn import WordCNN


@pytest.mark.parametrize("num_entities", [7, 200], ids=["torch", "faiss"])
@torch.no_grad()
def test_convkb_score_equals_convolution_relu_and_weighted_sum(num_entities):
    scorer = ConvKBScorer(ModelConfig(num_entities, 2, {"structure": 0}, {"rank": 6, "filters": 5}))
    for parameter in scorer.parameters():
        parameter.normal_()
    anchors = torch.arange(num_entities)
    relations = anchors % 4

    entities = scorer.entity_embeddings
    columns = torch.broadcast_tensors(entities[:, None], scorer.relation_embeddings[relations, None], entities)
    triple_matrices = torch.stack(columns, -1).flatten(0, 1)[:, None]
    feature_maps = functional.conv2d(triple_matrices, scorer.filters[:, None, None, :3], scorer.filters[:, 3]).relu()
    expected = scorer.output_bias - feature_maps.flatten(1) @ scorer.output_weights.flatten()
    assert_close(scorer.score_all_entities(anchors, relations).flatten(), expected, atol=1e-4, rtol=1e-4)


def test_word_cnn_equals_convolution_and_masked_max_pool():
    cnn = WordCNN(5).eval()
    word_ids = torch.tensor([[3, 9, 4, 0, 0], [7, 0, 2, 8, 1]])
    kernel = cnn.convolution.weight.unflatten(1, (3, -1)).mT
    activations = functional.conv1d(cnn.word_embeddings[word_ids].mT, kernel, cnn.convolution.bias, padding=1).tanh()
    assert_close(cnn(word_ids), cnn.output_layer(activations.masked_fill(word_ids[:, None] == 0, -1).amax(2)))


@torch.no_grad()
def test_type_projection_blends_type_and_domain_and_skips_untyped_relations():
    projection = TypeProjection(num_relations=2, embedding_dim=3)
    projection.set_anchor_types(["/film/actor", None, "/film/film", "/music/band"])
    projection.type_matrices.normal_()
    projection.domain_matrices.normal_()
    embeddings = torch.randn(4, 3)

    actor, film, band = 0.9 * projection.type_matrices + 0.1 * projection.domain_matrices[[0, 0, 1]]
    expected = torch.stack([embeddings[0] @ band, embeddings[1], embeddings[2] @ actor, embeddings[3] @ film])
    assert_close(projection(embeddings, torch.tensor([3, 1, 0, 2])), expected)


@pytest.mark.parametrize(
    ("num_queries", "num_candidates"), [(3, 1), (3, 5), (40, 5), (1, MIN_MULTITHREADED_CANDIDATES)]
)
def test_compute_dot_products_at_any_size_equals_matrix_product(num_queries, num_candidates):
    queries = torch.randn(num_queries, 4)
    candidates = torch.randn(num_candidates, 4)
    assert_close(compute_dot_products(queries, candidates), queries @ candidates.T)
