"""Necessary facts, whose removal lowers the prediction."""

from collections.abc import Sequence
from functools import cached_property, partial

import torch
from torch import Tensor

from mmxgraph.explain.facts.objectives import FactExplanation, SubsetObjective, create_rank_search
from mmxgraph.explain.facts.prefilters import find_sibling_facts, select_top_keys
from mmxgraph.explain.facts.subset_search import SubsetSearch
from mmxgraph.explain.methods import run_fact_method
from mmxgraph.explain.post_training.post_trainer import TripleKeys
from mmxgraph.explain.ranking_context import RankingContext

MAX_RANK_DROP = 50  # a larger drop does not justify another fact
KELPIE_STOP_THRESHOLD = 5


class NecessityObjective(SubsetObjective):
    @property
    def entities(self) -> list[int]:
        return self.context.ranking.endpoints

    def select_facts(self) -> TripleKeys:
        return run_fact_method(self)

    def explain(self) -> FactExplanation:
        return self.summarize_facts(self.context.measure_edits(self.select_facts(), self.context.endpoint_evaluator))

    def screen_facts(self) -> list[int]:
        ranking = self.context.ranking
        keys, influences = self.context.endpoint_evaluator.compute_influence(self._search_ranking)
        if self._is_published_protocol:  # a sibling that scores above the target outranks it once it is unfiltered
            sibling_keys, answers = find_sibling_facts(self.context)
            score_gaps = (ranking.fuse_scores({})[0, answers] - ranking.original.target_scores).cpu()
            influences[torch.searchsorted(keys, sibling_keys)] += score_gaps.sigmoid()
        # Without a search, nothing would reject a fact whose removal raises the prediction.
        is_eligible = influences > (-torch.inf if self.context.config.beam_width else 0)
        return select_top_keys(keys[is_eligible], influences[is_eligible], self.context.config.num_screened)

    def create_search(self, candidates: list[int]) -> SubsetSearch:
        ranking = self._search_ranking
        evaluator = self.context.endpoint_evaluator
        evaluate = partial(evaluator.evaluate, ranking, unfilter_removed=self._is_published_protocol)
        outranking_count = float(ranking.original.compute_log_outranking_count().exp()) + MAX_RANK_DROP
        return create_rank_search(candidates, ranking.original, evaluate, outranking_count=outranking_count, sign=1)

    def create_kelpie_search(self, candidates: list[int]) -> SubsetSearch:
        ranking = self.context.ranking
        evaluator = self.context.create_evaluator([ranking.triple.head])

        def compute_values(subsets: Sequence[TripleKeys]) -> Tensor:
            scores = evaluator.evaluate(ranking, subsets, unfilter_removed=True)
            return scores.compute_kelpie_relevance(ranking.original)

        return SubsetSearch(candidates, compute_values, stop_threshold=KELPIE_STOP_THRESHOLD)

    def get_edited_entities(self) -> dict[int, list[int]]:
        head, _, tail = self.context.ranking.triple
        return {tail: [tail], head: [head]}

    @property
    def _is_published_protocol(self) -> bool:
        return self.context.settings.protocol == "published"

    @cached_property
    def _search_ranking(self) -> RankingContext:
        """The ranking against only the top competitors, and the siblings that can become competitors."""
        ranking = self.context.ranking
        competitors = ranking.get_top_competitors(self.context.config.num_competitors + int(ranking.original.rank))
        if self._is_published_protocol:
            _, answers = find_sibling_facts(self.context)
            competitors += answers.tolist()
        return ranking.restrict_candidates(competitors)
