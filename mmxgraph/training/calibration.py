"""Fitting the calibration that `evaluation.probability` applies."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from mmxgraph.core.graph.triples import Triple
from mmxgraph.core.types.model import Calibration
from mmxgraph.core.utils.tensors import add_inverse_triples, sample_rows
from mmxgraph.data.candidates import ALL_ENTITIES, DEFAULT_RULE, CandidateRule
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.evaluation.probability import MAX_LOG_ODDS, convert_to_log_odds
from mmxgraph.models.base import LinkPredictor
from mmxgraph.models.fusion import PADDING_LOG_WEIGHT, CandidateBatch
from mmxgraph.models.optimizers import minimize_loss
from mmxgraph.training.hard_negatives import mine_candidates

MIN_TRIPLES = 10
MAX_TRIPLES = 2_000
NUM_HARD_NEGATIVES = 127
NUM_RANDOM_NEGATIVES = 128
LEARNING_RATE = 0.06
NUM_STEPS = 60
L2_WEIGHT = 0.0005  # on the distance of each fit from its initial value
MIN_SCORE_STD = 1e-30  # Below it, the inverse temperature would overflow float32.
KNOTS = [-20.0, -6.0, -3.0, -1.0, 1.0, 3.0, MAX_LOG_ODDS]  # of the piecewise linear correction of log-odds


def fit_calibration(model: LinkPredictor, triple_store: TripleStore) -> Calibration | None:
    """Fit a temperature and then a monotonic correction of log-odds, or return None with too few validation facts.

    The fit is among the default candidates, or among all entities if too few queries have competing candidates.
    """
    triples = triple_store.get_triples("valid")
    triples = triples[model.supports_triples(triples.to(model.device)).cpu()]
    if len(triples) < MIN_TRIPLES:
        return None
    triples = sample_rows(add_inverse_triples(triples, triple_store.num_relations), MAX_TRIPLES, seed=0)
    is_candidate = torch.tensor(
        [triple_store.candidates.is_candidate(Triple(*triple), DEFAULT_RULE) for triple in triples.tolist()]
    )
    if is_candidate.sum() >= MIN_TRIPLES:
        batch = _mine_supported_candidates(model, triple_store, triples[is_candidate], DEFAULT_RULE)
        has_negative = (batch.log_weights[:, 1:] > PADDING_LOG_WEIGHT).any(1)
        if has_negative.sum() >= MIN_TRIPLES:
            return replace(_fit_batch(model, batch), candidate_share=float(is_candidate.double().mean()))
    return _fit_batch(model, _mine_supported_candidates(model, triple_store, triples, ALL_ENTITIES))


def _mine_supported_candidates(
    model: LinkPredictor, triple_store: TripleStore, triples: Tensor, rule: CandidateRule
) -> CandidateBatch:
    batch = mine_candidates(
        model,
        triple_store,
        triples,
        num_hard_negatives=NUM_HARD_NEGATIVES,
        num_random_negatives=NUM_RANDOM_NEGATIVES,
        rule=rule,
    )
    is_supported = model.supports_entities(batch.candidates)
    return batch._replace(log_weights=batch.log_weights.where(is_supported, PADDING_LOG_WEIGHT))


def _fit_batch(model: LinkPredictor, batch: CandidateBatch) -> Calibration:
    is_valid = batch.log_weights > PADDING_LOG_WEIGHT
    scores = model.score_candidate_batch(batch)
    scores = (scores - scores[:, :1]).where(is_valid, 0)
    inverse_temperature = _search_inverse_temperature(batch, scores, float(scores[is_valid].double().std()))
    logits = inverse_temperature * scores
    log_odds = convert_to_log_odds(logits - (logits + batch.log_weights).logsumexp(1, keepdim=True))
    return Calibration(
        sharpness=float(inverse_temperature),
        knots=KNOTS,
        corrected=_fit_correction(log_odds, batch.log_weights.exp()),
        facts=len(log_odds),
    )


def _search_inverse_temperature(batch: CandidateBatch, scores: Tensor, score_std: float) -> Tensor:
    """Minimize the regularized cross-entropy over a logarithmic grid around `1 / score_std`."""
    exponents = torch.linspace(-8, 8, 65, device=scores.device)
    grid: Tensor = 2.0**exponents / (score_std if score_std > MIN_SCORE_STD else 1.0)
    losses = torch.stack([-batch.compute_log_probabilities(value * scores)[:, 0].mean() for value in grid])
    return grid[(losses + L2_WEIGHT * exponents.square()).argmin()]


def _fit_correction(log_odds: Tensor, sample_weights: Tensor) -> list[float]:
    """Fit an increasing piecewise linear function by logistic regression, and return its values at `KNOTS`.

    Both arguments have the shape `(num_triples, num_candidates)`, with the target in the first column.
    """
    knots = log_odds.new_tensor(KNOTS)
    center = knots[len(knots) // 2]
    labels = torch.zeros_like(log_odds)
    labels[:, 0] = 1
    parameters = torch.zeros_like(knots, requires_grad=True)  # an offset, then the log-slope of each segment

    def compute_basis(values: Tensor) -> Tensor:
        """Return the signed overlap of each segment with the interval from `center` to each value."""
        return values[..., None].clamp(knots[:-1], knots[1:]) - center.clamp(knots[:-1], knots[1:])

    def apply_correction(basis: Tensor) -> Tensor:
        return center + parameters[0] + basis @ parameters[1:].exp()

    basis = compute_basis(log_odds)

    def compute_loss() -> Tensor:
        loss = binary_cross_entropy_with_logits(apply_correction(basis), labels, sample_weights, reduction="sum")
        return loss / len(log_odds) + L2_WEIGHT * parameters.square().sum()

    minimize_loss(compute_loss, [parameters], learning_rate=LEARNING_RATE, num_steps=NUM_STEPS, label="Calibrating")
    return apply_correction(compute_basis(knots)).tolist()
