"""The level of image regions."""

from dataclasses import replace
from pathlib import Path

from mmxgraph.core.errors import MmxError
from mmxgraph.encoders.feature_extractor import FeatureExtractor
from mmxgraph.explain.entity_view import EntityViewCache
from mmxgraph.explain.image.occlusion import ImageOccluder
from mmxgraph.explain.image.regions import ImageEvaluator, ImageExplanation, search_regions
from mmxgraph.explain.levels.base import ExplanationContext, ExplanationLevel, LevelResult
from mmxgraph.explain.ranking_context import AttributionSet

PRECOMPUTED_NOTE = "The image features came with the data, so there are no pixels to occlude, and no regions."
NO_IMAGE_NOTE = "The model does not use pictures, so it has no regions to show."
IRRELEVANT_NOTE = "The prediction does no worse without either end's pictures, so they have no regions."


class RegionLevel(ExplanationLevel[ImageExplanation]):
    name = "regions"

    def __init__(
        self, entity_views: EntityViewCache, feature_extractor: FeatureExtractor, *, is_precomputed: bool
    ) -> None:
        self._entity_views = entity_views
        self._feature_extractor = feature_extractor
        self._is_precomputed = is_precomputed

    def explain(self, context: ExplanationContext) -> LevelResult[ImageExplanation]:
        result = self._explain_images(context)
        return replace(result, notes=[PRECOMPUTED_NOTE, *result.notes]) if self._is_precomputed else result

    def create_empty_evidence(self, context: ExplanationContext) -> ImageExplanation:
        return ImageExplanation(AttributionSet([], context.ranking.original))

    def _explain_images(self, context: ExplanationContext) -> LevelResult[ImageExplanation]:
        entities = [index for index, entity in context.endpoints.items() if entity.images]
        if not entities or not context.settings.regions:
            return self.create_empty_result(context)
        if "image" not in self._entity_views.model.modalities:
            return self.create_empty_result(context, NO_IMAGE_NOTE)
        evaluator = ImageEvaluator(context.ranking, self._entity_views)
        if not (entities := list(filter(evaluator.has_relevant_images, entities))):
            return self.create_empty_result(context, IRRELEVANT_NOTE)
        try:
            occluders = {index: self._create_occluder(context, evaluator, index) for index in entities}
        except MmxError as error:
            if context.settings.levels == (self.name,):
                raise
            note = f"Regions were left out. {error.full_message} If the data has moved, `load` it from its new place."
            return LevelResult(self.create_empty_evidence(context), [note], is_available=False)
        return LevelResult(search_regions(evaluator, occluders, context.settings.regions))

    def _create_occluder(self, context: ExplanationContext, evaluator: ImageEvaluator, index: int) -> ImageOccluder:
        return ImageOccluder(
            index,
            context.endpoints[index],
            directory=Path(context.graph.metadata.image_directory),
            stored_features=evaluator.get_stored_features(index),
            encoder=self._feature_extractor.image_encoder,
        )
