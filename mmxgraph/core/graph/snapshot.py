"""The state of a graph at its last load, attach or synchronization, against which changes in Neo4j are detected."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmxgraph.core.graph.knowledge_graph import SPLIT_COLUMN, UNASSIGNED, IntArray, KnowledgeGraph
from mmxgraph.core.graph.triples import Entity, Relation, TripleCodec
from mmxgraph.core.utils.files import atomic_write

ABSENT = -1  # the index or key of something that a graph lacks
READ_ERRORS = (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile)

# The checksum input of each entity attribute, in the order of the stored columns.
_ATTRIBUTE_ENCODERS: dict[str, Callable[[Entity], str]] = {
    "text": lambda entity: entity.text,
    "types": lambda entity: "\0".join(entity.types),
    "images": lambda entity: "\0".join(entity.images),
}
ATTRIBUTES = tuple(_ATTRIBUTE_ENCODERS)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A graph's ids, relations and facts, with checksums in place of the entities' attributes."""

    entity_ids: list[str]
    relations: list[Relation]
    facts: IntArray  # as in `KnowledgeGraph`
    checksums: NDArray[np.uint32]  # shape: (num_entities, len(ATTRIBUTES))

    @staticmethod
    def from_graph(graph: KnowledgeGraph) -> Snapshot:
        columns = [[_compute_checksum(entity, attribute) for entity in graph.entities] for attribute in ATTRIBUTES]
        entity_ids = [entity.id for entity in graph.entities]
        return Snapshot(entity_ids, graph.relations, graph.facts, np.array(columns, np.uint32).T)

    @staticmethod
    def read(path: Path) -> Snapshot | None:
        """Read a snapshot file, or return None if it is missing or corrupted."""
        try:
            with np.load(path) as arrays:
                entity_ids, relations = _decode_vocabulary(arrays["vocabulary"].tobytes())
                return Snapshot(entity_ids, relations, arrays["facts"].astype(np.int64), arrays["checksums"])
        except READ_ERRORS:
            return None

    def write(self, path: Path) -> None:
        vocabulary = np.frombuffer(self._encoded_vocabulary, np.uint8)
        with atomic_write(path) as temporary_path:
            np.savez(temporary_path, vocabulary=vocabulary, facts=self.facts.astype(np.int32), checksums=self.checksums)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self._encoded_vocabulary + self.facts.tobytes() + self.checksums.tobytes()).hexdigest()

    @property
    def codec(self) -> TripleCodec:
        return TripleCodec(len(self.entity_ids), len(self.relations))

    @cached_property
    def keys(self) -> IntArray:
        return encode_facts(self.facts, self.codec, self.relations)

    @cached_property
    def entity_indices(self) -> dict[str, int]:
        return {entity_id: index for index, entity_id in enumerate(self.entity_ids)}

    def has_same_attribute(self, entity_id: str, entity: Entity, attribute: str) -> bool:
        """Return whether `entity` has the value of `attribute` that `entity_id` has in this snapshot."""
        index = self.entity_indices.get(entity_id)
        if index is None:
            return False
        return int(self.checksums[index, ATTRIBUTES.index(attribute)]) == _compute_checksum(entity, attribute)

    def map_entities(self, graph: KnowledgeGraph, previous_ids: Mapping[str, str] | None = None) -> IntArray:
        """Return the snapshot index of each entity of `graph`, or `ABSENT`.

        `previous_ids` maps the ids of `graph` to the ids in this snapshot. None means that no id has changed.
        """
        ids = (entity.id if previous_ids is None else previous_ids.get(entity.id, "") for entity in graph.entities)
        return np.array([self.entity_indices.get(entity_id, ABSENT) for entity_id in ids], np.int64)

    def map_facts(self, graph: KnowledgeGraph, entity_indices: IntArray) -> IntArray:
        """Return the snapshot key of each fact of `graph`, or `ABSENT`. `entity_indices` is from `map_entities`."""
        index_by_id = {relation.id: index for index, relation in enumerate(self.relations)}
        relation_indices = np.array([index_by_id.get(relation.id, ABSENT) for relation in graph.relations], np.int64)
        return translate_facts(graph.facts, entity_indices, relation_indices, self.codec, self.relations)

    def find_splits(self, graph: KnowledgeGraph, previous_ids: Mapping[str, str] | None) -> IntArray:
        """Return the split that each fact of `graph` has in this snapshot, or `UNASSIGNED`."""
        keys = self.map_facts(graph, self.map_entities(graph, previous_ids))
        splits = np.append(self.facts[:, SPLIT_COLUMN], UNASSIGNED)  # the index ABSENT selects the last element
        return np.asarray(splits[find_keys(self.keys, keys)])

    @cached_property
    def _encoded_vocabulary(self) -> bytes:
        relations = [[relation.id, relation.name, relation.undirected] for relation in self.relations]
        return json.dumps([self.entity_ids, relations]).encode()


def get_snapshot_path(directory: Path, fingerprint: str) -> Path:
    return directory / f"{fingerprint}.npz"


def encode_facts(facts: IntArray, codec: TripleCodec, relations: list[Relation]) -> IntArray:
    """Return the key of each row of `facts`. Both directions of an undirected fact have the same key."""
    heads, relation_indices, tails = facts.T[:SPLIT_COLUMN]
    is_undirected = np.array([relation.undirected for relation in relations], bool)[relation_indices]
    keys: IntArray = np.where(
        is_undirected & (heads > tails),
        codec.encode(tails, relation_indices, heads),
        codec.encode(heads, relation_indices, tails),
    )
    return keys


def translate_facts(
    facts: IntArray, entity_indices: IntArray, relation_indices: IntArray, codec: TripleCodec, relations: list[Relation]
) -> IntArray:
    """Return the keys of `facts` in another graph, or `ABSENT` where that graph lacks an endpoint or the relation.

    `entity_indices` and `relation_indices` map indices into the other graph, which has `codec` and `relations`.
    """
    triples = np.stack([entity_indices[facts[:, 0]], relation_indices[facts[:, 1]], entity_indices[facts[:, 2]]], 1)
    return np.where((triples == ABSENT).any(1), ABSENT, encode_facts(triples, codec, relations))


def find_keys(distinct_keys: IntArray, keys: IntArray) -> IntArray:
    """Return the index in `distinct_keys` of each of `keys`, or `ABSENT`."""
    order = np.append(distinct_keys.argsort(), ABSENT)
    indices = order[np.searchsorted(distinct_keys[order[:-1]], keys)]
    return np.asarray(np.where(np.append(distinct_keys, ABSENT)[indices] == keys, indices, ABSENT))


def _compute_checksum(entity: Entity, attribute: str) -> int:
    return zlib.crc32(_ATTRIBUTE_ENCODERS[attribute](entity).encode())


def _decode_vocabulary(content: bytes) -> tuple[list[str], list[Relation]]:
    entity_ids, relations = json.loads(content)
    return entity_ids, [Relation(relation_id, name, undirected) for relation_id, name, undirected in relations]
