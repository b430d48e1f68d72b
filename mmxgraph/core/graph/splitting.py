"""Assignment of facts to the training, validation and test splits."""

import random

import numpy as np

from mmxgraph.core.graph.knowledge_graph import SPLIT_COLUMN, TRAIN, UNASSIGNED, IntArray, KnowledgeGraph, SplitConfig
from mmxgraph.core.graph.triples import SPLITS, Relation, TripleCodec
from mmxgraph.core.graph.twins import find_twin_groups
from mmxgraph.core.graph.vocabulary import LabelIndex

HELD_OUT_SHARE = 0.1  # for each of validation and test
MAX_HELD_OUT_FACTS = 20_000  # likewise


def assign_splits(
    facts: IntArray,
    num_entities: int,
    relations: list[Relation],
    config: SplitConfig,
    previous_splits: IntArray | None = None,
) -> IntArray:
    """Return a split index for each fact: 80/10/10, with every entity and relation in training, and twins together.

    Args:
        facts: Shape `(num_facts, 3)`, sorted by key.
        previous_splits: A fact keeps its entry, unless that is `UNASSIGNED` or a twin is in an earlier split.
    """
    labels = LabelIndex("relation", [relation.id for relation in relations], [relation.name for relation in relations])
    relation_classes = [
        [labels.index_by_id[relation_id] for relation_id in relation_ids if relation_id in labels.index_by_id]
        for relation_ids in config.equivalent_relations
    ]
    declared_pairs = [(indices[0], index) for indices in relation_classes for index in indices[1:]]
    keys = find_twin_groups(facts, TripleCodec(num_entities, len(relations)), declared_pairs)
    _, first_indices, groups = np.unique(keys, return_index=True, return_inverse=True)

    candidate_groups = first_indices.argsort()
    if requested := {labels.resolve(relation) for relation in config.hold_out}:
        requested.update(*(indices for indices in relation_classes if requested.intersection(indices)))
        requested_groups = groups[np.isin(facts[:, 1], list(requested))]
        candidate_groups = candidate_groups[np.isin(candidate_groups, requested_groups)]
    group_splits = np.full(len(first_indices), UNASSIGNED)
    if previous_splits is not None:
        np.minimum.at(group_splits, groups, previous_splits)
    _hold_out_groups(facts, groups, group_splits, candidate_groups, config.seed)
    return np.where(group_splits == UNASSIGNED, TRAIN, group_splits)[groups]


def split_graph(graph: KnowledgeGraph, config: SplitConfig, previous_splits: IntArray | None) -> IntArray:
    """Apply `assign_splits` to the facts of `graph`. `previous_splits` and the result are in the graph's order."""
    order = graph.keys.argsort()
    if previous_splits is not None:
        previous_splits = previous_splits[order]
    triples = graph.facts[order, :SPLIT_COLUMN]
    return assign_splits(triples, len(graph.entities), graph.relations, config, previous_splits)[order.argsort()]


def join_twin_splits(facts: IntArray, codec: TripleCodec, splits: IntArray) -> IntArray:
    """Return `splits` with each `UNASSIGNED` fact in the earliest split of its twins, or else in training."""
    distinct_keys, groups = np.unique(find_twin_groups(facts, codec), return_inverse=True)
    group_splits = np.full(len(distinct_keys), UNASSIGNED)
    np.minimum.at(group_splits, groups, splits)
    group_splits[group_splits == UNASSIGNED] = TRAIN
    return np.where(splits == UNASSIGNED, group_splits[groups], splits)


def _hold_out_groups(
    facts: IntArray, groups: IntArray, group_splits: IntArray, candidate_groups: IntArray, seed: int
) -> None:
    """Assign `UNASSIGNED` entries of `group_splits` in place, in random order, until both held-out splits are full."""
    group_sizes = np.bincount(groups)
    target_size = min(int(HELD_OUT_SHARE * group_sizes[candidate_groups].sum()), MAX_HELD_OUT_FACTS)
    split_sizes = {
        split: int(group_sizes[group_splits == split].sum()) for split in map(SPLITS.index, ("test", "valid"))
    }
    shuffled_groups = candidate_groups[group_splits[candidate_groups] == UNASSIGNED].tolist()
    random.Random(seed).shuffle(shuffled_groups)

    train_heads, train_relations, train_tails = facts[np.isin(group_splits, [TRAIN, UNASSIGNED])[groups]].T
    entity_counts = np.bincount(np.concatenate([train_heads, train_tails[train_heads != train_tails]])).tolist()
    relation_counts = np.bincount(train_relations).tolist()
    facts_by_group = groups.argsort()
    group_starts = group_sizes.cumsum() - group_sizes
    for group in shuffled_groups:
        smaller_split = min(split_sizes, key=split_sizes.__getitem__)
        if split_sizes[smaller_split] >= target_size:
            break
        size = int(group_sizes[group])
        start = group_starts[group]
        heads, relations, tails = facts[facts_by_group[start : start + size]].T.tolist()
        endpoints = {heads[0], tails[0]}
        if all(entity_counts[entity] > size for entity in endpoints) and all(
            relation_counts[relation] > relations.count(relation) for relation in relations
        ):
            group_splits[group] = smaller_split
            split_sizes[smaller_split] += size
            for entity in endpoints:
                entity_counts[entity] -= size
            for relation in relations:
                relation_counts[relation] -= 1
