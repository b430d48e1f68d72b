"""Explains the predictions of one model by running each level."""

import time
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import torch

from mmxgraph.core.graph.triples import Triple
from mmxgraph.core.types.explanation import ExplanationRecord
from mmxgraph.core.types.model import ModelRecord
from mmxgraph.core.types.settings import LEVELS, Settings
from mmxgraph.data.candidates import DEFAULT_RULE, CandidateRule
from mmxgraph.data.neighbor_loader import Neighborhood, NeighborhoodLoader
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.encoders.feature_extractor import FeatureExtractor
from mmxgraph.explain.entity_view import EntityViewCache
from mmxgraph.explain.levels.base import ExplanationContext
from mmxgraph.explain.levels.facts import FactLevel
from mmxgraph.explain.levels.modalities import ModalityLevel
from mmxgraph.explain.levels.paths import PathLevel
from mmxgraph.explain.levels.phrases import PhraseLevel
from mmxgraph.explain.levels.regions import RegionLevel
from mmxgraph.explain.paths import PathFinder
from mmxgraph.explain.post_training.factory import create_mimic_factory
from mmxgraph.explain.post_training.post_trainer import PostTrainer
from mmxgraph.explain.ranking_context import RankingContext
from mmxgraph.explain.record_builder import LevelResults, RecordBuilder
from mmxgraph.models.serialization import SavedModel

NEIGHBORHOOD_CACHE_SIZE = 64


class Explainer:
    """Explains predictions of one model. Encoders, indexes and the frozen loss are loaded at first use."""

    def __init__(
        self, saved_model: SavedModel, record: ModelRecord, triple_store: TripleStore, index_directory: Path
    ) -> None:
        self.model = saved_model.model
        self._record = record
        self._triple_store = triple_store
        self._graph = triple_store.graph
        self._neighborhood_loader = NeighborhoodLoader(triple_store)
        get_neighborhood = lru_cache(NEIGHBORHOOD_CACHE_SIZE)(self._load_neighborhood)

        views = EntityViewCache(self.model, triple_store)
        self.entity_views = views
        # The graph's specifications have the current path of an encoder whose directory has moved.
        encoders = {modality: self._graph.metadata.encoders[modality] for modality in record.encoders}
        self.feature_extractor = FeatureExtractor(
            encoders, device=self.model.device, reads_words=self.model.uses_word_ids
        )
        self.post_trainer: PostTrainer | None = None
        if "structure" in self.model.modalities:
            index_path = record.get_index_path(index_directory, ["structure"])
            create_factory = partial(create_mimic_factory, saved_model, triple_store, index_path)
            self.post_trainer = PostTrainer(views, get_neighborhood, create_factory)

        precomputed = [modality for modality, encoder in record.encoders.items() if encoder.is_precomputed]
        self._modality_level = ModalityLevel(views, precomputed)
        self._fact_level = FactLevel(self.post_trainer, self._graph, index_directory)
        self._path_level = PathLevel(PathFinder(triple_store, get_neighborhood))
        self._phrase_level = PhraseLevel(views, self.feature_extractor, is_precomputed="text" in precomputed)
        self._region_level = RegionLevel(views, self.feature_extractor, is_precomputed="image" in precomputed)

    @torch.no_grad()
    def explain(self, triple: Triple, settings: Settings) -> ExplanationRecord:
        start_time = time.perf_counter()
        query = triple.invert(self._triple_store.num_relations) if settings.side == "head" else triple
        ranking = self.create_ranking(query, CandidateRule.from_among(settings.among))
        context = ExplanationContext(triple, settings, ranking, self._graph)

        modalities = self._modality_level.run(context)
        facts = self._fact_level.run(context)
        paths = self._path_level.run(replace(context, explaining_facts=facts.evidence.facts.items))
        results = LevelResults(
            modalities, facts, paths, self._phrase_level.run(context), self._region_level.run(context)
        )

        unavailable = {level for level, result in zip(LEVELS, results, strict=True) if not result.is_available}
        settings = replace(settings, levels=tuple(level for level in settings.levels if level not in unavailable))
        return RecordBuilder(context, self._record, self.entity_views).build(
            results, explanation_id=self.compute_id(triple, settings), settings=settings, start_time=start_time
        )

    @torch.no_grad()
    def select_facts(self, query: Triple, rule: CandidateRule, settings: Settings) -> list[Triple]:
        """Select the facts for `query` by the method and mode in `settings`, without measuring their effects."""
        return self._fact_level.select_facts(self.create_ranking(query, rule), settings)

    def compute_id(self, triple: Triple, settings: Settings) -> str:
        if "text" not in self._graph.metadata.encoders:  # so that the id changes if texts are encoded later
            settings = replace(settings, candidates=0)
        return settings.compute_explanation_id(self._record.digest, self._graph.vocabulary.get_ids(triple))

    def create_ranking(self, query: Triple, rule: CandidateRule = DEFAULT_RULE) -> RankingContext:
        """Rank the tail of `query`, which is the reciprocal of the fact for a head prediction."""
        return RankingContext(self.model, self._triple_store, query, rule)

    def _load_neighborhood(self, entity: int) -> Neighborhood:
        """Load the entity's training facts, except those that an imported model does not support."""
        _, relations, neighbors = self._neighborhood_loader.load(entity)
        triples = torch.stack([torch.full_like(neighbors, entity), relations, neighbors], 1)
        is_supported = self.model.supports_triples(triples.to(self.model.device)).cpu()
        return Neighborhood(entity, relations[is_supported], neighbors[is_supported])
