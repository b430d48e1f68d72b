"""Detection of twins: facts that leak each other, since they connect the same two entities by equivalent relations.

Two relations are equivalent if one repeats most of the other's entity pairs, in the same or the inverse direction.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from mmxgraph.core.graph.triples import TripleCodec

MIN_OVERLAP_SHARE = 0.6  # of the smaller relation's facts
MIN_OVERLAP_COUNT = 3  # fewer shared pairs are no evidence, unless the two relations have no others


def find_twin_groups(
    facts: NDArray[np.int64], codec: TripleCodec, declared_pairs: Sequence[tuple[int, int]] = ()
) -> NDArray[np.int64]:
    """Return a key for each fact, which is equal for twins.

    Args:
        facts: Shape `(num_facts, 3 or more)`.
        declared_pairs: Further pairs of relation indices to treat as equivalent.
    """
    heads, relations, tails = facts.T[:3]
    relation_classes = np.arange(codec.num_relations)
    for first, second in [*_find_equivalent_relations(facts, codec), *declared_pairs]:
        relation_classes[relation_classes == relation_classes[second]] = relation_classes[first]
    return np.asarray(codec.encode(np.minimum(heads, tails), relation_classes[relations], np.maximum(heads, tails)))


def _find_equivalent_relations(facts: NDArray[np.int64], codec: TripleCodec) -> list[tuple[int, int]]:
    heads, relations, tails = facts.T[:3]
    fact_counts = np.bincount(relations, minlength=codec.num_relations)
    pair_keys = np.minimum(heads, tails) * codec.num_entities + np.maximum(heads, tails)
    order = (pair_keys * codec.num_relations + relations).argsort()
    pair_keys = pair_keys[order]
    relations = relations[order]
    is_descending = (heads > tails)[order]

    # The facts of one entity pair are now adjacent, so each offset yields further combinations of two of them.
    overlap_counts = Counter[int]()
    indices = np.arange(len(pair_keys))
    for offset in count(1):
        indices = indices[indices + offset < len(pair_keys)]
        indices = indices[pair_keys[indices] == pair_keys[indices + offset]]
        if not len(indices):
            break
        keys = relations[indices] * codec.num_relations + relations[indices + offset]
        # Overlaps in the same and in the inverse direction are counted separately, under even and odd keys.
        keys = np.where(is_descending[indices] == is_descending[indices + offset], 2 * keys, 2 * keys + 1)
        distinct_keys, key_counts = np.unique(keys, return_counts=True)
        overlap_counts.update(dict(zip(distinct_keys.tolist(), key_counts.tolist(), strict=True)))

    equivalent_pairs = []
    for key, overlap_count in overlap_counts.items():
        first, second = divmod(key // 2, codec.num_relations)
        smaller_count, larger_count = sorted([int(fact_counts[first]), int(fact_counts[second])])
        threshold = max(MIN_OVERLAP_SHARE * smaller_count, min(MIN_OVERLAP_COUNT, larger_count))
        if first != second and overlap_count >= threshold:
            equivalent_pairs.append((first, second))
    return equivalent_pairs
