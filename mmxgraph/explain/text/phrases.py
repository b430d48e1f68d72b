"""The searches for the phrases that a prediction needs. All reported effects are measured by masking."""

from collections.abc import Callable, Mapping, Sequence
from itertools import batched

import torch

from mmxgraph.core.utils.tokenization import WORD_PATTERN
from mmxgraph.explain.nms import rank_segments, select_non_overlapping
from mmxgraph.explain.ranking_context import (
    Attribution,
    AttributionSet,
    RankingContext,
    RankingScores,
    sort_by_relevance,
)
from mmxgraph.explain.text.masking import WORD_BATCH_SIZE, TextMasker
from mmxgraph.explain.text.spans import Phrase, merge_adjacent_phrases

# The arguments are the ranking, the endpoints that have a description, their masker factory, and the maximum count.
PhraseSearch = Callable[[RankingContext, Sequence[int], Callable[[int], TextMasker], int], AttributionSet[Phrase]]

NUM_EXTRA_WORDS = 2  # measured beyond the requested count, since the first-order estimates are inexact
MIN_RELEVANCE = 1e-3  # in log-odds
MIN_RELATIVE_RELEVANCE = 0.1  # as a fraction of the best phrase's


def search_phrases(
    ranking: RankingContext, entities: Sequence[int], create_masker: Callable[[int], TextMasker], max_count: int
) -> AttributionSet[Phrase]:
    """Screen all phrases of `entities` by gradient, and measure the best."""
    maskers = {entity: create_masker(entity) for entity in entities}
    estimates: dict[Phrase, float] = {}
    for entity, gradient in ranking.compute_gradients("text", entities).items():
        estimates |= maskers[entity].estimate_phrase_effects(gradient)
    ranked = rank_segments(estimates)
    words = select_non_overlapping((phrase for phrase in ranked if phrase.size == 1), max_count + NUM_EXTRA_WORDS)
    runs = select_non_overlapping((phrase for phrase in ranked if phrase.size > 1), (max_count + 1) // 2)
    if not words:
        return AttributionSet([], ranking.original)

    candidates = words + runs
    scores = _evaluate_masks(ranking, maskers, [[phrase] for phrase in candidates])
    measured = {attribution.item: attribution for attribution in ranking.compute_attributions(candidates, scores)}
    relevances = {phrase: attribution.relevance for phrase, attribution in measured.items()}
    threshold = max(MIN_RELEVANCE, MIN_RELATIVE_RELEVANCE * max(relevances.values()))
    relevant = (phrase for phrase in rank_segments(relevances) if relevances[phrase] >= threshold)
    if not (selected := select_non_overlapping(relevant, max_count)):
        return AttributionSet([], ranking.original)

    # Adjacent phrases are reported as one, unless together they are less relevant than one of them.
    merged_attributions, scores = _measure_merged(ranking, maskers, selected)
    attributions = []
    for merged in merged_attributions:
        parts = [measured[phrase] for phrase in selected if phrase.compute_iou(merged.item) > 0]
        attributions += [merged] if merged.relevance >= max(part.relevance for part in parts) else parts
    return AttributionSet(sort_by_relevance(attributions), scores)


def search_head_words(
    ranking: RankingContext, entities: Sequence[int], create_masker: Callable[[int], TextMasker], max_count: int
) -> AttributionSet[Phrase]:
    """Mask each word of the head's description in turn, as MMExplainer does, and merge the best."""
    head = ranking.triple.head
    if head not in entities:
        return AttributionSet([], ranking.original)
    maskers = {head: create_masker(head)}
    if not (words := [Phrase(head, *match.span(), 1) for match in WORD_PATTERN.finditer(maskers[head].description)]):
        return AttributionSet([], ranking.original)
    relevances = [
        _evaluate_masks(ranking, maskers, [[word] for word in batch]).compute_kelpie_relevance(ranking.original)
        for batch in batched(words, WORD_BATCH_SIZE, strict=False)
    ]
    top_indices = torch.cat(relevances).argsort(descending=True, stable=True)[:max_count].tolist()
    attributions, scores = _measure_merged(ranking, maskers, [words[index] for index in top_indices])
    return AttributionSet(sort_by_relevance(attributions), scores)


def _evaluate_masks(
    ranking: RankingContext, maskers: Mapping[int, TextMasker], perturbations: Sequence[Sequence[Phrase]]
) -> RankingScores:
    embeddings = {entity: masker.encode_masked(perturbations) for entity, masker in maskers.items()}
    return ranking.evaluate_embeddings("text", embeddings)


def _measure_merged(
    ranking: RankingContext, maskers: Mapping[int, TextMasker], phrases: list[Phrase]
) -> tuple[list[Attribution[Phrase]], RankingScores]:
    """Merge adjacent `phrases`, and return their attributions by position and the scores with all of them masked."""
    merged = merge_adjacent_phrases(phrases, {entity: masker.description for entity, masker in maskers.items()})
    scores = _evaluate_masks(ranking, maskers, [phrases, *([phrase] for phrase in merged)])
    return ranking.compute_attributions(merged, scores, start=1), scores.select_perturbation(0)
