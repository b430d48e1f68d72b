"""The Neo4j implementations of `GraphBackend`."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import batched
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmxgraph.core.errors import DataFormatError
from mmxgraph.core.graph.changes import GraphChanges
from mmxgraph.core.graph.fact_arrays import add_symmetric_facts, select_incident_facts, select_splits
from mmxgraph.core.graph.knowledge_graph import IntArray
from mmxgraph.core.graph.metadata import GraphMetadata
from mmxgraph.core.graph.snapshot import Snapshot
from mmxgraph.core.graph.triples import ANY_TYPE, SPLITS, Entity, Fact, Modality, Split, TripleCodec, invert_relation
from mmxgraph.core.graph.vocabulary import LabelIndex, Vocabulary, resolve_type_name
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.utils.formatting import format_cell
from mmxgraph.storage.client import NUM_READ_THREADS, Neo4jClient, Record
from mmxgraph.storage.graph.codec import decode_entity
from mmxgraph.storage.graph.embeddings import read_embeddings
from mmxgraph.storage.graph.metadata import create_concurrent_change_error, read_metadata

MAX_PROPERTY_LENGTH = 1_000  # characters of one fact property in an explanation


def read_entity_labels(client: Neo4jClient) -> LabelIndex:
    return LabelIndex("entity", **client.run_read("entity_names")[0])


def read_relation_labels(client: Neo4jClient) -> LabelIndex:
    return LabelIndex("relation", **client.run_read("relation_names")[0])


@dataclass(eq=False)
class Neo4jGraphBackend(ABC):
    """Indices and facts are those of the snapshot, from which the graph in Neo4j differs by `changes`."""

    client: Neo4jClient
    metadata: GraphMetadata
    snapshot_path: Path
    changes: GraphChanges
    scaling: ScalingConfig
    source: Neo4jClient | None = None  # the user's database, if one is attached and reachable

    @property
    @abstractmethod
    def can_stream(self) -> bool:
        """Whether Neo4j holds exactly the snapshot's facts, with their splits."""

    @abstractmethod
    def get_warnings(self) -> list[str]: ...

    @abstractmethod
    def select_visible_properties(self, properties: Mapping[str, str]) -> dict[str, str]:
        """Return those of the fact properties in a stored explanation that may be shown now."""

    @abstractmethod
    def _read_property_records(self, facts: list[Record]) -> list[Record]:
        """Return records as fact_properties.cypher does."""

    @cached_property
    def vocabulary(self) -> Vocabulary:
        entities = read_entity_labels(self.client)
        relations = read_relation_labels(self.client)
        if not self.changes or (len(entities) == self.metadata.num_entities and not self.snapshot_path.exists()):
            return Vocabulary(entities, relations)
        snapshot = self._read_snapshot()
        current_names = dict(zip(entities.ids, entities.names, strict=True))
        entity_names = [format_cell(current_names.get(entity_id, entity_id)) for entity_id in snapshot.entity_ids]
        relation_ids = [relation.id for relation in snapshot.relations]
        relation_names = [relation.name for relation in snapshot.relations]
        return Vocabulary(
            LabelIndex("entity", snapshot.entity_ids, entity_names),
            LabelIndex("relation", relation_ids, relation_names),
        )

    def extend_vocabulary(self, entity_ids: Iterable[str], relation_ids: Iterable[str]) -> Vocabulary:
        """Return the vocabulary, extended by those of the ids that have left the graph."""
        read_retired_names = cache(lambda: self.client.run_read("retired_names")[0])  # scans all entities

        def extend_labels(labels: LabelIndex, ids: Iterable[str], column: str) -> LabelIndex:
            if not (missing_ids := sorted(set(ids) - labels.index_by_id.keys())):
                return labels
            retired_names = dict(read_retired_names()[column])
            missing_names = [retired_names.get(id_, id_) for id_ in missing_ids]
            return LabelIndex(labels.noun, [*labels.ids, *missing_ids], [*labels.names, *missing_names])

        return Vocabulary(
            extend_labels(self.vocabulary.entities, entity_ids, "entities"),
            extend_labels(self.vocabulary.relations, relation_ids, "relations"),
        )

    def read_entities(self, indices: Sequence[int]) -> list[Entity]:
        records = self.client.run_read("entities", indices=list(indices))
        return [self._decode_entity(record) for record in records]

    def resolve_type(self, name: str) -> str:
        if name == ANY_TYPE:  # needs no query
            return name
        return resolve_type_name(self._types, name)

    def read_type_members(self, type_name: str | None = None) -> dict[str, list[int]]:
        if type_name is not None:
            return {type_name: self.client.run_read("members_of_type", type=type_name)[0]["indices"]}
        return {record["type"]: record["indices"] for record in self.client.run_read("type_members")}

    def read_facts(self, splits: Sequence[Split]) -> IntArray:
        facts = select_splits(self._read_snapshot().facts, splits)
        return add_symmetric_facts(facts, self.metadata.undirected_relations)

    def read_incident_facts(self, entities: Sequence[int]) -> IntArray:
        if not self.can_stream:
            return select_incident_facts(self.read_facts(["train"]), entities)
        facts = self._read_concurrently(
            lambda indices: self._decode_facts(self.client.run_read("incident_facts", indices=indices)),
            list(batched(entities, self.scaling.entity_read_batch_size, strict=False)) or [()],
        )
        heads, relations, tails, _ = facts.T
        codec = TripleCodec(self.metadata.num_entities, len(self.vocabulary.relations))
        _, first_indices = np.unique(codec.encode(heads, relations, tails), return_index=True)
        return facts[first_indices]

    def read_query_facts(self, queries: Iterable[Sequence[int]], splits: Sequence[Split]) -> IntArray:
        relation_ids = self.vocabulary.relations.ids
        relations_by_anchor: dict[int, dict[str, list[str]]] = defaultdict(lambda: {"outgoing": [], "incoming": []})
        for anchor, relation in queries:
            forward_relation = relation % len(relation_ids)
            is_undirected = forward_relation in self.metadata.undirected_relations
            if is_undirected or relation == forward_relation:
                relations_by_anchor[anchor]["outgoing"].append(relation_ids[forward_relation])
            if is_undirected or relation != forward_relation:
                relations_by_anchor[anchor]["incoming"].append(relation_ids[forward_relation])
        anchors = [{"index": anchor, **relations} for anchor, relations in relations_by_anchor.items()]
        return self._decode_facts(self.client.run_read("query_facts", anchors=anchors, splits=list(splits)))

    def read_query_counts(self) -> IntArray:
        num_entities = self.metadata.num_entities
        num_relations = len(self.vocabulary.relations)
        # Each query reads one range of entity indices, which bounds the server's memory.
        batch_size = max(1, num_entities * self.scaling.query_count_batch_size // max(self.metadata.num_facts, 1))

        def read_range(start: int) -> IntArray:
            blocks = []
            for record in self.client.run_read(
                "query_counts", start=start, stop=start + batch_size, undirected=self._undirected_relation_ids
            ):
                relation = self._get_relation_index(record["relation"])
                if record["is_incoming"]:
                    relation = invert_relation(relation, num_relations)
                blocks.append((record["indices"], relation, record["counts"]))
            return _stack_blocks(blocks, num_columns=3)

        counts = self._read_concurrently(read_range, range(0, num_entities, batch_size))
        # An undirected fact was counted as outgoing at both endpoints, and also answers their reciprocal queries.
        reciprocal_counts = counts[np.isin(counts[:, 1], self.metadata.undirected_relations)]
        reciprocal_counts[:, 1] = invert_relation(reciprocal_counts[:, 1], num_relations)
        return np.concatenate([counts, reciprocal_counts])

    def read_embeddings(self, modality: Modality, indices: Sequence[int]) -> NDArray[np.float32]:
        return read_embeddings(self.client, self.metadata, modality, indices)

    def read_fact_properties(self, facts: Sequence[Fact]) -> list[dict[str, str]]:
        requests = []
        for position, (head, relation, tail) in enumerate(facts):
            requests.append({"position": position, "head": head, "relation": relation, "tail": tail})
            if relation in self._undirected_relation_ids:
                requests.append({"position": position, "head": tail, "relation": relation, "tail": head})
        # Parallel relationships can give a property several values.
        values: list[dict[str, set[str]]] = [defaultdict(set) for _ in facts]
        for record in self._read_property_records(requests) if requests else []:
            for key, value in record["properties"].items():
                if text := format_cell(value):
                    values[record["position"]][key].add(_truncate_property(text))
        return [{key: format_cell(sorted(texts[key])) for key in sorted(texts)} for texts in values]

    def _describe_changes(self, event: str) -> list[str]:
        """Return a warning if the graph has changed since `event`, which is "loaded" or "attached"."""
        if not self.changes:
            return []
        return [
            f"The graph has changed since it was {event} or last trained on ({'; '.join(self.changes.summary)}). "
            "Models, metrics and explanations are stale: they describe the earlier graph. Run `mmxgraph train`."
        ]

    def _decode_entity(self, record: Record) -> Entity:
        return decode_entity(record)

    def _decode_facts(self, records: list[Record]) -> IntArray:
        blocks = [
            (
                record["heads"],
                self._get_relation_index(record["relation"]),
                record["tails"],
                SPLITS.index(record["split"]),
            )
            for record in records
        ]
        return add_symmetric_facts(_stack_blocks(blocks, num_columns=4), self.metadata.undirected_relations)

    def _read_concurrently[Batch](self, read_batch: Callable[[Batch], IntArray], batches: Iterable[Batch]) -> IntArray:
        _ = self.vocabulary  # cached first, or each thread would read it
        with ThreadPoolExecutor(NUM_READ_THREADS) as pool:
            return np.concatenate(list(pool.map(read_batch, batches)))

    def _get_relation_index(self, relation_id: str) -> int:
        if (index := self.vocabulary.relations.index_by_id.get(relation_id)) is None:
            raise create_concurrent_change_error()
        return index

    def _read_snapshot(self) -> Snapshot:
        if snapshot := Snapshot.read(self.snapshot_path):
            return snapshot
        if read_metadata(self.client, self.metadata.workspace_id) != self.metadata:
            raise create_concurrent_change_error()
        raise DataFormatError(
            f"{self.snapshot_path} is missing or damaged.", hint="Delete it, and run `mmxgraph train`."
        )

    @cached_property
    def _types(self) -> LabelIndex:
        types = self.client.run_read("entity_types")[0]["types"]
        return LabelIndex("type", types, types)

    @cached_property
    def _undirected_relation_ids(self) -> list[str]:
        return [self.vocabulary.relations.ids[index] for index in self.metadata.undirected_relations]


class LoadedGraphBackend(Neo4jGraphBackend):
    """A graph that was loaded from files, whose nodes and relationships the user may edit."""

    @property
    def can_stream(self) -> bool:
        return not (self.changes or self.changes.prevents_streaming)

    def get_warnings(self) -> list[str]:
        return self._describe_changes("loaded")

    def select_visible_properties(self, properties: Mapping[str, str]) -> dict[str, str]:
        return dict(properties)

    def _read_property_records(self, facts: list[Record]) -> list[Record]:
        return self.client.run_read("fact_properties", facts=facts) if self.metadata.has_fact_properties else []

    def _decode_entity(self, record: Record) -> Entity:
        """Omit the image paths of an edited entity, which have not been validated."""
        entity = decode_entity(record)
        return replace(entity, images=()) if record["index"] in self._edited_entities else entity

    @cached_property
    def _edited_entities(self) -> frozenset[int]:
        return frozenset(self.changes.edited_entities)


def _stack_blocks(blocks: Iterable[tuple[list[int] | int, ...]], num_columns: int) -> IntArray:
    """Concatenate blocks of columns into the shape `(num_rows, num_columns)`. A scalar fills its column."""
    arrays = [np.stack(np.broadcast_arrays(*columns), axis=1) for columns in blocks]
    return np.concatenate([np.empty((0, num_columns), np.int64), *arrays])


def _truncate_property(text: str) -> str:
    return text if len(text) <= MAX_PROPERTY_LENGTH else f"{text[:MAX_PROPERTY_LENGTH]}…"
