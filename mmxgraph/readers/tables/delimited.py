"""Delimited text files, with detection of the separator and the quoting style."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Literal, NamedTuple

from mmxgraph.core.errors import DataFormatError
from mmxgraph.core.graph.builder import MAX_CELL_CHARACTERS
from mmxgraph.readers.formats import NON_TABLE_SIGNATURES
from mmxgraph.readers.tables.source import SAMPLE_ROW_COUNT, RowSource, trim_cells
from mmxgraph.readers.text_files import read_text

MAX_LINE_CHARACTERS = 1_000_000

SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "vertical bars", " ": "spaces"}

# A quoted cell may contain tabs or line breaks, but not both: that would be several rows between two stray quotes.
QUOTED_CELL = re.compile(r'(?<![^\t\r\n])"(?:(?:[^"\t]|"")*+|(?:[^"\r\n]|"")*+)"(?![^\t\r\n])')
# Dataverse and R write a backslash before an inner quote.
ESCAPED_CELL = re.compile(r'(?<![^\t\r\n])"(?:[^"\\\t\r\n]|\\.)*+"(?![^\t\r\n])')
ESCAPE_SEQUENCE = re.compile(r'\\(["\\tnr])')
ESCAPED_CHARACTERS = {"t": "\t", "n": "\n", "r": "\r"}
NON_TEXT_VALUE = re.compile(r"(?:[-+]?[.\d]+(?:[eE][-+]?\d+)?)?|NA|NaN|TRUE|FALSE")

Quoting = Literal["none", "doubled", "escaped"]  # how a quote inside a quoted cell is written


class DelimitedSource(RowSource):
    """A CSV-like file with one of the expected `column_counts`, or at least the smallest of them.

    `separator` and `quote_character` are detected if they are empty.
    """

    starts_with_header = False

    def __init__(
        self, path: Path, column_counts: Collection[int], separator: str = "", quote_character: str = ""
    ) -> None:
        super().__init__(path)
        text = read_text(path, NON_TABLE_SIGNATURES)
        self._content = text.encode()  # io.StringIO would take four bytes per character
        _check_line_lengths(path, text)
        non_empty_lines = filter(str.strip, self._open_stream())
        sample = [line[:MAX_CELL_CHARACTERS] for line in islice(non_empty_lines, SAMPLE_ROW_COUNT)]
        self.separator = separator or _detect_separator(sample, column_counts)
        self._quote_character = quote_character or _detect_quote_character(sample, self.separator)
        has_csv_quoting = quote_character or self._quote_character == "'" or self.separator != "\t"
        self._quoting = "doubled" if has_csv_quoting else _detect_tab_quoting(path, text, sample)

    def iter_rows(self) -> Iterator[tuple[int, list[str]]]:
        if self._quoting == "escaped":
            return ((line, [*map(_unescape_cell, cells)]) for line, cells in self._parse_rows())
        return self._parse_rows()

    def _parse_rows(self) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(
            self._open_stream(),
            delimiter=self.separator,
            quotechar=self._quote_character,
            quoting=csv.QUOTE_MINIMAL if self._quoting == "doubled" else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        line = 1
        try:
            for cells in reader:
                if (last_line := reader.line_num) > line and _contains_quoted_rows(cells, self.separator):
                    raise DataFormatError(
                        f"{self.path}, line {line}: a quote opens here and closes in line {last_line}, so these rows "
                        "would be one cell. Remove the stray quotes."
                    )
                yield line, cells
                line = last_line + 1
        except csv.Error as error:
            raise DataFormatError(f"{self.path}, line {line}: {error}. Check the line's length and quotes.") from error

    def _open_stream(self) -> IO[str]:
        return io.TextIOWrapper(io.BytesIO(self._content), "utf-8")


def _check_line_lengths(path: Path, text: str) -> None:
    start = 0
    while len(text) - start > MAX_LINE_CHARACTERS:
        last_break = max(text.rfind(line_break, start, start + MAX_LINE_CHARACTERS + 1) for line_break in "\r\n")
        if last_break < 0:
            line = 1 + (text.count("\n", 0, start) or text.count("\r", 0, start))
            raise DataFormatError(
                f"{path}, line {line}: the line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters."
            )
        start = last_break + 1


def _contains_quoted_rows(cells: list[str], separator: str) -> bool:
    """Return whether the lines of a multi-line cell would be complete rows without its quotes."""
    for index, cell in enumerate(cells):
        # A space after the separator indicates prose.
        if "\n" in cell and separator != " " and f"{separator} " not in cell:
            separator_counts = [line.count(separator) for line in cell.split("\n")]
            separator_counts[0] += index
            separator_counts[-1] += len(cells) - 1 - index
            if set(separator_counts) == {len(cells) - 1} and cell.count(separator) > 1:
                return True
    return False


def _unescape_cell(cell: str) -> str:
    if not cell.startswith('"'):
        return cell
    return ESCAPE_SEQUENCE.sub(lambda match: ESCAPED_CHARACTERS.get(match[1], match[1]), cell[1:-1])


class _SeparatorScore(NamedTuple):
    """How well a separator splits the sample. Higher is better, and earlier fields take precedence."""

    sufficient_row_count: int  # rows with at least the smallest expected column count
    expected_row_count: int  # rows with exactly an expected column count
    modal_row_count: int  # sufficient rows with the most frequent column count
    splits_every_row: bool


def _detect_separator(lines: list[str], column_counts: Collection[int]) -> str:
    if 2 * sum("\t" in line.strip() for line in lines) >= len(lines):
        return "\t"

    def score_separator(separator: str) -> _SeparatorScore:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        histogram = Counter(len(trim_cells(cells)) for cells in rows)
        sufficient = [row_count for width, row_count in histogram.items() if width >= min(column_counts)]
        return _SeparatorScore(
            sufficient_row_count=sum(sufficient),
            expected_row_count=sum(histogram[width] for width in column_counts),
            modal_row_count=max(sufficient, default=0),
            splits_every_row=1 not in histogram,
        )

    best_separator = max("\t;,|", key=score_separator)
    best_score = score_separator(best_separator)
    # Spaces are common inside cells, so they are the separator only if no other character is.
    is_poor_fit = 2 * best_score.sufficient_row_count < len(lines)
    if is_poor_fit and score_separator(" ").expected_row_count > best_score.expected_row_count:
        return " "
    return best_separator


def _detect_quote_character(lines: list[str], separator: str) -> str:
    """Return the single quote if it encloses every cell below the first line, and the double quote otherwise."""
    cell = "'(?:[^']|'')*+'"
    row = re.compile(rf"{cell}(?:{re.escape(separator)} *{cell})+")
    return "'" if lines and all(row.fullmatch(line.strip()) for line in lines[1:] or lines) else '"'


def _detect_tab_quoting(path: Path, text: str, sample: list[str]) -> Quoting:
    """Detect whether a program quoted the cells of a tab-separated file; otherwise quotes are ordinary characters.

    The file is quoted if no quote is outside a quoted cell, and either all text cells are quoted or one needed quotes.
    """
    if '"' not in text:
        return "none"
    quoted_cells = _find_quoted_cells(QUOTED_CELL, text)
    may_be_escaped = ".tab" in map(str.lower, path.suffixes) if quoted_cells else '\\"' in text
    if may_be_escaped and "\\" in text and _find_quoted_cells(ESCAPED_CELL, text):
        return "escaped"
    if not quoted_cells:
        return "none"
    if any(cell == '""' or re.search(r'[",\t\r\n]', cell[1:-1]) for cell in quoted_cells):
        return "doubled"
    rows = [line.strip().split("\t") for line in sample if "\t" in line.strip()]
    if len(rows) > 1 and '"' not in "".join(rows[0]):  # the header may be unquoted
        rows = rows[1:]
    text_cells = [cell for row in rows for cell in row if not NON_TEXT_VALUE.fullmatch(cell)]
    return "doubled" if all(map(QUOTED_CELL.fullmatch, text_cells)) else "none"


def _find_quoted_cells(pattern: re.Pattern[str], text: str) -> list[str]:
    """Return the cells that match `pattern`, or an empty list if `text` has a quote outside them."""
    cells = pattern.findall(text)
    return cells if sum(cell.count('"') for cell in cells) == text.count('"') else []
