"""The indexes, constraints and tokens that mmxgraph creates."""

import re
from typing import NamedTuple

from mmxgraph.core.graph.metadata import GraphOrigin
from mmxgraph.storage.client import Neo4jClient
from mmxgraph.storage.property_prefix import prefix_query
from mmxgraph.storage.queries import load_queries
from mmxgraph.storage.tokens import LABELS, RELATIONSHIP_TYPES


class SchemaObject(NamedTuple):
    type: str  # INDEX or CONSTRAINT
    name: str
    cypher: str


def get_schema_names(origin: GraphOrigin) -> list[str]:
    return [schema_object.name for schema_object in _load_schema(origin)]


def create_schema(client: Neo4jClient, origin: GraphOrigin) -> None:
    """Create the missing indexes, constraints and tokens, with the client's property prefix."""
    indexed_keys = {index["name"]: index["properties"][0] for index in client.run_leader_read("indexes")}
    for object_type, name, unprefixed_cypher in _load_schema(origin):
        cypher = prefix_query(unprefixed_cypher, client.property_prefix)
        if name in indexed_keys:
            if f".{indexed_keys[name]}" in cypher:
                continue
            client.run_schema_command(f"DROP {object_type} {name}")  # it indexes the key with another prefix
        client.run_schema_command(cypher)
    client.run_write("create_tokens", labels=LABELS, types=RELATIONSHIP_TYPES, keys=client.property_keys)


def drop_schema(client: Neo4jClient, origin: GraphOrigin) -> None:
    for schema_object in _load_schema(origin):
        client.run_schema_command(f"DROP {schema_object.type} {schema_object.name} IF EXISTS")


def list_user_schema(client: Neo4jClient) -> list[str]:
    """Return the names of the indexes and constraints that mmxgraph did not create."""
    records = client.run_leader_read("indexes") + client.run_leader_read("constraint_names")
    reserved_names = {name for origin in GraphOrigin for name in get_schema_names(origin)}
    return sorted({record["name"] for record in records} - reserved_names)


def _load_schema(origin: GraphOrigin) -> list[SchemaObject]:
    # In a shared database the label Entity may be the user's, so it gets no constraint.
    excluded_file = "entity_label_id" if origin.shares_database else "entity_node"
    return [
        SchemaObject(object_type, name, cypher)
        for file_name, cypher in load_queries("schema").items()
        if file_name != excluded_file
        for object_type, name in re.findall(r"^CREATE (\w+) (\w+)", cypher, re.MULTILINE)
    ]
