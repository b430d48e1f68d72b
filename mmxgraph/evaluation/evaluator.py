"""Rank-based evaluation of a split, filtered and in both directions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from mmxgraph.core.graph.triples import ANY_TYPE, Split
from mmxgraph.core.types.model import Metrics
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.core.utils.tensors import add_inverse_triples, concatenate_chunks, sample_rows
from mmxgraph.data.candidates import CandidateRule
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.evaluation.model import ScoringModel
from mmxgraph.evaluation.ranks import EvaluationBatch, compute_filtered_ranks, iter_evaluation_batches


class EvaluationQueries(NamedTuple):
    triples: Tensor  # (num_triples, 3); a reciprocal relation asks for heads
    rule: CandidateRule | None  # None is the standard protocol, among all entities
    is_sample: bool


def get_max_evaluation_queries(triple_store: TripleStore) -> int:
    """Return the default limit on the number of queries that are ranked against all entities."""
    scaling = triple_store.graph.scaling
    return max(scaling.min_evaluation_queries, scaling.max_evaluation_scores // triple_store.num_entities)


def select_queries(
    triple_store: TripleStore,
    split: Split,
    *,
    relation: int | None = None,
    among: str | None = None,
    sample_size: int | None = None,
) -> EvaluationQueries:
    """Select the triples of `split` in both directions, or a seeded sample if they exceed `sample_size`.

    Args:
        relation: Selects only the triples of this relation.
        among: Selects only targets of this type, and ranks them within it.
        sample_size: Defaults to `get_max_evaluation_queries`.
    """
    triples = triple_store.get_triples(split)
    if relation is not None:
        triples = triples[triples[:, 1] == relation]
    triples = add_inverse_triples(triples, triple_store.num_relations)
    rule = None
    if among is not None and among != ANY_TYPE:
        rule = CandidateRule(among)
        triples = triples[triple_store.candidates.get_member_mask(among)[triples[:, 2]]]
    sample_size = sample_size or get_max_evaluation_queries(triple_store)
    if sample_size < len(triples):
        return EvaluationQueries(sample_rows(triples, sample_size, seed=0), rule, is_sample=True)
    return EvaluationQueries(triples, rule, is_sample=False)


def evaluate_model(
    model: ScoringModel, triple_store: TripleStore, split: Split, queries: EvaluationQueries | None = None
) -> Metrics:
    """Compute the metrics of `queries`, which default to `select_queries(triple_store, split)`."""
    triples, rule, is_sample = queries or select_queries(triple_store, split)

    def rank_batch(batch: EvaluationBatch) -> list[Tensor]:
        advance(len(batch.targets))
        return [compute_filtered_ranks(model, batch)]

    with track_progress(f"Ranking {split} facts", len(triples)) as advance:
        batches = iter_evaluation_batches(triple_store, triples, model.device, rule=rule)
        metrics = compute_metrics(concatenate_chunks(map(rank_batch, batches), len(triples)))
    return replace(metrics, sample=len(triples)) if is_sample else metrics


def compute_metrics(rank_chunks: Sequence[Tensor]) -> Metrics:
    """Aggregate ranks into MRR, mean rank and hits@k. Without any chunk, all metrics are None."""
    if not rank_chunks:
        return Metrics()
    ranks = torch.cat(list(rank_chunks)).double()

    def compute_hits(k: int) -> float:
        return float((ranks <= k).double().mean())

    return Metrics(
        mrr=float(ranks.reciprocal().mean()),
        mean_rank=float(ranks.mean()),
        hits_at_1=compute_hits(1),
        hits_at_3=compute_hits(3),
        hits_at_10=compute_hits(10),
    )
