"""The settings of an explanation, and the filter for stored explanations."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal, get_args

from mmxgraph.core.errors import InvalidArgumentError
from mmxgraph.core.graph.triples import Fact

Level = Literal["modalities", "facts", "paths", "phrases", "regions"]
Method = Literal["default", "mmexplainer", "kelpie", "k1", "dp", "criage", "attention", "random", "siblings", "joining"]
Mode = Literal["necessary", "sufficient", "why-not"]
Effort = Literal["low", "normal", "high"]
RankingProtocol = Literal["strict", "published"]
Side = Literal["tail", "head"]
ReviewStatus = Literal["accepted", "rejected"]
LEVELS: tuple[Level, ...] = get_args(Level)
METHODS: tuple[Method, ...] = get_args(Method)
PROTOCOLS: tuple[RankingProtocol, ...] = get_args(RankingProtocol)
DETERMINISTIC_METHODS: tuple[Method, ...] = ("default", "k1", "dp", "criage", "attention")

# Part of the explanation id. Increment it whenever the same model, triple and settings give another explanation.
METHOD_VERSION = 3
FIRST_CONSTRAINED_VERSION = 3  # earlier versions rank among all entities, or among all of the type `among`

ID_LENGTH = 16
MAX_EVIDENCE_COUNT = 100
MAX_KELPIE_FACTS = 4  # Kelpie's search enumerates all combinations


@dataclass(frozen=True)
class Settings:
    """The options of an explanation.

    A field that has no effect under `method` and `mode` is reset to its default, so that it cannot change the id.
    """

    levels: tuple[Level, ...] = LEVELS
    facts: int = 4  # maximum count
    phrases: int = 5  # maximum count
    candidates: int = 10  # facts preselected by text similarity
    screened: int | None = None  # facts preselected by influence; None derives the count from `effort`
    method: Method = "default"
    mode: Mode = "necessary"
    effort: Effort = "normal"
    protocol: RankingProtocol = "strict"  # the rank that the default method optimizes
    side: Side = "tail"  # the endpoint that is predicted
    seed: int = 0
    regions: int = 3  # maximum count
    among: str | None = None  # the type of the candidates, or "any"; None infers them from training facts

    def __post_init__(self) -> None:
        self._validate()
        is_default = self.method == "default"
        has_effect = {
            "candidates": self.method == "mmexplainer"
            or (is_default and self.effort != "low" and self.mode != "why-not"),
            "screened": is_default,
            "effort": is_default,
            "protocol": is_default and self.mode == "necessary",
            "seed": self.mode == "sufficient" or self.method not in DETERMINISTIC_METHODS,
        }
        for name in has_effect:
            if not has_effect[name]:
                object.__setattr__(self, name, getattr(Settings, name))
        object.__setattr__(self, "levels", tuple(level for level in LEVELS if level in self.levels))

    def list_level_supersets(self) -> list[Settings]:
        """Return these settings with each valid superset of `levels`, the smallest first."""
        level_sets = (levels for size in range(1, len(LEVELS) + 1) for levels in combinations(LEVELS, size))
        return [
            replace(self, levels=levels)
            for levels in level_sets
            if set(self.levels) <= set(levels) and ("facts" in levels or "paths" not in levels)
        ]

    def compute_explanation_id(self, model_digest: str, fact: Fact) -> str:
        content = [model_digest, [fact.head, fact.relation, fact.tail], METHOD_VERSION, encode_settings(self)]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:ID_LENGTH]

    def _validate(self) -> None:
        if not self.levels or not set(self.levels) <= set(LEVELS):
            raise InvalidArgumentError(
                f"The levels must be some of {', '.join(LEVELS)}, not '{','.join(self.levels)}'."
            )
        if "paths" in self.levels and "facts" not in self.levels:
            raise InvalidArgumentError("The level paths requires the level facts. Add facts to the levels.")
        for name in ("facts", "phrases", "regions", "candidates", "screened"):
            if not 0 <= (count := getattr(self, name) or 0) <= MAX_EVIDENCE_COUNT:
                raise InvalidArgumentError(
                    f"The number of {name} must be between 0 and {MAX_EVIDENCE_COUNT}, not {count}."
                )
        literal_types = {"method": Method, "mode": Mode, "effort": Effort, "protocol": RankingProtocol, "side": Side}
        for name, literal_type in literal_types.items():
            if (value := getattr(self, name)) not in (choices := get_args(literal_type)):
                raise InvalidArgumentError(f"There is no {name} '{value}'. Choose one of: {', '.join(choices)}.")
        if self.mode == "why-not" and self.method != "default":
            raise InvalidArgumentError(f"The method {self.method} has no mode why-not. Use the default method.")
        if self.method in ("kelpie", "mmexplainer") and self.facts > MAX_KELPIE_FACTS:
            raise InvalidArgumentError(
                f"The method {self.method} finds at most {MAX_KELPIE_FACTS} facts, not {self.facts}."
            )


def encode_settings(settings: Settings) -> dict[str, Any]:
    """Return the stored form of `settings`. Its keys and their order determine the explanation id."""
    return {
        "levels": settings.levels,
        "facts": settings.facts,
        "phrases": settings.phrases,
        "candidates": settings.candidates,
        "screened": settings.screened,
        "method": settings.method,
        "mode": settings.mode,
        "effort": settings.effort,
        "protocol": settings.protocol,
        "side": settings.side,
        "seed": settings.seed,
        "regions": settings.regions,
        "among": settings.among,
    }


def decode_settings(values: Mapping[str, Any]) -> Settings:
    """Invert `encode_settings`, whose keys are the public keywords. Earlier formats lack some, which get defaults."""
    return Settings(**values)


@dataclass(frozen=True)
class Selection:
    """A filter for stored explanations, which must match every field that is set."""

    ids: Sequence[str] = ()
    model: str | None = None  # a name or an id
    entity: str | None = None  # the head or the tail
    relation: str | None = None
    review: ReviewStatus | None = None
    last: int | None = None  # the maximum count; the newest are selected

    def __post_init__(self) -> None:
        object.__setattr__(self, "ids", (self.ids,) if isinstance(self.ids, str) else tuple(self.ids))
        if self.review is not None:
            check_review_status(self.review)
        if self.last is not None and self.last < 1:
            raise InvalidArgumentError(f"The number of explanations must be at least 1, not {self.last}.")


def check_review_status(status: str) -> None:
    if status not in get_args(ReviewStatus):
        raise InvalidArgumentError(f"A review is one of {', '.join(get_args(ReviewStatus))}, not '{status}'.")
