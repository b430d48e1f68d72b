"""The model interface: one or more separately trained scorers, and the fusion of their scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from mmxgraph.core.graph.triples import MODALITIES, Modality
from mmxgraph.core.types.model import Calibration
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.models.fusion import CandidateBatch, fit_fusion_weights
from mmxgraph.models.scorer import Scorer

type Hyperparameters = dict[str, float | str]

# Fitting starts from these weights, and they are final for a graph without validation triples.
PRIOR_FUSION_WEIGHTS: dict[Modality, float] = {"structure": 1.0, "text": 0.4, "image": 0.2}


@dataclass(frozen=True)
class ModelConfig:
    """The arguments that construct a model, before its weights are trained or loaded."""

    num_entities: int
    num_relations: int  # without reciprocal relations
    feature_dims: dict[Modality, int]  # for each modality in use; 0 for structure
    hyperparameters: Hyperparameters  # complete, so that changed defaults do not affect stored models

    def get_int(self, name: str) -> int:
        return int(self.hyperparameters[name])

    def get_float(self, name: str) -> float:
        return float(self.hyperparameters[name])


class LinkPredictor(nn.Module, ABC):
    """Scores every entity as the answer to a query `(anchor, relation)`; a higher score is more plausible.

    By default, `score = Σ_s fusion_weights[relation, s] · score_s`, over the scorers `s`.
    """

    default_hyperparameters: ClassVar[Hyperparameters]
    hyperparameter_choices: ClassVar[dict[str, tuple[str, ...]]] = {}  # for each string hyperparameter
    max_hyperparameters: ClassVar[dict[str, float]] = {}  # limits that are lower than the registry's
    supported_modalities: ClassVar[tuple[Modality, ...]] = MODALITIES
    uses_word_ids: ClassVar[bool] = False  # as text features, in place of the text encoder's embeddings
    outputs_logits: ClassVar[bool] = False  # otherwise calibration sets `inverse_temperature`
    num_sampled_fusion_candidates: ClassVar[int] = 0  # random negatives for `fit_fusion`, besides the hard ones
    tie_tolerance: ClassVar[float] = 1e-6  # relative difference up to which two scores differ only by rounding

    fusion_weights: Tensor  # (2 * num_relations, num_scorers)

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.modalities = list(config.feature_dims)
        self.inverse_temperature = 1.0  # the factor that converts scores to logits
        self.scorers = self.build_scorers()
        for key, scorer in self.scorers.items():
            self.add_module(key, scorer)
        self.register_buffer("fusion_weights", self.get_prior_weights().repeat(2 * config.num_relations, 1))

    @abstractmethod
    def build_scorers(self) -> Mapping[Modality, Scorer]:
        """Return the scorers, each keyed by its first modality. At most one may use structure, and one text."""

    @property
    def device(self) -> torch.device:
        return self.fusion_weights.device

    @property
    def has_joint_scorer(self) -> bool:
        """Whether some scorer combines several modalities."""
        return any(len(scorer.modalities) > 1 for scorer in self.scorers.values())

    def get_scorer_keys(self, modality: Modality) -> list[Modality]:
        """Return the keys of the scorers that use `modality`."""
        return [key for key, scorer in self.scorers.items() if modality in scorer.modalities]

    def get_scorer_key(self, modality: Modality) -> Modality:
        """Return the key of the first scorer that uses `modality`."""
        return self.get_scorer_keys(modality)[0]

    def supports_entities(self, indices: Tensor) -> Tensor:
        """Return a mask of the entities that the model can score. An imported model may lack some of the graph's."""
        return torch.ones_like(indices, dtype=torch.bool)

    def supports_relations(self, indices: Tensor) -> Tensor:
        """Return a mask of the relations, reciprocal or not, that the model can score."""
        return torch.ones_like(indices, dtype=torch.bool)

    def supports_triples(self, triples: Tensor) -> Tensor:
        """Return a mask of the `(num_triples, 3)` triples that the model can score, shape `(num_triples,)`."""
        heads, relations, tails = triples.unbind(1)
        return self.supports_entities(heads) & self.supports_relations(relations) & self.supports_entities(tails)

    def get_entity_mask(self) -> Tensor:
        """Return `supports_entities` of all entities, shape `(num_entities,)`."""
        return self.supports_entities(torch.arange(self.config.num_entities, device=self.device))

    def score(self, anchors: Tensor, relations: Tensor) -> Tensor:
        """Score all entities for `(batch_size,)` anchors and relations, shape `(batch_size, num_entities)`."""
        return self.fuse_scores(self.score_by_scorer(anchors, relations), relations)

    def score_by_scorer(self, anchors: Tensor, relations: Tensor) -> list[Tensor]:
        """Return each scorer's scores before fusion, shape `(batch_size, num_entities)`."""
        return [scorer.score_all_entities(anchors, relations) for scorer in self.scorers.values()]

    def score_candidate_batch(self, batch: CandidateBatch) -> Tensor:
        """Fuse the per-scorer scores of `batch`, shape `(num_queries, num_candidates)`."""
        return self.fuse_scores(list(batch.scores.unbind(2)), batch.relations)

    def fuse_scores(self, scores: list[Tensor], relations: Tensor) -> Tensor:
        """Combine one `(batch_size, num_candidates)` tensor per scorer into a new tensor of that shape.

        `relations` has the shape `(batch_size,)`. A batch size of 1 broadcasts in any argument.
        """
        weights = self.fusion_weights[relations]
        fused_scores = scores[0] * weights[:, :1]
        for column, scorer_scores in enumerate(scores[1:], 1):
            fused_scores = fused_scores.addcmul(scorer_scores, weights[:, column, None])
        return fused_scores

    def get_prior_weights(self) -> Tensor:
        """Return the fusion weights before fitting, shape `(num_scorers,)`."""
        weights = torch.tensor([PRIOR_FUSION_WEIGHTS[key] for key in self.scorers])
        return weights / weights.max()

    def fit_fusion(self, batch: CandidateBatch) -> None:
        """Fit the fusion of two or more trained scorers to the validation queries in `batch`."""
        self.fusion_weights = fit_fusion_weights(self.fusion_weights, batch)

    def apply_calibration(self, calibration: Calibration | None) -> None:
        """Adopt the calibrated inverse temperature, unless the scores are logits already."""
        if calibration and not self.outputs_logits:
            self.inverse_temperature = calibration.sharpness

    def retrain(
        self, triple_store: TripleStore, seed: int, default_trainer: Callable[[], LinkPredictor]
    ) -> LinkPredictor:
        """Return a model of the same type, trained from scratch on `triple_store` with `seed`.

        `default_trainer` does so with this package's training loop. A model that has its own procedure overrides
        this method.
        """
        return default_trainer()
