"""Running a user's Cypher read-only."""

from collections.abc import Mapping
from typing import Any

from neo4j.graph import Node, Path, Relationship

from mmxgraph.storage.client import Neo4jClient, Record

EMBEDDING_KEY_SUFFIXES = ("text_embedding", "image_embedding")


def execute_user_query(client: Neo4jClient, cypher: str, parameters: Mapping[str, Any]) -> list[Record]:
    """Run `cypher` in a transaction that is never committed, and return JSON-serializable records."""
    return [_convert_to_json(record) for record in client.run_uncommitted(cypher, parameters)]


def _convert_to_json(value: Any) -> Any:
    match value:
        case Node():  # an embedding would dominate the output, so it is returned only if selected by name
            return {
                key: _convert_to_json(item) for key, item in value.items() if not key.endswith(EMBEDDING_KEY_SUFFIXES)
            }
        case Relationship():
            return {"type": value.type} | _convert_to_json(dict(value))
        case Path():
            steps = zip(value.relationships, value.nodes[1:], strict=True)
            return _convert_to_json([value.start_node, *(element for step in steps for element in step)])
        case dict():
            return {key: _convert_to_json(item) for key, item in value.items()}
        case list():
            return [_convert_to_json(item) for item in value]
        case None | bool() | int() | float() | str():
            return value
        case _:
            return str(value)
