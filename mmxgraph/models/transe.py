"""TransE (Bordes et al. 2013): a relation is a translation."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from mmxgraph.core.graph.triples import Modality
from mmxgraph.models.base import Hyperparameters, LinkPredictor, ModelConfig
from mmxgraph.models.nn.functional import compute_l2_distances
from mmxgraph.models.optimizers import RowAdagrad
from mmxgraph.models.scorer import Scorer, TrainableScorer, TrainingSchedule

SCHEDULE = TrainingSchedule(num_epochs=12, batch_size=1000, num_negatives=1024)
DISTANCE_SCALE = 6.0  # so that embeddings of a typical norm give a peaked softmax
LEARNING_RATE = 0.15
INIT_STD = 0.05


class TransEScorer(TrainableScorer):
    """`score = -DISTANCE_SCALE · ‖h + r - t‖₂`, with L2 regularization of the entities."""

    def __init__(self, config: ModelConfig, embedding_dim: int, schedule: TrainingSchedule = SCHEDULE) -> None:
        super().__init__()
        self.schedule = schedule
        self._l2_weight = config.get_float("l2")
        self.entity_embeddings = nn.Parameter(torch.randn(config.num_entities, embedding_dim).mul_(INIT_STD))
        self.relation_embeddings = nn.Parameter(torch.randn(2 * config.num_relations, embedding_dim).mul_(INIT_STD))

    def encode_queries(self, anchor_embeddings: Tensor, relations: Tensor) -> Tensor:
        return anchor_embeddings + embedding(relations, self.relation_embeddings)

    def score_components(self, queries: Tensor, candidates: Tensor) -> list[Tensor]:
        return [compute_l2_distances(queries, candidates) * -DISTANCE_SCALE]

    def compute_regularization(self, embeddings: Tensor, entity_counts: Tensor, relation_counts: Tensor) -> Tensor:
        return self._l2_weight * (embeddings.square().sum(1) * entity_counts).sum()

    def create_optimizer(self) -> torch.optim.Optimizer:
        return RowAdagrad((LEARNING_RATE, self.parameters()))


class TransE(LinkPredictor):
    default_hyperparameters: ClassVar[Hyperparameters] = {"rank": 200, "l2": 0.02}
    supported_modalities = ("structure",)

    def build_scorers(self) -> dict[Modality, Scorer]:
        return {"structure": TransEScorer(self.config, self.config.get_int("rank"))}
