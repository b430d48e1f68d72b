"""Matching of new entities to stored ones. An id has the prefix `type::` only if another type uses the same id."""

from collections.abc import Mapping

from mmxgraph.core.graph.triples import Entity


def find_stored_id(entity: Entity, stored: Mapping[str, Entity]) -> str | None:
    """Return the id of the stored entity that shares a type with `entity`, and has its id apart from a type prefix."""
    if entity.id in stored and not set(entity.types).isdisjoint(stored[entity.id].types):
        return entity.id
    prefixes = (f"{type_name}::" for type_name in entity.types)
    bare_id = next((entity.id.removeprefix(prefix) for prefix in prefixes if entity.id.startswith(prefix)), entity.id)
    for type_name in entity.types:
        prefixed_id = f"{type_name}::{bare_id}"
        for stored_id in (prefixed_id, bare_id) if entity.id == prefixed_id else (prefixed_id,):
            if stored_id in stored and type_name in stored[stored_id].types:
                return stored_id
    return None


def match_entities(entities: list[Entity], stored: Mapping[str, Entity], known: Mapping[str, str]) -> dict[str, str]:
    """Extend the `known` matches by `find_stored_id` to a one-to-one map from the ids of `entities` to stored ids."""
    matches = dict(known)
    matched_ids = set(known.values())
    for entity in sorted(entities, key=lambda entity: entity.id not in stored):  # identical ids take precedence
        if entity.id not in matches and (stored_id := find_stored_id(entity, stored)) and stored_id not in matched_ids:
            matches[entity.id] = stored_id
            matched_ids.add(stored_id)
    return matches
