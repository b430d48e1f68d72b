import random

import pytest
import torch

from mmxgraph.explain.facts.subset_search import SubsetSearch, create_beam_strategy, create_kelpie_strategy

GREEDY = create_beam_strategy(1, use_swaps=False)
BEAM = create_beam_strategy(3, use_swaps=False)


def run_search(candidates, value_function, strategy, *, max_size=4, stop_threshold=100.0, min_relative_gain=0.0):
    """Return the best subset, and all subsets that were evaluated."""
    evaluated = []

    def compute_values(subsets):
        evaluated.extend(subsets)
        return torch.tensor([float(value_function(set(keys))) for keys in subsets])

    search = SubsetSearch(
        candidates, compute_values, stop_threshold=stop_threshold, min_relative_gain=min_relative_gain
    )
    return search.run(max_size, strategy), evaluated


def compute_pair_value(keys):
    """Return a value for which 1 is the best single fact, and 2 with 3 is the best pair."""
    values = {1: 2, 2: 1, 3: 1}
    return sum(values.get(key, 0) for key in keys) + (10 if {2, 3} <= keys else 0)


def test_greedy_search_with_redundant_facts_misses_the_best_pair():
    best, _ = run_search(range(6), compute_pair_value, GREEDY, max_size=2)
    assert 1 in best


@pytest.mark.parametrize(
    "strategy",
    [
        pytest.param(create_beam_strategy(2, use_swaps=False), id="beam"),
        pytest.param(create_beam_strategy(1, use_swaps=True), id="swaps"),
        pytest.param(create_kelpie_strategy(random.Random(0)), id="kelpie"),
    ],
)
def test_search_with_redundant_facts_finds_the_best_pair_without_repeated_evaluations(strategy):
    best, evaluated = run_search(range(6), compute_pair_value, strategy, max_size=2)
    assert best == (2, 3)
    assert len(evaluated) == len(set(evaluated))


def test_search_above_the_stop_threshold_evaluates_no_larger_subset():
    best, evaluated = run_search(range(6), sum, BEAM, stop_threshold=8)
    assert best == (4, 5)
    assert max(map(len, evaluated)) == 2


def test_search_omits_facts_below_the_minimum_relative_gain():
    best, _ = run_search([1, 2, 1000], sum, BEAM, stop_threshold=1e6, min_relative_gain=0.03)
    assert best == (1000,)


@pytest.mark.parametrize("candidates", [range(6), []])
def test_search_without_a_positive_value_returns_no_facts(candidates):
    best, _ = run_search(candidates, lambda keys: -len(keys), BEAM)
    assert best == ()


def test_kelpie_strategy_accepts_the_first_subset_above_the_threshold_in_order_of_summed_values():
    def compute_value(keys):
        return {frozenset({5, 3}): 20, frozenset({1, 0}): 50}.get(frozenset(keys), sum(keys) / 10)

    best, _ = run_search(range(6), compute_value, create_kelpie_strategy(random.Random(0)), stop_threshold=5)
    assert best == (3, 5)


def test_kelpie_strategy_with_low_recent_values_stops_early():
    def compute_value(keys):
        return 1 if max(keys) < len(keys) else 0.01 / (1 + sum(keys))

    _, evaluated = run_search(range(20), compute_value, create_kelpie_strategy(random.Random(0)))
    assert len(evaluated) < 100
