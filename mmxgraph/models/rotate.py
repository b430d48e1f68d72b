"""RotatE (Sun et al. 2019): a relation is an elementwise rotation in the complex plane."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from mmxgraph.core.graph.triples import Modality
from mmxgraph.models.base import Hyperparameters, LinkPredictor, ModelConfig
from mmxgraph.models.nn.functional import as_complex, as_real
from mmxgraph.models.scorer import Scorer
from mmxgraph.models.transe import TransEScorer


class RotatEScorer(TransEScorer):
    """`score = -DISTANCE_SCALE · ‖h · exp(iπr) - t‖₂`, over vectors of `rank` complex numbers."""

    def __init__(self, config: ModelConfig) -> None:
        num_phases = config.get_int("rank")
        super().__init__(config, 2 * num_phases)
        self.relation_embeddings = nn.Parameter(torch.rand(2 * config.num_relations, num_phases) * 2 - 1)

    def encode_queries(self, anchor_embeddings: Tensor, relations: Tensor) -> Tensor:
        phases = embedding(relations, self.relation_embeddings) * math.pi
        return as_real(as_complex(anchor_embeddings) * torch.complex(phases.cos(), phases.sin()))


class RotatE(LinkPredictor):
    default_hyperparameters: ClassVar[Hyperparameters] = {"rank": 128, "l2": 0.02}
    supported_modalities = ("structure",)

    def build_scorers(self) -> dict[Modality, Scorer]:
        return {"structure": RotatEScorer(self.config)}
