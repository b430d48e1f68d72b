"""Counts of what a database holds, and checks for data that mmxgraph did not write."""

from collections.abc import Sequence
from dataclasses import dataclass

from mmxgraph.core.errors import WorkspaceStateError
from mmxgraph.core.graph.metadata import GraphOrigin
from mmxgraph.core.graph.triples import Modality
from mmxgraph.storage.client import Neo4jClient


@dataclass(frozen=True)
class StoredCounts:
    num_entities: int
    num_relations: int
    num_descriptions: int  # entities with a description
    num_images: int  # entities with at least one image
    num_explanations: int
    num_reviews: int
    num_embeddings: dict[Modality, int]


def read_counts(client: Neo4jClient) -> StoredCounts:
    return StoredCounts(**client.run_read("graph_counts")[0])


def has_nodes(client: Neo4jClient) -> bool:
    return bool(client.run_leader_read("any_node"))


def has_user_data(client: Neo4jClient) -> bool:
    """Return whether there is a review, or a node, label, node property or relationship of the user's."""
    return bool(client.run_read("has_user_data", keys=client.property_keys)[0]["has_user_data"])


def check_no_foreign_data(client: Neo4jClient, *, is_owned: bool) -> None:
    """Refuse a database with data that this workspace did not write, which is any node unless it `is_owned`."""
    if records := client.run_leader_read("foreign_data" if is_owned else "any_node"):
        raise WorkspaceStateError(
            f"The database holds {records[0]['element_type']} that this workspace did not write, so nothing was "
            "loaded.",
            hint="To use that graph, run `mmxgraph attach`. Otherwise point NEO4J_URI at an empty database, or unset "
            "it.",
        )


def find_user_relationship(client: Neo4jClient, origin: GraphOrigin) -> str | None:
    """Return the type of a relationship of the user's that would be lost with mmxgraph's nodes."""
    records = client.run_source_read("user_relationship", has_facts=origin.stores_facts)
    return records[0]["type"] if records else None


def find_reserved_name(source: Neo4jClient) -> str | None:
    """Return one of mmxgraph's labels that is in use in the user's database."""
    records = source.run_source_read("reserved_label")
    return records[0]["label"] if records else None


def find_missing_relationship_keys(source: Neo4jClient, keys: Sequence[str]) -> list[str]:
    """Return the property keys in `keys` that none of the user's relationships has."""
    return list(source.run_source_read("missing_relationship_keys", keys=keys)[0]["keys"])
