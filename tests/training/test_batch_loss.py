import pytest
import torch
from torch.testing import assert_close

from mmxgraph.data.batch_loader import Batch
from mmxgraph.models.base import ModelConfig
from mmxgraph.models.complex import MultimodalComplEx
from mmxgraph.models.scorer import DotProductScorer, TrainableScorer
from mmxgraph.training.batch_loss import compute_batch_loss

NUM_ENTITIES = 12
NUM_RELATIONS = 2
HYPERPARAMETERS = MultimodalComplEx.default_hyperparameters | {"rank": 4}
ANCHORS = torch.tensor([0, 3, 11])
RELATIONS = torch.tensor([0, 1, 3])
QUERY_INDICES = torch.tensor([0, 0, 1, 2])
ANSWERS = torch.tensor([5, 10, 3, 2])  # The third triple is a self-loop.


@pytest.fixture
def scorer():
    torch.manual_seed(0)
    model = MultimodalComplEx(ModelConfig(NUM_ENTITIES, NUM_RELATIONS, {"structure": 0}, HYPERPARAMETERS))
    for parameter in model.parameters():
        parameter.data.normal_()
    return model.scorers["structure"]


@pytest.fixture(params=[(NUM_ENTITIES, 0.0), (6, 0.7)], ids=["exact", "sampled"])
def batch(request):
    num_negatives, log_weight = request.param
    return Batch(
        entities=torch.arange(NUM_ENTITIES),
        features={},
        negative_log_weights=torch.full([num_negatives], log_weight),
        anchor_indices=ANCHORS,
        relations=RELATIONS,
        query_indices=QUERY_INDICES,
        answer_indices=ANSWERS,
    )


def compute_reference_cross_entropy(scorer, batch):
    """Compute a dense softmax in which negatives have their weights, and a query's anchor and answers the weight 1."""
    log_weights = torch.full([len(ANCHORS), NUM_ENTITIES], -torch.inf)
    log_weights[:, : batch.num_negatives] = batch.negative_log_weights
    log_weights[QUERY_INDICES, ANSWERS] = 0
    log_weights[torch.arange(len(ANCHORS)), ANCHORS] = 0
    logits = scorer.score_all_entities(ANCHORS, RELATIONS) + log_weights
    return -logits.log_softmax(1)[QUERY_INDICES, ANSWERS].sum()


def assert_same_value_and_gradients(loss, expected_loss, scorer):
    parameters = list(scorer.parameters())
    gradients = [gradient.to_dense() for gradient in torch.autograd.grad(loss, parameters)]
    assert_close(loss, expected_loss)
    assert_close(gradients, list(torch.autograd.grad(expected_loss, parameters)), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("scorer_class", [TrainableScorer, DotProductScorer])
def test_ranking_loss_matches_the_dense_cross_entropy(scorer, batch, scorer_class):
    query_embeddings = scorer.encode_queries(scorer.entity_embeddings[ANCHORS], RELATIONS)
    loss = scorer_class.compute_ranking_loss(scorer, query_embeddings, scorer.entity_embeddings, batch)
    assert_same_value_and_gradients(loss, compute_reference_cross_entropy(scorer, batch), scorer)


def test_batch_loss_adds_the_n3_regularization_of_each_triple(scorer, batch):
    factors = [
        scorer.entity_embeddings[ANCHORS[QUERY_INDICES]],
        scorer.relation_embeddings[RELATIONS[QUERY_INDICES]],
        scorer.entity_embeddings[ANSWERS],
    ]
    regularization = HYPERPARAMETERS["n3"] * torch.cat(factors).view(-1, 2).norm(dim=1).pow(3).sum()
    expected_loss = compute_reference_cross_entropy(scorer, batch) + regularization
    assert_same_value_and_gradients(compute_batch_loss(scorer, batch, NUM_RELATIONS), expected_loss, scorer)
