"""The boxes of an image that can be occluded: rectangles on a grid."""

from collections.abc import Iterator
from typing import NamedTuple

from mmxgraph.core.types.evidence import Box

GRID_SIZE = 8  # cells per side
SCREENED_SIDES = (2, 3, 4, GRID_SIZE)  # in cells; the last gives stripes
MIN_BOX_AREA = 4  # in cells
MAX_BOX_AREA = 24


class Region(NamedTuple):
    """A box in one of an entity's images, in pixels."""

    entity: int
    image: str
    box: Box
    size: tuple[int, int]  # the image's width and height


class GridBox(NamedTuple):
    """A box in one of an entity's images, in grid cells."""

    entity: int
    image_index: int
    cells: Box

    @property
    def size(self) -> int:
        return compute_area(self.cells)

    def compute_iou(self, other: GridBox) -> float:
        if (self.entity, self.image_index) != (other.entity, other.image_index):
            return 0.0
        intersection = compute_area(intersect_boxes(self.cells, other.cells))
        return intersection / (self.size + other.size - intersection)

    def to_pixels(self, image_size: tuple[int, int]) -> Box:
        width, height = image_size
        edges = zip(self.cells, (width, height, width, height), strict=True)
        left, top, right, bottom = (round(edge * length / GRID_SIZE) for edge, length in edges)
        return left, top, right, bottom

    def iter_neighbors(self) -> Iterator[GridBox]:
        """Yield the valid boxes with one edge moved by one cell.

        Larger boxes come first, since occluding only a part of an object has little effect.
        """
        left, top, right, bottom = self.cells
        for step in (1, -1):
            for cells in (
                (left - step, top, right, bottom),
                (left, top - step, right, bottom),
                (left, top, right + step, bottom),
                (left, top, right, bottom + step),
            ):
                if min(cells) >= 0 and max(cells) <= GRID_SIZE and MIN_BOX_AREA <= compute_area(cells) <= MAX_BOX_AREA:
                    yield self._replace(cells=cells)


def compute_area(box: Box) -> int:
    left, top, right, bottom = box
    return max(0, right - left) * max(0, bottom - top)


def intersect_boxes(first: Box, second: Box) -> Box:
    lefts, tops, rights, bottoms = zip(first, second, strict=True)
    return max(lefts), max(tops), min(rights), min(bottoms)


def list_screened_boxes() -> list[Box]:
    """Return the boxes, in grid cells, whose effects are estimated before any is measured."""
    return [
        (left, top, left + width, top + height)
        for width in SCREENED_SIDES
        for height in SCREENED_SIDES
        if width * height <= MAX_BOX_AREA
        for left in range(GRID_SIZE - width + 1)
        for top in range(GRID_SIZE - height + 1)
    ]
