"""Log-odds, and the calibrated probability that an entity is a query's missing answer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mmxgraph.core.types.model import Calibration
from mmxgraph.data.candidates import ALL_ENTITIES, DEFAULT_RULE
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.evaluation.model import ScoringModel

MAX_LOG_ODDS = 16.0


def compute_log_odds(true_scores: Tensor, competitor_scores: Tensor, inverse_temperature: float) -> Tensor:
    """Return the log-odds of each target against all its competitors, or its logit if it has no competitor.

    Args:
        true_scores: Shape `(batch_size,)`.
        competitor_scores: Shape `(batch_size, num_candidates)`. Filtered entries are `-inf`.
    """
    log_partition = (inverse_temperature * competitor_scores).logsumexp(1).nan_to_num(neginf=0)
    return inverse_temperature * true_scores - log_partition


def convert_to_log_odds(log_probabilities: Tensor) -> Tensor:
    """Return `log(p / (1 - p))`, clamped to `MAX_LOG_ODDS`."""
    log_complements = (-log_probabilities.clamp(max=0).expm1()).log()
    return (log_probabilities - log_complements).clamp(max=MAX_LOG_ODDS)


def compute_probabilities(
    model: ScoringModel,
    triple_store: TripleStore,
    calibration: Calibration | None,
    *,
    anchor: int,
    relation: int,
    scores: Tensor,
    known_answers: Tensor,
    entities: Sequence[int],
) -> list[float | None]:
    """Return the probability that each of `entities` is the query's missing answer, or None without a calibration.

    The result does not depend on the candidates that the user selected. The default candidates share
    `calibration.candidate_share` of the probability mass, and all other entities share the remainder.

    Args:
        scores: The query's scores, shape `(num_entities,)`.
    """
    if not calibration:
        return [None] * len(entities)
    indices = torch.tensor(entities)
    logits = calibration.sharpness * scores.cpu().double()
    can_compete = model.get_entity_mask().cpu().index_fill(0, known_answers, False)
    max_probability = 1 - 1 / (calibration.facts + 2)  # Laplace's bound for the size of the calibration set

    def calibrate_among(candidate_mask: Tensor) -> Tensor:
        log_odds = _compute_one_vs_rest_log_odds(logits, candidate_mask & can_compete, indices)
        corrected = np.interp(log_odds.numpy(), calibration.knots, calibration.corrected)
        return torch.from_numpy(corrected).sigmoid().clamp(max=max_probability)

    entity_mask = triple_store.candidates.get_mask(anchor, relation, ALL_ENTITIES)
    if (share := calibration.candidate_share) is None:
        return [*calibrate_among(entity_mask).tolist()]
    candidate_mask = triple_store.candidates.get_mask(anchor, relation, DEFAULT_RULE, exempt=known_answers)
    probabilities = share * calibrate_among(candidate_mask)
    is_candidate = candidate_mask[indices]
    if not is_candidate.all():
        probabilities = probabilities.where(is_candidate, (1 - share) * calibrate_among(entity_mask))
    return [*probabilities.tolist()]


def _compute_one_vs_rest_log_odds(logits: Tensor, competitor_mask: Tensor, indices: Tensor) -> Tensor:
    """Return the log-odds of each of `indices` against all other competitors, with one shared logsumexp."""
    log_ratios = logits[indices] - logits[competitor_mask].logsumexp(0)
    return convert_to_log_odds(log_ratios).where(competitor_mask[indices], log_ratios)
