"""Short paths from the head to the tail through the explaining facts, and their support as rules."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import torch

from mmxgraph.core.graph.triples import Triple
from mmxgraph.data.neighbor_loader import Neighborhood
from mmxgraph.data.triple_store import TripleStore

Steps = tuple[Triple, ...]  # each head is the previous tail, so relations may be reciprocal

MAX_RULES_PER_FACT = 3
MAX_INTERMEDIATE_EDGES = 100  # that are tried as the second of three steps
MIN_THREE_STEP_CONFIDENCE = 0.05  # in a dense graph, nearly every fact lies on some path of three steps
RULE_CONFIDENCE_SMOOTHING = 5  # added to the groundings, so that a rare rule does not win by chance
RELATION_CACHE_SIZE = 64
RULE_CACHE_SIZE = 4_096


class RuleSupport(NamedTuple):
    groundings: int  # paths that match the rule's body
    support: int  # groundings whose endpoints the rule's head relation joins
    is_exact: bool

    @property
    def confidence(self) -> float:
        return self.support / (self.groundings + RULE_CONFIDENCE_SMOOTHING)


class RulePath(NamedTuple):
    steps: Steps
    rule_support: RuleSupport


class PathFinder:
    def __init__(self, triple_store: TripleStore, get_neighborhood: Callable[[int], Neighborhood]) -> None:
        self._triple_store = triple_store
        self._num_relations = triple_store.num_relations
        self._get_neighborhood = get_neighborhood
        self._get_relation_edges = lru_cache(RELATION_CACHE_SIZE)(triple_store.get_relation_edges)
        self.get_rule_support = lru_cache(RULE_CACHE_SIZE)(self._compute_rule_support)

    def find_paths(self, prediction: Triple, facts: Sequence[Triple]) -> list[RulePath]:
        """Return the most confident of each fact's shortest paths, skipping facts that lie on an earlier path."""
        paths: list[RulePath] = []
        for fact in facts:
            if any(fact == step.to_forward(self._num_relations) for path in paths for step in path.steps):
                continue
            candidates = []
            for steps in islice(self._iter_paths_through(fact, prediction), MAX_RULES_PER_FACT):
                rule_support = self.get_rule_support(tuple(step.relation for step in steps), prediction.relation)
                if len(steps) < 3 or rule_support.confidence >= MIN_THREE_STEP_CONFIDENCE:
                    candidates.append(RulePath(steps, rule_support))
            if candidates:
                paths.append(max(candidates, key=lambda path: path.rule_support.confidence))
        return paths

    def _iter_paths_through(self, fact: Triple, prediction: Triple) -> Iterator[Steps]:
        """Yield the shortest paths from the prediction's head to its tail that start or end with `fact`."""
        head, _, tail = prediction
        if fact == prediction or head == tail:
            return
        directions = (fact, fact.invert(self._num_relations))
        if outgoing := [step for step in directions if step.head == head and step.tail != head]:
            yield from self._iter_completions(outgoing[0], tail)
        elif outgoing := [step for step in directions if step.head == tail and step.tail != tail]:
            for steps in self._iter_completions(outgoing[0], head):
                yield tuple(step.invert(self._num_relations) for step in reversed(steps))

    def _iter_completions(self, first: Triple, target: int) -> Iterator[Steps]:
        """Yield one shortest path to `target` per relation sequence, those through low-degree entities first."""
        if first.tail == target:
            yield (first,)
            return
        middle = self._get_neighborhood(first.tail)
        last = self._get_neighborhood(target)
        if direct_relations := middle.relations[middle.neighbors == target].tolist():
            yield from ((first, Triple(first.tail, relation, target)) for relation in direct_relations)
            return
        is_unvisited = (middle.neighbors != first.head) & (middle.neighbors != first.tail)
        mask = torch.isin(middle.neighbors, last.neighbors) & is_unvisited
        neighbors = middle.neighbors[mask]
        relations = middle.relations[mask]
        seen_relation_pairs = set()
        for index in self._triple_store.degrees[neighbors].argsort(stable=True)[:MAX_INTERMEDIATE_EDGES].tolist():
            second = Triple(first.tail, int(relations[index]), int(neighbors[index]))
            for relation in last.relations[last.neighbors == second.tail].tolist():
                if (second.relation, relation) not in seen_relation_pairs:
                    seen_relation_pairs.add((second.relation, relation))
                    yield first, second, Triple(target, relation, second.tail).invert(self._num_relations)

    def _compute_rule_support(self, body_relations: tuple[int, ...], head_relation: int) -> RuleSupport:
        """Count the simple paths along `body_relations`, sampling uniformly at each step above `max_rule_walks`."""
        max_walk_count = self._triple_store.graph.scaling.max_rule_walks
        generator = torch.Generator().manual_seed(0)
        first_anchors, _ = self._get_relation_edges(body_relations[0])
        walks = first_anchors.unique()[:, None]  # (num_walks, length)
        sample_weight = 1.0
        for relation in body_relations:
            anchors, answers = self._get_relation_edges(relation)
            last_entities = walks[:, -1].contiguous()
            edge_stops = torch.searchsorted(anchors, last_entities, right=True)
            cumulative_counts = (edge_stops - torch.searchsorted(anchors, last_entities)).cumsum(0)
            extension_count = int(cumulative_counts[-1]) if len(cumulative_counts) else 0
            if extension_count <= max_walk_count:
                extensions = torch.arange(extension_count)
            else:
                extensions = torch.randint(extension_count, [max_walk_count], generator=generator)
                sample_weight *= extension_count / max_walk_count
            walk_indices = torch.searchsorted(cumulative_counts, extensions, right=True)
            next_entities = answers[edge_stops[walk_indices] - (cumulative_counts[walk_indices] - extensions)][:, None]
            prefixes = walks[walk_indices]
            walks = torch.cat([prefixes, next_entities], 1)[(prefixes != next_entities).all(1)]

        heads, tails = self._get_relation_edges(head_relation)
        known_pairs = heads * self._triple_store.num_entities + tails
        walk_pairs = walks[:, 0] * self._triple_store.num_entities + walks[:, -1]
        is_known = torch.searchsorted(known_pairs, walk_pairs, right=True) > torch.searchsorted(known_pairs, walk_pairs)
        support = int(torch.count_nonzero(is_known))
        return RuleSupport(round(sample_weight * len(walks)), round(sample_weight * support), sample_weight == 1)
