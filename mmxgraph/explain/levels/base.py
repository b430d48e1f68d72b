"""The interface of an explanation level."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.triples import Entity, Triple
from mmxgraph.core.types.settings import Level, Settings
from mmxgraph.explain.ranking_context import RankingContext


@dataclass(frozen=True)
class ExplanationContext:
    """One prediction that is being explained."""

    triple: Triple  # in the forward direction, also for a head prediction
    settings: Settings
    ranking: RankingContext
    graph: GraphBackend
    explaining_facts: Sequence[Triple] = ()  # the result of the fact level, for the levels that build on it

    @cached_property
    def endpoints(self) -> dict[int, Entity]:
        """The anchor and the target by index, read from the graph at first use."""
        indices = self.ranking.endpoints
        return dict(zip(indices, self.graph.read_entities(indices), strict=True))


@dataclass(frozen=True)
class LevelResult[T]:
    evidence: T
    notes: Sequence[str] = ()
    # False if an input could not be read. The level is then left out of the explanation's settings, so that its id
    # stays free for a complete explanation.
    is_available: bool = True


class ExplanationLevel[T](ABC):
    """Finds evidence of the type `T` for the predictions of one model."""

    name: ClassVar[Level]

    def run(self, context: ExplanationContext) -> LevelResult[T]:
        """Explain the prediction if the settings request this level; otherwise return empty evidence."""
        if self.name in context.settings.levels:
            return self.explain(context)
        return self.create_empty_result(context)

    def create_empty_result(self, context: ExplanationContext, *notes: str) -> LevelResult[T]:
        return LevelResult(self.create_empty_evidence(context), notes)

    @abstractmethod
    def explain(self, context: ExplanationContext) -> LevelResult[T]: ...

    @abstractmethod
    def create_empty_evidence(self, context: ExplanationContext) -> T: ...
