from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmxgraph.core.graph.knowledge_graph import SplitConfig
from mmxgraph.core.graph.snapshot import Snapshot
from mmxgraph.core.graph.splitting import split_graph
from mmxgraph.core.graph.triples import SPLITS
from mmxgraph.testing.synthetic import generate_ring_facts
from tests.core.graphs import build_split_graph, get_split_by_fact

ENTITY_IDS = st.sampled_from("abcdefg")
FACT_SETS = st.sets(st.tuples(ENTITY_IDS, st.sampled_from("rst"), ENTITY_IDS), min_size=1, max_size=90)


def split_facts(facts, **config):
    return get_split_by_fact(build_split_graph(facts, SplitConfig(**config)))


@given(FACT_SETS, st.integers(0, 9), st.sampled_from([[], [["r", "s"]]]))
def test_split_of_any_graph_loses_and_leaks_no_fact(facts, seed, equivalent_relations):
    splits = split_facts(facts, seed=seed, equivalent_relations=equivalent_relations)
    assert splits.keys() == facts
    training_ids = {id_ for fact, split in splits.items() if split == "train" for id_ in fact}
    assert training_ids == {id_ for fact in facts for id_ in fact}
    for (head, relation, tail), split in splits.items():
        for equivalent in next((group for group in equivalent_relations if relation in group), [relation]):
            assert splits.get((head, equivalent, tail), split) == split
            assert splits.get((tail, equivalent, head), split) == split


def test_split_depends_on_seed_and_not_on_row_order():
    facts = generate_ring_facts(100)
    assert split_facts(facts, seed=1) == split_facts(facts[::-1], seed=1) != split_facts(facts, seed=2)


def test_split_holds_out_one_tenth_each_for_validation_and_test():
    split_sizes = Counter(split_facts(generate_ring_facts(100), seed=1).values())
    assert 30 <= split_sizes["valid"] <= 31
    assert 30 <= split_sizes["test"] <= 31


def test_split_with_hold_out_relation_holds_out_no_other():
    splits = split_facts(generate_ring_facts(100), hold_out=["Skips"])
    assert [relation for (_, relation, _), split in splits.items() if split != "train"] == ["skips"] * 20


@pytest.mark.parametrize("direction", ["same", "inverse"])
@pytest.mark.parametrize("hold_out", [(), ["next"]])
def test_split_with_near_duplicate_relation_keeps_twins_together(direction, hold_out):
    facts = generate_ring_facts(200)
    twins = {
        (head, relation, tail): (head, "twin", tail) if direction == "same" else (tail, "twin", head)
        for head, relation, tail in [fact for fact in facts if fact[1] == "next"][:150]
    }
    unpaired_facts = [(f"n{index}", "twin", f"n{index + 9}") for index in range(50)]
    splits = split_facts([*facts, *twins.values(), *unpaired_facts], hold_out=hold_out)
    assert all(splits[fact] == splits[twin] for fact, twin in twins.items())
    assert {splits[fact] for fact in twins} == set(SPLITS)


@given(st.sets(st.sampled_from(generate_ring_facts(60)), max_size=40), st.integers(0, 60))
def test_split_graph_after_edits_keeps_previous_splits(removed_facts, added_count):
    facts = generate_ring_facts(60)
    added_facts = [(f"n{index}", "visits", f"hotel{index % 4}") for index in range(added_count)]
    before = build_split_graph(facts)
    after = build_split_graph([*(set(facts) - removed_facts), *added_facts])
    previous_splits = Snapshot.from_graph(before).find_splits(after, None)
    after = after.with_splits(split_graph(after, SplitConfig(), previous_splits))
    expected = get_split_by_fact(before)
    assert all(expected.get(fact, split) == split for fact, split in get_split_by_fact(after).items())
