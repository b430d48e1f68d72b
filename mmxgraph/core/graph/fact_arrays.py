"""Selections on arrays of the shape `(num_facts, 4)`, whose columns are head, relation, tail and split index."""

from collections.abc import Sequence

import numpy as np

from mmxgraph.core.graph.knowledge_graph import SPLIT_COLUMN, IntArray
from mmxgraph.core.graph.triples import SPLITS, Split


def select_splits(facts: IntArray, splits: Sequence[Split]) -> IntArray:
    return facts[np.isin(facts[:, SPLIT_COLUMN], [SPLITS.index(split) for split in splits])]


def select_incident_facts(facts: IntArray, entities: Sequence[int]) -> IntArray:
    """Return the facts whose head or tail is in `entities`."""
    heads, _, tails, _ = facts.T
    return facts[np.isin(heads, entities) | np.isin(tails, entities)]


def add_symmetric_facts(facts: IntArray, undirected_relations: Sequence[int]) -> IntArray:
    """Append the other direction of each fact of an undirected relation."""
    heads, relations, tails, _ = facts.T
    is_symmetric = np.isin(relations, undirected_relations) & (heads != tails)
    heads, relations, tails, splits = facts[is_symmetric].T
    return np.concatenate([facts, np.stack([tails, relations, heads, splits], axis=1)])
