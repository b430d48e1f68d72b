"""Stateless tensor functions.

A pairwise function takes queries of the shape `(..., num_queries, dim)` and candidates of the shape
`(..., num_candidates, dim)`, and returns the shape `(..., num_queries, num_candidates)`.
"""

import faiss
import torch
from torch import Tensor

MAX_TRANSPOSED_QUERIES = 16  # so few queries are faster as the right operand of a matrix product
MIN_MULTITHREADED_CANDIDATES = 100_000
MIN_FAISS_PAIRS = 10_000


def compute_dot_products(queries: Tensor, candidates: Tensor) -> Tensor:
    """Return the pairwise dot products."""
    if candidates.shape[-2] == 1:  # many tiny matrix products are slow
        return (queries * candidates).sum(-1, keepdim=True)
    if queries.dim() == candidates.dim() == 2 and (num_queries := len(queries)) <= MAX_TRANSPOSED_QUERIES:
        if num_queries == 1 and len(candidates) >= MIN_MULTITHREADED_CANDIDATES:
            queries = queries.repeat(2, 1)  # MKL runs a matrix-vector product on one thread
        return (candidates @ queries.T).T[:num_queries].contiguous()
    return queries @ candidates.mT


def compute_l2_distances(queries: Tensor, candidates: Tensor) -> Tensor:
    """Return the pairwise `sqrt(‖q - c‖² + 0.001)`, by the same formula at all sizes, so that rounding is the same."""
    squared_norms = queries.square().sum(-1, keepdim=True) + candidates.square().sum(-1)[..., None, :]
    return squared_norms.sub_(compute_dot_products(queries, candidates), alpha=2).relu_().add(1e-3).sqrt_()


def compute_l1_distances(queries: Tensor, candidates: Tensor) -> Tensor:
    """Return the pairwise `‖q - c‖₁`."""
    if candidates.shape[-2] == 1:
        return (queries - candidates).abs().sum(-1, keepdim=True)
    needs_gradient = queries.requires_grad or candidates.requires_grad
    supports_faiss = queries.dim() == candidates.dim() == 2 and queries.is_cpu and not needs_gradient
    if supports_faiss and len(queries) * len(candidates) >= MIN_FAISS_PAIRS:  # five times as fast as torch
        return torch.from_numpy(faiss.pairwise_distances(queries.numpy(), candidates.numpy(), faiss.METRIC_L1))
    return torch.cdist(queries, candidates, p=1)


def concatenate_features(features: list[Tensor], row_count: int) -> Tensor:
    """Concatenate the columns of matrices that have either `row_count` rows, or one row to broadcast."""
    return torch.cat([matrix.expand(row_count, -1) for matrix in features], 1)


def scatter_rows(rows: Tensor, mask: Tensor) -> Tensor:
    """Return a matrix with `rows` where `mask` is true and zeros elsewhere, shape `(len(mask), dim)`."""
    return rows.new_zeros(len(mask), rows.shape[1]).index_copy(0, mask.nonzero()[:, 0], rows)


def as_complex(vectors: Tensor) -> Tensor:
    """View interleaved real and imaginary parts, shape `(..., 2 * dim)`, as complex numbers, shape `(..., dim)`."""
    return torch.view_as_complex(vectors.unflatten(-1, (-1, 2)))


def as_real(complex_vectors: Tensor) -> Tensor:
    """Invert `as_complex`."""
    return torch.view_as_real(complex_vectors).flatten(-2)


def compute_complex_moduli(vectors: Tensor) -> Tensor:
    """Replace both parts of each interleaved complex number by its modulus, shape `(..., 2 * dim)`."""
    real = vectors[..., 0::2]
    imaginary = vectors[..., 1::2]
    moduli = torch.addcmul(real * real, imaginary, imaginary).sqrt_()
    return torch.stack([moduli, moduli], -1).flatten(-2)
