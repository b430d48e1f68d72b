"""The ranking of one prediction among its competitors, before and after entity embeddings are perturbed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from mmxgraph.core.graph.triples import Modality, Triple
from mmxgraph.data.candidates import CandidateRule
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.evaluation.probability import compute_log_odds
from mmxgraph.evaluation.ranks import compute_realistic_ranks
from mmxgraph.models.base import LinkPredictor

PerturbedEmbeddings = Mapping[int, Tensor]  # by entity index, each `(num_perturbations, embedding_dim)`

FILTERED_LOGIT = -300.0  # far below any real logit, but finite, so that a target without competitors has log-odds
SOFT_RANK_SCALE = 2.0  # retraining moves a logit difference by about the reciprocal of this


class RankingScores(NamedTuple):
    """The scores of one query under several perturbations. Each derived tensor has the shape `(num_perturbations,)`."""

    target_scores: Tensor  # (num_perturbations,)
    candidate_scores: Tensor  # (num_perturbations, num_candidates); the target and filtered entities score very low
    inverse_temperature: float
    tie_tolerance: float

    @property
    def rank(self) -> Tensor:
        return compute_realistic_ranks(self.target_scores, self.candidate_scores, self.tie_tolerance)

    @property
    def margin(self) -> Tensor:
        """The target's score minus that of its best competitor."""
        return self.target_scores - self.candidate_scores.amax(1)

    @property
    def log_odds(self) -> Tensor:
        """The log-odds of the target against all competitors, which change even when the rank does not."""
        return compute_log_odds(self.target_scores, self.candidate_scores, self.inverse_temperature)

    def select_perturbation(self, index: int) -> RankingScores:
        return self._replace(
            target_scores=self.target_scores[index, None], candidate_scores=self.candidate_scores[index, None]
        )

    def compute_kelpie_relevance(self, before: RankingScores) -> Tensor:
        """Compute the increase in rank, plus the sigmoid of the decrease in score to break ties."""
        return self.rank - before.rank + (before.target_scores - self.target_scores).sigmoid()

    def compute_log_outranking_count(self) -> Tensor:
        """Compute the log of the expected number of competitors that outrank the target after a retraining.

        This is a smooth surrogate of `log(rank - 1)`: each competitor counts `sigmoid(SOFT_RANK_SCALE * logit_gap)`.
        """
        score_gaps = self.candidate_scores - self.target_scores[:, None]
        return logsigmoid(SOFT_RANK_SCALE * self.inverse_temperature * score_gaps).logsumexp(1)


class Attribution[T](NamedTuple):
    """The effect of perturbing one item, such as a fact or a phrase, alone."""

    item: T
    relevance: float  # by default, the decrease in the target's log-odds
    rank: float  # of the target


class AttributionSet[T](NamedTuple):
    attributions: list[Attribution[T]]  # most relevant first
    scores: RankingScores  # with all items perturbed together

    @property
    def items(self) -> list[T]:
        return [attribution.item for attribution in self.attributions]


def sort_by_relevance[T](attributions: Iterable[Attribution[T]]) -> list[Attribution[T]]:
    return sorted(attributions, key=lambda attribution: -attribution.relevance)


