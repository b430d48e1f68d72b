"""Queries and their answers.

A query `(anchor, relation, ?)` asks for tails. With R relations, index `r + R` is the reciprocal of relation `r`, and
asks for heads.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from mmxgraph.core.graph.knowledge_graph import SPLIT_COLUMN, IntArray
from mmxgraph.core.graph.triples import SPLITS, Split
from mmxgraph.core.utils.tensors import add_inverse_triples


class Answers(NamedTuple):
    """The answers to a batch of queries, sorted by query and then by entity. Each field is `(num_answers,)`."""

    query_indices: Tensor  # into the batch
    entities: Tensor
    split_indices: Tensor  # into SPLITS


@dataclass(frozen=True)
class TrainingQueries:
    """All queries that have a training answer, sorted by anchor and then by relation. Each is `(num_queries,)`."""

    anchors: Tensor
    relations: Tensor
    answer_counts: Tensor

    def __len__(self) -> int:
        return len(self.answer_counts)

    def get_anchors(self, relation: int) -> Tensor:
        return self.anchors[self.relations == relation]

    def find_by_anchors(self, anchors: Tensor) -> tuple[Tensor, Tensor]:
        """Return, for each query of `anchors`, its anchor's index in `anchors` and its index among these queries."""
        return _find_matches(self.anchors, anchors)

    def is_equal_to(self, other: TrainingQueries) -> bool:
        return (
            torch.equal(self.anchors, other.anchors)
            and torch.equal(self.relations, other.relations)
            and torch.equal(self.answer_counts, other.answer_counts)
        )


class AnswerTable:
    """The facts of a fact array and their inverses, sorted for lookup by query."""

    def __init__(self, facts: IntArray, num_entities: int, num_relations: int) -> None:
        self._num_relations = num_relations
        rows = add_inverse_triples(torch.from_numpy(facts), num_relations)
        keys = self._encode_queries(rows[:, 0], rows[:, 1])
        order = ((keys * num_entities + rows[:, 2]) * len(SPLITS) + rows[:, SPLIT_COLUMN]).argsort()
        self._rows = rows.index_select(0, order)
        self._keys = keys[order]

    def get_answers(self, anchors: Tensor, relations: Tensor, splits: Sequence[Split]) -> Answers:
        query_indices, row_indices = _find_matches(self._keys, self._encode_queries(anchors, relations))
        rows = self._rows.index_select(0, row_indices)
        is_in_splits = torch.tensor([split in splits for split in SPLITS])[rows[:, SPLIT_COLUMN]]
        return Answers(query_indices[is_in_splits], rows[is_in_splits, 2], rows[is_in_splits, SPLIT_COLUMN])

    def get_triples(self, split: Split) -> Tensor:
        """Return the sorted triples of `split` without their inverses, shape `(num_triples, 3)`."""
        is_forward = self._rows[:, 1] < self._num_relations
        return self._rows[is_forward & self._get_split_mask(split), :SPLIT_COLUMN]

    def count_training_answers(self) -> TrainingQueries:
        keys, answer_counts = self._keys[self._get_split_mask("train")].unique_consecutive(return_counts=True)
        return TrainingQueries(keys // (2 * self._num_relations), keys % (2 * self._num_relations), answer_counts)

    def _get_split_mask(self, split: Split) -> Tensor:
        return self._rows[:, SPLIT_COLUMN] == SPLITS.index(split)

    def _encode_queries(self, anchors: Tensor, relations: Tensor) -> Tensor:
        return anchors * (2 * self._num_relations) + relations


def _find_matches(sorted_keys: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """Return the index in `keys` and the index in `sorted_keys` of every pair of equal elements."""
    keys = keys.contiguous()
    starts = torch.searchsorted(sorted_keys, keys)
    counts = torch.searchsorted(sorted_keys, keys, right=True) - starts
    key_indices = torch.repeat_interleave(counts)
    offsets = starts + counts - counts.cumsum(0)
    return key_indices, offsets[key_indices] + torch.arange(len(key_indices))
