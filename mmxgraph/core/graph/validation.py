"""Warnings about a well-formed graph that may have been misread, or that limits training and evaluation."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mmxgraph.core.graph.knowledge_graph import TRAIN, IntArray, KnowledgeGraph
from mmxgraph.core.graph.triples import SPLITS, Split

MIN_SUSPICIOUS_RELATIONS = 10  # with fewer, a small number of distinct heads or tails is weak evidence


def find_data_warnings(graph: KnowledgeGraph) -> Iterator[str]:
    heads, relations, tails, splits = graph.facts.T
    relation_count = _count_distinct(relations)
    if relation_count >= MIN_SUSPICIOUS_RELATIONS and (column_order := find_relation_column_order(graph)):
        noun, endpoints = ("heads", heads) if column_order.startswith("relation") else ("tails", tails)
        yield (
            f"The columns seem to be in another order: there are {relation_count:,} relations, but only "
            f"{_count_distinct(endpoints):,} different {noun}. If so, load again with --replace --columns "
            f"{column_order}."
        )

    _, valid_count, test_count = graph.split_sizes
    if not valid_count and not test_count:
        yield "No fact could be held out. Models will train on all facts, and have no metrics."
    elif not valid_count:
        yield "There are no validation facts, so training cannot stop early or fit the modality weights."
    elif not test_count:
        yield "There are no test facts, so models will have no test metrics."

    is_trained = _get_endpoint_mask(graph, heads[splits == TRAIN], tails[splits == TRAIN])
    unseen_counts = np.bincount(splits[~(is_trained[heads] & is_trained[tails])])
    for split, unseen_count in zip(SPLITS, unseen_counts, strict=False):
        if unseen_count:
            yield f"Facts in the {split} split with an entity that is in no training fact: {unseen_count:,}."
    is_isolated = ~_get_endpoint_mask(graph, heads, tails)
    if is_isolated.any():
        example = graph.entities[is_isolated.argmax()]
        yield f"Entities that are in no fact: {is_isolated.sum():,}, such as '{example.id}'."

    for split in SPLITS:
        yield from describe_twins(split, graph.twin_counts, graph.split_sizes)
    if graph.cross_split_symmetric_count:
        yield (
            f"Facts whose mirror (tail, relation, head) is in another split: {graph.cross_split_symmetric_count:,}. "
            "As the data keeps them apart, so do explanations."
        )


def find_relation_column_order(graph: KnowledgeGraph) -> str | None:
    """Return a value for `--columns` if the heads or tails have at most half as many distinct values as relations."""
    heads, relations, tails, _ = graph.facts.T
    head_count = _count_distinct(heads)
    tail_count = _count_distinct(tails)
    if 2 * min(head_count, tail_count) > _count_distinct(relations):
        return None
    return "relation,head,tail" if head_count <= tail_count else "head,tail,relation"


def describe_twins(split: Split, twin_counts: list[int], split_sizes: list[int]) -> list[str]:
    """Return a warning if facts of `split` have a twin in training, and otherwise an empty list."""
    index = SPLITS.index(split)
    if not twin_counts or not twin_counts[index]:
        return []
    return [
        f"{twin_counts[index]:,} of {split_sizes[index]:,} {split} facts "
        f"({twin_counts[index] / split_sizes[index]:.1%}) have a twin in training: the same two entities, joined by "
        "the same, an inverse or a near-duplicate relation. A model can copy these, which inflates its metrics."
    ]


def _count_distinct(indices: IntArray) -> int:
    return int(np.count_nonzero(np.bincount(indices)))


def _get_endpoint_mask(graph: KnowledgeGraph, heads: IntArray, tails: IntArray) -> NDArray[np.bool]:
    mask = np.zeros(len(graph.entities), bool)
    mask[heads] = True
    mask[tails] = True
    return mask
