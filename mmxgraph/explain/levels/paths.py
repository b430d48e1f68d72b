"""The level of paths."""

from mmxgraph.explain.levels.base import ExplanationContext, ExplanationLevel, LevelResult
from mmxgraph.explain.paths import PathFinder, RulePath


class PathLevel(ExplanationLevel[list[RulePath]]):
    name = "paths"

    def __init__(self, path_finder: PathFinder) -> None:
        self._path_finder = path_finder

    def explain(self, context: ExplanationContext) -> LevelResult[list[RulePath]]:
        return LevelResult(self._path_finder.find_paths(context.triple, context.explaining_facts))

    def create_empty_evidence(self, context: ExplanationContext) -> list[RulePath]:
        return []
