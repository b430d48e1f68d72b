"""The interface between a table's file format and the interpretation of its columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

SAMPLE_ROW_COUNT = 50  # for the detection of the dialect and the header


class RowSource(ABC):
    """The rows of one file, as text.

    Attributes:
        starts_with_header: Whether the format guarantees that the first row names the columns.
        separator: The delimiter between cells, or "" if the format has none.
        object_lines: Column index to the first line with a nested object, among the rows read so far.
        list_lines: The same for lists of several values.
    """

    starts_with_header: ClassVar[bool]

    def __init__(self, path: Path) -> None:
        self.path = path
        self.separator = ""
        self.object_lines: dict[int, int] = {}
        self.list_lines: dict[int, int] = {}

    @abstractmethod
    def iter_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the cells of each row. Each call starts again at the first row."""


def trim_cells(cells: list[str]) -> list[str]:
    """Strip white space from each cell, and drop trailing empty cells."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
