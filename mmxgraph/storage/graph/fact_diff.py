"""The difference between a graph's facts and the stored relationships."""

import zlib
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from mmxgraph.core.graph.knowledge_graph import SPLIT_COLUMN, IntArray, KnowledgeGraph
from mmxgraph.core.graph.snapshot import ABSENT, encode_facts, find_keys, translate_facts
from mmxgraph.core.graph.triples import SPLITS
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.storage.client import Neo4jClient, Record
from mmxgraph.storage.graph.contents import StoredContents
from mmxgraph.storage.graph.identifiers import assign_property_keys


def compute_property_checksums(graph: KnowledgeGraph) -> dict[str, int]:
    """Return an order-independent checksum of the values of each fact property, by property key."""
    return {
        key: sum(map(zlib.crc32, map(str.encode, graph.fact_properties[column])))
        for column, key in assign_property_keys(graph).items()
    }


class FactDiff:
    """Matches the relationships of `contents` to the facts of `graph`.

    Args:
        stored_ids: Maps the entity ids of `graph` to the ids of the same entities in `contents`.
    """

    def __init__(
        self, graph: KnowledgeGraph, contents: StoredContents, stored_ids: Mapping[str, str], scaling: ScalingConfig
    ) -> None:
        self._graph = graph
        self._contents = contents
        self._scaling = scaling
        entity_indices = {stored_ids.get(entity.id): index for index, entity in enumerate(graph.entities)}
        relation_indices = {relation.id: index for index, relation in enumerate(graph.relations)}
        stored_keys = translate_facts(
            contents.facts,
            np.array([entity_indices.get(entity.id, ABSENT) for entity in contents.graph.entities], np.int64),
            np.array([relation_indices.get(relation.id, ABSENT) for relation in contents.graph.relations], np.int64),
            graph.codec,
            graph.relations,
        )
        # (num_relationships,): the index of each relationship's fact in `graph`, or ABSENT
        self._fact_indices = find_keys(encode_facts(graph.facts, graph.codec, graph.relations), stored_keys)

    @cached_property
    def missing_facts(self) -> IntArray:
        """The indices of the facts that have no relationship yet."""
        return np.setdiff1d(np.arange(len(self._graph.facts)), self._fact_indices)

    def find_user_properties(self, client: Neo4jClient, loaded_checksums: Mapping[str, int]) -> tuple[list[str], bool]:
        """Find the fact properties that the user has added or edited since they had `loaded_checksums`.

        Returns:
            The keys of those that a replacement would lose, and whether any fact has a property that the user added.
        """
        relationship_ids = self._contents.internal_ids[:, 0]
        deleted_ids = set(relationship_ids[self._fact_indices == ABSENT].tolist())
        overwritten_keys = set(assign_property_keys(self._graph).values())
        checksums = Counter[str]()
        lost_keys = set[str]()
        for batch in batched(relationship_ids.tolist(), self._scaling.fact_scan_batch_size, strict=False):
            (record,) = client.run_read("relationship_properties", relationship_ids=batch)
            for relationship_id, properties in zip(record["relationship_ids"], record["properties"], strict=True):
                for key, value in properties.items():
                    if value is None:
                        continue
                    checksums[key] += zlib.crc32(str(value).encode())
                    if key not in loaded_checksums and (relationship_id in deleted_ids or key in overwritten_keys):
                        lost_keys.add(key)
        if not self._contents.has_repeated_facts:  # a repeated fact would alter the checksums too
            lost_keys.update(key for key, checksum in loaded_checksums.items() if checksums[key] != checksum)
        return sorted(lost_keys), not checksums.keys() <= loaded_checksums.keys()

    def delete_surplus(self, client: Neo4jClient, *, include_new: bool) -> None:
        """Delete the relationships that are not facts of the graph; the user's new ones only with `include_new`."""
        is_surplus = (self._fact_indices == ABSENT) & (self._contents.is_complete | include_new)
        self._write(client, "delete_facts", is_surplus, lambda _: {})

    def update_properties(self, client: Neo4jClient, replaced_keys: Collection[str] | None) -> None:
        """Set `relation` and `split` where they differ.

        Args:
            replaced_keys: Unless None, these properties are removed, and the graph's fact properties are written.
        """
        graph = self._graph
        removals: Record = dict.fromkeys(replaced_keys or ())
        property_keys = {} if replaced_keys is None else assign_property_keys(graph)

        def encode_fact(index: int) -> Record:
            _, relation, _, split = graph.facts[index]
            values = {key: graph.fact_properties[column][index] or None for column, key in property_keys.items()}
            return removals | values | {"relation": graph.relations[relation].id, "split": SPLITS[split]}

        is_selected = self._fact_indices != ABSENT
        if not (removals or property_keys):
            is_moved = self._contents.facts[:, SPLIT_COLUMN] != graph.facts[self._fact_indices, SPLIT_COLUMN]
            is_selected &= is_moved | ~self._contents.is_complete
        self._write(client, "update_facts", is_selected, encode_fact)

    def _write(
        self, client: Neo4jClient, query_name: str, mask: NDArray[np.bool_], encode_fact: Callable[[int], Record]
    ) -> None:
        """Run a write query on the relationships in `mask`, with `encode_fact(fact_index)` as their properties."""
        selected = np.flatnonzero(mask)
        for start in range(0, len(selected), self._scaling.fact_write_batch_size):
            batch = selected[start : start + self._scaling.fact_write_batch_size]
            pairs = zip(self._contents.internal_ids[batch].tolist(), self._fact_indices[batch], strict=True)
            client.run_write(query_name, facts=[{"ids": ids, "properties": encode_fact(index)} for ids, index in pairs])
