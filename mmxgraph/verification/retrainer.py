"""Retraining of a model from scratch under an intervention."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from mmxgraph.core.graph.triples import Entity, Modality
from mmxgraph.core.types.model import ModelRecord
from mmxgraph.core.utils.files import read_json, write_json
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.data.transforms import apply_edits
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.encoders.feature_extractor import FeatureExtractor
from mmxgraph.explain.image.grid import Region
from mmxgraph.explain.image.occlusion import check_images_unchanged
from mmxgraph.explain.text.spans import Phrase
from mmxgraph.models.base import LinkPredictor
from mmxgraph.models.scorer import Scorer
from mmxgraph.models.serialization import SavedModel, read_model, write_model
from mmxgraph.training.pipeline import fit_model
from mmxgraph.training.training_loop import TRAINER_VERSION, TrainingContext
from mmxgraph.verification.cache import compute_cache_key, decode_ranks, encode_ranks
from mmxgraph.verification.interventions import NO_INTERVENTION, Intervention
from mmxgraph.verification.ranking import PredictionRanks, RankingTargets, compute_prediction_ranks

logger = logging.getLogger(__name__)


class Retrainer:
    """Retrains one model, and caches each result on disk so that an interrupted verification resumes."""

    def __init__(
        self,
        model: LinkPredictor,
        record: ModelRecord,
        triple_store: TripleStore,
        retrainings_directory: Path,
        feature_extractor: FeatureExtractor,
    ) -> None:
        self._model = model
        self._settings = record.settings
        self._triple_store = triple_store
        self._cache_directory = retrainings_directory / f"{record.id}-v{TRAINER_VERSION}"
        self._feature_extractor = feature_extractor
        self._embedding_store = EmbeddingStore(
            triple_store.graph, model.modalities, cache=triple_store.is_cached, use_word_ids=model.uses_word_ids
        )
        # One entry suffices, since the seeds of an intervention run consecutively.
        self._get_masked_embeddings = lru_cache(1)(self._compute_masked_embeddings)

    @property
    def modalities(self) -> list[Modality]:
        return self._model.modalities

    def select_seeds(self, count: int) -> list[int]:
        """Return the first `count` seeds other than the model's, whose noise would bias results toward the evidence."""
        return [seed for seed in range(count + 1) if seed != self._settings.seed][:count]

    def compute_original_ranks(self, targets: RankingTargets) -> PredictionRanks:
        return self._compute_ranks(self._model, targets, NO_INTERVENTION)

    def compute_retrained_ranks(
        self, intervention: Intervention, seed: int, targets: RankingTargets, label: str = ""
    ) -> PredictionRanks:
        """Rank `targets` with the model retrained under `intervention`. `label` describes it in the progress output."""
        if intervention.after_training:
            model = self._load_baseline_model(seed)
            if modality := intervention.masked_modality:
                embedding_store = self._get_masked_embeddings(intervention)
                for key in model.get_scorer_keys(modality):
                    model.scorers[key].refresh_entity_embeddings(self._triple_store, embedding_store)
            return self._compute_ranks(model, targets, intervention)
        cache_key = compute_cache_key(intervention, seed, targets, self._model.inverse_temperature)
        path = self._cache_directory / f"{cache_key}.json"
        if not path.exists():
            logger.info("Seed %d: %s", seed, label)
            ranks = self._compute_ranks(self.retrain(intervention, seed), targets, intervention)
            write_json(path, encode_ranks(ranks))
        return decode_ranks(read_json(path))

    def retrain(self, intervention: Intervention, seed: int) -> LinkPredictor:
        """Return a model trained from scratch under `intervention`; an imported model trains in its own library."""
        triple_store = self._triple_store
        if intervention.removed or intervention.added:
            triple_store = apply_edits(triple_store, intervention.removed, intervention.added)
        return self._model.retrain(triple_store, seed, lambda: self._train_builtin(intervention, triple_store, seed))

    def _compute_ranks(
        self, model: LinkPredictor, targets: RankingTargets, intervention: Intervention
    ) -> PredictionRanks:
        inverse_temperature = self._model.inverse_temperature
        return compute_prediction_ranks(model, self._triple_store, targets, intervention, inverse_temperature)

    def _train_builtin(self, intervention: Intervention, triple_store: TripleStore, seed: int) -> LinkPredictor:
        if intervention == NO_INTERVENTION:
            return self._load_baseline_model(seed)
        trained_scorers: dict[Modality, Scorer] = {}
        if not (intervention.removed or intervention.added or self._model.has_joint_scorer):
            # The scorers of the other modalities would train to the weights that the baseline has.
            trained_scorers = dict(self._load_baseline_model(seed).scorers)
            if changed_modality := intervention.masked_modality or intervention.dropped:
                trained_scorers.pop(changed_modality, None)
        return self._fit_model(intervention, triple_store, seed, trained_scorers)

    def _load_baseline_model(self, seed: int) -> LinkPredictor:
        """Return a new copy of the model retrained on the unchanged data, training it on first use."""
        path = self._cache_directory / f"seed-{seed}.safetensors"
        if not path.exists():
            model = self._fit_model(NO_INTERVENTION, self._triple_store, seed, {})
            write_model(path, SavedModel(model, self._triple_store.training_queries, log_partition=torch.empty(0)))
        return read_model(path, self._settings.kind, self._model.device).model

    def _fit_model(
        self,
        intervention: Intervention,
        triple_store: TripleStore,
        seed: int,
        trained_scorers: Mapping[Modality, Scorer],
    ) -> LinkPredictor:
        embedding_store = self._get_masked_embeddings(intervention)
        config = self._model.config
        feature_dims = {
            modality: dim for modality, dim in config.feature_dims.items() if modality != intervention.dropped
        }
        logger.debug("Retraining with seed %d", seed)
        return fit_model(
            replace(config, feature_dims=feature_dims),
            replace(self._settings, seed=seed),
            triple_store,
            embedding_store,
            TrainingContext(self._model.device),
            trained_scorers=trained_scorers,
        ).model

    def _compute_masked_embeddings(self, intervention: Intervention) -> EmbeddingStore:
        """Add to each stored embedding the change that the masked phrases or occluded regions cause."""
        if not intervention.masked_modality:
            return self._embedding_store
        evidence: list[Phrase | Region] = [*intervention.masked, *intervention.occluded]
        indices = sorted({part.entity for part in evidence})
        offsets = []
        for index, entity in zip(indices, self._triple_store.graph.read_entities(indices), strict=True):
            if intervention.masked:
                offsets.append(self._compute_text_offset(index, entity, intervention.masked).cpu())
            else:
                offsets.append(self._compute_image_offset(index, entity, intervention.occluded).cpu())
        return self._embedding_store.add_offsets(intervention.masked_modality, torch.tensor(indices), offsets)

    def _compute_text_offset(self, index: int, entity: Entity, phrases: Sequence[Phrase]) -> Tensor:
        spans = [phrase.get_span_after(entity.text_prefix) for phrase in phrases if phrase.entity == index]
        return self._feature_extractor.encode_text(entity.text, spans) - self._feature_extractor.encode_text(
            entity.text
        )

    def _compute_image_offset(self, index: int, entity: Entity, regions: Sequence[Region]) -> Tensor:
        directory = Path(self._triple_store.graph.metadata.image_directory)
        boxes_by_path = defaultdict(list)
        for region in regions:
            if region.entity == index:
                boxes_by_path[directory / region.image].append(region.box)
        paths = [directory / image for image in entity.images]
        features = self._feature_extractor.encode_images(paths)
        stored_features = self._embedding_store.get_features("image", torch.tensor([index]))
        check_images_unchanged(entity, directory, features, stored_features)
        return self._feature_extractor.encode_images(paths, boxes_by_path) - features
