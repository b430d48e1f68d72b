"""Conversion of values to the form in which they are stored and shown."""

import math
import re
from datetime import UTC, datetime

MAX_CAPTION_LENGTH = 36


def round_for_output(number: float) -> float:
    """Round to four decimals to hide floating-point noise, and return an `int` if the result is an integer."""
    rounded = round(number, 4)
    return int(rounded) if rounded.is_integer() else rounded


def get_timestamp() -> str:
    """Return the current time in ISO 8601, in UTC."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


def format_cell(value: object) -> str:
    """Convert a typed value to the text that a CSV cell would contain."""
    match value:
        case None:
            return ""
        case list():
            return "|".join(map(format_cell, value))
        case float() if value.is_integer():  # pandas saves an integer column with missing values as floats
            return str(int(value))
        case float() if math.isnan(value):
            return ""
        case bytes():
            return value.decode(errors="replace")
        case _:
            return str(value)


def format_caption(relation_id: str, name: str, max_joined_length: int = MAX_CAPTION_LENGTH) -> str:
    """Shorten a relation's `name` to an edge label.

    A path or IRI whose name only repeats its id is reduced to its last segment. A Freebase id can consist of two
    paths, separated by a period; both last segments are shown if they fit in `max_joined_length` characters.
    """
    if relation_id.count("/") > 1 and re.findall(r"[^\W_]+", name) == re.findall(r"[^\W_]+", relation_id):
        segments = [re.split("[/#]", path.rstrip("/"))[-1].replace("_", " ") for path in relation_id.split("./")]
        joined = " · ".join(dict.fromkeys(segments))
        name = joined if len(joined) <= max_joined_length else segments[-1]
    return name if len(name) <= MAX_CAPTION_LENGTH else name[: MAX_CAPTION_LENGTH - 1] + "…"
