"""Weighted candidate samples that approximate a softmax over more entities than can be scored."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.data.embedding_index import load_or_build_index

MAX_NEIGHBORS = 2_048  # the limit of FAISS on a GPU
MAX_SUBQUANTIZERS = 256  # FAISS accumulates their codes in 16 bits.
BITS_PER_CODE = 4
MAX_QUANTIZER_TRAINING_SIZE = 4_096
ADD_BATCH_SIZE = 65_536


class CandidateSample(NamedTuple):
    entities: Tensor  # (num_candidates,), sorted
    log_weights: Tensor  # (num_candidates,): log of the number of entities that each represents


class CandidateIndex:
    """An inner-product index of the concatenated `embedding_tables`, built on first use and cached at `path`."""

    def __init__(self, embedding_tables: Sequence[Tensor], path: Path, scaling: ScalingConfig) -> None:
        self._tables = embedding_tables
        self._path = path
        self._num_entities = len(embedding_tables[0])
        embedding_dim = sum(table.shape[1] for table in embedding_tables)
        self._subvector_dim = max(2, math.ceil(embedding_dim / MAX_SUBQUANTIZERS))
        self._padded_dim = self._subvector_dim * math.ceil(embedding_dim / self._subvector_dim)

        norms = torch.stack([table.norm(dim=1) for table in embedding_tables]).norm(dim=0)
        order = norms.argsort(descending=True, stable=True)
        self._high_norm_entities = order[: scaling.high_norm_candidate_count]
        remaining = order[scaling.high_norm_candidate_count :]
        stride = max(1, len(remaining) // scaling.sampled_candidate_count)
        self._sampled_entities = remaining[stride // 2 :: stride]

    def sample_candidates(
        self, query_embeddings: Tensor, num_neighbors: int, required_entities: Tensor
    ) -> CandidateSample:
        """Return one sample for all `query_embeddings`, shape `(num_queries, embedding_dim)`.

        The high-norm entities, `required_entities` and each query's `num_neighbors` top entities have the weight 1.
        A sample stratified by norm represents all other entities.
        """
        exact_groups = [self._high_norm_entities, required_entities.to(self._high_norm_entities)]
        if num_neighbors:
            k = min(num_neighbors, MAX_NEIGHBORS, self._num_entities)
            _, neighbors = self._index.search(self._convert_to_faiss(query_embeddings), k)
            exact_groups.append(torch.from_numpy(neighbors[neighbors >= 0]).to(self._high_norm_entities))
        exact = torch.cat(exact_groups).unique()
        sampled = self._sampled_entities[~torch.isin(self._sampled_entities, exact)]
        sample_weight = (self._num_entities - len(exact)) / max(len(sampled), 1)
        entities, order = torch.cat([exact, sampled]).sort()
        return CandidateSample(entities, torch.where(order < len(exact), 1.0, sample_weight).log())

    @cached_property
    def _index(self) -> Any:
        """An exact index on a GPU, and a product-quantized fast-scan index on the CPU."""
        device = self._tables[0].device
        if device.type == "cuda" and faiss.get_num_gpus():
            resources = faiss.StandardGpuResources()
            index = faiss.index_cpu_to_gpu(resources, device.index, faiss.IndexFlatIP(self._padded_dim))
            self._add_entities(index)
            return index
        return load_or_build_index(self._path, self._build_quantized_index)

    def _build_quantized_index(self) -> Any:
        num_subquantizers = self._padded_dim // self._subvector_dim
        index = faiss.IndexPQFastScan(self._padded_dim, num_subquantizers, BITS_PER_CODE, faiss.METRIC_INNER_PRODUCT)
        index.pq.cp.min_points_per_centroid = 1  # Otherwise FAISS prints a warning.
        has_enough_samples = len(self._sampled_entities) >= 2**BITS_PER_CODE
        entities = self._sampled_entities if has_enough_samples else self._high_norm_entities
        index.train(self._get_embeddings(entities[:MAX_QUANTIZER_TRAINING_SIZE]))
        self._add_entities(index)
        return index

    def _add_entities(self, index: Any) -> None:
        with track_progress("Indexing the model's vectors", self._num_entities) as advance:
            for entities in torch.arange(self._num_entities).split(ADD_BATCH_SIZE):
                index.add(self._get_embeddings(entities))
                advance(len(entities))

    def _get_embeddings(self, entities: Tensor) -> NDArray[np.float32]:
        return self._convert_to_faiss(torch.cat([table[entities] for table in self._tables], 1))

    def _convert_to_faiss(self, embeddings: Tensor) -> NDArray[np.float32]:
        return pad(embeddings.float(), (0, self._padded_dim - embeddings.shape[1])).cpu().numpy()
