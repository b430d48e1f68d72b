"""Prefixed property keys, which keep mmxgraph's nodes out of the results of a user's queries in an attached database.

Queries are written without the prefix. Renaming every map key in a query, its parameters and its results preserves
the query's meaning. A key that is computed at run time, as in `entity[$key]`, needs the prefix from the caller.
"""

import re
from functools import cache
from typing import Any

ATTACHED_PREFIX = "mmx_"

VERBATIM_PATTERN = r"//.*|/\*.*?\*/|'[^']*'|\bdb(?:ms)?\.[\w.]+"  # comments, strings and procedure names
KEY_START_PATTERN = re.compile(rf"{VERBATIM_PATTERN}|(?P<before_key>\.(?=[a-z])|[{{,]\s*(?=[a-z]\w*: ))")


@cache
def prefix_query(cypher: str, prefix: str) -> str:
    """Prepend `prefix` to every property key and map key in `cypher`."""
    return KEY_START_PATTERN.sub(lambda match: match[0] + prefix if match["before_key"] else match[0], cypher)


def prefix_keys(value: Any, prefix: str) -> Any:
    """Prepend `prefix` to the keys of all maps in a parameter value."""
    match value:
        case dict():
            return {prefix + key: prefix_keys(item, prefix) for key, item in value.items()}
        case [dict(), *_]:
            return [prefix_keys(item, prefix) for item in value]
    return value


def unprefix_keys(value: Any, prefix: str) -> Any:
    """Remove `prefix` from the keys of all maps in a result value. Keys without it are the user's, and are dropped."""
    match value:
        case dict():
            return {
                key.removeprefix(prefix): unprefix_keys(item, prefix)
                for key, item in value.items()
                if key.startswith(prefix)
            }
        case [dict(), *_]:
            return [unprefix_keys(item, prefix) for item in value]
    return value
