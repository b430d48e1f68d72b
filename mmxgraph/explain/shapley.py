"""Exact Shapley values of the modalities of a prediction's head and tail."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from itertools import combinations
from math import comb
from typing import NamedTuple

import torch
from torch import Tensor

from mmxgraph.core.graph.triples import MODALITIES, Modality
from mmxgraph.explain.entity_view import EntityViewCache
from mmxgraph.explain.ranking_context import RankingContext

MIN_CONTRIBUTION = 1e-4  # in logits
NUM_BASELINE_COMPETITORS = 16


class ModalityWeights(NamedTuple):
    shares: dict[Modality, float]  # sum to 1
    contributions: dict[Modality, float]  # signed Shapley values
    competitor_contributions: dict[Modality, float]  # of the modalities that neither endpoint has


def compute_modality_weights(
    ranking: RankingContext, entity_views: EntityViewCache, endpoint_modalities: Mapping[int, Collection[Modality]]
) -> ModalityWeights:
    """Attribute the target's margin to the modalities that the endpoints have.

    The value of a coalition is the target's logit minus the mean logit of its competitors, with all other modalities
    ablated at both endpoints. Competitors are weighted by their original probabilities, so a modality gains nothing by
    ruling out entities that could never rank first.
    """
    model = ranking.model
    target = ranking.triple.tail
    probabilities = (model.inverse_temperature * ranking.original.candidate_scores[0]).softmax(0)

    def compute_margin(overrides: dict[Modality, Tensor]) -> float:
        scores = ranking.evaluate_scores(overrides)
        return model.inverse_temperature * float(scores.target_scores - scores.candidate_scores @ probabilities)

    @cache
    def score_ablated(scorer_key: Modality, modalities: frozenset[Modality]) -> Tensor:
        ablated = {entity: modalities.intersection(available) for entity, available in endpoint_modalities.items()}
        views = {entity: entity_views.get_view(scorer_key, entity) for entity in ablated if ablated[entity]}
        embeddings = {entity: view.encode_ablated(ablated[entity]) for entity, view in views.items()}
        if "structure" in ablated[target] and not model.scorers[scorer_key].is_bilinear:
            # The mean entity is near every query and would win by distance, so competitors serve as baselines.
            quantiles = (torch.arange(NUM_BASELINE_COMPETITORS).to(probabilities) + 0.5) / NUM_BASELINE_COMPETITORS
            competitors = ranking.candidates[torch.searchsorted(probabilities.cumsum(0), quantiles)].tolist()
            baselines = (entity_views.get_view(scorer_key, competitor) for competitor in competitors)
            embeddings[target] = torch.cat([views[target].encode_ablated(ablated[target], view) for view in baselines])
        if not embeddings:
            return ranking.scores_by_scorer[scorer_key]
        return ranking.rescore_candidates(scorer_key, embeddings).mean(0, keepdim=True)

    def compute_coalition_value(coalition: Collection[Modality]) -> float:
        ablated = {key: frozenset(scorer.modalities).difference(coalition) for key, scorer in model.scorers.items()}
        return compute_margin({key: score_ablated(key, modalities) for key, modalities in ablated.items()})

    players = [
        modality
        for modality in model.modalities
        if any(modality in available for available in endpoint_modalities.values())
    ]
    contributions = dict.fromkeys(MODALITIES, 0.0) | compute_shapley_values(players, compute_coalition_value)

    # Only a scorer that reads nothing else isolates the effect of the competitors' texts or images.
    original_margin = compute_margin({})
    competitor_contributions = {}
    for key, scorer in model.scorers.items():
        if scorer.modalities == (key,) and key not in players:
            contribution = original_margin - compute_margin({key: 0 * ranking.scores_by_scorer[key]})
            if abs(contribution) > MIN_CONTRIBUTION:
                competitor_contributions[key] = contribution
    shares = _normalize_contributions(contributions, players or model.modalities)
    return ModalityWeights(shares, contributions, competitor_contributions)


def compute_shapley_values(
    players: Sequence[Modality], value_function: Callable[[Collection[Modality]], float]
) -> dict[Modality, float]:
    num_players = len(players)
    values = {
        frozenset(coalition): value_function(coalition)
        for size in range(num_players + 1)
        for coalition in combinations(players, size)
    }
    return {
        player: sum(
            (values[coalition | {player}] - value) / (num_players * comb(num_players - 1, len(coalition)))
            for coalition, value in values.items()
            if player not in coalition
        )
        for player in players
    }


def _normalize_contributions(contributions: dict[Modality, float], players: list[Modality]) -> dict[Modality, float]:
    """Return shares of the positive contributions, or else of the negative ones, or else equal shares of `players`."""
    for sign in (1, -1):
        magnitudes = {modality: max(0.0, sign * value) for modality, value in contributions.items()}
        if max(magnitudes.values()) > MIN_CONTRIBUTION:
            return {modality: magnitude / sum(magnitudes.values()) for modality, magnitude in magnitudes.items()}
    return {modality: 1 / len(players) if modality in players else 0.0 for modality in contributions}
