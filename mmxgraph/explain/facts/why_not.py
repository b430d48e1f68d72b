"""Why a triple ranks low: the facts that lower it, the facts that favor the winner, and absent facts that raise it."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache, partial
from itertools import islice

import torch

from mmxgraph.core.graph.triples import Triple
from mmxgraph.explain.facts.context import replace_entity
from mmxgraph.explain.facts.objectives import Contrast, FactExplanation, Objective, create_rank_search
from mmxgraph.explain.facts.prefilters import select_top_keys
from mmxgraph.explain.facts.subset_search import create_beam_strategy
from mmxgraph.explain.post_training.post_trainer import PerturbationEvaluator, TripleKeys
from mmxgraph.explain.ranking_context import Attribution, AttributionSet, RankingContext, RankingScores

STOP_OUTRANKING_COUNT = 0.2  # below this expected number of competitors above the target, no further fact is needed
MAX_PEER_COUNT = 30
MAX_PROPOSALS_PER_ENDPOINT = 100


class WhyNotObjective(Objective):
    def select_facts(self) -> TripleKeys:
        return self._search_raising_edits(self.context.ranking, self.context.endpoint_evaluator)

    def explain(self) -> FactExplanation:
        original = self.context.ranking.original
        if original.rank == 1:
            return FactExplanation(AttributionSet([], original))
        facts = self.context.measure_edits(self.select_facts(), self.context.endpoint_evaluator, _get_log_odds_gain)
        (winner,) = self.context.ranking.get_top_competitors(1)
        winner_score = float(original.candidate_scores.max())
        contrast = Contrast(winner, winner_score, self._explain_winner(winner), self._explain_additions(winner))
        return self.summarize_facts(facts)._replace(contrast=contrast)

    def get_notes(self) -> list[str]:
        if self.context.ranking.original.rank == 1:
            return ["It ranks first already. To see why, use the mode necessary."]
        return []

    def is_decisive(self, scores: RankingScores) -> bool:
        return bool(scores.rank < self.context.ranking.original.rank)

    def _explain_winner(self, winner: int) -> AttributionSet[Triple]:
        """Find facts of the head and the winner whose removal raises the target against the winner alone."""
        head, _, tail = self.context.ranking.triple
        pairwise = self.context.ranking.restrict_candidates([winner])
        entities = dict.fromkeys([head, winner])
        keys = self._search_raising_edits(pairwise, self.context.create_evaluator(entities))
        evaluator = self.context.create_evaluator({*entities, tail})

        def compute_pairwise_gain(attribution: Attribution[int]) -> float:
            return float(evaluator.evaluate(pairwise, [(attribution.item,)]).log_odds - pairwise.original.log_odds)

        return self.context.measure_edits(keys, evaluator, compute_pairwise_gain)

    def _explain_additions(self, winner: int) -> AttributionSet[Triple]:
        """Find absent facts that raise the target.

        The head's proposals are from the entities that have this tail, and the tail's from the winner and the known
        answers.
        """
        ranking = self.context.ranking
        triple_store = self.context.post_trainer.triple_store
        head, relation, tail = ranking.triple
        reciprocal = ranking.triple.invert(triple_store.num_relations).relation
        head_peers = triple_store.get_query_answers(tail, reciprocal, ["train"]).tolist()
        tail_peers = [winner, *triple_store.get_query_answers(head, relation, ["train"]).tolist()]
        proposed = sorted({*self._propose_facts(head, head_peers), *self._propose_facts(tail, tail_peers)})
        evaluator = self.context.create_evaluator(ranking.endpoints, proposed)
        proposed_keys = [*map(self.context.post_trainer.encode_triple, proposed)]
        keys = self._search_raising_edits(ranking, evaluator, proposed_keys)
        return self.context.measure_edits(keys, evaluator, _get_log_odds_gain)

    def _search_raising_edits(
        self, ranking: RankingContext, evaluator: PerturbationEvaluator, allowed_keys: Collection[int] | None = None
    ) -> TripleKeys:
        config = self.context.config
        keys, influences = evaluator.compute_influence(ranking)
        if allowed_keys is not None:
            is_allowed = torch.isin(keys, keys.new_tensor(allowed_keys))
            keys = keys[is_allowed]
            influences = influences[is_allowed]
        search = create_rank_search(
            select_top_keys(keys, -influences, config.num_screened),
            ranking.original,
            partial(evaluator.evaluate, ranking),
            outranking_count=STOP_OUTRANKING_COUNT,
            sign=-1,
        )
        strategy = create_beam_strategy(max(1, config.beam_width), use_swaps=config.use_swaps)
        return search.run(self.context.settings.facts, strategy)

    def _propose_facts(self, entity: int, peers: Sequence[int]) -> list[Triple]:
        """Return the valid facts that most `peers` have and `entity` lacks, except answers to the query itself."""
        post_trainer = self.context.post_trainer
        triple_store = post_trainer.triple_store
        query = self.context.ranking.triple
        rule = self.context.ranking.rule.without_type()
        existing_keys = set(post_trainer.get_incident_keys(entity).tolist())

        @cache
        def is_candidate_answer(relation: int) -> bool:
            return bool(triple_store.candidates.get_mask(None, relation, rule)[entity])

        def is_valid(fact: Triple) -> bool:
            reciprocal = fact.invert(triple_store.num_relations)
            return (
                fact.head != fact.tail
                and not any((edge.head, edge.relation) == (query.head, query.relation) for edge in (fact, reciprocal))
                and post_trainer.encode_triple(fact) not in existing_keys
                # The other endpoint needs no check, since it has this role in a training fact.
                and is_candidate_answer(fact.relation if fact.tail == entity else reciprocal.relation)
            )

        counts: Counter[Triple] = Counter()
        for peer in self.context.create_rng().sample(peers, min(len(peers), MAX_PEER_COUNT)):
            keys = post_trainer.get_incident_keys(peer).tolist()
            counts.update(replace_entity(post_trainer.decode_triple(key), peer, entity) for key in keys)
        return list(islice((fact for fact, _ in counts.most_common() if is_valid(fact)), MAX_PROPOSALS_PER_ENDPOINT))


def _get_log_odds_gain(attribution: Attribution[int]) -> float:
    return -attribution.relevance
