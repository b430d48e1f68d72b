"""Greedy non-maximum suppression, for phrases and image regions."""

from collections.abc import Iterable, Mapping
from typing import Protocol, Self

SIZE_PENALTY_EXPONENT = 0.5  # a segment of n times the size needs n ** SIZE_PENALTY_EXPONENT times the relevance


class Segment(Protocol):
    @property
    def size(self) -> int: ...

    def compute_iou(self, other: Self) -> float:
        """Compute the intersection over union, which is 0 for segments of different texts or images."""


def rank_segments[T: Segment](relevances: Mapping[T, float]) -> list[T]:
    """Sort segments by decreasing size-penalized relevance."""
    return sorted(relevances, key=lambda segment: -relevances[segment] / segment.size**SIZE_PENALTY_EXPONENT)


def select_non_overlapping[T: Segment](ranked: Iterable[T], max_count: int, iou_threshold: float = 0.0) -> list[T]:
    """Return the first `max_count` segments whose IoU with each segment selected before is at most `iou_threshold`."""
    selected: list[T] = []
    for segment in ranked:
        if len(selected) == max_count:
            break
        if all(segment.compute_iou(other) <= iou_threshold for other in selected):
            selected.append(segment)
    return selected
