"""Per-triple losses, shared by training and post-training."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

MASKED_LOG_WEIGHT = -1e4  # excludes a candidate from the negatives


class LossInput(NamedTuple):
    """The scores of some triples and of their queries' negatives, under each of several perturbations."""

    positive_scores: Tensor  # (num_triples, num_perturbations)
    negative_scores: Tensor  # (num_queries, num_perturbations, num_negatives)
    negative_log_weights: Tensor  # (num_queries, 1, num_negatives): log of the number of entities that each represents
    query_indices: Tensor  # (num_triples,)
    sample_weights: Tensor  # (num_triples,): the number of its query's answers that each triple represents

    def gather_by_triple(self, query_values: Tensor) -> Tensor:
        """Give each triple the value of its query: `(num_queries, ...)` to `(num_triples, ...)`."""
        return query_values.index_select(0, self.query_indices)

    def sum_by_query(self, triple_values: Tensor) -> Tensor:
        """Sum over each query's answers, with `sample_weights`: `(num_triples, dim)` to `(num_queries, dim)`."""
        weighted_values = triple_values * self.sample_weights[:, None]
        sums = weighted_values.new_zeros(len(self.negative_scores), triple_values.shape[1])
        return sums.index_add(0, self.query_indices, weighted_values)

    def compute_negative_weights(self, adversarial_temperature: float) -> Tensor:
        """Return `softmax(log_weight + adversarial_temperature · score)` over the negatives.

        A positive temperature gives self-adversarial sampling (Sun et al. 2019).
        """
        logits = self.negative_log_weights
        if adversarial_temperature:
            logits = logits.add(self.negative_scores.detach(), alpha=adversarial_temperature)
        return logits.softmax(2)


class Loss(ABC):
    """In the formulas of the subclasses, `p` is a triple's score, and `n` is the score of one of its negatives."""

    normalizes_over_answers: ClassVar[bool] = False  # whether a query's other answers act as negatives

    @abstractmethod
    def __call__(self, inputs: LossInput) -> Tensor:
        """Return the loss of each triple, shape `(num_triples, num_perturbations)`."""


@dataclass(frozen=True)
class CrossEntropyLoss(Loss):
    """`-log softmax(inverse_temperature · score)` of the triple, among all entities."""

    normalizes_over_answers = True
    inverse_temperature: float = 1.0

    def __call__(self, inputs: LossInput) -> Tensor:
        positive_logits = inputs.positive_scores * self.inverse_temperature
        negative_logits = inputs.negative_log_weights.add(inputs.negative_scores, alpha=self.inverse_temperature)
        query_indices = inputs.query_indices[:, None].expand_as(positive_logits)
        max_logits = negative_logits.detach().amax(2)
        max_logits.scatter_reduce_(0, query_indices, positive_logits.detach(), "amax")
        negative_mass = negative_logits.sub_(max_logits[..., None]).exp_().sum(2)
        positive_mass = inputs.sum_by_query((positive_logits - inputs.gather_by_triple(max_logits)).exp())
        return inputs.gather_by_triple((negative_mass + positive_mass).log() + max_logits) - positive_logits


@dataclass(frozen=True)
class MarginRankingLoss(Loss):
    """The weighted mean over the negatives of `relu(margin + n - p)`, or of its softplus."""

    margin: float
    adversarial_temperature: float = 0.0
    use_softplus: bool = False

    def __call__(self, inputs: LossInput) -> Tensor:
        violations = inputs.gather_by_triple(inputs.negative_scores) + (self.margin - inputs.positive_scores)[..., None]
        pair_losses = softplus(violations) if self.use_softplus else violations.relu_()
        weights = inputs.compute_negative_weights(self.adversarial_temperature)
        return (pair_losses * inputs.gather_by_triple(weights)).sum(2)


@dataclass(frozen=True)
class SoftplusLoss(Loss):
    """`softplus(-p - margin)`, plus the weighted mean over the negatives of `softplus(n + margin)`."""

    margin: float = 0.0
    adversarial_temperature: float = 0.0

    def __call__(self, inputs: LossInput) -> Tensor:
        weights = inputs.compute_negative_weights(self.adversarial_temperature)
        negative_losses = (softplus(inputs.negative_scores + self.margin) * weights).sum(2)
        return softplus(-inputs.positive_scores - self.margin) + inputs.gather_by_triple(negative_losses)


@dataclass(frozen=True)
class BCEWithLogitsLoss(Loss):
    """The binary cross-entropy of a query over all entities. Its answers share the negatives' loss equally."""

    positive_label: float = 1.0  # less than 1 with label smoothing

    def __call__(self, inputs: LossInput) -> Tensor:
        negative_losses = (softplus(inputs.negative_scores) * inputs.negative_log_weights.exp()).sum(2)
        answer_counts = inputs.sum_by_query(torch.ones_like(inputs.positive_scores[:, :1]))
        positive_losses = softplus(inputs.positive_scores) - self.positive_label * inputs.positive_scores
        return positive_losses + inputs.gather_by_triple(negative_losses) / inputs.gather_by_triple(answer_counts)
