"""Sufficient facts: facts of the head that would give other entities the same prediction."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import batched

import torch
from torch import Tensor

from mmxgraph.core.graph.triples import Triple
from mmxgraph.evaluation.ranks import compute_filtered_ranks, iter_evaluation_batches
from mmxgraph.explain.facts.context import FactSearchContext, replace_entity
from mmxgraph.explain.facts.objectives import (
    MIN_RELATIVE_GAIN,
    Conversion,
    FactExplanation,
    SubsetEvaluator,
    SubsetObjective,
)
from mmxgraph.explain.facts.prefilters import select_top_keys
from mmxgraph.explain.facts.subset_search import ObjectiveFunction, SubsetSearch
from mmxgraph.explain.methods import run_fact_method
from mmxgraph.explain.post_training.post_trainer import TripleKeys
from mmxgraph.explain.ranking_context import AttributionSet, RankingContext, RankingScores

NUM_CONVERSION_ENTITIES = 10
MAX_CONVERSION_DEGREE = 200
MAX_SAMPLE_SIZE = 4_096
SAMPLE_BATCH_SIZE = 64
MIN_LOG_OUTRANKING_COUNT = math.log(0.1)  # below it, a conversion entity has nothing more to gain
KELPIE_STOP_THRESHOLD = 0.9


def sample_conversion_entities(context: FactSearchContext) -> list[int]:
    """Sample, as Kelpie does, possible heads for which the tail is not known, not first and not ruled out.

    For a to-one relation, any known answer rules out the tail.
    """
    ranking = context.ranking
    triple_store = context.post_trainer.triple_store
    head, relation, tail = ranking.triple
    reciprocal = ranking.triple.invert(triple_store.num_relations).relation
    is_eligible = (triple_store.degrees >= 1) & (triple_store.degrees <= MAX_CONVERSION_DEGREE)
    is_eligible &= ranking.model.get_entity_mask().cpu()
    is_eligible &= triple_store.candidates.get_mask(tail, reciprocal, ranking.rule.without_type())
    is_eligible[[head, tail]] = False
    eligible = is_eligible.nonzero()[:, 0].tolist()
    sample = context.create_rng().sample(eligible, min(len(eligible), MAX_SAMPLE_SIZE))
    is_to_one = triple_store.is_to_one(relation)
    selected: list[int] = []
    for entities in batched(sample, SAMPLE_BATCH_SIZE, strict=False):
        triples = torch.tensor([(entity, relation, tail) for entity in entities])
        for batch in iter_evaluation_batches(triple_store, triples, ranking.model.device, rule=ranking.rule):
            is_convertible = compute_filtered_ranks(ranking.model, batch) > 1
            query_indices, answers = batch.filter_indices
            is_convertible[query_indices[(answers == tail) | is_to_one].cpu()] = False
            selected += batch.anchors.cpu()[is_convertible].tolist()
        if len(selected) >= NUM_CONVERSION_ENTITIES:
            break
    return selected[:NUM_CONVERSION_ENTITIES]


class SufficiencyObjective(SubsetObjective):
    @property
    def entities(self) -> list[int]:
        return [self.context.ranking.triple.head]

    def select_facts(self) -> TripleKeys:
        return run_fact_method(self) if self._conversion_rankings else ()

    def explain(self) -> FactExplanation:
        keys = self.select_facts()
        facts = AttributionSet[Triple]([], self.context.ranking.original)
        if keys:
            compute_gains = self._create_mean_gain(keys, lambda before, after: after.log_odds - before.log_odds)
            gains = dict(zip(keys, compute_gains([(key,) for key in keys]).tolist(), strict=True))
            evaluator = self.context.endpoint_evaluator
            facts = self.context.measure_edits(keys, evaluator, lambda attribution: gains[attribution.item])
        conversions = []
        for ranking in self._conversion_rankings:
            scores = self._create_conversion_evaluator(ranking, keys)([keys])
            conversions.append(Conversion(ranking.triple.head, float(ranking.original.rank), float(scores.rank)))
        return self.summarize_facts(facts)._replace(conversions=conversions)

    def get_notes(self) -> list[str]:
        if self._conversion_rankings:
            return []
        return ["No other entity could take the prediction: each has it already, or has another answer."]

    def screen_facts(self) -> list[int]:
        keys, influences = self.context.create_evaluator(self.entities).compute_influence(self.context.ranking)
        return select_top_keys(keys, influences, self.context.config.num_screened)

    def create_search(self, candidates: list[int]) -> SubsetSearch:
        def compute_gain(before: RankingScores, after: RankingScores) -> Tensor:
            log_count_before = before.compute_log_outranking_count()
            log_count_after = after.compute_log_outranking_count().clamp(min=MIN_LOG_OUTRANKING_COUNT)
            return (log_count_before - log_count_after) / (log_count_before - MIN_LOG_OUTRANKING_COUNT)

        return SubsetSearch(
            candidates,
            self._create_mean_gain(candidates, compute_gain),
            stop_threshold=1 - MIN_RELATIVE_GAIN,
            min_relative_gain=MIN_RELATIVE_GAIN,
        )

    def create_kelpie_search(self, candidates: list[int]) -> SubsetSearch:
        def compute_gain(before: RankingScores, after: RankingScores) -> Tensor:
            return before.compute_kelpie_relevance(after) / before.rank

        objective_function = self._create_mean_gain(candidates, compute_gain)
        return SubsetSearch(candidates, objective_function, stop_threshold=KELPIE_STOP_THRESHOLD)

    def get_edited_entities(self) -> dict[int, list[int]]:
        return {self.context.ranking.triple.head: [ranking.triple.head for ranking in self._conversion_rankings]}

    @cached_property
    def _conversion_rankings(self) -> list[RankingContext]:
        ranking = self.context.ranking
        triple_store = self.context.post_trainer.triple_store
        return [
            RankingContext(ranking.model, triple_store, ranking.triple._replace(head=entity), ranking.rule)
            for entity in sample_conversion_entities(self.context)
        ]

    def _create_mean_gain(
        self, candidates: Sequence[int], compute_gain: Callable[[RankingScores, RankingScores], Tensor]
    ) -> ObjectiveFunction:
        """Create the function that averages `compute_gain(before, after)` over the conversion entities."""
        evaluators = [
            (ranking.original, self._create_conversion_evaluator(ranking, candidates))
            for ranking in self._conversion_rankings
        ]

        def compute_mean_gain(subsets: Sequence[TripleKeys]) -> Tensor:
            return torch.stack([compute_gain(original, evaluate(subsets)) for original, evaluate in evaluators]).mean(0)

        return compute_mean_gain

    def _create_conversion_evaluator(self, ranking: RankingContext, candidates: Sequence[int]) -> SubsetEvaluator:
        """Create the function that adds subsets of the head's facts to the anchor of `ranking`, unless it has them."""
        post_trainer = self.context.post_trainer
        entity = ranking.triple.head
        existing_keys = set(post_trainer.get_incident_keys(entity).tolist())
        added_keys = {}
        for key in candidates:
            fact = replace_entity(post_trainer.decode_triple(key), self.context.ranking.triple.head, entity)
            if (added_key := post_trainer.encode_triple(fact)) not in existing_keys:
                added_keys[key] = added_key
        proposed = [post_trainer.decode_triple(key) for key in sorted(set(added_keys.values()))]
        evaluator = self.context.create_evaluator([entity], proposed)

        def evaluate(subsets: Sequence[TripleKeys]) -> RankingScores:
            perturbations = [tuple({added_keys[key] for key in keys if key in added_keys}) for keys in subsets]
            return evaluator.evaluate(ranking, perturbations)

        return evaluate
