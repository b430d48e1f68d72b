"""A query's candidates as a ranked list of predictions."""

from collections.abc import Sequence

import torch

from mmxgraph.core.graph.triples import Fact, Triple
from mmxgraph.core.types.model import Calibration
from mmxgraph.core.types.prediction import Prediction
from mmxgraph.data.candidates import CandidateRule
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.evaluation.model import ScoringModel
from mmxgraph.evaluation.probability import compute_probabilities
from mmxgraph.evaluation.ranks import compute_realistic_ranks
from mmxgraph.inference.candidate_scorer import CandidateScores


class RankedList:
    """Candidates by descending score, with ties by index. `pinned_entities` are listed even if they are filtered."""

    def __init__(
        self,
        model: ScoringModel,
        triple_store: TripleStore,
        candidate_scores: CandidateScores,
        pinned_entities: Sequence[int] = (),
    ) -> None:
        self._model = model
        self._triple_store = triple_store
        self._query, self._scores, self._known_answers, self._new_entity_name = candidate_scores
        anchor = self._query.anchor if self._new_entity_name is None else None
        rule = CandidateRule.from_among(self._query.among)
        candidate_mask = triple_store.candidates.get_mask(anchor, self._query.relation, rule, self._known_answers)
        candidate_mask &= model.get_entity_mask().cpu()
        self._competitor_mask = candidate_mask.index_fill(0, self._known_answers, False)
        listed_mask = self._competitor_mask if self._query.new else candidate_mask
        self._listed_mask = listed_mask.index_fill(0, torch.tensor(pinned_entities, dtype=torch.long), True)

    def get_top_entities(self, count: int) -> list[int]:
        scores = self._scores[self._listed_mask]
        if not len(scores):
            return []
        min_score = float(scores.topk(min(count, len(scores))).values[-1])
        return self._sort_entities(min_score)[:count]

    def get_predictions(self, entities: Sequence[int], calibration: Calibration | None) -> list[Prediction]:
        """Return the predictions of the listed `entities`, in the same order."""
        if not entities:
            return []
        min_score = float(self._scores[list(entities)].min())
        ranks = {entity: rank for rank, entity in enumerate(self._sort_entities(min_score), 1)}
        filtered_ranks = self._compute_filtered_ranks(entities, min_score)
        probabilities = compute_probabilities(
            self._model,
            self._triple_store,
            calibration,
            anchor=self._query.anchor,
            relation=self._query.relation,
            scores=self._scores,
            known_answers=self._known_answers,
            entities=entities,
        )
        known_answers = set(self._known_answers.tolist())
        predictions = []
        for entity, filtered_rank, probability in zip(entities, filtered_ranks, probabilities, strict=True):
            ids, names = self._get_labels(entity)
            prediction = Prediction(
                head=ids.head,
                relation=ids.relation,
                tail=ids.tail,
                score=float(self._scores[entity]),
                rank=ranks[entity],
                known=entity in known_answers,
                filtered_rank=filtered_rank,
                head_name=names.head,
                relation_name=names.relation,
                tail_name=names.tail,
                probability=probability,
            )
            predictions.append(prediction)
        return predictions

    def _sort_entities(self, min_score: float) -> list[int]:
        """Sort the listed entities that reach `min_score`. Sorting all entities would cost more than scoring them."""
        entities = (self._listed_mask & ~(self._scores < min_score)).nonzero()[:, 0]  # NaN scores are retained.
        return entities[self._scores[entities].argsort(descending=True, stable=True)].tolist()

    def _compute_filtered_ranks(self, entities: Sequence[int], min_score: float) -> list[float]:
        # Only competitors that can outrank or tie an entity affect its rank. The factor 2 is a margin for rounding.
        tolerance = self._model.tie_tolerance
        threshold = min_score - 2 * tolerance * abs(min_score)
        competitors = (self._competitor_mask & (self._scores >= threshold)).nonzero()[:, 0]
        competitor_scores = self._scores[competitors]
        ranks = []
        for entity in entities:
            other_scores = competitor_scores.masked_fill(competitors == entity, -torch.inf)
            ranks.append(float(compute_realistic_ranks(self._scores[entity, None], other_scores[None], tolerance)))
        return ranks

    def _get_labels(self, entity: int) -> tuple[Fact, Fact]:
        """Return the ids and the names of the triple that predicts `entity`."""
        num_relations = self._triple_store.num_relations
        vocabulary = self._triple_store.graph.vocabulary
        triple = Triple(self._query.anchor, self._query.relation, entity).to_forward(num_relations)
        ids = vocabulary.get_ids(triple)
        names = vocabulary.get_names(triple)
        if (name := self._new_entity_name) is None:
            return ids, names
        if self._query.relation < num_relations:
            return ids._replace(head=name), names._replace(head=name)
        return ids._replace(tail=name), names._replace(tail=name)
