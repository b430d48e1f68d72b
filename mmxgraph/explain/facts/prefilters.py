"""Prefilters, which select the candidate facts of a search as keys, most promising first."""

import torch
from torch import Tensor

from mmxgraph.explain.facts.context import FactSearchContext

KELPIE_CANDIDATE_COUNT = 20
KELPIE_MAX_PATH_LENGTH = 5


def select_top_keys(keys: Tensor, values: Tensor, count: int) -> list[int]:
    """Return the `count` distinct keys with the highest values. Ties keep their order."""
    top_keys = keys[values.argsort(descending=True, stable=True)[: 2 * count]]  # a self-loop has two edges
    return list(dict.fromkeys(top_keys.tolist()))[:count]


def select_by_text_similarity(context: FactSearchContext) -> list[int]:
    """Select, as MMExplainer does, the head's facts whose other entity has the text most similar to the tail's."""
    _, neighbors, keys = _get_head_edges(context)
    count = context.settings.candidates
    if not count or not len(keys) or not (text_index := context.get_text_index()):
        return []
    nearest = text_index.find_nearest(context.ranking.triple.tail, neighbors.unique().tolist(), count)
    similar_keys = [key for neighbor in nearest for key in keys[neighbors == neighbor].tolist()]
    fallback_keys = keys[: 2 * count].tolist()  # for neighbors without a text
    return list(dict.fromkeys(similar_keys + fallback_keys))[:count]


def select_by_path_length(context: FactSearchContext) -> list[int]:
    """Select, as Kelpie does, the head's facts that start the shortest paths to the tail which avoid the head."""
    head, _, tail = context.ranking.triple
    triple_store = context.post_trainer.triple_store
    _, neighbors, keys = _get_head_edges(context)
    distances = torch.full([triple_store.num_entities], KELPIE_MAX_PATH_LENGTH)  # to the tail
    distances[tail] = 0
    frontier = torch.tensor([tail])
    for distance in range(1, KELPIE_MAX_PATH_LENGTH):
        reached_count = torch.count_nonzero(distances[neighbors] < distance)
        if reached_count >= min(KELPIE_CANDIDATE_COUNT, len(keys)) or not len(frontier):
            break
        reached = triple_store.get_incident_edges(frontier).neighbors.unique()
        frontier = reached[(distances[reached] > distance) & (reached != head)]
        distances[frontier] = distance
    return select_top_keys(keys, -distances[neighbors], KELPIE_CANDIDATE_COUNT)


def find_joining_facts(context: FactSearchContext) -> list[int]:
    """Return the keys of the facts between the head and the tail."""
    _, neighbors, keys = _get_head_edges(context)
    return sorted(set(keys[neighbors == context.ranking.triple.tail].tolist()))


def find_sibling_facts(context: FactSearchContext) -> tuple[Tensor, Tensor]:
    """Return the keys and the answers of the training facts that answer the prediction's query."""
    relations, neighbors, keys = _get_head_edges(context)
    is_sibling = relations == context.ranking.triple.relation
    return keys[is_sibling], neighbors[is_sibling]


def _get_head_edges(context: FactSearchContext) -> tuple[Tensor, Tensor, Tensor]:
    """Return the relations, neighbors and removal keys of the head's edges."""
    head = context.ranking.triple.head
    _, relations, neighbors = context.post_trainer.get_neighborhood(head)
    return relations, neighbors, context.post_trainer.get_removal_keys(head)
