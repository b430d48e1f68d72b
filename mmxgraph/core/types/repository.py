"""The interface through which explanations are stored and read."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from mmxgraph.core.types.explanation import ExplanationRecord, Verification
from mmxgraph.core.types.model import ModelRecord
from mmxgraph.core.types.settings import Selection


class ExplanationRepository(Protocol):
    """The stored explanations of one graph."""

    def save(self, explanation: ExplanationRecord, model: ModelRecord) -> None:
        """Store `explanation` atomically; do nothing if its id is stored already."""

    def save_models(self, models: Sequence[ModelRecord]) -> None:
        """Register the models that fit the graph, so that queries can tell which explanations are superseded."""

    def save_verifications(self, verifications: Mapping[str, Verification]) -> None:
        """Update the verification of each explanation id. Fields that are None keep their stored values."""

    def find_existing_ids(self, ids: Sequence[str]) -> set[str]:
        """Return the subset of `ids` that is stored."""

    def select_ids(self, selection: Selection) -> list[str]:
        """Return the matching ids in the order of `selection.ids`, or newest first if that is empty."""

    def load(self, ids: Sequence[str]) -> list[ExplanationRecord]:
        """Return the explanations in the order of `ids`, omitting ids that are not stored."""
