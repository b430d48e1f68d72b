"""Estimates of a batch's loss over all entities, from its sampled negatives.

A query's answers and its anchor are scored exactly. Each other negative stands for `exp(log_weight)` entities.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from mmxgraph.data.batch_loader import Batch
from mmxgraph.models.losses import MASKED_LOG_WEIGHT, LossInput


def iter_loss_inputs(
    score_components: Callable[[Tensor, Tensor], list[Tensor]], queries: Tensor, embeddings: Tensor, batch: Batch
) -> Iterator[LossInput]:
    """Yield the input of a `Loss` for each score component.

    A query's negatives are the sampled entities that are not its answers, and its anchor in the last column.
    """
    pair_queries = torch.cat([batch.query_indices, torch.arange(len(queries), device=queries.device)])
    pair_entities = torch.cat([batch.answer_indices, batch.anchor_indices])
    is_sampled = pair_entities < batch.num_negatives
    log_weights = pad(batch.negative_log_weights, (0, 1)).repeat(len(queries), 1)
    log_weights[pair_queries[is_sampled], pair_entities[is_sampled]] = MASKED_LOG_WEIGHT
    log_weights[_find_self_loop_queries(batch), -1] = MASKED_LOG_WEIGHT

    num_triples = len(batch.query_indices)
    sample_weights = embeddings.new_ones(num_triples)
    pair_components = score_components(
        queries.index_select(0, pair_queries)[:, None], embeddings.index_select(0, pair_entities)[:, None]
    )
    sampled_components = score_components(queries, embeddings[: batch.num_negatives])
    for pair_scores, sampled_scores in zip(pair_components, sampled_components, strict=True):
        positive_scores, anchor_scores = pair_scores[..., 0].split([num_triples, len(queries)])
        negative_scores = torch.cat([sampled_scores.float(), anchor_scores], 1)[:, None]
        yield LossInput(positive_scores, negative_scores, log_weights[:, None], batch.query_indices, sample_weights)


class SampledSoftmax(torch.autograd.Function):
    """The cross-entropy loss of dot-product scores, summed over a batch's triples.

    `forward` computes the gradients too, so that the `(num_queries, num_negatives)` matrix is allocated once and
    updated in place.
    """

    @staticmethod
    def forward(context: Any, queries: Tensor, embeddings: Tensor, batch: Batch) -> Tensor:
        num_triples = len(batch.query_indices)
        answer_counts = batch.query_indices.bincount(minlength=len(queries))
        is_anchor_negative = torch.ones_like(answer_counts).index_fill_(0, _find_self_loop_queries(batch), 0)
        loopless_queries = is_anchor_negative.nonzero()[:, 0]
        pair_queries = torch.cat([batch.query_indices, loopless_queries])
        pair_entities = torch.cat([batch.answer_indices, batch.anchor_indices[loopless_queries]])
        pair_query_embeddings = queries.index_select(0, pair_queries)
        pair_entity_embeddings = embeddings.index_select(0, pair_entities)
        pair_scores = (pair_query_embeddings * pair_entity_embeddings).sum(1)

        negatives = embeddings[: batch.num_negatives]
        logits = torch.addmm(batch.negative_log_weights, queries, negatives.T)
        is_sampled = pair_entities < batch.num_negatives
        logits[pair_queries[is_sampled], pair_entities[is_sampled]] = -torch.inf
        # The maximum is rounded to the dtype of `logits`, perhaps bfloat16, so that both sums have the same shift.
        max_logits = logits.amax(1).scatter_reduce_(0, pair_queries, pair_scores.to(logits.dtype), "amax")
        negative_masses = logits.sub_(max_logits[:, None]).exp_()
        max_logits = max_logits.float()
        pair_masses = (pair_scores - max_logits[pair_queries]).exp_()
        partition = negative_masses.sum(1).float().index_add_(0, pair_queries, pair_masses)

        scale = answer_counts / partition
        pair_gradients = pair_masses * scale[pair_queries]
        pair_gradients[:num_triples] -= 1
        query_gradients = (negative_masses @ negatives).float().mul_(scale[:, None])
        query_gradients.index_add_(0, pair_queries, pair_entity_embeddings.mul_(pair_gradients[:, None]))
        entity_gradients = torch.zeros_like(embeddings)
        entity_gradients[: batch.num_negatives] = negative_masses.T @ (queries * scale[:, None])
        entity_gradients.index_add_(0, pair_entities, pair_query_embeddings.mul_(pair_gradients[:, None]))
        context.save_for_backward(query_gradients, entity_gradients)
        return (answer_counts * (partition.log() + max_logits)).sum() - pair_scores[:num_triples].sum()

    @staticmethod
    def backward(context: Any, *output_gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        query_gradients, entity_gradients = context.saved_tensors
        return query_gradients * output_gradients[0], entity_gradients * output_gradients[0], None


def _find_self_loop_queries(batch: Batch) -> Tensor:
    """Return the indices of the queries whose anchor is one of their answers."""
    return batch.query_indices[batch.anchor_indices[batch.query_indices] == batch.answer_indices]
