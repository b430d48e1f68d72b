"""Scores and ranks of predictions under the strict and the published protocol."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mmxgraph.core.graph.triples import Triple
from mmxgraph.core.types.settings import RankingProtocol
from mmxgraph.core.utils.tensors import add_inverse_triples
from mmxgraph.data.candidates import DEFAULT_RULE, CandidateRule
from mmxgraph.data.transforms import stack_triples
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.evaluation.model import ScoringModel
from mmxgraph.evaluation.probability import compute_log_odds
from mmxgraph.evaluation.ranks import EvaluationBatch, compute_realistic_ranks, iter_evaluation_batches
from mmxgraph.verification.interventions import Intervention


class RankingTargets(NamedTuple):
    """The predictions whose tails are ranked, and the rule that selects their candidates."""

    triples: Sequence[Triple]
    rule: CandidateRule = DEFAULT_RULE


class PredictionRanks(NamedTuple):
    """Tensors of shape `(num_predictions,)` for one model, or `(num_seeds, num_predictions)` for several."""

    score: Tensor
    log_odds: Tensor
    strict_rank: Tensor  # filtered by the original graph; ties get their mean rank
    published_rank: Tensor  # filtered by the edited graph; ties get their worst rank

    def get_rank(self, protocol: RankingProtocol) -> Tensor:
        return self.strict_rank if protocol == "strict" else self.published_rank


@torch.no_grad()
def compute_prediction_ranks(
    model: ScoringModel,
    triple_store: TripleStore,
    targets: RankingTargets,
    intervention: Intervention,
    inverse_temperature: float,
) -> PredictionRanks:
    """Score and rank `targets` with `model`, and return the results on the CPU.

    Args:
        triple_store: The original graph, without the edits of `intervention`.
        inverse_temperature: That of the explained model, so that the log-odds have the scale of its explanations.
    """
    removed = add_inverse_triples(stack_triples(intervention.removed), triple_store.num_relations).to(model.device)
    added = add_inverse_triples(stack_triples(intervention.added), triple_store.num_relations).to(model.device)
    chunks = []
    for batch in iter_evaluation_batches(triple_store, stack_triples(targets.triples), model.device, rule=targets.rule):
        scores = model.score(batch.anchors, batch.relations)
        true_scores, competitor_scores = batch.filter_scores_(scores.clone())
        strict_ranks = compute_realistic_ranks(true_scores, competitor_scores, model.tie_tolerance)
        log_odds = compute_log_odds(true_scores, competitor_scores, inverse_temperature)

        unfiltered_indices = _find_other_answers(batch, removed)
        competitor_scores[unfiltered_indices] = scores[unfiltered_indices]
        competitor_scores[_find_other_answers(batch, added)] = -torch.inf
        if batch.excluded_entities is not None:
            competitor_scores.masked_fill_(batch.excluded_entities, -torch.inf)
        published_ranks = 1 + (competitor_scores >= true_scores[:, None]).sum(1)
        chunks.append(torch.stack([true_scores, log_odds, strict_ranks, published_ranks]))
    return PredictionRanks(*torch.cat(chunks, 1).cpu())


def _find_other_answers(batch: EvaluationBatch, triples: Tensor) -> tuple[Tensor, Tensor]:
    """Return the query indices and entities for which `triples` has an answer other than the query's target."""
    heads, relations, tails = triples.unbind(1)
    is_same_query = (batch.anchors[:, None] == heads) & (batch.relations[:, None] == relations)
    query_indices, triple_indices = (is_same_query & (batch.targets[:, None] != tails)).nonzero().T
    return query_indices, tails[triple_indices]
