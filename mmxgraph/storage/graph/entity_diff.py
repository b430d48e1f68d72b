"""The difference between a graph's entities and the stored entity nodes."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import batched

from mmxgraph.core.graph.knowledge_graph import KnowledgeGraph
from mmxgraph.core.graph.metadata import GraphMetadata
from mmxgraph.core.graph.snapshot import Snapshot
from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.storage.client import Neo4jClient, Record
from mmxgraph.storage.graph.codec import EMBEDDED_MODALITIES, EntityRecord, encode_entity, get_embedding_key
from mmxgraph.storage.graph.identifiers import assign_identifiers
from mmxgraph.storage.graph.writer import NODE_BATCH_SIZE


class EntityDiff:
    """Decides which nodes must be written and which stored embeddings stay valid.

    Args:
        metadata: Of `graph`. Only the stored embeddings of its `encoders` can stay.
        records: The stored entity nodes.
        stored_ids: Maps the entity ids of `graph` to the ids of the same entities in `records`.
        snapshot: Identifies the texts that were encoded, since the user may have edited the stored ones.
    """

    def __init__(
        self,
        graph: KnowledgeGraph,
        metadata: GraphMetadata,
        records: Sequence[EntityRecord] = (),
        stored_ids: Mapping[str, str] = {},
        snapshot: Snapshot | None = None,
    ) -> None:
        self._graph = graph
        self._metadata = metadata
        self._records = {record.id: record for record in records}
        self._stored_ids = stored_ids
        self._snapshot = snapshot

    @property
    def has_changes(self) -> bool:
        return bool(self._updates) or any(
            record.index is not None or record.properties["description"] for record in self._surplus_records
        )

    @property
    def keeps_any_embedding(self) -> bool:
        indices = range(len(self._graph.entities))
        return any(self._keeps_embedding(index, modality) for modality in self._metadata.encoders for index in indices)

    def find_unencoded(self) -> dict[Modality, list[int]]:
        """Return the indices of the entities that need an embedding."""
        return {
            modality: [index for index in self._find_encodable(modality) if not self._keeps_embedding(index, modality)]
            for modality in EMBEDDED_MODALITIES
        }

    def find_encoded_sample(self, modality: Modality) -> tuple[int, int] | None:
        """Return the new and the stored index of an entity whose embedding stays and can be computed again."""
        for index in self._find_encodable(modality):
            record = self._get_record(index)
            if record is None or record.index is None or not self._keeps_embedding(index, modality):
                continue
            images = self._graph.entities[index].images if modality == "image" else ()
            if all((self._graph.image_directory / image).is_file() for image in images):
                return index, record.index
        return None

    def get_labels(self, index: int) -> list[str]:
        """Return the labels of an entity's node, besides MmxEntity."""
        return self._select_labels(self._graph.entities[index].types, self._type_labels)

    def write(self, client: Neo4jClient) -> None:
        """Write the difference.

        An outdated embedding is removed in the transaction that changes its input, so a rerun after an interruption
        finds every entity that needs encoding.
        """
        new_node_ids = [record.node_id for record in self._records.values() if record.is_user_created]
        for node_ids in batched(new_node_ids, NODE_BATCH_SIZE, strict=False):
            client.run_write("adopt_entities", node_ids=node_ids)
        for entities in batched(map(self._encode_retirement, self._surplus_records), NODE_BATCH_SIZE, strict=False):
            client.run_write("retire_entities", entities=entities, keys=client.property_keys)
        self._rename_entities(client)

        # Indices are unique at all times, so the entities that move lose theirs first.
        updates: list[Record] = [
            {"labels": [], "removed_labels": [], "properties": {"id": self._graph.entities[index].id, "row": None}}
            for index in self._updates
            if (record := self._get_record(index)) and record.index not in (None, index)
        ]
        updates += self._updates.values()
        with track_progress("Writing entities", len(updates)) as advance:
            for entities in batched(updates, NODE_BATCH_SIZE, strict=False):
                client.run_write("merge_entities", entities=entities)
                advance(len(entities))
        if self._records:
            client.run_write("update_explanation_entity_ids")

    def _find_encodable(self, modality: Modality) -> list[int]:
        if features := self._graph.features.get(modality):
            return features.entity_indices
        if (encoder := self._metadata.encoders.get(modality)) and encoder.is_precomputed:
            return []
        return self._graph.find_entities_with(modality)

    def _keeps_embedding(self, index: int, modality: Modality) -> bool:
        record = self._get_record(index)
        if not record or not record.has_embedding(modality) or modality not in self._metadata.encoders:
            return False
        if self._metadata.encoders[modality].is_precomputed:
            return True
        entity = self._graph.entities[index]
        if modality == "image":
            has_stored_digest = entity.id in self._graph.stored_image_digests
            return has_stored_digest or record.image_digest == self._graph.image_digests[index]
        stored_entity = record.to_entity()
        if stored_entity.text != entity.text:
            return False
        if not self._metadata.origin.is_editable:
            return True
        return self._snapshot is not None and self._snapshot.has_same_attribute(stored_entity.id, entity, "text")

    @cached_property
    def _updates(self) -> dict[int, Record]:
        """The parameter of merge_entities.cypher for each entity that differs, by index."""
        updates = {}
        for index in range(len(self._graph.entities)):
            properties = encode_entity(self._graph, index)
            stored_labels = []
            if record := self._get_record(index):
                for modality in EMBEDDED_MODALITIES:
                    if record.has_embedding(modality) and not self._keeps_embedding(index, modality):
                        properties[get_embedding_key(modality)] = None
                if properties.items() <= record.properties.items():
                    continue
                stored_labels = self._get_stored_labels(record)
            labels = self.get_labels(index)
            removed_labels = sorted({label for label in stored_labels if label not in labels})
            updates[index] = {"labels": labels, "removed_labels": removed_labels, "properties": properties}
        return updates

    @cached_property
    def _surplus_records(self) -> list[EntityRecord]:
        matched_ids = set(self._stored_ids.values())
        return [record for stored_id, record in self._records.items() if stored_id not in matched_ids]

    def _encode_retirement(self, record: EntityRecord) -> Record:
        """Return the parameter of retire_entities.cypher. No copy of a name may outlive the user's node."""
        entity = record.to_entity()
        name = entity.id if self._metadata.origin.has_source_database else entity.name
        return {"id": entity.id, "name": name, "labels": self._get_stored_labels(record)}

    def _rename_entities(self, client: Neo4jClient) -> None:
        new_ids = {old_id: new_id for new_id, old_id in self._stored_ids.items() if old_id != new_id}
        current_ids = {entity.id for entity in self._graph.entities}
        for record in self._surplus_records:
            if record.id in current_ids:  # another entity has this id now
                new_id = f"{record.id} (removed)"
                while new_id in self._records or new_id in current_ids:
                    new_id += "*"
                new_ids[record.id] = new_id
        renames = [{"old_id": old_id, "new_id": new_id} for old_id, new_id in new_ids.items()]
        independent_renames = [rename for rename in renames if rename["new_id"] not in self._records]
        for batch in batched(independent_renames, NODE_BATCH_SIZE, strict=False):
            client.run_write("rename_entities", renames=batch)
        # A new id that is still in use becomes free only in the transaction that renames its current node.
        if dependent_renames := [rename for rename in renames if rename["new_id"] in self._records]:
            client.run_write("rename_entities", renames=dependent_renames)

    def _get_record(self, index: int) -> EntityRecord | None:
        stored_id = self._stored_ids.get(self._graph.entities[index].id)
        return None if stored_id is None else self._records.get(stored_id)

    def _get_stored_labels(self, record: EntityRecord) -> list[str]:
        return self._select_labels(record.to_entity().types, self._stored_type_labels)

    def _select_labels(self, types: Collection[str], type_labels: Mapping[str, str]) -> list[str]:
        if self._metadata.origin.shares_database:  # the user's queries must not match a proxy node
            return []
        return ["Entity", *(type_labels[type_name] for type_name in types)]

    @cached_property
    def _type_labels(self) -> dict[str, str]:
        return assign_identifiers(type_name for entity in self._graph.entities for type_name in entity.types)

    @cached_property
    def _stored_type_labels(self) -> dict[str, str]:
        return assign_identifiers(
            type_name for record in self._records.values() for type_name in record.to_entity().types
        )
