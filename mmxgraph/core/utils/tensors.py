"""Tensor operations that several packages use."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from mmxgraph.core.graph.triples import invert_relation


def concatenate_chunks(chunks: Iterable[Sequence[Tensor]], row_count: int) -> list[Tensor]:
    """Concatenate the i-th tensors of all `chunks` into the i-th result, which has `row_count` rows.

    No chunk is retained: small tensors that stay alive between large temporary ones fragment the heap by gigabytes.
    """
    results: list[Tensor] = []
    start = 0
    for chunk in chunks:
        results = results or [tensor.new_empty(row_count, *tensor.shape[1:]) for tensor in chunk]
        for result, tensor in zip(results, chunk, strict=True):
            result[start : start + len(tensor)] = tensor
        start += len(chunk[0])
    return results


def sample_rows(rows: Tensor, max_count: int, seed: int) -> Tensor:
    """Draw up to `max_count` rows without replacement, leaving the global random state unchanged."""
    return rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))[:max_count]]


def logsumexp_in_place(scores: Tensor) -> Tensor:
    """Compute `scores.logsumexp(dim=1)` without a temporary copy, by overwriting `scores`."""
    maxima = scores.amax(1)
    return scores.sub_(maxima[:, None]).exp_().sum(1).log() + maxima


def invert_triples(triples: Tensor, num_relations: int) -> Tensor:
    """Return (tail, reciprocal relation, head) for each row of `triples`. Further columns are copied."""
    inverses = triples.clone()
    inverses[:, 0] = triples[:, 2]
    inverses[:, 1] = invert_relation(triples[:, 1], num_relations)
    inverses[:, 2] = triples[:, 0]
    return inverses


def add_inverse_triples(triples: Tensor, num_relations: int) -> Tensor:
    """Return `triples` followed by their inverses, shape `(2 * num_triples, num_columns)`."""
    return torch.cat([triples, invert_triples(triples, num_relations)])
