"""Hard negative mining: candidate batches that are small enough to fit a fusion or a calibration on."""

import math
from contextlib import nullcontext

import torch
from torch import Tensor

from mmxgraph.core.utils.device import create_autocast_context
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.core.utils.tensors import concatenate_chunks
from mmxgraph.data.candidates import CandidateRule
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.evaluation.ranks import VALIDATION_FILTER_SPLITS, EvaluationBatch, iter_evaluation_batches
from mmxgraph.models.base import LinkPredictor
from mmxgraph.models.fusion import PADDING_LOG_WEIGHT, CandidateBatch


@torch.no_grad()
def mine_candidates(
    model: LinkPredictor,
    triple_store: TripleStore,
    triples: Tensor,
    *,
    num_hard_negatives: int = 63,
    num_random_negatives: int = 0,
    rule: CandidateRule | None = None,
) -> CandidateBatch:
    """Return each triple's target, its top-scoring negatives, and a weighted uniform sample of the other entities.

    Args:
        triples: Shape `(num_triples, 3)`.
        rule: Restricts the negatives. With None, they come from all entities.
    """
    num_entities = triple_store.num_entities
    num_hard_negatives = min(num_hard_negatives, num_entities)
    num_random_negatives = min(num_random_negatives, num_entities)
    generator = torch.Generator().manual_seed(0)

    def mine_batch(batch: EvaluationBatch) -> CandidateBatch:
        with create_autocast_context(model.device) if model.outputs_logits else nullcontext():
            scorer_scores = [scores.float() for scores in model.score_by_scorer(batch.anchors, batch.relations)]
        true_scores, negative_scores = batch.filter_scores_(model.fuse_scores(scorer_scores, batch.relations))
        hard_scores, hard_negatives = negative_scores.topk(num_hard_negatives, sorted=False)
        sample_shape = (len(true_scores), num_random_negatives)
        random_negatives = torch.randint(num_entities, sample_shape, generator=generator).to(model.device)
        random_scores = negative_scores.scatter_(1, hard_negatives, -torch.inf).gather(1, random_negatives)

        # shape: (batch_size, num_candidates)
        candidates = torch.cat([batch.targets[:, None], hard_negatives, random_negatives], 1)
        fused_scores = torch.cat([true_scores[:, None], hard_scores, random_scores], 1)
        log_weights = torch.zeros_like(fused_scores)
        log_weights[:, 1 + num_hard_negatives :] = math.log(num_entities / max(num_random_negatives, 1))
        log_weights.masked_fill_(fused_scores.isinf(), PADDING_LOG_WEIGHT)
        candidate_scores = torch.stack([scores.gather(1, candidates) for scores in scorer_scores], 2)
        advance(len(candidates))
        return CandidateBatch(batch.anchors, batch.relations, candidates, log_weights, candidate_scores)

    with track_progress("Scoring held-out facts", len(triples)) as advance:
        batches = iter_evaluation_batches(
            triple_store, triples, model.device, filter_splits=VALIDATION_FILTER_SPLITS, rule=rule
        )
        return CandidateBatch(*concatenate_chunks(map(mine_batch, batches), len(triples)))
