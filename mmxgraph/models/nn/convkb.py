"""The ConvKB scorer (Nguyen et al. 2018)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from mmxgraph.models.base import ModelConfig
from mmxgraph.models.losses import SoftplusLoss
from mmxgraph.models.nn.functional import compute_l1_distances
from mmxgraph.models.optimizers import RowAdagrad
from mmxgraph.models.scorer import TrainableScorer, TrainingSchedule

ADVERSARIAL_TEMPERATURE = 1.0
LEARNING_RATE = 0.03
OUTPUT_L2_WEIGHT = 1e-4


class ConvKBScorer(TrainableScorer):
    """`score = output_bias - Σ w · relu(a·h + b·r + c·t + d)`, over the filters `(a, b, c, d)` and the dimensions.

    Since `w · relu(x) = w·x/2 + w·|x|/2`, the score is exactly the sum of a query term, a candidate term and one L1
    distance for each sign of `w`. This avoids a tensor of the shape
    `(num_queries, num_candidates, num_filters, embedding_dim)`.
    """

    supports_bfloat16 = False
    schedule = TrainingSchedule(num_epochs=7, batch_size=500, num_negatives=128, min_steps=96)
    loss = SoftplusLoss(adversarial_temperature=ADVERSARIAL_TEMPERATURE)

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        embedding_dim = config.get_int("rank")
        num_filters = config.get_int("filters")
        self.entity_embeddings = nn.Parameter(torch.empty(config.num_entities, embedding_dim))
        self.relation_embeddings = nn.Parameter(torch.empty(2 * config.num_relations, embedding_dim))
        # As in the paper, the initial model is close to TransE: two opposite filters compute an absolute value.
        translation_filters = torch.tensor([1.0, 1.0, -1.0, 0.0]) * (-1) ** torch.arange(num_filters)[:, None]
        self.filters = nn.Parameter(translation_filters + 0.05 * torch.randn(num_filters, 4))
        initial_weight = 20 / embedding_dim**0.5 / num_filters
        self.output_weights = nn.Parameter(torch.full([num_filters, embedding_dim], initial_weight))
        self.output_bias = nn.Parameter(torch.tensor(6.0))

    def encode_queries(self, anchor_embeddings: Tensor, relations: Tensor) -> Tensor:
        selector, (anchor_weights, relation_weights, _, biases), _ = self._flatten_filters()
        relation_terms = torch.addmm(biases, self.relation_embeddings, selector * relation_weights)
        return embedding(relations, relation_terms) + anchor_embeddings @ (selector * anchor_weights)

    def score_components(self, queries: Tensor, candidates: Tensor) -> list[Tensor]:
        selector, (_, _, candidate_weights, _), split_sizes = self._flatten_filters()
        query_groups = queries.split(split_sizes, -1)
        candidate_groups = [candidates @ matrix for matrix in (selector * -candidate_weights).split(split_sizes, 1)]
        positive_sum, negative_sum = map(_sum_activations, query_groups, candidate_groups, strict=True)
        return [self.output_bias + negative_sum - positive_sum]

    def compute_regularization(self, embeddings: Tensor, entity_counts: Tensor, relation_counts: Tensor) -> Tensor:
        return OUTPUT_L2_WEIGHT / 2 * relation_counts.sum() * self.output_weights.square().sum()

    def create_optimizer(self) -> torch.optim.Optimizer:
        return RowAdagrad(
            (LEARNING_RATE, [self.entity_embeddings, self.relation_embeddings, self.filters, self.output_weights]),
            (10 * LEARNING_RATE, [self.output_bias]),
        )

    def _flatten_filters(self) -> tuple[Tensor, tuple[Tensor, ...], list[int]]:
        """Describe each unit, a pair of a filter and a dimension. Units with a non-negative weight `w` come first.

        Returns:
            The units' dimensions as one-hot columns, shape `(embedding_dim, num_units)`; their four filter
            coefficients times `|w|/2`, each of the shape `(num_units,)`; and the number of units of each sign.
        """
        embedding_dim = self.output_weights.shape[1]
        is_negative = self.output_weights.flatten() < 0
        order = is_negative.argsort(stable=True)
        negative_count = int(is_negative.sum())
        scaled_filters = self.filters[:, None] * self.output_weights.abs()[..., None] / 2
        coefficients = scaled_filters.flatten(0, 1).index_select(0, order).T.contiguous().unbind()
        selector = torch.eye(embedding_dim, device=order.device)[:, order % embedding_dim]
        return selector, coefficients, [len(order) - negative_count, negative_count]


def _sum_activations(queries: Tensor, candidates: Tensor) -> Tensor | float:
    """Return the pairwise `Σ 2 · relu(q - c)`, which is `‖q - c‖₁ + Σ q - Σ c`."""
    if not queries.shape[-1]:
        return 0.0
    return compute_l1_distances(queries, candidates) + queries.sum(-1, keepdim=True) - candidates.sum(-1)[..., None, :]
