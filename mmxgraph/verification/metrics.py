"""Statistics of the ranks before and after retraining."""

from typing import TypedDict

import torch
from torch import Tensor

from mmxgraph.core.types.settings import RankingProtocol
from mmxgraph.verification.ranking import PredictionRanks


class RankChanges(TypedDict):
    """The fields of `Verdict` that are computed from ranks and scores."""

    delta_hits_at_1: float
    delta_mrr: float
    net_hits_at_1: float
    net_mrr: float
    stderr: float | None
    net_score: float
    score_stderr: float | None


def compute_rank_changes(
    original: PredictionRanks, baseline: PredictionRanks, retrained: PredictionRanks, protocol: RankingProtocol
) -> RankChanges:
    """Compare `retrained` with the explained model (delta) and with retrainings on the unchanged data (net).

    The seeds of one prediction are not independent samples, so they are averaged before the standard error is taken.

    Args:
        original: Of the explained model, shape `(num_predictions,)`.
        baseline: Of the retrainings on the unchanged data, shape `(num_seeds, num_predictions)`.
        retrained: Shaped like `baseline`. If it is `baseline` itself, `stderr` refers to `delta_mrr`.
    """
    original_ranks = original.get_rank(protocol).double()
    baseline_ranks = baseline.get_rank(protocol).double()
    retrained_ranks = retrained.get_rank(protocol).double()
    retrained_hits = (retrained_ranks == 1).double()
    delta_reciprocal_ranks = (retrained_ranks.reciprocal() - original_ranks.reciprocal()).mean(0)
    net_reciprocal_ranks = (retrained_ranks.reciprocal() - baseline_ranks.reciprocal()).mean(0)
    net_scores = (retrained.score - baseline.score).mean(0)
    return RankChanges(
        delta_hits_at_1=float((retrained_hits - (original_ranks == 1).double()).mean()),
        delta_mrr=float(delta_reciprocal_ranks.mean()),
        net_hits_at_1=float((retrained_hits - (baseline_ranks == 1).double()).mean()),
        net_mrr=float(net_reciprocal_ranks.mean()),
        stderr=compute_standard_error(delta_reciprocal_ranks if retrained is baseline else net_reciprocal_ranks),
        net_score=float(net_scores.mean()),
        score_stderr=compute_standard_error(net_scores),
    )


def compute_standard_error(values: Tensor) -> float | None:
    """Return the standard error of the mean, or None for a single value."""
    return float(values.std() / len(values) ** 0.5) if len(values) > 1 else None


def compute_spearman_correlation(first: Tensor, second: Tensor) -> float | None:
    """Return the rank correlation, with mean ranks for ties, or None if either vector is constant."""
    ranks = []
    for values in (first, second):
        _, inverse, counts = values.unique(return_inverse=True, return_counts=True)
        if len(counts) < 2:
            return None
        ranks.append((counts.cumsum(0) - counts / 2)[inverse].double())
    return float(torch.corrcoef(torch.stack(ranks))[0, 1])
