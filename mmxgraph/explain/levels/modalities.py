"""The level of modalities."""

from collections.abc import Collection

from mmxgraph.core.graph.triples import MODALITIES, Modality
from mmxgraph.explain.entity_view import EntityViewCache
from mmxgraph.explain.levels.base import ExplanationContext, ExplanationLevel, LevelResult
from mmxgraph.explain.shapley import MIN_CONTRIBUTION, ModalityWeights, compute_modality_weights

INPUT_NAMES: dict[Modality, str] = {"structure": "training facts", "text": "texts", "image": "pictures"}
MIN_NOTED_CONTRIBUTION = 0.01  # in logits


class ModalityLevel(ExplanationLevel[ModalityWeights | None]):
    name = "modalities"

    def __init__(self, entity_views: EntityViewCache, precomputed_modalities: Collection[Modality]) -> None:
        self._entity_views = entity_views
        self._precomputed_modalities = precomputed_modalities

    def explain(self, context: ExplanationContext) -> LevelResult[ModalityWeights | None]:
        endpoint_modalities: dict[int, list[Modality]] = {entity: [] for entity in context.ranking.endpoints}
        for modality in MODALITIES:
            for entity in self._find_endpoints_with(context, modality):
                endpoint_modalities[entity].append(modality)
        weights = compute_modality_weights(context.ranking, self._entity_views, endpoint_modalities)
        notes = []
        if max(weights.contributions.values()) <= MIN_CONTRIBUTION:
            notes.append("No modality favours this answer over its rivals, so the shares are of what holds it back.")
        notes += [
            f"Neither end has {INPUT_NAMES[modality]}, but those of the rivals move the margin by {contribution:+.2f}."
            for modality, contribution in weights.competitor_contributions.items()
            if abs(contribution) >= MIN_NOTED_CONTRIBUTION
        ]
        return LevelResult(weights, notes)

    def create_empty_evidence(self, context: ExplanationContext) -> None:
        return None

    def _find_endpoints_with(self, context: ExplanationContext, modality: Modality) -> list[int]:
        indices = context.ranking.endpoints
        if modality == "structure":
            return [index for index in indices if self._entity_views.triple_store.degrees[index]]
        if modality in self._precomputed_modalities:
            features = context.graph.read_embeddings(modality, indices)
            return [index for index, vector in zip(indices, features, strict=True) if vector.any()]
        return [index for index, entity in context.endpoints.items() if entity.has_modality(modality)]
