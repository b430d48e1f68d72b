"""Listing, counting and deleting stored explanations and model nodes. These queries work in any state of the graph."""

from collections.abc import Sequence
from itertools import batched

from mmxgraph.core.utils.progress import track_progress
from mmxgraph.storage.client import Neo4jClient

DELETE_BATCH_SIZE = 500  # explanations per transaction; small enough for a server with little memory


def read_explanation_ids(client: Neo4jClient) -> list[str]:
    return list(client.run_read("explanation_ids")[0]["ids"])


def count_explanations_by_model(client: Neo4jClient) -> dict[str, int]:
    """Return the number of explanations of each model id."""
    return {record["model_id"]: record["num_explanations"] for record in client.run_read("explanation_counts")}


def find_explanation_annotations(client: Neo4jClient) -> list[str]:
    """Return the sorted labels, property keys and relationship types that the user has added to any explanation."""
    records = client.run_read("annotated_explanations", ids=read_explanation_ids(client), keys=client.property_keys)
    return sorted(
        {name for record in records for name in record["relationship_types"] + record["labels"] + record["keys"]}
    )


def delete_explanations(client: Neo4jClient, ids: Sequence[str]) -> None:
    """Delete each explanation atomically, with all its relationships."""
    with track_progress("Deleting explanations", len(ids)) as advance:
        for batch in batched(ids, DELETE_BATCH_SIZE, strict=False):
            client.run_write("delete_explanations", ids=batch)
            advance(len(batch))


def delete_model_node(client: Neo4jClient, model_id: str) -> None:
    """Delete the node of a model that has no explanations."""
    client.run_write("delete_model", model_id=model_id)
