"""Incremental construction of a `KnowledgeGraph` from any data source."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmxgraph.core.errors import DataFormatError, InvalidArgumentError
from mmxgraph.core.graph.knowledge_graph import SPLIT_COLUMN, FactProperties, IntArray, KnowledgeGraph, SplitConfig
from mmxgraph.core.graph.snapshot import encode_facts
from mmxgraph.core.graph.splitting import assign_splits
from mmxgraph.core.graph.triples import Entity, Relation, TripleCodec

# Neo4j indexes keys of up to 8 kB, and has 65,536 relationship types.
MAX_ID_CHARACTERS = 2_000
MAX_RELATIONS = 30_000
MAX_CELL_CHARACTERS = 100_000

ENDPOINT_COLUMNS = [0, 2]  # of a fact array


class IndexMap(dict[Any, int]):
    """A dictionary that assigns the next index to each new key."""

    def __missing__(self, key: Any) -> int:
        self[key] = len(self)
        return self[key]

    def encode(self, keys: Iterable[Any]) -> IntArray:
        """Return the index of each key."""
        return np.fromiter(map(self.__getitem__, keys), np.int64)


class _FactBatch(NamedTuple):
    facts: IntArray  # as in `KnowledgeGraph`, but in the builder's indices
    properties: Mapping[str, Sequence[str]]
    file: str  # empty if duplicates are expected
    lines: IntArray  # the line number of each fact; empty if the source has no lines


class GraphBuilder:
    """Collects entities, relations and facts in any order.

    A key of `entities` is an id or, until `resolve_ids`, a pair of a type and an id that is unique within that type.
    """

    def __init__(self) -> None:
        self.entities = IndexMap()
        self.relations = IndexMap()
        self.names: dict[int, str] = {}
        self.descriptions: dict[int, str] = {}
        self.types: dict[int, set[str]] = defaultdict(set)
        self.images: dict[int, list[str]] = defaultdict(list)
        self.relation_names: dict[str, str] = {}
        self.undirected_relations: set[str] = set()
        self.warnings: list[str] = []
        self.has_splits = False
        self.columns: dict[str, dict[str, str]] = {}  # as in `KnowledgeGraph`
        self._batches: list[_FactBatch] = []

    @property
    def num_facts(self) -> int:
        """The number of facts added so far, including duplicates."""
        return sum(len(batch.facts) for batch in self._batches)

    def add_entities(self, entities: Iterable[Entity]) -> IntArray:
        """Add `entities` and return their indices. An existing entity keeps its attributes and gains missing ones."""
        indices = []
        for entity in entities:
            index = self.entities[entity.id]
            indices.append(index)
            if entity.name != entity.id:
                self.names.setdefault(index, entity.name)
            if entity.description:
                self.descriptions.setdefault(index, entity.description)
            self.types[index].update(entity.types)
            self.images[index] += [image for image in entity.images if image not in self.images[index]]
        return np.array(indices, np.int64)

    def add_relations(self, relations: Sequence[Relation]) -> IntArray:
        """Add `relations` and return their indices. An existing relation keeps its name and directedness."""
        for relation in relations:
            if relation.name != relation.id:
                self.relation_names.setdefault(relation.id, relation.name)
            if relation.undirected and relation.id not in self.relations:
                self.undirected_relations.add(relation.id)
        return self.relations.encode(relation.id for relation in relations)

    def add_facts(
        self,
        columns: Sequence[IntArray | int],
        *,
        file: object = None,
        lines: Sequence[int] = (),
        properties: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """Add a batch of facts.

        Args:
            columns: The indices of the heads, relations, tails and splits. A scalar is broadcast.
            file: The source to name in messages. Without it, duplicates cause no warning.
            lines: The line number of each fact in `file`.
        """
        if len(self.relations) > MAX_RELATIONS:
            raise DataFormatError(
                f"{file} has more than the limit of {MAX_RELATIONS:,} relations.",
                hint="If its columns are in another order, state it, as in --columns head,tail,relation.",
            )
        facts = np.stack(np.broadcast_arrays(*columns), 1)
        self._batches.append(_FactBatch(facts, properties or {}, str(file or ""), np.array(lines, np.int64)))

    def merge_untyped_entities(self) -> None:
        """Merge each entity whose key is a bare id into the only typed entity with that id, if there is one."""
        typed_keys: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for key in self.entities:
            if isinstance(key, tuple) and key[1] in self.entities:
                typed_keys[key[1]].append(key)
        if not typed_keys:
            return
        for entity_id, keys in typed_keys.items():
            if len(keys) > 1:
                type_names = " or ".join(sorted(type_name for type_name, _ in keys))
                raise DataFormatError(
                    f"{self._locate_entity(self.entities[entity_id])}: '{entity_id}' has no type here, and could be "
                    f"the {type_names} with that id. Give its type in the column head_type or tail_type."
                )
        merged_entities = IndexMap()
        new_indices = merged_entities.encode(typed_keys[key][0] if key in typed_keys else key for key in self.entities)
        self.entities = merged_entities
        for batch in self._batches:
            batch.facts[:, ENDPOINT_COLUMNS] = new_indices[batch.facts[:, ENDPOINT_COLUMNS]]
        for texts in (self.names, self.descriptions):
            reindexed_texts = {int(new_indices[index]): text for index, text in reversed(texts.items())}
            texts.clear()
            texts.update(reindexed_texts)
        self.types = defaultdict(set, {int(new_indices[index]): types for index, types in self.types.items() if types})

    def resolve_ids(self) -> None:
        """Replace typed keys by ids. If two types use the same id, all ids of both types get the prefix `type::`."""
        keys = [key if isinstance(key, tuple) else ("", key) for key in self.entities]
        id_counts = Counter(bare_id for _, bare_id in keys)
        prefixed_types = {type_name for type_name, bare_id in keys if type_name and id_counts[bare_id] > 1}
        ids = [f"{type_name}::{bare_id}" if type_name in prefixed_types else bare_id for type_name, bare_id in keys]
        self.entities = IndexMap(zip(ids, range(len(ids)), strict=True))
        if len(self.entities) < len(ids):
            [(duplicate_id, _)] = Counter(ids).most_common(1)
            raise DataFormatError(f"Two entities would have the id '{duplicate_id}'. Rename one.")
        if not prefixed_types:
            return
        example = next(ids[index] for index, (type_name, _) in enumerate(keys) if type_name in prefixed_types)
        self.warnings.append(
            f"Some ids are used in more than one of {', '.join(sorted(prefixed_types))}. They stay apart, and ids of "
            f"these types have the type in front, as in '{example}'."
        )
        for index, (type_name, bare_id) in enumerate(keys):
            if type_name in prefixed_types and any(map(str.isalpha, bare_id)):
                self.names.setdefault(index, bare_id)

    def build(self, image_directory: Path, split_config: SplitConfig | None) -> KnowledgeGraph:
        """Sort and deduplicate the data, and apply `split_config` unless the data has splits.

        A duplicated fact is in the split of its first occurrence.
        """
        if len(longest_id := max([*self.entities, *self.relations], key=len)) > MAX_ID_CHARACTERS:
            raise DataFormatError(
                f"The id '{longest_id[:60]}…' is longer than the limit of {MAX_ID_CHARACTERS:,} characters."
            )
        entities = [self._build_entity(entity_id, index) for entity_id, index in sorted(self.entities.items())]
        relations = [self._build_relation(relation_id) for relation_id in sorted(self.relations)]
        facts = np.concatenate([batch.facts for batch in self._batches])
        for columns, index_map in ((ENDPOINT_COLUMNS, self.entities), (1, self.relations)):
            sorted_indices = index_map.encode(sorted(index_map)).argsort()
            facts[:, columns] = sorted_indices[facts[:, columns]]

        codec = TripleCodec(len(entities), len(relations))
        keys = encode_facts(facts, codec, relations)
        _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
        facts = facts[first_indices]
        if split_config and not self.has_splits:
            facts[:, SPLIT_COLUMN] = assign_splits(facts[:, :SPLIT_COLUMN], len(entities), relations, split_config)
        elif split_config and split_config.hold_out:
            raise InvalidArgumentError(
                "The data has splits of its own. To hold out a relation, load one file with all its facts."
            )
        order = np.lexsort([codec.encode(*facts.T[:SPLIT_COLUMN]), facts[:, SPLIT_COLUMN]])
        properties = self._merge_properties(first_indices, inverse)
        return KnowledgeGraph(
            entities=entities,
            relations=relations,
            facts=facts[order],
            image_directory=image_directory,
            warnings=self.warnings + self._describe_duplicates(first_indices[inverse] != np.arange(len(keys))),
            fact_properties={name: values[order] for name, values in properties.items() if values.any()},
            columns=self.columns,
            split_config=None if self.has_splits else split_config,
        )

    def _locate_entity(self, index: int) -> str:
        """Return the file and line of the entity's first fact."""
        for batch in self._batches:
            if len(fact_indices := np.flatnonzero((batch.facts[:, ENDPOINT_COLUMNS] == index).any(1))):
                return f"{batch.file}, line {batch.lines[fact_indices[0]]}"
        return "The id map"

    def _build_entity(self, entity_id: str, index: int) -> Entity:
        return Entity(
            id=entity_id,
            name=self.names.get(index) or entity_id,
            description=self.descriptions.get(index) or None,
            types=tuple(sorted(self.types.get(index, ()))),
            images=tuple(self.images.get(index, ())),
        )

    def _build_relation(self, relation_id: str) -> Relation:
        name = self.relation_names.get(relation_id) or relation_id
        return Relation(relation_id, name, undirected=relation_id in self.undirected_relations)

    def _describe_duplicates(self, is_duplicate: NDArray[np.bool]) -> list[str]:
        """Return one warning for each file that has duplicates. `is_duplicate` covers all batches."""
        duplicate_counts = Counter[str]()
        first_messages: dict[str, str] = {}
        start = 0
        for batch in self._batches:
            indices = np.flatnonzero(is_duplicate[start : start + len(batch.facts)])
            start += len(batch.facts)
            if not len(indices) or not batch.file:
                continue
            duplicate_counts[batch.file] += len(indices)
            if len(batch.lines):
                message = f"{batch.file}, line {batch.lines[indices[0]]}: this fact was given before"
            else:
                message = f"{batch.file} repeats facts"
            first_messages.setdefault(batch.file, message)
        return [
            f"{first_messages[file]}. Repeats there: {count:,}. "
            "Each fact counts once, in the split where it came first."
            for file, count in duplicate_counts.items()
        ]

    def _merge_properties(self, first_indices: IntArray, inverse: IntArray) -> FactProperties:
        """Return the properties of the distinct facts. A duplicated fact joins the values of all its rows with "|"."""
        properties = {}
        duplicated_rows = np.flatnonzero(np.bincount(inverse)[inverse] > 1)
        for name in dict.fromkeys(name for batch in self._batches for name in batch.properties):
            column = np.concatenate(
                [np.array(batch.properties.get(name) or [""] * len(batch.facts), object) for batch in self._batches]
            )
            values_by_fact = defaultdict(set)
            for fact_index, value in zip(inverse[duplicated_rows].tolist(), column[duplicated_rows], strict=True):
                values_by_fact[fact_index].add(value)
            properties[name] = column[first_indices]
            for fact_index, values in values_by_fact.items():
                properties[name][fact_index] = "|".join(sorted(values - {""}))
        return properties
