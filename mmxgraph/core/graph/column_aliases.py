"""The conventional names of columns and properties, by role."""

import re
from collections.abc import Iterable, Sequence

_ALIASES_BY_ROLE = {  # each in order of preference
    "relation": "predicate relation relationship relationid relationtype rel edge edgetype metaedge type label",
    "negated": "negated isnegated",
    "split": "split",
    "id": "id identifier uid uuid key uri iri entity entityid nodeid node relation relationid",
    "value": "name text label description type types wording value",
    "name": "name title label displayname fullname",
    "description": "description definition abstract summary text bio biography plot overview comment",
    "types": "type types category kind labels",
    "picture": "image images picture pictures photo poster thumbnail imagepath imageurl img",
}
COLUMN_ALIASES = {role: aliases.split() for role, aliases in _ALIASES_BY_ROLE.items()}


def normalize_name(name: str) -> str:
    """Remove letter case, punctuation and spaces."""
    return re.sub(r"[\W_]", "", name).casefold()


def match_column(aliases: Iterable[str], names: Sequence[str]) -> str | None:
    """Return the one of `names` that matches the earliest alias, either exactly or after `normalize_name`."""
    name_by_spelling = {normalize_name(name): name for name in reversed(names) if name} | {name: name for name in names}
    for alias in aliases:
        for spelling in (alias, normalize_name(alias)):
            if spelling and spelling in name_by_spelling:
                return name_by_spelling[spelling]
    return None
