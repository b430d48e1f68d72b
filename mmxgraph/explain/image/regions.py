"""The search for the images and regions that a prediction needs. All reported effects are measured by occlusion."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from math import isqrt
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from mmxgraph.encoders.image_ops import combine_image_embeddings, pool_patch_states
from mmxgraph.explain.entity_view import EntityViewCache
from mmxgraph.explain.image.grid import GRID_SIZE, GridBox, Region, compute_area, list_screened_boxes
from mmxgraph.explain.image.occlusion import ImageOccluder
from mmxgraph.explain.nms import rank_segments, select_non_overlapping
from mmxgraph.explain.ranking_context import (
    Attribution,
    AttributionSet,
    RankingContext,
    RankingScores,
    sort_by_relevance,
)

MIN_GRADIENT_CANDIDATES = 12  # raised to twice the requested count
NUM_CONTRAST_CANDIDATES = 8  # the encoder's states spread an object over the image, so the gradient can miss it
NMS_IOU_THRESHOLD = 0.3  # for screened boxes; selected boxes do not overlap at all
NUM_REFINEMENT_ROUNDS = 3
BOXES_PER_ROUND = 7
MIN_RELEVANCE = 0.01  # in log-odds
MIN_RELATIVE_RELEVANCE = 0.25  # as a fraction of the best region's


class EntityImage(NamedTuple):
    entity: int
    image: str


class ImageExplanation(NamedTuple):
    regions: AttributionSet[Region]
    images: Sequence[Attribution[EntityImage]] = ()  # the effect of removing each whole image, most relevant first


class ImageEvaluator:
    """Ranks with perturbed image features of the endpoints, in every scorer that reads images."""

    def __init__(self, ranking: RankingContext, entity_views: EntityViewCache) -> None:
        self.ranking = ranking
        self._entity_views = entity_views
        self._scorer_keys = ranking.model.get_scorer_keys("image")

    def get_stored_features(self, entity: int) -> Tensor:
        """Return the shape `(1, input_dim)`."""
        return self._entity_views.get_view(self._scorer_keys[0], entity).get_input("image")

    def has_relevant_images(self, entity: int) -> bool:
        """Return whether removing the entity's images lowers the prediction. This needs no encoder."""
        features = self.get_stored_features(entity)
        scores = self.evaluate({entity: torch.cat([features, torch.zeros_like(features)])})
        return float(self.ranking.original.log_odds - scores.log_odds) >= MIN_RELEVANCE

    def evaluate(self, features: Mapping[int, Tensor]) -> RankingScores:
        """Rank with each entity's `features`, shape `(1 + num_perturbations, input_dim)`, the first row unperturbed."""
        scores = {}
        for key in self._scorer_keys:
            embeddings = {
                entity: self._entity_views.get_view(key, entity).encode_perturbed("image", entity_features)
                for entity, entity_features in features.items()
            }
            scores[key] = self.ranking.rescore_candidates(key, embeddings)
        return self.ranking.evaluate_scores(scores)


