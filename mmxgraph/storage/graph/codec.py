"""The properties of MmxEntity and MmxRelation nodes."""

import msgspec

from mmxgraph.core.graph.knowledge_graph import KnowledgeGraph
from mmxgraph.core.graph.triples import Entity, Modality, Relation
from mmxgraph.core.utils.formatting import format_cell
from mmxgraph.storage.client import Record

EMBEDDED_MODALITIES: tuple[Modality, ...] = ("text", "image")


class EntityRecord(msgspec.Struct, frozen=True):
    """One entity node. The user may have edited it, so its properties can be null or of any type."""

    properties: Record  # without the embeddings
    has_text_embedding: bool
    has_image_embedding: bool
    node_id: int  # Neo4j's internal id
    labels: list[str] | None  # only of a node without an index: the user has created it, or it has left the graph

    @property
    def id(self) -> str:
        return self.properties["id"]  # type: ignore[no-any-return]

    @property
    def index(self) -> int | None:
        return self.properties["row"]  # type: ignore[no-any-return]

    @property
    def image_digest(self) -> str | None:
        return self.properties["picture_digest"]  # type: ignore[no-any-return]

    @property
    def is_user_created(self) -> bool:
        """Whether the node still lacks mmxgraph's label."""
        return self.labels is not None and "MmxEntity" not in self.labels

    def has_embedding(self, modality: Modality) -> bool:
        return self.has_text_embedding if modality == "text" else self.has_image_embedding

    def to_entity(self) -> Entity:
        return decode_entity(self.properties)


def get_embedding_key(modality: Modality, property_prefix: str = "") -> str:
    return f"{property_prefix}{modality}_embedding"


def encode_entity(graph: KnowledgeGraph, index: int) -> Record:
    """Return the properties of an entity's node, without embeddings. None removes a stored property."""
    entity = graph.entities[index]
    properties = {
        "id": entity.id,
        "name": entity.name or None,
        "description": entity.description or None,
        "types": list(entity.types) or None,
        "images": list(entity.images) or None,
        "row": index,
        "picture_digest": graph.image_digests[index],
    }
    return properties | graph.source_nodes[index] if graph.source_nodes else properties


def encode_source_node(element_id: str, key_property: str, key_value: object) -> Record:
    """Return the properties by which a proxy node refers to the user's node."""
    return {"node": element_id, "key": key_property, "value": key_value}


def decode_entity(properties: Record) -> Entity:
    """Decode an entity, converting values to text, since the user may have set them to other types."""
    entity_id = format_cell(properties["id"])
    return Entity(
        id=entity_id,
        name=format_cell(properties["name"]) or entity_id,
        description=format_cell(properties["description"]) or None,
        types=tuple(map(format_cell, wrap_in_list(properties["types"]))),
        images=tuple(map(format_cell, wrap_in_list(properties["images"]))),
    )


def encode_relation(relation: Relation, index: int, relationship_type: str) -> Record:
    return {
        "id": relation.id,
        "name": relation.name,
        "undirected": relation.undirected,
        "row": index,
        "type": relationship_type,
    }


def decode_relation(properties: Record) -> Relation:
    return Relation(
        id=properties["id"],
        name=format_cell(properties.get("name")) or properties["id"],
        undirected=bool(properties.get("undirected")),
    )


def wrap_in_list(value: object) -> list[object]:
    """Return a property value as a list, which is empty for null."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
