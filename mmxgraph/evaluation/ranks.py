"""Filtered ranks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mmxgraph.core.errors import DivergenceError
from mmxgraph.core.graph.triples import SPLITS, Split
from mmxgraph.core.utils.device import get_query_chunk_size
from mmxgraph.data.candidates import CandidateRule
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.evaluation.model import ScoringModel

# Model selection does not filter test facts, so that no trained model depends on them.
VALIDATION_FILTER_SPLITS: tuple[Split, ...] = ("train", "valid")

DIVERGENCE_HINT = "Train again with another --seed, or with less extreme values for --set."


class EvaluationBatch(NamedTuple):
    """Triples whose targets are ranked, and the entities that do not compete with them."""

    anchors: Tensor  # (batch_size,)
    relations: Tensor  # (batch_size,)
    targets: Tensor  # (batch_size,)
    filter_indices: tuple[Tensor, Tensor]  # the batch index and the entity of each known answer
    excluded_entities: Tensor | None = None  # (batch_size, num_entities): true where an entity is not a candidate

    def get_candidate_target_mask(self) -> Tensor:
        """Return whether each target is itself a candidate, shape `(batch_size,)`."""
        if self.excluded_entities is None:
            return torch.ones_like(self.targets, dtype=torch.bool)
        return ~self.excluded_entities.gather(1, self.targets[:, None])[:, 0]

    def filter_scores_(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Set the scores of targets, known answers and excluded entities to `-inf`, in place.

        Returns:
            The original scores of the targets, shape `(batch_size,)`, and `scores`, `(batch_size, num_entities)`.
        """
        true_scores = scores.gather(1, self.targets[:, None])[:, 0]
        scores[self.filter_indices] = -torch.inf
        if self.excluded_entities is not None:
            scores.masked_fill_(self.excluded_entities, -torch.inf)
        return true_scores, scores.scatter_(1, self.targets[:, None], -torch.inf)


def iter_evaluation_batches(
    triple_store: TripleStore,
    triples: Tensor,
    device: torch.device,
    *,
    filter_splits: Sequence[Split] = SPLITS,
    rule: CandidateRule | None = None,
) -> Iterator[EvaluationBatch]:
    """Split `triples`, shape `(num_triples, 3)`, into batches that can be scored against all entities.

    Args:
        filter_splits: The splits whose answers are filtered.
        rule: Restricts the candidates. With None, all entities compete, as in the standard protocol.
    """
    scaling = triple_store.graph.scaling
    batch_size = scaling.evaluation_batch_size or get_query_chunk_size(triple_store.num_entities, device)
    for start in range(0, len(triples), batch_size):
        chunk = triples[start : start + batch_size]
        anchors, relations, targets = chunk.T
        known_answers = triple_store.get_answers(anchors, relations, filter_splits)
        excluded_entities = None
        if rule is not None:
            masks = [triple_store.candidates.get_mask(anchor, relation, rule) for anchor, relation, _ in chunk.tolist()]
            excluded_entities = torch.stack(masks).logical_not_().to(device)
        yield EvaluationBatch(
            anchors=anchors.to(device),
            relations=relations.to(device),
            targets=targets.to(device),
            filter_indices=(known_answers.query_indices.to(device), known_answers.entities.to(device)),
            excluded_entities=excluded_entities,
        )


def compute_realistic_ranks(
    true_scores: Tensor, competitor_scores: Tensor, relative_tolerance: float = 0.0, absolute_tolerance: float = 0.0
) -> Tensor:
    """Return the mean of the optimistic and the pessimistic ranks. Scores within the tolerance are tied.

    Args:
        true_scores: Shape `(batch_size,)`.
        competitor_scores: Shape `(batch_size, num_candidates)`. Filtered entries are `-inf`.
    """
    if not true_scores.isfinite().all():
        raise DivergenceError("Training diverged: the model's scores are not finite.", hint=DIVERGENCE_HINT)
    true_scores = true_scores.float()[:, None]
    competitor_scores = competitor_scores.float()  # bfloat16 comparisons are several times slower on a CPU.
    tolerance = relative_tolerance * true_scores.abs() + absolute_tolerance
    optimistic_ranks = 1 + (competitor_scores > true_scores + tolerance).sum(1, dtype=torch.int32)
    pessimistic_ranks = 1 + (competitor_scores >= true_scores - tolerance).sum(1, dtype=torch.int32)
    return (optimistic_ranks + pessimistic_ranks) / 2


@torch.no_grad()
def compute_filtered_ranks(model: ScoringModel, batch: EvaluationBatch) -> Tensor:
    """Return the realistic rank of each target on the CPU, shape `(batch_size,)`."""
    true_scores, competitor_scores = batch.filter_scores_(model.score(batch.anchors, batch.relations))
    return compute_realistic_ranks(true_scores, competitor_scores, model.tie_tolerance).cpu()