def search_regions(
    evaluator: ImageEvaluator, occluders: Mapping[int, ImageOccluder], max_count: int
) -> ImageExplanation:
    """Screen boxes by gradient and by contrast, measure the best, and refine their edges."""
    ranking = evaluator.ranking
    measured: dict[GridBox, Attribution[Region]] = {}

    def evaluate_boxes(perturbations: Sequence[Sequence[GridBox]]) -> RankingScores:
        features = {entity: occluder.occlude_boxes(perturbations) for entity, occluder in occluders.items()}
        return evaluator.evaluate(features)

    def get_region(box: GridBox) -> Region:
        return occluders[box.entity].get_region(box)

    def has_pixels(box: GridBox) -> bool:
        return compute_area(get_region(box).box) > 0

    def screen_boxes(saliency_maps: Mapping[int, Tensor], count: int) -> list[GridBox]:
        ranked = filter(has_pixels, rank_segments(_sum_over_boxes(saliency_maps)))
        return select_non_overlapping(ranked, count, NMS_IOU_THRESHOLD)

    def measure_boxes(candidates: Iterable[GridBox]) -> list[GridBox]:
        """Measure `candidates`, and return all boxes measured so far, best first."""
        if boxes := list(dict.fromkeys(candidates)):
            scores = evaluate_boxes([[box] for box in boxes])
            measured.update(zip(boxes, ranking.compute_attributions([*map(get_region, boxes)], scores), strict=True))
        return rank_segments({box: attribution.relevance for box, attribution in measured.items()})

    gradient_maps = _compute_gradient_maps(evaluator, occluders)
    contrast_maps = {entity: occluder.get_contrast_maps() for entity, occluder in occluders.items()}
    screened = screen_boxes(gradient_maps, max(MIN_GRADIENT_CANDIDATES, 2 * max_count))
    screened += screen_boxes(contrast_maps, NUM_CONTRAST_CANDIDATES)
    ranked = measure_boxes(screened)
    for _ in range(NUM_REFINEMENT_ROUNDS):
        neighbors = (box for best in select_non_overlapping(ranked, max_count) for box in best.iter_neighbors())
        unmeasured = (box for box in neighbors if box not in measured and has_pixels(box))
        ranked = measure_boxes(islice(unmeasured, BOXES_PER_ROUND))

    max_relevance = max((attribution.relevance for attribution in measured.values()), default=0.0)
    threshold = max(MIN_RELEVANCE, MIN_RELATIVE_RELEVANCE * max_relevance)
    selected = select_non_overlapping((box for box in ranked if measured[box].relevance >= threshold), max_count)
    selected.sort(key=lambda box: -measured[box].relevance)
    scores = evaluate_boxes([selected]) if selected else ranking.original
    regions = AttributionSet([measured[box] for box in selected], scores)
    return ImageExplanation(regions, _measure_images(evaluator, occluders, selected))


def _compute_gradient_maps(evaluator: ImageEvaluator, occluders: Mapping[int, ImageOccluder]) -> dict[int, Tensor]:
    """Compute gradient times state of each patch for the log-odds, by entity, in the shape `(num_images, side, side)`.

    An image's embedding is the mean of its patch states, so this is each patch's first-order contribution.
    """
    states = {entity: occluder.states.clone().requires_grad_() for entity, occluder in occluders.items()}
    with torch.enable_grad():
        features = {entity: combine_image_embeddings(pool_patch_states(states[entity])) for entity in states}
        scores = evaluator.evaluate({entity: torch.stack([row.detach(), row]) for entity, row in features.items()})
        gradients = torch.autograd.grad(scores.log_odds, list(states.values()))
    maps = {}
    for (entity, entity_states), gradient in zip(states.items(), gradients, strict=True):
        side = isqrt(entity_states.shape[1])  # special tokens precede the patches
        maps[entity] = (entity_states * gradient).sum(2)[:, -side * side :].view(-1, side, side).cpu()
    return maps


def _sum_over_boxes(saliency_maps: Mapping[int, Tensor]) -> dict[GridBox, float]:
    """Sum each entity's maps, shape `(num_images, side, side)`, over every screened box, by a summed-area table."""
    boxes = list_screened_boxes()
    left, top, right, bottom = torch.tensor(boxes).T
    estimates: dict[GridBox, float] = {}
    for entity, maps in saliency_maps.items():
        cells = interpolate(maps[:, None], (GRID_SIZE, GRID_SIZE), mode="bilinear", antialias=True)[:, 0]
        totals = pad(cells.cumsum(1).cumsum(2), (1, 0, 1, 0))
        sums = totals[:, bottom, right] - totals[:, top, right] - totals[:, bottom, left] + totals[:, top, left]
        for image_index, values in enumerate(sums.tolist()):
            estimates |= {GridBox(entity, image_index, box): value for box, value in zip(boxes, values, strict=True)}
    return estimates


def _measure_images(
    evaluator: ImageEvaluator, occluders: Mapping[int, ImageOccluder], boxes: Sequence[GridBox]
) -> list[Attribution[EntityImage]]:
    """Measure the removal of each image that has one of `boxes`, and of each entity's most relevant image."""
    selected = []
    for entity, occluder in occluders.items():
        images = [EntityImage(entity, name) for name in occluder.image_names]
        scores = evaluator.evaluate({entity: occluder.remove_each_image()})
        attributions = evaluator.ranking.compute_attributions(images, scores)
        best_index = max(range(len(images)), key=lambda index: attributions[index].relevance)
        indices = {best_index, *(box.image_index for box in boxes if box.entity == entity)}
        selected += [attributions[index] for index in sorted(indices)]
    return sort_by_relevance(selected)
