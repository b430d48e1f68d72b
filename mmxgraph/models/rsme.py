"""RSME (Wang et al. 2021): ComplEx on a blend of structure and image, plus a gated image similarity."""

from collections.abc import Iterator
from typing import ClassVar

import torch
from torch import Tensor

from mmxgraph.core.graph.triples import Modality
from mmxgraph.data.edges import Edges
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.models.base import Hyperparameters, LinkPredictor, ModelConfig
from mmxgraph.models.fusion import CandidateBatch
from mmxgraph.models.nn.functional import compute_dot_products
from mmxgraph.models.nn.projection import Projection
from mmxgraph.models.nn.trilinear import LEARNING_RATE, ComplExScorer, FeatureComplExScorer
from mmxgraph.models.optimizers import RowAdagrad
from mmxgraph.models.scorer import EntityInputs, Scorer, TrainableScorer, TrainingSchedule

SCHEDULE = TrainingSchedule(num_epochs=14, batch_size=1000, num_negatives=2048)
PROJECTION_LEARNING_RATE = 0.01
IMAGE_WEIGHT = 0.7  # the paper's alpha
SIMILARITY_WEIGHT = 0.5  # 1 minus the paper's beta
GATE_THRESHOLDS = (0.0, 0.1, 0.2, 0.3, 0.4)  # of the mean rank proportion, which is 0.5 by chance
RANK_SAMPLE_SIZE = 256  # training triples per relation


class RSMEScorer(ComplExScorer):
    """ComplEx over the embeddings `(1 - IMAGE_WEIGHT) · structure + IMAGE_WEIGHT · projection(image)`."""

    modalities = ("structure", "image")

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, SCHEDULE)
        self.base_embeddings = self.entity_embeddings
        del self.entity_embeddings
        self.register_buffer("entity_embeddings", torch.empty(0))
        self.projection = Projection("image", config.feature_dims["image"], self.base_embeddings.shape[1])

    def encode_entities(self, indices: Tensor, inputs: EntityInputs, edges: Edges | None = None) -> Tensor:
        return torch.lerp(inputs["structure"], self.projection(inputs["image"]), IMAGE_WEIGHT)

    def create_optimizer(self) -> torch.optim.Optimizer:
        return RowAdagrad(
            (LEARNING_RATE / (1 - IMAGE_WEIGHT), [self.base_embeddings]),
            (LEARNING_RATE, [self.relation_embeddings]),
            (PROJECTION_LEARNING_RATE, self.projection.parameters()),
        )


class ImageSimilarityScorer(Scorer):
    """`score = cos(image_h, image_t)`, for any relation. It has no parameters."""

    modalities = ("image",)
    rank_proportions: Tensor  # (2 * num_relations,): the mean rank of the training answers, scaled to between 0 and 1

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.register_buffer("entity_embeddings", torch.empty(0))
        self.register_buffer("rank_proportions", torch.ones(2 * config.num_relations))

    def iter_training_stages(
        self, triple_store: TripleStore, embedding_store: EmbeddingStore
    ) -> Iterator[TrainableScorer]:
        self.refresh_entity_embeddings(triple_store, embedding_store)
        self._estimate_rank_proportions(triple_store)
        yield from ()

    def encode_entities(self, indices: Tensor, inputs: EntityInputs, edges: Edges | None = None) -> Tensor:
        return inputs["image"]

    def encode_queries(self, anchor_embeddings: Tensor, relations: Tensor) -> Tensor:
        queries: Tensor = torch.broadcast_tensors(anchor_embeddings, relations[..., None])[0]
        return queries

    def score_components(self, queries: Tensor, candidates: Tensor) -> list[Tensor]:
        return [compute_dot_products(queries, candidates)]

    def _estimate_rank_proportions(self, triple_store: TripleStore) -> None:
        has_image = self.entity_embeddings.any(1)
        candidates = self.entity_embeddings[has_image]
        for relation in range(len(self.rank_proportions)):
            pairs = torch.stack(triple_store.get_relation_edges(relation), 1)
            pairs = pairs[has_image[pairs].all(1)]
            if len(pairs):
                anchors, answers = self.entity_embeddings[pairs[torch.randperm(len(pairs))[:RANK_SAMPLE_SIZE]].T]
                outranks_answer = anchors @ candidates.T >= (anchors * answers).sum(1, keepdim=True) - 1e-6
                self.rank_proportions[relation] = outranks_answer.float().mean()


class RSME(LinkPredictor):
    """`score = (1 - SIMILARITY_WEIGHT) · complex_score + SIMILARITY_WEIGHT · forget_gate[r] · image_similarity`.

    A model of one modality is ComplEx on that modality.
    """

    default_hyperparameters: ClassVar[Hyperparameters] = {
        "rank": 160,
        "n3": 0.06,
        "relation_loss": 0.0,
        "image_rank": 24,
        "embedding_n3": 0.01,
    }
    supported_modalities = ("structure", "image")

    def build_scorers(self) -> dict[Modality, Scorer]:
        if self.modalities == ["structure"]:
            return {"structure": ComplExScorer(self.config, SCHEDULE)}
        if self.modalities == ["image"]:
            return {"image": FeatureComplExScorer(self.config, "image", SCHEDULE)}
        return {"structure": RSMEScorer(self.config), "image": ImageSimilarityScorer(self.config)}

    def get_prior_weights(self) -> Tensor:
        return torch.tensor([1 - SIMILARITY_WEIGHT, 0.0][: len(self.scorers)])

    def fit_fusion(self, batch: CandidateBatch) -> None:
        """Open the forget gates by the threshold that gives the best validation MRR."""

        def compute_mrr(threshold: float) -> float:
            self._set_forget_gates(threshold)
            logits = batch.compute_log_probabilities(self.score_candidate_batch(batch))
            return float((logits >= logits[:, :1]).sum(1).reciprocal().mean())

        self._set_forget_gates(max(GATE_THRESHOLDS, key=compute_mrr))

    def _set_forget_gates(self, threshold: float) -> None:
        is_open = self.scorers["image"].get_buffer("rank_proportions") < threshold
        self.fusion_weights[:, 1] = torch.where(is_open, SIMILARITY_WEIGHT, 0.0)
