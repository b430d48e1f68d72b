"""A table whose columns are assigned to roles, such as "head" or "id", by its header or by position."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched, compress, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from mmxgraph.core.errors import DataFormatError, collect_errors
from mmxgraph.core.graph.builder import MAX_CELL_CHARACTERS
from mmxgraph.readers.columns import (
    NAME_COLUMNS_HINT,
    ColumnSpec,
    RoleIndices,
    RoleMatch,
    match_roles,
    resembles_fact,
    resembles_header,
)
from mmxgraph.readers.tables.delimited import SEPARATOR_NAMES, DelimitedSource
from mmxgraph.readers.tables.source import SAMPLE_ROW_COUNT, RowSource, trim_cells
from mmxgraph.readers.tables.structured import open_structured_source

BLOCK_SIZE = 2_000  # rows; a larger block would not fit in the CPU cache
ID_ROLES = ("head", "relation", "tail", "id")
SKIPPED_COLUMN = "-"
EXTRA_COLUMN = "fourth column"
COMMENT = re.compile(r"#(?:\s|$)")


class TableRow(NamedTuple):
    line: int
    cells: list[str]


class RowBlock(NamedTuple):
    """Consecutive rows in columnar form: their line numbers, and their cells by role."""

    lines: Sequence[int]
    cells: dict[str, list[str]]

    def select_rows(self, mask: Sequence[bool]) -> RowBlock:
        cells = {role: [*compress(column, mask)] for role, column in self.cells.items()}
        return RowBlock([*compress(self.lines, mask)], cells)


class TableHeader(NamedTuple):
    line: int  # 0 if the header is in another file
    names: list[str]
    roles: RoleIndices  # empty if the columns are assigned by position


class Table:
    """A table file, read according to `spec`. `source` and `header` are detected if they are None.

    Attributes:
        column_names: The header's names, or `spec.order` if the columns are assigned by position.
        roles: Role to column indices.
        other_columns: Name to index, for the columns that have no role.
        sample: The first data rows.
        declared_row_count: The number on the first line, if `spec` allows one and the file has one.
    """

    def __init__(
        self, path: Path, spec: ColumnSpec, source: RowSource | None = None, header: TableHeader | None = None
    ) -> None:
        self.path = path
        self._spec = spec
        self._source = source or _open_source(path, spec)
        rows = (TableRow(line, trim_cells(cells)) for line, cells in self._source.iter_rows())
        sample = list(islice((row for row in rows if row.cells), SAMPLE_ROW_COUNT))
        self._header = header or self._find_header(sample)
        self._preamble_line_count = self._header.line if self._header else 0
        self.declared_row_count: int | None = None
        if spec.allows_row_count and sample and len(sample[0].cells) == 1 and sample[0].cells[0].isdecimal():
            self._preamble_line_count = max(self._preamble_line_count, sample[0].line)
            self.declared_row_count = int(sample[0].cells[0])
        self.sample = [row for row in sample if row.line > self._preamble_line_count]

        self.column_names, self.roles = self._assign_columns(sample)
        assigned_indices = {index for indices in self.roles.values() for index in indices}
        self.other_columns = {
            name: index
            for index, name in enumerate(self.column_names)
            if index not in assigned_indices and name not in ("", SKIPPED_COLUMN)
        }
        self._min_cell_count = self._get_min_cell_count()

    @property
    def has_header(self) -> bool:
        return self._header is not None

    def get_display_name(self, index: int) -> str:
        """Return a column's name in the file, which differs from `column_names` if the order was explicit."""
        return (self._header and self._header.names[index]) or f"column {index + 1}"

    def iter_blocks(
        self,
        roles: Mapping[str, Sequence[int]] | None = None,
        block_size: int = BLOCK_SIZE,
        errors: list[str] | None = None,
    ) -> Iterator[RowBlock]:
        """Yield the validated data rows.

        Args:
            roles: The columns to extract, by default `self.roles`.
            block_size: The maximum number of rows in a block.
            errors: If not None, an invalid block is skipped and its error message is appended here.
        """
        roles = self.roles if roles is None else roles
        column_count = len(self.column_names)
        preamble_line_count = self._preamble_line_count
        header_cells = self._get_header_spellings()
        for batch in batched(self._source.iter_rows(), block_size, strict=False):
            with collect_errors(errors):
                lines = []
                rows = []
                for line, cells in batch:
                    if line <= preamble_line_count:
                        continue
                    if len(cells) != column_count or not cells[0].strip():
                        cells = self._pad_row(line, cells)
                    if cells and not (header_cells and cells[0] in header_cells and self._repeats_header(line, cells)):
                        lines.append(line)
                        rows.append(cells)
                if rows:
                    columns = {role: self._extract_column(role, roles[role], lines, rows) for role in roles}
                    yield RowBlock(lines, columns)

    def create_error(self, line: int, message: str, hint: str | None = None) -> DataFormatError:
        return DataFormatError(f"{self.path}, line {line}: {message}", hint=hint)

    def check_cell_lengths(self, lines: Sequence[int], cells: list[str], max_length: int, subject: str) -> None:
        if len(longest := max(cells, key=len)) > max_length:
            message = f"{subject} is longer than the limit of {max_length:,} characters."
            raise self.create_error(lines[cells.index(longest)], message)

    def _find_header(self, sample: list[TableRow]) -> TableHeader | None:
        """Find the row that names the columns.

        Rows above it are a title if they have fewer cells, or if `spec` requires a header.
        """
        spec = self._spec
        starts_with_header = self._source.starts_with_header
        title_cell_count = 0
        partial_match = None
        for index, row in enumerate(sample[:1] if starts_with_header else sample):
            rows_below = [other.cells for other in sample[index + 1 :]]
            match = match_roles(row.cells, spec, rows_below)
            is_candidate = len(row.cells) > title_cell_count or not spec.order
            is_complete = match.roles.keys() >= set(spec.required) and not resembles_fact(row.cells, match, rows_below)
            if is_candidate and match.ambiguity and not spec.is_order_explicit:
                raise self.create_error(row.line, match.ambiguity, NAME_COLUMNS_HINT)
            if is_candidate and (is_complete or match.ambiguity):
                return TableHeader(row.line, row.cells, match.roles)
            if is_complete and spec.has_facts and len(row.cells[0]) > 1:
                raise self.create_error(
                    row.line, "this is a header, but a row above it has as many columns. Move the header to line 1."
                )
            if starts_with_header or (
                is_candidate and spec.has_facts and resembles_header(row.cells, match, rows_below)
            ):
                partial_match = (row, match)
            if not COMMENT.match(row.cells[0]):
                title_cell_count = max(title_cell_count, len(row.cells))
        if not partial_match:
            return None
        row, match = partial_match
        self._check_partial_header(row, match)
        return TableHeader(row.line, row.cells, {})

    def _check_partial_header(self, row: TableRow, match: RoleMatch) -> None:
        """Reject a header that lacks required roles, unless its columns can be assigned by position.

        They can if the order is explicit, or if a structured format has no column name that contradicts the order.
        """
        spec = self._spec
        if not spec.has_facts or not spec.order or spec.is_order_explicit:
            return
        order = list(spec.order)
        is_in_order = all(order[index : index + 1] == [role] for role, (index, *_) in match.roles.items())
        if self._source.starts_with_header and is_in_order and len(order) == len(row.cells):
            return
        assigned_indices = {index for role, indices in match.roles.items() if role in order for index in indices}
        candidates = [name[:40] for index, name in enumerate(row.cells) if name and index not in assigned_indices]
        missing_roles = " or the ".join(role for role in spec.required if role not in match.roles)
        raise self.create_error(
            row.line,
            f"the header does not say which column is the {missing_roles}. "
            f"Candidates: {', '.join(candidates[:20]) or 'none'}.",
            f"{NAME_COLUMNS_HINT} Without relation=NAME, the file name is the relation. "
            "If this row is a fact, add a header above it.",
        )

    def _assign_columns(self, sample: list[TableRow]) -> tuple[list[str], RoleIndices]:
        """Return the column names and the roles, from the header if it has roles and otherwise by position."""
        spec = self._spec
        if self._header and self._header.roles and not spec.is_order_explicit:
            return self._header.names, self._header.roles
        names = list(spec.order)
        if sample and (not names or (self._header and len(names) != len(self._header.names))):
            raise DataFormatError(self._describe_header_mismatch(sample))
        if spec.allows_extra_column and 2 * sum(len(row.cells) == len(names) + 1 for row in sample) > len(sample):
            names.append(EXTRA_COLUMN)
        return names, {name: [index] for index, name in enumerate(names) if name in (*spec.required, *spec.optional)}

    def _describe_header_mismatch(self, sample: list[TableRow]) -> str:
        spec = self._spec
        widest_row = max(sample[:5], key=lambda row: len(row.cells))
        if spec.is_order_explicit:
            return f"{self.path} has {len(widest_row.cells)} columns, but `columns` lists {len(spec.order)}."
        expected = ", ".join(" or ".join(spec.header_names.get(role, [role])) for role in spec.required)
        actual = ", ".join(cell[:40] for cell in widest_row.cells[:20])
        return (
            f"{self.path}, line {widest_row.line}: expected a header with the columns {expected}, found {actual}. "
            "Rename the columns, or specify their roles."
        )

    def _get_min_cell_count(self) -> int:
        """Return the number of cells below which a row is truncated.

        A table of ids and values may omit the value, and a table without a header its trailing skipped columns.
        """
        if self.roles == {"id": [0], "value": [1]} and len(self.column_names) == 2:
            return 1
        if self._header:
            return len(self.column_names)
        return max((index + 1 for index, name in enumerate(self.column_names) if name != SKIPPED_COLUMN), default=0)

    def _get_header_spellings(self) -> set[str]:
        """Return the first cells that make a row worth comparing with the header, which concatenated files repeat."""
        if not self._header or self._source.starts_with_header:
            return set()
        return {
            spelling
            for name in self._header.names
            for spelling in (name, f"{name} ", name.lower(), name.upper(), name.title())
        }

    def _repeats_header(self, line: int, cells: list[str]) -> bool:
        assert self._header
        names = [name.casefold() for name in self._header.names]
        row = [cell.strip().casefold() for cell in cells]
        if row != names and sorted(row) == sorted(names):
            raise self.create_error(
                line, "the header is repeated with its columns in another order. Load each table separately."
            )
        return row == names

    def _pad_row(self, line: int, cells: list[str]) -> list[str]:
        """Return exactly one cell per column, or an empty list for an empty row. Surplus cells must be empty."""
        trimmed = trim_cells(cells)
        column_count = len(self.column_names)
        if not trimmed:
            return []
        if len(trimmed) > column_count:
            raise self._create_cell_count_error(line, trimmed, len(trimmed))
        if len(cells) < self._min_cell_count and not self._is_deletion(trimmed):
            raise self._create_cell_count_error(line, trimmed, len(cells))
        return trimmed + [""] * (column_count - len(trimmed))

    def _is_deletion(self, cells: list[str]) -> bool:
        """Return whether the row is a neo4j-admin deletion, which may end after its ids."""
        return any(cells[index : index + 1] in (["D"], ["DELETE"]) for index in self.roles.get("action", ()))

    def _create_cell_count_error(self, line: int, cells: list[str], cell_count: int) -> DataFormatError:
        column_count = len(self.column_names)
        if cells[0].startswith(("#", "//", "%")):
            remedy = "This looks like a comment line, and comments are not supported. Remove it."
        elif len(cells) < column_count:
            remedy = "The row is truncated: complete it, with empty cells if necessary, or remove it."
        elif not self._header:
            remedy = "Fix the line, or specify the columns."
        elif all(len(row.cells) == column_count + 1 for row in self.sample):
            remedy = "The header lacks a column, as it does for R's row names. Add one, or save with row.names = FALSE."
        else:
            remedy = "Fix or remove the line."
        names = self.column_names if column_count <= 20 else [*self.column_names[:20], "…"]
        expected = f"{column_count} columns ({', '.join(names)})"
        if self._source.separator:
            expected += f" separated by {SEPARATOR_NAMES[self._source.separator]}"
        return self.create_error(line, f"expected {expected}, found {cell_count}. {remedy}")

    def _extract_column(
        self, role: str, indices: Sequence[int], lines: Sequence[int], rows: Sequence[list[str]]
    ) -> list[str]:
        """Return, for each row, the first non-empty cell among the columns at `indices`."""
        cells = list(map(str.strip, map(itemgetter(indices[0]), rows)))
        for index in indices[1:]:
            cells = [cell or row[index].strip() for cell, row in zip(cells, rows, strict=True)]
        if role in self.roles:
            self._check_scalars(role, indices)
        if role in ID_ROLES:
            self._check_ids(role, lines, cells)
        self.check_cell_lengths(lines, cells, MAX_CELL_CHARACTERS, "a cell")
        return cells

    def _check_scalars(self, role: str, indices: Sequence[int]) -> None:
        for index in indices:
            if line := self._source.object_lines.get(index):
                problem = "a nested object. Flatten it to one value per column"
            elif role in ID_ROLES and (line := self._source.list_lines.get(index)):
                problem = "a list. Write one record for each of its items"
            else:
                continue
            raise self.create_error(line, f"the {role} '{self.get_display_name(index)}' is {problem}.")

    def _check_ids(self, role: str, lines: Sequence[int], cells: list[str]) -> None:
        if "" in cells:
            raise self.create_error(lines[cells.index("")], f"the {role} is empty. Fill it in or remove the line.")
        separator = self._source.separator
        if separator in ("", "\t"):
            return
        text = "".join(cells)
        may_have_comment = not self._header and self.roles.get(role) == [0] and "#" in text
        if may_have_comment or "\n" in text:
            for line, cell in zip(lines, cells, strict=True):
                if "\n" in cell and separator in cell:
                    raise self.create_error(
                        line, f"the {role} spans several rows between two quotes. Remove the stray quotes."
                    )
                if may_have_comment and COMMENT.match(cell):
                    raise self.create_error(line, "this is a comment line, and comments are not supported. Remove it.")


def read_table(path: Path, roles: Sequence[str]) -> Iterator[TableRow]:
    """Yield each row's cells in the order of `roles`, which is also the column order of a file without a header."""
    for block in Table(path, ColumnSpec(roles, order=roles)).iter_blocks():
        rows = map(list, zip(*(block.cells[role] for role in roles), strict=True))
        yield from map(TableRow, block.lines, rows, strict=True)


def _open_source(path: Path, spec: ColumnSpec) -> RowSource:
    if source := open_structured_source(path, allow_text_collection=not spec.has_facts):
        return source
    column_counts = {len(spec.required), len(spec.order)}
    if spec.allows_extra_column:
        column_counts.add(len(spec.order) + 1)
    return DelimitedSource(path, column_counts - {0, 1} or {2})
