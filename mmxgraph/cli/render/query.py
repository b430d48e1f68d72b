"""Terminal output of Cypher results and of the list of saved queries."""

import json
from collections.abc import Iterable
from typing import Any

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from mmxgraph.cli.render.widgets import render_table
from mmxgraph.core.types.settings import ID_LENGTH
from mmxgraph.storage.queries import SavedQuery

# In characters.
MIN_WRAPPED_COLUMN_WIDTH = 26
COLUMN_GAP = 3


def render_rows(rows: list[dict[str, Any]]) -> RenderableType:
    """Show a table, or one block of name-value lines per row if the table would break words."""
    if not rows:
        return Text("No rows.")
    headers = list(rows[0])
    formatted_rows = [[_format_value(value) for value in row.values()] for row in rows]
    table = render_table(headers, formatted_rows)
    for column in table.columns:  # so that an explanation id can be copied
        column.no_wrap = str(column.header) == "id" and all(cell_len(str(cell)) <= ID_LENGTH for cell in column.cells)
    if _fits_terminal(table):
        return table
    lines: list[tuple[str, str]] = []
    for cells in formatted_rows:
        lines += [*zip(headers, cells, strict=True), ("", "")]
    return render_table(["", ""], lines[:-1])


def render_saved_queries(queries: Iterable[SavedQuery]) -> RenderableType:
    rows = ([query.name, query.purpose, ", ".join(query.defaults)] for query in queries)
    return render_table(["query", "purpose", "parameters"], rows)


def _fits_terminal(table: Table) -> bool:
    widths = (max(cell_len(str(cell)) for cell in (column.header, *column.cells)) for column in table.columns)
    return sum(min(width, MIN_WRAPPED_COLUMN_WIDTH) + COLUMN_GAP for width in widths) - COLUMN_GAP <= Console().width


def _format_value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.1f}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
