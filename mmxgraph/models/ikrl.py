"""IKRL (Xie et al. 2017): translations between structure embeddings and image embeddings."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from mmxgraph.core.graph.triples import Modality
from mmxgraph.data.edges import Edges
from mmxgraph.models.base import Hyperparameters, LinkPredictor, ModelConfig
from mmxgraph.models.losses import MarginRankingLoss
from mmxgraph.models.nn.functional import compute_l1_distances, concatenate_features
from mmxgraph.models.nn.projection import OUTPUT_SCALE, Projection
from mmxgraph.models.optimizers import RowAdagrad
from mmxgraph.models.scorer import EntityInputs, Scorer, TrainableScorer, TrainingSchedule

ADVERSARIAL_TEMPERATURE = 2.0
LEARNING_RATE = 0.04
NORM_PENALTY_WEIGHT = 0.1  # on an image embedding's squared norm above 1


class IKRLScorer(TrainableScorer):
    """`score = -Σ ‖h_a + r - t_b‖₁`, over the four pairs `(a, b)` of structure and image.

    An embedding is the structure embedding followed by the image embedding. For an entity without an image, the two
    are equal. A model of one modality has one term.
    """

    schedule = TrainingSchedule(num_epochs=12, batch_size=500, num_negatives=128)

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.modalities = tuple(config.feature_dims)
        self._dim = config.get_int("rank")  # of each modality's embedding
        self._margin = config.get_float("margin")
        self.loss = MarginRankingLoss(self._margin, ADVERSARIAL_TEMPERATURE)
        init_std = 0.5 / self._dim**0.5
        structure_dim = self._dim if "structure" in self.modalities else 0
        self.base_embeddings = nn.Parameter(torch.randn(config.num_entities, structure_dim).mul_(init_std))
        self.relation_embeddings = nn.Parameter(torch.randn(2 * config.num_relations, self._dim).mul_(init_std))
        self.projection: Projection | None = None
        if "image" in self.modalities:
            self.projection = Projection("image", config.feature_dims["image"], self._dim)
        self.register_buffer("entity_embeddings", torch.empty(0))

    @property
    def component_weights(self) -> list[float]:
        return [1.0, 0.5, 0.5, 1.0] if len(self.modalities) > 1 else [1.0]

    def encode_entities(self, indices: Tensor, inputs: EntityInputs, edges: Edges | None = None) -> Tensor:
        if not self.projection:
            return _clamp_norm(inputs["structure"])
        # The divisor gives an initial norm of about 1.
        image_embeddings: Tensor = self.projection(inputs["image"]) / (OUTPUT_SCALE * self._dim**0.5)
        if "structure" not in inputs:
            return image_embeddings
        structure_embeddings = _clamp_norm(inputs["structure"])
        image_embeddings = torch.where(inputs["image"].any(1, keepdim=True), image_embeddings, structure_embeddings)
        return concatenate_features([structure_embeddings, image_embeddings], len(indices))

    def encode_queries(self, anchor_embeddings: Tensor, relations: Tensor) -> Tensor:
        translations = _clamp_norm(self.relation_embeddings).repeat(1, len(self.modalities))
        return anchor_embeddings + embedding(relations, translations)

    def score_components(self, queries: Tensor, candidates: Tensor) -> list[Tensor]:
        return [
            -compute_l1_distances(query_part, candidate_part)
            for query_part in queries.split(self._dim, -1)
            for candidate_part in candidates.split(self._dim, -1)
        ]

    def compute_regularization(self, embeddings: Tensor, entity_counts: Tensor, relation_counts: Tensor) -> Tensor:
        excess_norms = (embeddings[:, -self._dim :].square().sum(1) - 1).relu()
        return NORM_PENALTY_WEIGHT * (excess_norms * entity_counts).sum()

    def compute_relation_loss(
        self, embeddings: Tensor, anchor_indices: Tensor, relations: Tensor, answer_indices: Tensor
    ) -> Tensor:
        """Return the margin loss of each triple against one random relation, in the first modality."""
        embeddings = embeddings[:, : self._dim]
        translations = _clamp_norm(self.relation_embeddings)
        differences = embeddings.index_select(0, answer_indices) - embeddings.index_select(0, anchor_indices)
        negative_relations = torch.randint_like(relations, len(translations))
        positive_distances = (differences - translations.index_select(0, relations)).abs().sum(1)
        negative_distances = (differences - translations.index_select(0, negative_relations)).abs().sum(1)
        return (self._margin + positive_distances - negative_distances).relu().sum()

    def create_optimizer(self) -> torch.optim.Optimizer:
        return RowAdagrad(
            (LEARNING_RATE, [self.base_embeddings, self.relation_embeddings]),
            (LEARNING_RATE / 5, self.projection.parameters() if self.projection else []),
        )


class IKRL(LinkPredictor):
    default_hyperparameters: ClassVar[Hyperparameters] = {"rank": 64, "margin": 4.0}
    supported_modalities = ("structure", "image")

    def build_scorers(self) -> dict[Modality, Scorer]:
        return {self.modalities[0]: IKRLScorer(self.config)}


def _clamp_norm(embeddings: Tensor) -> Tensor:
    """Project each embedding onto the unit L2 ball."""
    return embeddings * embeddings.square().sum(-1, keepdim=True).clamp(min=1).rsqrt()
