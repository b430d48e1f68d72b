"""Conversion between the ids and names that a user types, and indices."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mmxgraph.core.errors import InvalidArgumentError, NotFoundError
from mmxgraph.core.graph.triples import ANY_TYPE, Fact, Triple

MAX_SUGGESTIONS = 8


@dataclass(frozen=True)
class LabelIndex:
    """The ids and names of all entities, relations or types, by index."""

    noun: str  # for error messages, such as "entity"
    ids: Sequence[str]
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def index_by_id(self) -> dict[str, int]:
        return {label_id: index for index, label_id in enumerate(self.ids)}

    def resolve(self, text: str) -> int:
        """Return the index whose id is `text`; else the only one with that name; else the only match ignoring case."""
        if text in self.index_by_id:
            return self.index_by_id[text]
        matches = self._indices_by_spelling.get(_normalize_spelling(text), [])
        matches = [index for index in matches if self.names[index] == text] or matches
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InvalidArgumentError(
                f"The {self.noun} name '{text}' is ambiguous. Give one of these ids: {self._format_labels(matches)}."
            )
        if suggestions := list(dict.fromkeys(self.find_similar(text) + self.find_containing(text))):
            raise NotFoundError(f"There is no {self.noun} '{text}'. Nearest: {self._format_labels(suggestions)}.")
        labels = self._format_labels(range(len(self))) or "none"
        raise NotFoundError(f"There is no {self.noun} '{text}'. The graph has: {labels}.")

    def find_containing(self, text: str) -> list[int]:
        """Return the indices whose name or id contains `text`: full words first, then word prefixes, then by length."""
        text = _strip_accents(_normalize_spelling(text))
        padded = {
            spelling: f" {unaccented} "
            for spelling in self._indices_by_spelling
            if text in (unaccented := _strip_accents(spelling))
        }

        def get_sort_key(spelling: str) -> tuple[bool, bool, int]:
            return f" {text} " not in padded[spelling], f" {text}" not in padded[spelling], len(spelling)

        return self._get_indices(sorted(padded, key=get_sort_key))

    def find_similar(self, text: str, cutoff: float = 0.7) -> list[int]:
        """Return the indices whose name or id has a `difflib` similarity of at least `cutoff`, the closest first."""
        spelling = _normalize_spelling(text)
        return self._get_indices(
            difflib.get_close_matches(spelling, self._indices_by_spelling, MAX_SUGGESTIONS, cutoff)
        )

    @cached_property
    def _indices_by_spelling(self) -> dict[str, list[int]]:
        indices = defaultdict(list)
        for index, labels in enumerate(zip(self.ids, self.names, strict=True)):
            for spelling in {_normalize_spelling(label) for label in labels}:
                indices[spelling].append(index)
        return dict(indices)

    def _get_indices(self, spellings: Sequence[str]) -> list[int]:
        return list(dict.fromkeys(index for spelling in spellings for index in self._indices_by_spelling[spelling]))

    def _format_labels(self, indices: Sequence[int]) -> str:
        labels = ", ".join(
            self.ids[index] if self.ids[index] == self.names[index] else f"{self.ids[index]} ({self.names[index]})"
            for index in indices[:MAX_SUGGESTIONS]
        )
        omitted_count = len(indices) - MAX_SUGGESTIONS
        return f"{labels} and {omitted_count:,} more" if omitted_count > 0 else labels


@dataclass(frozen=True)
class Vocabulary:
    """The labels of a graph's entities and relations."""

    entities: LabelIndex
    relations: LabelIndex

    def resolve(self, head: str, relation: str, tail: str) -> Triple:
        """Convert three ids or names to indices."""
        return Triple(self.entities.resolve(head), self.relations.resolve(relation), self.entities.resolve(tail))

    def get_ids(self, triple: Triple) -> Fact:
        entity_ids = self.entities.ids
        return Fact(entity_ids[triple.head], self.relations.ids[triple.relation], entity_ids[triple.tail])

    def get_names(self, triple: Triple) -> Fact:
        entity_names = self.entities.names
        relation_name = self.relations.names[triple.relation].replace("_", " ").strip()
        return Fact(entity_names[triple.head], relation_name, entity_names[triple.tail])


class LabelCollector:
    """Converts indices to ids, and records the name of every id that it returns."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.names: dict[str, str] = {}
        self.relation_names: dict[str, str] = {}

    def add_entity(self, index: int) -> str:
        entities = self._vocabulary.entities
        self.names[entities.ids[index]] = entities.names[index]
        return entities.ids[index]

    def add_fact(self, triple: Triple) -> Fact:
        ids = self._vocabulary.get_ids(triple)
        names = self._vocabulary.get_names(triple)
        self.names |= {ids.head: names.head, ids.tail: names.tail}
        self.relation_names[ids.relation] = names.relation
        return ids


def _normalize_spelling(text: str) -> str:
    return text.replace("_", " ").strip().casefold()


def _strip_accents(text: str) -> str:
    return text if text.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


def resolve_type_name(types: LabelIndex, name: str) -> str:
    """Return the stored spelling of an entity type, or `ANY_TYPE`. A stored type such as "Any" takes precedence."""
    if name.casefold() == ANY_TYPE and (name == ANY_TYPE or name not in types.index_by_id):
        return ANY_TYPE
    return types.ids[types.resolve(name)]
