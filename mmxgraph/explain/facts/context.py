"""The inputs and the configuration of the search for one prediction's facts."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mmxgraph.core.graph.triples import Triple
from mmxgraph.core.types.settings import Effort, Settings
from mmxgraph.data.embedding_index import EmbeddingIndex
from mmxgraph.explain.post_training.mimic import SOLVER_CONFIGS
from mmxgraph.explain.post_training.post_trainer import PerturbationEvaluator, PostTrainer, TripleKeys
from mmxgraph.explain.ranking_context import (
    Attribution,
    AttributionSet,
    RankingContext,
    RankingScores,
    sort_by_relevance,
)


class SearchConfig(NamedTuple):
    num_screened: int  # facts that are selected by influence
    num_competitors: int  # that the search scores; reported ranks are among all candidates
    beam_width: int  # 0 selects the most influential facts without a search
    use_swaps: bool


SEARCH_CONFIGS: dict[Effort, SearchConfig] = {
    "low": SearchConfig(num_screened=24, num_competitors=64, beam_width=0, use_swaps=False),
    "normal": SearchConfig(num_screened=24, num_competitors=256, beam_width=3, use_swaps=False),
    "high": SearchConfig(num_screened=64, num_competitors=1024, beam_width=8, use_swaps=True),
}


def replace_entity(fact: Triple, old_entity: int, new_entity: int) -> Triple:
    head, relation, tail = fact
    return Triple(new_entity if head == old_entity else head, relation, new_entity if tail == old_entity else tail)


@dataclass
class FactSearchContext:
    post_trainer: PostTrainer
    ranking: RankingContext
    settings: Settings
    get_text_index: Callable[[], EmbeddingIndex | None]

    @cached_property
    def config(self) -> SearchConfig:
        config = SEARCH_CONFIGS[self.settings.effort]
        if self.settings.screened is not None:
            return config._replace(num_screened=self.settings.screened)
        return config._replace(num_screened=max(config.num_screened, self.settings.facts))

    @cached_property
    def endpoint_evaluator(self) -> PerturbationEvaluator:
        """The evaluator that removes facts of the head and the tail."""
        return self.create_evaluator(self.ranking.endpoints)

    def create_evaluator(self, entities: Iterable[int], proposed: Sequence[Triple] = ()) -> PerturbationEvaluator:
        return PerturbationEvaluator(self.post_trainer, entities, SOLVER_CONFIGS[self.settings.effort], proposed)

    def create_rng(self) -> random.Random:
        """Create a generator that depends only on the seed and the prediction."""
        return random.Random(f"{self.settings.seed} {tuple(self.ranking.triple)}")

    def measure_edits(
        self,
        keys: TripleKeys,
        evaluator: PerturbationEvaluator,
        get_relevance: Callable[[Attribution[int]], float] = lambda attribution: attribution.relevance,
    ) -> AttributionSet[Triple]:
        """Rank among all candidates with all `keys` edited, and with each edited alone.

        Args:
            get_relevance: Maps a key's attribution, which has the decrease in log-odds, to the reported relevance.
        """
        if not keys:
            return AttributionSet([], self.ranking.original)
        scores = evaluator.evaluate(self.ranking, [keys, *((key,) for key in keys)])
        attributions = [
            Attribution(self.post_trainer.decode_triple(attribution.item), get_relevance(attribution), attribution.rank)
            for attribution in self.ranking.compute_attributions(keys, scores, start=1)
        ]
        return AttributionSet(sort_by_relevance(attributions), scores.select_perturbation(0))

    def evaluate_prefixes(self, facts: AttributionSet[Triple]) -> list[RankingScores]:
        """Rank after removing the top k `facts`, for each k from 1."""
        keys = tuple(map(self.post_trainer.encode_triple, facts.items))
        if len(keys) < 2:
            return [facts.scores] if keys else []
        scores = self.endpoint_evaluator.evaluate(self.ranking, [keys[:count] for count in range(1, len(keys))])
        return [*map(scores.select_perturbation, range(len(keys) - 1)), facts.scores]