class RankingContext:
    """The query `(triple.head, triple.relation, ?)` with the target `triple.tail`.

    For a head prediction, `triple` is the reciprocal of the fact. Known answers are filtered even when their facts are
    removed, so that only a change in the model can change the rank.
    """

    def __init__(self, model: LinkPredictor, triple_store: TripleStore, triple: Triple, rule: CandidateRule) -> None:
        self.model = model
        self.triple = triple
        self.rule = rule
        self.known_answers = triple_store.get_query_answers(triple.head, triple.relation)
        self.endpoints = list(dict.fromkeys([triple.head, triple.tail]))
        self.candidates = torch.arange(model.config.num_entities, device=model.device)  # the entity of each column
        self._target_column = triple.tail
        self._relation = torch.tensor([triple.relation], device=model.device)
        self._get_candidate_embeddings: Callable[[Modality], Tensor] = lambda key: model.scorers[key].entity_embeddings

        entity_mask = model.get_entity_mask()
        candidate_mask = triple_store.candidates.get_mask(triple.head, triple.relation, rule).to(model.device)
        self._exclusion_mask = ~(entity_mask & candidate_mask)
        self._exclusion_mask[triple.tail] = True
        self._filter_mask = self._exclusion_mask.index_fill(0, self.known_answers.to(model.device), True)

        scores = model.score_by_scorer(torch.tensor([triple.head], device=model.device), self._relation)
        self.scores_by_scorer = dict(zip(model.scorers, scores, strict=True))
        min_score = float(self.fuse_scores({})[0, entity_mask].min())
        # The minimum is doubled, since a constant offset is lost in the rounding of large scores.
        self._filtered_score = FILTERED_LOGIT / model.inverse_temperature + 2 * min(0, min_score)
        self.original = self.evaluate_scores({})

    def get_top_competitors(self, max_count: int) -> list[int]:
        """Return the unfiltered candidates with the highest original scores, best first."""
        columns = self.original.candidate_scores[0].topk(min(max_count, len(self.candidates))).indices
        return self.candidates[columns[~self._filter_mask[columns]]].tolist()

    def restrict_candidates(self, entities: Iterable[int]) -> RankingContext:
        """Return a copy that ranks the target only against `entities`, which is much cheaper to rescore."""
        restricted = copy(self)
        restricted.candidates = self.candidates.new_tensor(sorted({*entities, self.triple.tail}))
        columns = torch.searchsorted(self.candidates, restricted.candidates)
        restricted._target_column = int(torch.count_nonzero(restricted.candidates < self.triple.tail))
        restricted._filter_mask = self._filter_mask[columns]
        restricted._exclusion_mask = self._exclusion_mask[columns]
        restricted._get_candidate_embeddings = cache(
            lambda key: self._get_candidate_embeddings(key).index_select(0, columns)
        )
        restricted.scores_by_scorer = {key: scores[:, columns] for key, scores in self.scores_by_scorer.items()}
        restricted.original = restricted.evaluate_scores({})
        return restricted

    def rescore_candidates(self, scorer_key: Modality, embeddings: PerturbedEmbeddings) -> Tensor:
        """Return one scorer's scores with perturbed `embeddings`, shape `(num_perturbations, num_candidates)`."""
        scorer = self.model.scorers[scorer_key]
        anchor_embeddings = embeddings.get(self.triple.head, scorer.entity_embeddings[self.triple.head, None])
        queries = scorer.encode_queries(anchor_embeddings, self._relation)
        scores = scorer.score_candidates(queries, self._get_candidate_embeddings(scorer_key))
        for entity, entity_embeddings in embeddings.items():
            scores = torch.where(
                self.candidates == entity, scorer.score_pairs(queries, entity_embeddings)[:, None], scores
            )
        return scores

    def fuse_scores(self, overrides: Mapping[Modality, Tensor]) -> Tensor:
        """Fuse the scorers' scores, some replaced by `overrides`, to `(num_perturbations, num_candidates)`."""
        scores = [overrides.get(key, original) for key, original in self.scores_by_scorer.items()]
        return self.model.fuse_scores(scores, self._relation)

    def evaluate_scores(self, overrides: Mapping[Modality, Tensor], unfiltered: Tensor | None = None) -> RankingScores:
        """Fuse the scores as `fuse_scores` does, and filter the candidates.

        Args:
            unfiltered: Known answers that do compete, as in the published protocol, shape `(num_perturbations, any)`.
        """
        scores = self.fuse_scores(overrides)
        filter_mask = self._filter_mask
        if unfiltered is not None:
            filter_mask = filter_mask & (self.candidates[:, None] != unfiltered[:, None]).all(2) | self._exclusion_mask
        target_scores = scores[:, self._target_column].clone()
        scores.masked_fill_(filter_mask, self._filtered_score)
        return RankingScores(target_scores, scores, self.model.inverse_temperature, self.model.tie_tolerance)

    def evaluate_embeddings(
        self, modality: Modality, embeddings: PerturbedEmbeddings, unfiltered: Tensor | None = None
    ) -> RankingScores:
        """Rank with perturbed `embeddings` in the scorer that reads `modality`."""
        scorer_key = self.model.get_scorer_key(modality)
        return self.evaluate_scores({scorer_key: self.rescore_candidates(scorer_key, embeddings)}, unfiltered)

    def compute_gradients(self, modality: Modality, entities: Iterable[int]) -> dict[int, Tensor]:
        """Compute the gradient of the log-odds with respect to each entity's embedding, shape `(embedding_dim,)`."""
        table = self.model.scorers[self.model.get_scorer_key(modality)].entity_embeddings
        with torch.enable_grad():
            embeddings = {entity: table[entity, None].clone().requires_grad_() for entity in entities}
            log_odds = self.evaluate_embeddings(modality, embeddings).log_odds
            gradients = torch.autograd.grad(log_odds, list(embeddings.values()))
        return {entity: gradient[0] for entity, gradient in zip(embeddings, gradients, strict=True)}

    def compute_attributions[T](
        self, items: Sequence[T], scores: RankingScores, *, start: int = 0
    ) -> list[Attribution[T]]:
        """Pair `items` with the effects of the perturbations in `scores`, from the index `start` on."""
        relevances = (self.original.log_odds - scores.log_odds).tolist()
        ranks = scores.rank.tolist()
        return [Attribution(*values) for values in zip(items, relevances[start:], ranks[start:], strict=True)]
