"""The exact scores of all entities for one query."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mmxgraph.core.graph.staleness import update_answers
from mmxgraph.core.graph.triples import SPLITS, Split
from mmxgraph.core.types.prediction import Query
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.evaluation.model import ScoringModel


class CandidateScores(NamedTuple):
    query: Query
    scores: Tensor  # (num_entities,), on the CPU
    known_answers: Tensor
    new_entity_name: str | None = None  # of the anchor, if it is not in the graph


def score_query(
    model: ScoringModel, triple_store: TripleStore, query: Query, splits: Sequence[Split] = SPLITS
) -> CandidateScores:
    """Score all entities, and find the known answers in `splits`.

    With all splits, the known answers include the edits made in the database since the model was trained.
    """
    anchors = torch.tensor([query.anchor], device=model.device)
    relations = torch.tensor([query.relation], device=model.device)
    known_answers = triple_store.get_query_answers(query.anchor, query.relation, splits)
    if splits == SPLITS:
        current_answers = update_answers(triple_store.graph, query.anchor, query.relation, known_answers.numpy())
        known_answers = torch.from_numpy(current_answers)
    return CandidateScores(query, model.score(anchors, relations)[0].cpu(), known_answers)
