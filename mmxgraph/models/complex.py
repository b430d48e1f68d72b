"""Multimodal ComplEx with N3 regularization (Lacroix et al. 2018)."""

from collections.abc import Mapping
from typing import ClassVar

from mmxgraph.core.graph.triples import Modality
from mmxgraph.models.base import Hyperparameters, LinkPredictor, ModelConfig
from mmxgraph.models.nn.trilinear import ComplExScorer, FeatureComplExScorer
from mmxgraph.models.scorer import Scorer, TrainingSchedule


class MultimodalComplEx(LinkPredictor):
    """`score = Σ_m fusion_weight[r, m] · Re Σ h_m · r_m · conj(t_m)`, with one ComplEx scorer per modality `m`."""

    default_hyperparameters: ClassVar[Hyperparameters] = {
        "rank": 160,
        "n3": 0.06,
        "relation_loss": 0.0,
        "text_rank": 128,
        "text_hidden": 512,
        "image_rank": 24,
        "image_hidden": 128,
        "embedding_n3": 0.01,
    }
    schedules: ClassVar[dict[Modality, TrainingSchedule]] = {
        "structure": TrainingSchedule(num_epochs=14, batch_size=1000, num_negatives=2048),
        "text": TrainingSchedule(num_epochs=8, batch_size=4000, num_negatives=2048),
        "image": TrainingSchedule(num_epochs=6, batch_size=2000, num_negatives=1024),
    }
    outputs_logits = True

    def build_scorers(self) -> dict[Modality, Scorer]:
        return build_complex_scorers(self.config, self.schedules, use_prototypes=True)


class LargeComplEx(MultimodalComplEx):
    """`MultimodalComplEx` with larger embeddings, more epochs and the relation prediction loss."""

    default_hyperparameters: ClassVar[Hyperparameters] = MultimodalComplEx.default_hyperparameters | {
        "rank": 500,
        "relation_loss": 1.0,
        "text_rank": 256,
        "text_hidden": 1024,
    }
    schedules: ClassVar[dict[Modality, TrainingSchedule]] = MultimodalComplEx.schedules | {
        "structure": TrainingSchedule(num_epochs=16, batch_size=1000, num_negatives=2048),
        "text": TrainingSchedule(num_epochs=24, batch_size=4000, num_negatives=4096),
    }


def build_complex_scorers(
    config: ModelConfig, schedules: Mapping[Modality, TrainingSchedule], *, use_prototypes: bool
) -> dict[Modality, Scorer]:
    """Return one ComplEx scorer for each modality of `config`."""
    return {
        modality: ComplExScorer(config, schedules[modality])
        if modality == "structure"
        else FeatureComplExScorer(config, modality, schedules[modality], use_prototypes=use_prototypes)
        for modality in config.feature_dims
    }
