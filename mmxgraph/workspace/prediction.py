"""Prediction and evaluation with a loaded model."""

from collections.abc import Mapping, Sequence

import torch

from mmxgraph.core.errors import NotFoundError, warn
from mmxgraph.core.graph.triples import Split, Triple
from mmxgraph.core.types.model import Metrics
from mmxgraph.core.types.prediction import ChangedPrediction, NewEntity, Prediction, Query
from mmxgraph.data.transforms import stack_triples
from mmxgraph.evaluation.coverage import count_untrained, describe_untrained
from mmxgraph.evaluation.evaluator import evaluate_model, select_queries
from mmxgraph.explain.inductive import InductiveScorer, resolve_edges
from mmxgraph.explain.what_if import WhatIfScorer
from mmxgraph.inference.candidate_scorer import CandidateScores, score_query
from mmxgraph.inference.ranked_list import RankedList
from mmxgraph.workspace.model_session import ModelSession


class PredictionService:
    """Ranks the answers to queries. It stores nothing."""

    def __init__(self, session: ModelSession) -> None:
        self._session = session
        self._model = session.model
        self._triple_store = session.triple_store

    def evaluate(self, split: Split, *, relation: int | None, among: str | None, sample_size: int | None) -> Metrics:
        """Compute the filtered ranking metrics, and warn about queries that training did not cover."""
        queries = select_queries(self._triple_store, split, relation=relation, among=among, sample_size=sample_size)
        if messages := describe_untrained(self._triple_store, queries.triples):
            count = count_untrained(self._triple_store, queries.triples)
            warn(" ".join([*messages, f"This affects {count:,} of the {len(queries.triples):,} ranked queries."]))
        return evaluate_model(self._model, self._triple_store, split, queries)

    def predict(self, query: Query, top: int) -> list[Prediction]:
        self._session.check_indices([query.anchor], [query.relation])
        ranking = RankedList(self._model, self._triple_store, score_query(self._model, self._triple_store, query))
        top_entities = ranking.get_top_entities(top)
        self._warn_if_untrained(query.relation, [query.anchor, *top_entities[:1]])
        return ranking.get_predictions(top_entities, self._session.calibration)

    def predict_inductively(self, new_entity: NewEntity, query: Query, top: int) -> list[Prediction]:
        """Predict with `new_entity` in place of `query.anchor`.

        The predictions have no probability, since the calibration holds only for trained entities.
        """
        edges = resolve_edges(new_entity, self._session.graph.vocabulary)
        relations = [query.relation, *(relation for relation, _ in edges)]
        self._session.check_indices([neighbor for _, neighbor in edges], relations)
        explainer = self._session.explainer
        scorer = InductiveScorer(explainer.entity_views, explainer.post_trainer, explainer.feature_extractor)
        scores = scorer.score(new_entity, edges, query.relation)
        answers = [neighbor for relation, neighbor in edges if relation == query.relation]
        candidate_scores = CandidateScores(query, scores, torch.tensor(answers, dtype=torch.long), new_entity.name)
        ranking = RankedList(self._model, self._triple_store, candidate_scores)
        top_entities = ranking.get_top_entities(top)
        self._warn_if_untrained(query.relation, top_entities[:1])
        return ranking.get_predictions(top_entities, None)

    def predict_with_edits(
        self,
        query: Query,
        top: int,
        *,
        pinned_entities: Sequence[int],
        removed: Sequence[Triple],
        added: Sequence[Triple],
        descriptions: Mapping[int, str],
    ) -> list[ChangedPrediction]:
        """Estimate the ranks after the edits of `pinned_entities` and of the top entities before or after them."""
        self._session.check_indices([query.anchor], [query.relation])
        original_scores = score_query(self._model, self._triple_store, query)
        pinned_triples = [Triple(query.anchor, query.relation, entity) for entity in pinned_entities]
        self._session.check_triples([*removed, *added, *pinned_triples])
        explainer = self._session.explainer
        scorer = WhatIfScorer(explainer.entity_views, explainer.post_trainer, explainer.feature_extractor)
        scores = scorer.score(query.anchor, query.relation, removed=removed, added=added, descriptions=descriptions)

        before = RankedList(self._model, self._triple_store, original_scores, pinned_entities)
        after = RankedList(self._model, self._triple_store, original_scores._replace(scores=scores), pinned_entities)
        top_entities = after.get_top_entities(top)
        self._warn_if_untrained(query.relation, [query.anchor, *pinned_entities, *top_entities[:1]])
        entities = list({*top_entities, *before.get_top_entities(top), *pinned_entities})
        old_predictions = before.get_predictions(entities, self._session.calibration)
        new_predictions = after.get_predictions(entities, self._session.calibration)
        predictions = [
            ChangedPrediction(
                **vars(new), score_before=old.score, rank_before=old.rank, filtered_rank_before=old.filtered_rank
            )
            for old, new in zip(old_predictions, new_predictions, strict=True)
        ]
        return sorted(predictions, key=lambda prediction: prediction.rank)

    def predict_new_triple(self, query: Query) -> Triple:
        """Return the top-ranked triple that is not a training fact."""
        self._session.check_indices([query.anchor], [query.relation])
        scores = score_query(self._model, self._triple_store, query._replace(new=True), ["train"])
        if not (top_entities := RankedList(self._model, self._triple_store, scores).get_top_entities(1)):
            raise NotFoundError("Every candidate is a training fact already.", hint="Name the triple to explain.")
        return Triple(query.anchor, query.relation, top_entities[0]).to_forward(self._triple_store.num_relations)

    def _warn_if_untrained(self, relation: int, entities: Sequence[int]) -> None:
        triples = stack_triples([Triple(entity, relation, entity) for entity in entities])
        for message in describe_untrained(self._triple_store, triples):
            warn(message)
