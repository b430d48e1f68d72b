"""A FAISS index of one modality's embeddings, cached in a file that can be rebuilt from the graph."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import faiss
import numpy as np
from numpy.typing import NDArray

from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.metadata import GraphMetadata
from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.utils.files import atomic_write
from mmxgraph.core.utils.progress import track_progress


class EmbeddingIndex:
    """A flat CPU index. Approximate and GPU indexes are unreliable when the search is limited to few candidates."""

    def __init__(self, index: faiss.Index) -> None:
        self._index = index

    @classmethod
    def build(
        cls,
        directory: Path,
        metadata: GraphMetadata,
        modality: Modality,
        entities: Sequence[int],
        embeddings: NDArray[np.float32],
    ) -> EmbeddingIndex:
        """Index `embeddings`, shape `(len(entities), feature_dim)`, unless the cached file is valid."""
        path = _get_index_path(directory, metadata, modality)
        return cls(load_or_build_index(path, lambda: _build_flat_index(entities, embeddings)))

    @classmethod
    def open(cls, directory: Path, graph: GraphBackend, modality: Modality) -> EmbeddingIndex:
        """Load the cached file, or rebuild it from the embeddings of `graph`."""

        def build_from_graph() -> faiss.Index:
            with track_progress(f"Indexing {modality} embeddings"):
                embeddings = graph.read_embeddings(modality, range(graph.metadata.num_entities))
                entities = np.flatnonzero(embeddings.any(1))
                return _build_flat_index(entities.tolist(), embeddings[entities])

        return cls(load_or_build_index(_get_index_path(directory, graph.metadata, modality), build_from_graph))

    def find_nearest(self, entity: int, candidates: Sequence[int], k: int) -> list[int]:
        """Return up to `k` candidates by descending similarity to `entity`, or none if it has no embedding."""
        try:
            query = np.asarray(self._index.reconstruct(entity))
        except RuntimeError:
            return []
        return list(self.search(query, candidates, k))

    def search(self, query: NDArray[np.float32], candidates: Sequence[int] | None, k: int) -> dict[int, float]:
        """Return the cosine similarities of the `k` nearest candidates, descending. None searches all entities."""
        selector = None if candidates is None else faiss.IDSelectorBatch(np.array(candidates, np.int64))
        parameters = faiss.SearchParameters(sel=selector)  # type: ignore[call-arg]
        (cosines,), (entities,) = self._index.search(query[None], min(k, self._index.ntotal), params=parameters)
        return {int(entity): float(cosine) for entity, cosine in zip(entities, cosines, strict=True) if entity >= 0}


def load_or_build_index(path: Path, build_index: Callable[[], faiss.Index]) -> faiss.Index:
    """Read the index at `path`. If the file is missing or corrupted, build the index and write it there."""
    with suppress(RuntimeError):
        return faiss.read_index(str(path))
    index = build_index()
    # FAISS's file writer would hide the cause of a failed write.
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))  # type: ignore[attr-defined]
    return index


def _build_flat_index(entities: Sequence[int], embeddings: NDArray[np.float32]) -> faiss.Index:
    index = faiss.IndexIDMap2(faiss.IndexFlatIP(embeddings.shape[1]))
    index.add_with_ids(embeddings, np.array(entities, np.int64))
    return index


def _get_index_path(directory: Path, metadata: GraphMetadata, modality: Modality) -> Path:
    key = f"{metadata.fingerprint} {metadata.encoders[modality].vector_space}"
    return directory / f"{modality}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.faiss"
