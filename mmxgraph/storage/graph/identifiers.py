"""Cypher identifiers for the user's entity types, relations and fact columns."""

import re
from collections.abc import Iterable, Mapping

from mmxgraph.core.graph.knowledge_graph import KnowledgeGraph

MAX_IDENTIFIER_LENGTH = 200
RESERVED_FACT_KEYS = ("relation", "split", "explanation")  # mmxgraph's queries filter relationships by these


def assign_identifiers(names: Iterable[str], existing: Mapping[str, str] = {}) -> dict[str, str]:
    """Extend `existing` with a unique identifier for each name, which needs no backticks and is not reserved."""
    identifiers = dict(existing)
    used = set(existing.values())
    # Names that are valid identifiers go first, so that they map to themselves.
    for name in sorted(set(names) - set(existing), key=lambda name: (_sanitize_name(name) != name, name)):
        stem = _sanitize_name(name)
        identifier = stem
        suffix = 1
        while identifier in used:
            suffix += 1
            identifier = f"{stem}_{suffix}"
        used.add(identifier)
        identifiers[name] = identifier
    return identifiers


def assign_property_keys(graph: KnowledgeGraph) -> dict[str, str]:
    """Return the relationship property key for each column in `graph.fact_properties`."""
    names = {column: f"source {column}" if column in RESERVED_FACT_KEYS else column for column in graph.fact_properties}
    identifiers = assign_identifiers(names.values(), {key: key for key in RESERVED_FACT_KEYS})
    return {column: identifiers[name] for column, name in names.items()}


def _sanitize_name(name: str) -> str:
    identifier = "_".join(re.findall(r"\w+", name))[:MAX_IDENTIFIER_LENGTH]
    if not identifier.isidentifier() or identifier == "Entity" or identifier.casefold().startswith("mmx"):
        return f"_{identifier}"
    return identifier
