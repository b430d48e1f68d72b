"""Building blocks that print user text literally, never as Rich markup or terminal control codes."""

import re
from collections.abc import Iterable

from rich import box
from rich.table import Column, Table
from rich.text import Text

from mmxgraph.core.graph.triples import Fact, Modality

CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
BAR_WIDTH = 20
MODALITY_COLORS: dict[Modality, str] = {"structure": "blue", "text": "yellow", "image": "magenta"}
MAX_INLINE_RELATION_WORDS = 2  # a longer relation name needs arrows to separate it from the entity names


def sanitize_text(value: object, style: str = "") -> Text:
    return Text(CONTROL_CHARACTER_PATTERN.sub("\N{REPLACEMENT CHARACTER}", str(value)), style)


def make_unwrapped_text(line: str) -> Text:
    """Return text for copying, into which Rich inserts no line break; the terminal may still wrap it."""
    text = sanitize_text(line)
    text.no_wrap = True
    text.overflow = "ignore"
    return text


def render_fact(names: Fact) -> Text:
    separator = " " if len(names.relation.split()) <= MAX_INLINE_RELATION_WORDS else " → "
    head = sanitize_text(names.head, "bold")
    relation = sanitize_text(names.relation, "italic cyan")
    tail = sanitize_text(names.tail, "bold")
    return Text(separator).join([head, relation, tail])


def render_modality_bar(modality: Modality, share: float) -> Text:
    filled_width = round(share * BAR_WIDTH)
    return Text.assemble(("█" * filled_width, MODALITY_COLORS[modality]), ("░" * (BAR_WIDTH - filled_width), "dim"))


def render_warnings(warnings: Iterable[str]) -> list[Text]:
    return [sanitize_text(f"Warning: {warning}", "yellow") for warning in warnings]


def render_table(headers: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
    """Build a table without borders. The header row is omitted if all `headers` are empty."""
    columns = [Column(sanitize_text(header), overflow="fold") for header in headers]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.show_header = any(str(column.header) for column in columns)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else sanitize_text(cell) for cell in row))
    return table


def format_optional(value: float | None, format_spec: str) -> str:
    return "none" if value is None else format(value, format_spec)
