"""The search for a small set of facts. Methods differ in its candidates, objective function and expansion strategy."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import nlargest
from itertools import batched, combinations
from statistics import fmean

from torch import Tensor

from mmxgraph.explain.post_training.post_trainer import TripleKeys

SubsetValues = dict[TripleKeys, float]
ObjectiveFunction = Callable[[Sequence[TripleKeys]], Tensor]  # one value per subset: 0 if it is empty, higher is better
ExpansionStrategy = Callable[["SubsetSearch", int], SubsetValues]  # evaluates some subsets of a size above 1

MIN_ABSOLUTE_GAIN = 1e-3

KELPIE_WINDOW_SIZE = 10
KELPIE_BATCH_SIZE = 16
KELPIE_MAX_COMBINED_FACTS = 40  # bounds the number of combinations


class SubsetSearch:
    """Evaluates subsets of `candidates` by increasing size, until a value exceeds `stop_threshold`.

    Below that threshold, a larger subset must exceed the best smaller one's value by the fraction `min_relative_gain`.
    """

    def __init__(
        self,
        candidates: Iterable[int],
        objective_function: ObjectiveFunction,
        *,
        stop_threshold: float,
        min_relative_gain: float = 0.0,
    ) -> None:
        self.candidates = list(dict.fromkeys(candidates))
        self.stop_threshold = stop_threshold
        self.values_by_size: list[SubsetValues] = []  # from size 1
        self._objective_function = objective_function
        self._min_relative_gain = min_relative_gain
        self._cache: SubsetValues = {}

    def evaluate_subsets(self, subsets: Iterable[Iterable[int]]) -> SubsetValues:
        """Return the values in the order of `subsets`, evaluating the uncached ones as one batch."""
        requested = dict.fromkeys(tuple(sorted(keys)) for keys in subsets)
        if missing := [keys for keys in requested if keys not in self._cache]:
            self._cache.update(zip(missing, self._objective_function(missing).tolist(), strict=True))
        return {keys: self._cache[keys] for keys in requested}

    def run(self, max_size: int, expand: ExpansionStrategy) -> TripleKeys:
        """Return the best subset, which is empty if none has a value above `MIN_ABSOLUTE_GAIN`."""
        best: TripleKeys = ()
        min_value = MIN_ABSOLUTE_GAIN
        for size in range(1, min(max_size, len(self.candidates)) + 1):
            values = self.evaluate_subsets([key] for key in self.candidates) if size == 1 else expand(self, size)
            if not values:
                break
            self.values_by_size.append(values)
            keys = get_best_subset(values)
            value = values[keys]
            if value > min_value or value > self.stop_threshold > 0:
                best = keys
                min_value = value + max(MIN_ABSOLUTE_GAIN, self._min_relative_gain * value)
            if value > self.stop_threshold:
                break
        return best


def get_best_subset(values: SubsetValues) -> TripleKeys:
    return max(values, key=values.__getitem__)


def create_beam_strategy(beam_width: int, *, use_swaps: bool) -> ExpansionStrategy:
    """Extend the best `beam_width` subsets by each fact; with `use_swaps`, then swap facts while the best improves."""

    def expand(search: SubsetSearch, size: int) -> SubsetValues:
        def extend_subsets(subsets: Iterable[Sequence[int]]) -> SubsetValues:
            return search.evaluate_subsets(
                [*keys, key] for keys in subsets for key in search.candidates if key not in keys
            )

        previous_values = search.values_by_size[-1]
        values = extend_subsets(nlargest(beam_width, previous_values, key=previous_values.__getitem__))
        best: TripleKeys = ()
        while use_swaps and best != get_best_subset(values):
            best = get_best_subset(values)
            values |= extend_subsets(combinations(best, size - 1))
        return values

    return expand


def create_kelpie_strategy(rng: random.Random) -> ExpansionStrategy:
    """Evaluate combinations by the decreasing sum of their facts' values, with Kelpie's random early stop.

    After each subset that is not the best, the search continues with a probability of the mean of the last
    `KELPIE_WINDOW_SIZE` values over the best value.
    """

    def expand(search: SubsetSearch, size: int) -> SubsetValues:
        values: SubsetValues = {}
        for keys, value in _iter_combination_values(search, size):
            values[keys] = value
            best_value = max(values.values())
            if value > search.stop_threshold:
                break
            if len(values) > KELPIE_WINDOW_SIZE and (value < best_value or best_value <= 0):
                recent_mean = fmean(list(values.values())[-KELPIE_WINDOW_SIZE:])
                if rng.random() > (recent_mean / best_value if best_value > 0 else 0):
                    break
        return values

    return expand


def _iter_combination_values(search: SubsetSearch, size: int) -> Iterator[tuple[TripleKeys, float]]:
    single_values = {key: value for (key,), value in search.values_by_size[0].items()}
    top_keys = nlargest(KELPIE_MAX_COMBINED_FACTS, single_values, key=single_values.__getitem__)
    subsets = sorted(combinations(top_keys, size), key=lambda keys: -sum(single_values[key] for key in keys))
    for batch in batched(subsets, KELPIE_BATCH_SIZE, strict=False):
        yield from search.evaluate_subsets(batch).items()
