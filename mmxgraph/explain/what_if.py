"""The estimated scores of a query after facts are removed or added, or descriptions are replaced."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mmxgraph.core.errors import InvalidArgumentError, UnsupportedOperationError
from mmxgraph.core.graph.triples import Modality, Triple
from mmxgraph.data.candidates import ALL_ENTITIES
from mmxgraph.encoders.feature_extractor import FeatureExtractor
from mmxgraph.explain.entity_view import EntityViewCache
from mmxgraph.explain.post_training.mimic import SOLVER_CONFIGS
from mmxgraph.explain.post_training.post_trainer import PerturbationEvaluator, PostTrainer
from mmxgraph.explain.ranking_context import PerturbedEmbeddings, RankingContext

MAX_EDIT_COUNT = 1_000


class WhatIfScorer:
    def __init__(
        self, entity_views: EntityViewCache, post_trainer: PostTrainer | None, feature_extractor: FeatureExtractor
    ) -> None:
        self._model = entity_views.model
        self._triple_store = entity_views.triple_store
        self._entity_views = entity_views
        self._post_trainer = post_trainer
        self._feature_extractor = feature_extractor

    @torch.no_grad()
    def score(
        self,
        anchor: int,
        relation: int,
        *,
        removed: Sequence[Triple],
        added: Sequence[Triple],
        descriptions: Mapping[int, str],
    ) -> Tensor:
        """Score `(anchor, relation, ?)` with new embeddings of the edited entities, to the shape `(num_entities,)`."""
        edit_count = len(removed) + len(added) + len(descriptions)
        if not 0 < edit_count <= MAX_EDIT_COUNT:
            raise InvalidArgumentError(
                f"The number of edits (facts to remove or add, and descriptions) must be between 1 and "
                f"{MAX_EDIT_COUNT:,}, not {edit_count:,}."
            )
        embeddings: dict[Modality, PerturbedEmbeddings] = {}
        if removed or added:
            embeddings["structure"] = self._post_train_endpoints(removed, added)
        if descriptions:
            if "text" not in self._model.modalities:
                raise UnsupportedOperationError(
                    "The model does not use text, so no description can change its ranking."
                )
            scorer_key = self._model.get_scorer_key("text")
            embeddings[scorer_key] = self._encode_descriptions(scorer_key, descriptions, embeddings.get(scorer_key, {}))
        # Only the fused scores are read, so the target is arbitrary.
        ranking = RankingContext(self._model, self._triple_store, Triple(anchor, relation, anchor), ALL_ENTITIES)
        scores = {key: ranking.rescore_candidates(key, perturbed) for key, perturbed in embeddings.items()}
        return ranking.fuse_scores(scores)[0].cpu()

    def _post_train_endpoints(self, removed: Sequence[Triple], added: Sequence[Triple]) -> PerturbedEmbeddings:
        if not (post_trainer := self._post_trainer):
            raise UnsupportedOperationError("The model does not use structure, so no fact can change its ranking.")
        for fact in removed:
            if not self._is_training_fact(fact):
                raise InvalidArgumentError(
                    f"{self._format_fact(fact)} is not a training fact, so it cannot be removed."
                )
        for fact in added:
            if self._is_training_fact(fact):
                raise InvalidArgumentError(
                    f"{self._format_fact(fact)} is a training fact already, so it cannot be added."
                )
        endpoints = sorted({entity for fact in (*removed, *added) for entity in (fact.head, fact.tail)})
        keys = tuple(sorted({*map(post_trainer.get_removal_key, removed), *map(post_trainer.encode_triple, added)}))
        proposed = sorted(set(added))
        embeddings: dict[int, Tensor] = {}
        for entity in endpoints:  # one at a time, so that memory does not grow with the edits
            evaluator = PerturbationEvaluator(post_trainer, [entity], SOLVER_CONFIGS["high"], proposed)
            embeddings |= evaluator.compute_embeddings([keys])
        return embeddings

    def _encode_descriptions(
        self, scorer_key: Modality, descriptions: Mapping[int, str], post_trained: PerturbedEmbeddings
    ) -> PerturbedEmbeddings:
        """Add the shifts by `descriptions` to `post_trained`, which is empty unless the scorer reads structure too."""
        table = self._model.scorers[scorer_key].entity_embeddings
        entities = self._triple_store.graph.read_entities(list(descriptions))
        embeddings = dict(post_trained)
        for (index, description), entity in zip(descriptions.items(), entities, strict=True):
            texts = [entity.text, replace(entity, description=description.strip()).text]
            features = pad_sequence([*map(self._feature_extractor.encode_text, texts)], batch_first=True)
            embedding = self._entity_views.get_view(scorer_key, index).encode_perturbed("text", features)
            embeddings[index] = embedding + (post_trained.get(index, table[index]) - table[index])
        return embeddings

    def _is_training_fact(self, fact: Triple) -> bool:
        return fact.tail in self._triple_store.get_query_answers(fact.head, fact.relation, ["train"])

    def _format_fact(self, fact: Triple) -> str:
        return f"'{' '.join(self._triple_store.graph.vocabulary.get_names(fact))}'"
