"""The embeddings that are stored on entity nodes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmxgraph.core.graph.metadata import GraphMetadata
from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.storage.client import Neo4jClient
from mmxgraph.storage.graph.codec import get_embedding_key

READ_BATCH_SIZE = 2_000  # vectors
MAX_FLOATS_PER_WRITE = 400_000  # small enough for a server with little memory


def read_embeddings(
    client: Neo4jClient, metadata: GraphMetadata, modality: Modality, indices: Sequence[int]
) -> NDArray[np.float32]:
    """Return the shape `(len(indices), dim)`, with zeros for an entity without one. `indices` are distinct."""
    vectors = np.zeros((len(indices), metadata.encoders[modality].dimensions), np.float32)
    key = get_embedding_key(modality, client.property_prefix)
    for start in range(0, len(indices), READ_BATCH_SIZE):
        positions = {index: position for position, index in enumerate(indices[start : start + READ_BATCH_SIZE], start)}
        (record,) = client.run_read("embeddings", key=key, indices=list(positions))
        if record["indices"]:
            vectors[[positions[index] for index in record["indices"]]] = record["vectors"]
    return vectors


def write_embeddings(client: Neo4jClient, modality: Modality, indices: list[int], vectors: NDArray[np.float32]) -> None:
    """Store `vectors`, shape `(len(indices), dim)`, on the entities with these indices."""
    key = get_embedding_key(modality, client.property_prefix)
    batch_size = MAX_FLOATS_PER_WRITE // vectors.shape[1]
    with track_progress(f"Writing {modality} embeddings", len(indices)) as advance:
        for start in range(0, len(indices), batch_size):
            batch = slice(start, start + batch_size)
            client.run_write("set_embeddings", key=key, indices=indices[batch], vectors=vectors[batch].tolist())
            advance(len(indices[batch]))


def read_embedding_checksum(client: Neo4jClient, metadata: GraphMetadata) -> int:
    """Return a checksum of all embeddings, or 0 if they are on nodes that the user does not edit."""
    if not metadata.origin.is_editable:
        return 0
    checksum = 0
    for modality, encoder in metadata.encoders.items():
        probe = (np.sin(np.arange(1, encoder.dimensions + 1)) / encoder.dimensions**0.5).round(6).tolist()
        checksum += client.run_read("embedding_checksum", key=get_embedding_key(modality), probe=probe)[0]["checksum"]
    return checksum
