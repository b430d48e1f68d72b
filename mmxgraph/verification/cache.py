"""The stored format of a retraining's result: one JSON file, named by a hash of its inputs."""

import hashlib
import json
from collections.abc import Iterable

import torch

from mmxgraph.core.graph.triples import Triple
from mmxgraph.verification.interventions import Intervention
from mmxgraph.verification.ranking import PredictionRanks, RankingTargets

KEY_LENGTH = 24


def compute_cache_key(
    intervention: Intervention, seed: int, targets: RankingTargets, inverse_temperature: float
) -> str:
    """Hash the inputs of a retraining. Any change to this encoding invalidates the caches of all workspaces."""
    encoded_intervention = [
        _encode_triples(intervention.removed),
        _encode_triples(intervention.added),
        [[phrase.entity, phrase.start, phrase.end, phrase.word_count] for phrase in intervention.masked],
        intervention.dropped,
        *([region.entity, region.image, region.box, region.size] for region in intervention.occluded),
    ]
    encoded_targets = [_encode_triples(targets.triples), [targets.rule.type_name, targets.rule.is_constrained]]
    document = json.dumps([encoded_intervention, seed, encoded_targets, inverse_temperature])
    return hashlib.sha256(document.encode()).hexdigest()[:KEY_LENGTH]


def encode_ranks(ranks: PredictionRanks) -> list[list[float]]:
    return [column.tolist() for column in (ranks.score, ranks.log_odds, ranks.strict_rank, ranks.published_rank)]


def decode_ranks(columns: list[list[float]]) -> PredictionRanks:
    score, log_odds, strict_rank, published_rank = torch.tensor(columns)
    return PredictionRanks(score=score, log_odds=log_odds, strict_rank=strict_rank, published_rank=published_rank)


def _encode_triples(triples: Iterable[Triple]) -> list[list[int]]:
    return [[triple.head, triple.relation, triple.tail] for triple in triples]
