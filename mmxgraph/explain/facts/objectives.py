"""The interface of an objective, which defines what the facts of an explanation should do. Each mode has one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor

from mmxgraph.core.graph.triples import Triple
from mmxgraph.explain.facts.context import FactSearchContext
from mmxgraph.explain.facts.subset_search import SubsetSearch
from mmxgraph.explain.post_training.post_trainer import TripleKeys
from mmxgraph.explain.ranking_context import AttributionSet, RankingScores

MIN_RELATIVE_GAIN = 0.03

SubsetEvaluator = Callable[[Sequence[TripleKeys]], RankingScores]


class Conversion(NamedTuple):
    """The target's rank for another anchor, before and after the explaining facts are added to that anchor."""

    entity: int
    rank_before: float
    rank_after: float


class Contrast(NamedTuple):
    """The comparison of a target with the competitor that ranks first."""

    winner: int
    winner_score: float
    winner_facts: AttributionSet[Triple]  # whose removal narrows the winner's margin
    additions: AttributionSet[Triple]  # absent facts that would raise the target


class FactExplanation(NamedTuple):
    facts: AttributionSet[Triple]
    prefix_scores: Sequence[RankingScores] = ()  # after removing the top k facts, for each k from 1
    is_decisive: bool = False  # whether removing the facts moves the rank in the objective's direction
    conversions: Sequence[Conversion] = ()
    contrast: Contrast | None = None


class Objective(ABC):
    def __init__(self, context: FactSearchContext) -> None:
        self.context = context

    @abstractmethod
    def select_facts(self) -> TripleKeys: ...

    @abstractmethod
    def explain(self) -> FactExplanation:
        """Select the facts and measure their effects."""

    def get_notes(self) -> list[str]:
        return []

    def is_decisive(self, scores: RankingScores) -> bool:
        """Return whether `scores`, after removing the selected facts, have the intended change in rank."""
        return bool(scores.rank > self.context.ranking.original.rank)

    def summarize_facts(self, facts: AttributionSet[Triple]) -> FactExplanation:
        return FactExplanation(facts, self.context.evaluate_prefixes(facts), self.is_decisive(facts.scores))


class SubsetObjective(Objective):
    """An objective that any method can optimize."""

    @property
    @abstractmethod
    def entities(self) -> list[int]:
        """The entities whose facts can be selected."""

    @abstractmethod
    def screen_facts(self) -> list[int]:
        """Return the keys of the facts with the most first-order influence, best first."""

    @abstractmethod
    def create_search(self, candidates: list[int]) -> SubsetSearch:
        """Create a search with the default method's objective function."""

    @abstractmethod
    def create_kelpie_search(self, candidates: list[int]) -> SubsetSearch:
        """Create a search with Kelpie's relevance as the objective function."""

    @abstractmethod
    def get_edited_entities(self) -> dict[int, list[int]]:
        """Map each endpoint whose facts can be selected to the entities that lose or gain those facts."""


def create_rank_search(
    candidates: list[int], original: RankingScores, evaluate: SubsetEvaluator, *, outranking_count: float, sign: int
) -> SubsetSearch:
    """Create a search that moves the expected number of competitors above the target to `outranking_count`.

    Args:
        sign: 1 to increase that number, or -1 to decrease it.
    """
    initial_log_count = float(original.compute_log_outranking_count())

    def compute_values(subsets: Sequence[TripleKeys]) -> Tensor:
        return sign * (evaluate(subsets).compute_log_outranking_count() - initial_log_count)

    stop_threshold = sign * (math.log(outranking_count) - initial_log_count)
    return SubsetSearch(candidates, compute_values, stop_threshold=stop_threshold, min_relative_gain=MIN_RELATIVE_GAIN)
