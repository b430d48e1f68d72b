"""The level of phrases."""

from functools import partial

from mmxgraph.encoders.feature_extractor import FeatureExtractor
from mmxgraph.explain.entity_view import EntityViewCache
from mmxgraph.explain.levels.base import ExplanationContext, ExplanationLevel, LevelResult
from mmxgraph.explain.methods import METHOD_SPECS
from mmxgraph.explain.ranking_context import AttributionSet
from mmxgraph.explain.text.masking import EncoderMasker, TextMasker, WordIdMasker
from mmxgraph.explain.text.spans import Phrase

NO_TEXT_NOTE = "The model does not use text, so it has no phrases to show."
PRECOMPUTED_NOTE = "The text features came with the data, so there are no words to mask, and no phrases."
NO_DESCRIPTION_NOTE = "Neither end has a description, so there are no phrases. Any weight on text comes from names."


class PhraseLevel(ExplanationLevel[AttributionSet[Phrase]]):
    name = "phrases"

    def __init__(
        self, entity_views: EntityViewCache, feature_extractor: FeatureExtractor, *, is_precomputed: bool
    ) -> None:
        self._model = entity_views.model
        self._entity_views = entity_views
        self._feature_extractor = feature_extractor
        self._is_precomputed = is_precomputed

    def explain(self, context: ExplanationContext) -> LevelResult[AttributionSet[Phrase]]:
        if "text" not in self._model.modalities:
            return self.create_empty_result(context, NO_TEXT_NOTE)
        if self._is_precomputed:
            return self.create_empty_result(context, PRECOMPUTED_NOTE)
        if not (entities := [index for index, entity in context.endpoints.items() if entity.description]):
            return self.create_empty_result(context, NO_DESCRIPTION_NOTE)
        if not context.settings.phrases:
            return self.create_empty_result(context)
        search_phrases = METHOD_SPECS[context.settings.method].search_phrases
        create_masker = partial(self._create_masker, context)
        return LevelResult(search_phrases(context.ranking, entities, create_masker, context.settings.phrases))

    def create_empty_evidence(self, context: ExplanationContext) -> AttributionSet[Phrase]:
        return AttributionSet([], context.ranking.original)

    def _create_masker(self, context: ExplanationContext, index: int) -> TextMasker:
        view = self._entity_views.get_view(self._model.get_scorer_key("text"), index)
        if self._model.uses_word_ids:
            return WordIdMasker(view, context.endpoints[index])
        return EncoderMasker(view, context.endpoints[index], self._feature_extractor.text_encoder)
