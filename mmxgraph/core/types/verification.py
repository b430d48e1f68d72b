"""The options and results of `verify`."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from mmxgraph.core.errors import InvalidArgumentError, UnsupportedOperationError
from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.types.settings import Level, Method, Mode, RankingProtocol

CONTROLS: tuple[Method, ...] = ("random", "siblings", "joining")  # the control that removes nothing always runs
VERIFIABLE_LEVELS: tuple[Level, ...] = ("modalities", "facts", "phrases", "regions")
REQUIRED_MODALITIES: dict[Level, Modality] = {"facts": "structure", "phrases": "text", "regions": "image"}
DEFAULT_SAMPLE_SIZE = 100
MAX_SEED_COUNT = 100


@dataclass(frozen=True)
class Plan:
    """The levels to verify, the number of retrainings per intervention, and the control methods."""

    levels: tuple[Level, ...] = ("facts",)
    seeds: int = 3
    controls: tuple[Method, ...] = CONTROLS

    def __post_init__(self) -> None:
        if not self.levels or not set(self.levels) <= set(VERIFIABLE_LEVELS):
            raise InvalidArgumentError(
                f"The levels to verify are some of {', '.join(VERIFIABLE_LEVELS)}, not '{','.join(self.levels)}'."
            )
        if not set(self.controls) <= set(CONTROLS):
            raise InvalidArgumentError(
                f"The controls must be some of {', '.join(CONTROLS)}, not '{','.join(self.controls)}'."
            )
        if not 1 <= self.seeds <= MAX_SEED_COUNT:
            raise InvalidArgumentError(f"The number of seeds must be between 1 and {MAX_SEED_COUNT}, not {self.seeds}.")

    def check_modalities(self, modalities: Collection[Modality]) -> None:
        """Raise `UnsupportedOperationError` if a model with `modalities` lacks one of `levels`."""
        for level in self.levels:
            hint = f"Leave {level} out of --levels, or choose another model."
            if level == "modalities" and len(modalities) < 2:
                raise UnsupportedOperationError("The model has only one modality.", hint=hint)
            if (modality := REQUIRED_MODALITIES.get(level)) and modality not in modalities:
                noun = "images" if modality == "image" else modality
                raise UnsupportedOperationError(f"The model does not use {noun}.", hint=hint)


@dataclass(frozen=True)
class Verdict:
    """The effect of one method's intervention on a set of predictions. Each difference is after minus before."""

    method: str
    variant: str  # the settings that differ from the defaults
    level: Level
    mode: Mode
    protocol: RankingProtocol
    control: bool
    delta_hits_at_1: float  # relative to the explained model
    delta_mrr: float
    net_hits_at_1: float  # relative to a retraining with the same seed and nothing removed
    net_mrr: float
    stderr: float | None  # of net_mrr, paired by prediction; of delta_mrr if nothing was removed
    net_score: float
    score_stderr: float | None
    size: float  # the mean fact count, word count or image share removed, or the mean share of the modality
    spearman: float | None  # between the explanations' estimates and the measured effects
    seconds_per_explanation: float
    predictions: int
    seeds: list[int]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
