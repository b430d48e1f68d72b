"""The softmax terms of a bilinear scorer's training loss with all embeddings frozen, which convex mimics share."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from mmxgraph.core.graph.triples import invert_relation
from mmxgraph.core.utils.device import get_autocast_dtype
from mmxgraph.core.utils.tensors import concatenate_chunks, logsumexp_in_place
from mmxgraph.data.candidate_index import CandidateIndex
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.models.scorer import BilinearScorer

ROW_CHUNK_SIZE = 1_024
QUERY_CHUNK_SIZE = 256
NUM_INDEX_NEIGHBORS = 256  # per query
MAX_INDEX_SEARCHES = 32  # for one entity's log-partitions; with more facts than this, no single one matters much


def apply_in_chunks(function: Callable[..., Tensor], *columns: Tensor) -> Tensor:
    """Apply a row-wise `function` to `columns`, in chunks on the CPU.

    For a hub, allocating each full-size intermediate result would take longer than the arithmetic.
    """
    row_count = len(columns[0])
    if row_count <= ROW_CHUNK_SIZE or columns[0].is_cuda:
        return function(*columns)
    chunks = zip(*(column.split(ROW_CHUNK_SIZE) for column in columns), strict=True)
    return concatenate_chunks(([function(*chunk)] for chunk in chunks), row_count)[0]


class SoftmaxCandidates(NamedTuple):
    """The entities over which the softmax of some queries is normalized."""

    embeddings: Tensor  # (num_candidates, embedding_dim)
    fast_embeddings: Tensor  # possibly in reduced precision, to select negatives and to aggregate the remainder
    log_weights: Tensor | None  # (num_candidates,): log sample weights, or None if all entities are candidates


class FrozenLoss:
    """Every training query with its log-partition. A query's key is `anchor * 2 * num_relations + relation`."""

    def __init__(self, scorer: BilinearScorer, triple_store: TripleStore, log_partitions: Tensor) -> None:
        self.scorer = scorer
        self.triple_store = triple_store
        self._log_partitions = log_partitions
        self._key_stride = 2 * triple_store.num_relations
        queries = triple_store.training_queries
        device = scorer.entity_embeddings.device
        self.query_keys = (queries.anchors * self._key_stride + queries.relations).to(device)  # sorted
        self._answer_counts = queries.answer_counts.float().to(device)

    def get_reciprocal_keys(self, neighbors: Tensor, relations: Tensor) -> Tensor:
        """Return the keys of the queries that an entity answers through its edges `(entity, relation, neighbor)`."""
        return neighbors * self._key_stride + invert_relation(relations, self.triple_store.num_relations)

    def select_negatives(self, queries: Tensor, answers: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Approximate each query's softmax by its top `count` entities and one aggregate of the remaining mass.

        The aggregate embedding is the softmax-weighted mean of the remaining entities. Its bias makes their
        log-sum-exp exact at `queries`, so the approximation is exact to first order.

        Returns:
            Embeddings, shape `(num_queries, count + 1, embedding_dim)`, and biases that are added to their scores,
            shape `(num_queries, count + 1)`.
        """
        embeddings, fast_embeddings, log_weights = self._get_candidates(queries, answers)
        unpadded = slice(len(queries))
        # A bfloat16 product is compiled for each new shape, so the queries are padded to a multiple of 4.
        scores = pad(queries, (0, 0, 0, -len(queries) % 4)).to(fast_embeddings.dtype) @ fast_embeddings.T
        top_indices = scores[unpadded].topk(min(count, len(embeddings) - 1), sorted=False).indices
        biases = queries.new_zeros(top_indices.shape)
        if log_weights is not None:
            scores.add_(log_weights)
            biases = log_weights[top_indices]
        max_scores = scores.scatter_(1, top_indices, -torch.inf).amax(1, keepdim=True)
        mass = scores.sub_(max_scores).exp_()[unpadded].sum(1, keepdim=True, dtype=embeddings.dtype)
        remainder = (scores @ fast_embeddings)[unpadded] / mass
        remainder_bias = mass.log() + max_scores[unpadded] - (remainder * queries).sum(1, keepdim=True)
        return torch.cat([embeddings[top_indices], remainder[:, None]], 1), torch.cat([biases, remainder_bias], 1)

    def find_contested_keys(self, entity: int, count: int) -> Tensor:
        """Return the keys of the `count` queries of other anchors in which `entity` has the most probability.

        This reads each anchor's embedding once, and encodes no query.
        """
        if not count:
            return self.query_keys[:0]
        table = self.scorer.entity_embeddings
        offsets = self._log_weight_matrix.crow_indices()
        adjoints = self.scorer.apply_adjoint(table[entity], torch.arange(self._key_stride, device=table.device))
        log_masses = torch.sparse.sampled_addmm(self._log_weight_matrix, table, adjoints.T).values()
        log_masses[offsets[entity] : offsets[entity + 1]] = -torch.inf
        top = log_masses.topk(min(count, len(log_masses)), sorted=False)
        return self.query_keys[top.indices[top.values.isfinite()]]

    def encode_queries(self, keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the embeddings, log-partitions and training answer counts of queries, also of untrained ones."""
        table = self.scorer.entity_embeddings
        stride = self._key_stride
        queries = apply_in_chunks(
            lambda chunk: self.scorer.encode_queries(table[chunk // stride], chunk % stride), keys
        )
        indices = torch.searchsorted(self.query_keys, keys).clamp_(max=len(self.query_keys) - 1)
        is_untrained = self.query_keys[indices] != keys
        log_partitions = self._compute_log_partitions(keys, queries, indices, is_untrained)
        return queries, log_partitions, self._answer_counts[indices].masked_fill_(is_untrained, 0)

    def _compute_log_partitions(self, keys: Tensor, queries: Tensor, indices: Tensor, is_untrained: Tensor) -> Tensor:
        log_partitions = self._log_partitions[indices]
        if is_untrained.any():
            log_partitions[is_untrained] = logsumexp_in_place(queries[is_untrained] @ self.scorer.entity_embeddings.T)
        return log_partitions

    def _get_candidates(self, queries: Tensor, answers: Tensor) -> SoftmaxCandidates:
        return self._all_candidates

    @cached_property
    def _all_candidates(self) -> SoftmaxCandidates:
        table = self.scorer.entity_embeddings
        return SoftmaxCandidates(table, table.to(get_autocast_dtype(table.device)), None)

    @cached_property
    def _log_weight_matrix(self) -> Tensor:
        """`log(answer_count) - log_partition` of each training query, as CSR of shape `(num_entities, stride)`."""
        num_entities = len(self.scorer.entity_embeddings)
        log_weights = self._answer_counts.log() - self._log_partitions
        first_keys = self._key_stride * torch.arange(num_entities + 1, device=self.query_keys.device)
        offsets = torch.searchsorted(self.query_keys, first_keys)
        relations = self.query_keys % self._key_stride
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that CSR tensors are in beta
            return torch.sparse_csr_tensor(offsets, relations, log_weights, (num_entities, self._key_stride))


class SampledFrozenLoss(FrozenLoss):
    """Estimates each softmax from the query's answers, its nearest entities and a sample of the others.

    This serves graphs that are too large for stored log-partitions.
    """

    def __init__(self, scorer: BilinearScorer, triple_store: TripleStore, index: CandidateIndex) -> None:
        super().__init__(scorer, triple_store, torch.empty(0))
        self._index = index

    def find_contested_keys(self, entity: int, count: int) -> Tensor:
        """Return no keys, since finding them needs every log-partition."""
        return self.query_keys[:0]

    def _compute_log_partitions(self, keys: Tensor, queries: Tensor, indices: Tensor, is_untrained: Tensor) -> Tensor:
        num_neighbors = NUM_INDEX_NEIGHBORS if len(keys) <= MAX_INDEX_SEARCHES else 0
        stride = self._key_stride

        def estimate_chunk(key_chunk: Tensor, query_chunk: Tensor) -> Tensor:
            answers = self.triple_store.get_answers(key_chunk // stride, key_chunk % stride, ["train"]).entities
            entities, log_weights = self._index.sample_candidates(query_chunk, num_neighbors, answers)
            embeddings = self.scorer.entity_embeddings.index_select(0, entities)
            return logsumexp_in_place(torch.addmm(log_weights, query_chunk, embeddings.T))

        chunks = zip(keys.cpu().split(QUERY_CHUNK_SIZE), queries.split(QUERY_CHUNK_SIZE), strict=True)
        return torch.cat([estimate_chunk(*chunk) for chunk in chunks])

    def _get_candidates(self, queries: Tensor, answers: Tensor) -> SoftmaxCandidates:
        entities, log_weights = self._index.sample_candidates(queries, NUM_INDEX_NEIGHBORS, answers)
        embeddings = self.scorer.entity_embeddings.index_select(0, entities)
        return SoftmaxCandidates(embeddings, embeddings, log_weights)
