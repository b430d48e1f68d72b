"""Id maps: files that assign an index to each entity id or relation id."""

from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path
from typing import Literal

from mmxgraph.core.errors import DataFormatError
from mmxgraph.readers.tables.table import TableRow, read_table


def read_id_map(path: Path, index_column: Literal["first", "last"] | None, map_type: str) -> list[str]:
    """Return the ids in index order. Each line has an index and an id, in either order.

    Args:
        index_column: The position of the index, for a file in which both columns are valid indices.
        map_type: "entity" or "relation", for error messages.
    """
    rows = list(dropwhile(_is_preamble, read_table(path, ["id", "value"])))
    if not rows:
        raise DataFormatError(f"{path} has no line with an index and an id.")
    errors = [_find_first_error(rows, column) for column in (0, 1)]
    if all(errors):
        # The column that stays valid for longer is more likely to be the index.
        line, message = max(filter(None, errors))
        raise DataFormatError(
            f"{path}, line {line}: {message}. Each line needs an id and its index, from 0 to {len(rows) - 1:,}."
        )
    id_lists = [_sort_ids(rows, column) for column in (0, 1) if not errors[column]]
    if id_lists[0] != id_lists[-1] and not index_column:
        raise DataFormatError(
            f"Either column of {path} could be the index. Name the file {map_type}_to_id.tsv if the index comes "
            f"first, or {map_type}2id.tsv if it comes last."
        )
    return id_lists[-1] if index_column == "last" else id_lists[0]


def key_by_index(ids: Sequence[str]) -> dict[str, str]:
    """Map each index, as text, to its id."""
    return {str(index): id_ for index, id_ in enumerate(ids)}


def _is_preamble(row: TableRow) -> bool:
    """Return whether `row` can only be a title, a header or a row count."""
    return not (all(row.cells) and any(cell.isdecimal() for cell in row.cells))


def _sort_ids(rows: list[TableRow], index_position: int) -> list[str]:
    return [row.cells[1 - index_position] for row in sorted(rows, key=lambda row: int(row.cells[index_position]))]


def _find_first_error(rows: list[TableRow], index_position: int) -> tuple[int, str] | None:
    """Return the first invalid line and its error message, assuming that the index is at `index_position`."""
    unused_indices = set(map(str, range(len(rows))))
    seen_ids = set()
    for line, cells in rows:
        index = cells[index_position]
        id_ = cells[1 - index_position]
        if index not in unused_indices:
            return line, f"'{index}' is not an unused index"
        if not id_ or id_ in seen_ids:
            return line, f"the id '{id_}' is empty or repeated"
        unused_indices.remove(index)
        seen_ids.add(id_)
    return None
