"""The level of facts."""

from functools import cached_property
from pathlib import Path

from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.triples import Triple
from mmxgraph.core.types.settings import Mode, Settings
from mmxgraph.data.embedding_index import EmbeddingIndex
from mmxgraph.explain.facts.context import FactSearchContext
from mmxgraph.explain.facts.necessity import NecessityObjective
from mmxgraph.explain.facts.objectives import FactExplanation, Objective
from mmxgraph.explain.facts.sufficiency import SufficiencyObjective
from mmxgraph.explain.facts.why_not import WhyNotObjective
from mmxgraph.explain.levels.base import ExplanationContext, ExplanationLevel, LevelResult
from mmxgraph.explain.methods import METHOD_SPECS
from mmxgraph.explain.post_training.post_trainer import PostTrainer
from mmxgraph.explain.ranking_context import AttributionSet, RankingContext

OBJECTIVES: dict[Mode, type[Objective]] = {
    "necessary": NecessityObjective,
    "sufficient": SufficiencyObjective,
    "why-not": WhyNotObjective,
}
FALLBACK_LOSS_NOTE = (
    "The model's own loss is not known, so its facts were found with a stand-in loss: softmax cross-entropy."
)
PUBLISHED_PROTOCOL_NOTE = (
    "These facts aim at the published protocol. The ranks given are still those of the strict one."
)


class FactLevel(ExplanationLevel[FactExplanation]):
    name = "facts"

    def __init__(self, post_trainer: PostTrainer | None, graph: GraphBackend, index_directory: Path) -> None:
        self._post_trainer = post_trainer
        self._graph = graph
        self._index_directory = index_directory

    def explain(self, context: ExplanationContext) -> LevelResult[FactExplanation]:
        if not self._post_trainer:
            return self.create_empty_result(context, "The model does not use structure, so it has no facts to show.")
        notes = []
        if not self._post_trainer.scorer.loss:
            notes.append(FALLBACK_LOSS_NOTE)
        if (note := METHOD_SPECS[context.settings.method].missing_text_note) and not self._text_index:
            notes.append(note)
        if context.settings.protocol == "published":
            notes.append(PUBLISHED_PROTOCOL_NOTE)
        objective = self._create_objective(self._post_trainer, context.ranking, context.settings)
        return LevelResult(objective.explain(), notes + objective.get_notes())

    def create_empty_evidence(self, context: ExplanationContext) -> FactExplanation:
        return FactExplanation(AttributionSet([], context.ranking.original))

    def select_facts(self, ranking: RankingContext, settings: Settings) -> list[Triple]:
        """Select the facts as `explain` does, without measuring their effects."""
        if not self._post_trainer:
            return []
        keys = self._create_objective(self._post_trainer, ranking, settings).select_facts()
        return [self._post_trainer.decode_triple(key) for key in keys]

    def _create_objective(self, post_trainer: PostTrainer, ranking: RankingContext, settings: Settings) -> Objective:
        return OBJECTIVES[settings.mode](FactSearchContext(post_trainer, ranking, settings, lambda: self._text_index))

    @cached_property
    def _text_index(self) -> EmbeddingIndex | None:
        if "text" not in self._graph.metadata.encoders:
            return None
        return EmbeddingIndex.open(self._index_directory, self._graph, "text")
