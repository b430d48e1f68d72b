"""The data that a fusion of scorers is fitted to, and the default fit: one weight per relation and scorer."""

from typing import NamedTuple

import torch
from torch import Tensor

from mmxgraph.models.optimizers import minimize_loss

PADDING_LOG_WEIGHT = -1e9

LEARNING_RATE = 0.1
NUM_STEPS = 100
RELATION_L2_WEIGHT = 0.5  # shrinks a relation's log-weights toward those shared by all relations
FUSION_L1_WEIGHT = 0.01  # per query, so that an uninformative modality gets a weight near 0


class CandidateBatch(NamedTuple):
    """The candidates of some queries: the answer in column 0, then hard negatives, then any random negatives."""

    anchors: Tensor  # (num_queries,)
    relations: Tensor  # (num_queries,)
    candidates: Tensor  # (num_queries, num_candidates)
    log_weights: Tensor  # as `candidates`: log of the number of entities that each represents, or PADDING_LOG_WEIGHT
    scores: Tensor  # (num_queries, num_candidates, num_scorers)

    def select_queries(self, index: Tensor | slice) -> CandidateBatch:
        return CandidateBatch(*(field[index] for field in self))

    def compute_log_probabilities(self, logits: Tensor) -> Tensor:
        """Return the weighted log-softmax of `logits` over the candidates, shape `(num_queries, num_candidates)`."""
        return (logits + self.log_weights).log_softmax(1)


def fit_fusion_weights(prior_weights: Tensor, batch: CandidateBatch) -> Tensor:
    """Return positive weights that maximize the answers' likelihood, shape `(2 * num_relations, num_scorers)`."""
    shared_log_weights = prior_weights[0].log().requires_grad_()
    relation_offsets = torch.zeros_like(prior_weights, requires_grad=True)

    def compute_loss() -> Tensor:
        weights = (shared_log_weights + relation_offsets).exp().index_select(0, batch.relations)
        log_likelihoods = batch.compute_log_probabilities((batch.scores @ weights[..., None])[..., 0])[:, 0]
        return (
            -log_likelihoods.sum()
            + FUSION_L1_WEIGHT * weights.sum()
            + RELATION_L2_WEIGHT * relation_offsets.square().sum()
        )

    parameters = [shared_log_weights, relation_offsets]
    minimize_loss(
        compute_loss, parameters, learning_rate=LEARNING_RATE, num_steps=NUM_STEPS, label="Fitting the fusion"
    )
    return (shared_log_weights + relation_offsets).detach().exp()
