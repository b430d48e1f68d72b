"""A complete graph in memory, as readers produce it and storage writes it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.triples import SPLITS, Entity, Modality, Relation, TripleCodec
from mmxgraph.core.graph.twins import find_twin_groups

IntArray = NDArray[np.int64]
FactProperties = dict[str, NDArray[np.object_]]  # property name -> its text for each fact, which may be empty

SPLIT_COLUMN = 3  # of a fact array, after head, relation and tail
TRAIN = SPLITS.index("train")
UNASSIGNED = len(SPLITS)  # the split index of a fact that has no split yet


class SplitConfig(NamedTuple):
    """The options for holding out validation and test facts."""

    seed: int = 0
    hold_out: Sequence[str] = ()  # relation ids or names; empty selects all relations
    equivalent_relations: Sequence[Sequence[str]] = ()  # groups of ids of relations that have the same meaning


class Embeddings(NamedTuple):
    """The embeddings of the entities that have one modality."""

    encoder: EncoderSpec
    entity_indices: list[int]  # ascending
    vectors: NDArray[np.float32]  # shape: (len(entity_indices), encoder.dimensions)


@dataclass(frozen=True, eq=False)
class KnowledgeGraph:
    """Entities and relations, sorted by id, and the facts that refer to them by index."""

    entities: list[Entity]
    relations: list[Relation]
    facts: IntArray  # shape: (num_facts, 4) of head, relation, tail and index in SPLITS; sorted by split, then by key
    image_directory: Path
    warnings: list[str]
    fact_properties: FactProperties = field(default_factory=dict)
    features: dict[Modality, Embeddings] = field(default_factory=dict)  # precomputed embeddings in the data
    layout: str = ""  # the recipe that read the files
    source_nodes: list[dict[str, Any]] = field(default_factory=list)  # for each entity, its node in a user's database
    columns: dict[str, dict[str, str]] = field(default_factory=dict)  # fact file name -> role -> column name
    split_config: SplitConfig | None = None  # None if the data supplied the splits
    stored_image_digests: dict[str, str] = field(default_factory=dict)  # by entity id; these files are not read again
    stored_fingerprint: str = ""  # set if the graph was read from Neo4j unchanged

    @property
    def codec(self) -> TripleCodec:
        return TripleCodec(len(self.entities), len(self.relations))

    @cached_property
    def keys(self) -> IntArray:
        """The key of each fact under `codec`."""
        return np.asarray(self.codec.encode(*self.facts.T[:SPLIT_COLUMN]))

    @property
    def splits(self) -> IntArray:
        """The split index of each fact."""
        return self.facts[:, SPLIT_COLUMN]

    @property
    def split_sizes(self) -> list[int]:
        return _count_by_split(self.splits)

    @cached_property
    def twin_counts(self) -> list[int]:
        """The number of held-out facts in each split that have a twin in training."""
        groups = find_twin_groups(self.facts, self.codec)
        is_training = self.splits == TRAIN
        is_leaked = ~is_training & np.isin(groups, groups[is_training])
        return _count_by_split(self.splits[is_leaked])

    @cached_property
    def cross_split_symmetric_count(self) -> int:
        """The number of pairs of (head, relation, tail) and (tail, relation, head) that are in different splits."""
        pair_count = 0
        for split in range(1, len(SPLITS)):
            heads, relations, tails, _ = self.facts[self.splits == split].T
            symmetric_keys = self.codec.encode(tails, relations, heads)
            pair_count += int(np.isin(self.keys[self.splits < split], symmetric_keys).sum())
        return pair_count

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, independent of row order and file format."""
        return self.stored_fingerprint or _compute_fingerprint(self)

    @cached_property
    def image_digests(self) -> list[str | None]:
        """A hash of each entity's image files, or None if it has no images."""
        return [
            self.stored_image_digests.get(entity.id) or self._compute_image_digest(entity) for entity in self.entities
        ]

    @property
    def sample_fact(self) -> str:
        """One fact with names in place of ids, which lets a user notice misread columns."""
        head, relation, tail, _ = self.facts[len(self.facts) // 2]
        relation_name = self.relations[relation].name.replace("_", " ").strip()
        return f"{self.entities[head].name} → {relation_name} → {self.entities[tail].name}"

    def find_entities_with(self, modality: Modality) -> list[int]:
        """Return the indices of the entities that have an input for the encoder of `modality`."""
        return [index for index, entity in enumerate(self.entities) if entity.has_modality(modality)]

    def with_splits(self, splits: IntArray) -> KnowledgeGraph:
        """Return a copy in which fact i is in the split `splits[i]`."""
        order = np.lexsort([self.keys, splits])
        facts = np.column_stack([self.facts[:, :SPLIT_COLUMN], splits])[order]
        properties = {name: values[order] for name, values in self.fact_properties.items()}
        return replace(self, facts=facts, fact_properties=properties)

    def _compute_image_digest(self, entity: Entity) -> str | None:
        if not entity.images:
            return None
        content = b"".join((self.image_directory / image).read_bytes() for image in entity.images)
        return hashlib.sha256(content).hexdigest()[:16]


def _count_by_split(splits: IntArray) -> list[int]:
    return [int(count) for count in np.bincount(splits, minlength=len(SPLITS))]


def _compute_fingerprint(graph: KnowledgeGraph) -> str:
    """Hash the content of `graph`. Models store the result, so any change to the hash input makes them stale."""
    entities = [[entity.id, entity.name, entity.description, entity.types, entity.images] for entity in graph.entities]
    relations = [
        [relation.id, relation.name, "undirected"] if relation.undirected else [relation.id, relation.name]
        for relation in graph.relations
    ]
    keys_by_split = [graph.keys[graph.splits == split].tolist() for split in range(len(SPLITS))]
    digest = hashlib.sha256(json.dumps([entities, relations, keys_by_split]).encode())
    for entity in graph.entities:
        if entity.id in graph.stored_image_digests:
            digest.update(graph.stored_image_digests[entity.id].encode())
            continue
        for image in entity.images:
            digest.update((graph.image_directory / image).read_bytes())
    for name in sorted(graph.fact_properties):
        digest.update(json.dumps([name.casefold(), graph.fact_properties[name].tolist()]).encode())
    for modality, embeddings in sorted(graph.features.items()):
        digest.update(json.dumps([modality, embeddings.entity_indices]).encode())
        digest.update(np.ascontiguousarray(embeddings.vectors).data)
    return digest.hexdigest()
