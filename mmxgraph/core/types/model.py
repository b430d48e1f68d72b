"""The description of a stored model. All field names are public JSON keys."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec

from mmxgraph.core.errors import InvalidArgumentError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.triples import Modality

# Format 1 has no design, calibration or origin. Formats 1 and 2 evaluate all queries and store every log-partition.
# Formats 1 to 3 have unpinned encoders, and are calibrated among all entities.
MODEL_FORMAT = 4
IMPORTED_MODEL_TYPE = "imported"
MAX_EPOCHS = 100_000
MAX_EMBEDDING_DIM = 2_048  # also limits a model's other layer sizes
MAX_SEED = 2**32

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]  # Neo4j stores 64-bit integers


@dataclass(frozen=True)
class Metrics:
    """Filtered metrics over head and tail queries, with the mean rank for ties. None if the split is empty."""

    mrr: float | None = None
    mean_rank: float | None = None
    hits_at_1: float | None = None
    hits_at_3: float | None = None
    hits_at_10: float | None = None
    sample: Count | None = None  # the number of sampled queries; None if all were ranked


@dataclass(frozen=True)
class TrainingSettings:
    """The arguments of a training run. None selects the model type's default."""

    kind: str  # the model type
    modalities: list[Modality]
    epochs: int | None
    rank: int | None  # the embedding dimension
    seed: int
    # The overridden hyperparameters. msgspec decodes bool and int unchanged only if they are listed.
    design: dict[str, bool | int | float | str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value, minimum, maximum in (
            ("epochs", self.epochs, 1, MAX_EPOCHS),
            ("rank", self.rank, 1, MAX_EMBEDDING_DIM),
            ("seed", self.seed, 0, MAX_SEED),
        ):
            if value is not None and not minimum <= value <= maximum:
                raise InvalidArgumentError(f"The {name} must be between {minimum} and {maximum:,}, not {value}.")

    @property
    def overrides(self) -> dict[str, float | str]:
        """All values that are set, except the model type and the modalities."""
        values = {"epochs": self.epochs, "rank": self.rank, "seed": self.seed}
        return {name: value for name, value in values.items() if value is not None} | self.design


@dataclass(frozen=True)
class Calibration:
    """The map from scores to probabilities.

    A candidate's log-odds are computed from `sharpness * scores`, and then mapped by linear interpolation from `knots`
    to `corrected`.
    """

    sharpness: float  # the inverse temperature
    knots: list[float]
    corrected: list[float]
    facts: Count  # the number of validation queries that it was fitted to
    # The share of validation answers that are default candidates. None if it was fitted among all entities.
    candidate_share: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None


@dataclass(frozen=True)
class ModelOrigin:
    """The provenance of an imported model."""

    source: str  # such as "PyKEEN TransE"
    loss: str | None  # None if unknown
    no_retraining: str | None  # the reason, if the model cannot be retrained
    warnings: list[str]  # differences between the model's graph and the stored graph
    remarks: list[str]  # assumptions made during the import


@dataclass(frozen=True)
class ModelRecord:
    """A stored model's metadata, which can be read without torch."""

    id: str  # the name and a prefix of the digest; also the name of the model's directory
    name: str
    digest: str  # SHA-256 of the weights file
    settings: TrainingSettings
    graph: str  # the fingerprint of the training graph
    encoders: dict[Modality, EncoderSpec]
    best_epochs: dict[Modality, int]
    model_modalities: dict[Modality, float]
    test: Metrics
    created: str  # ISO 8601, in UTC
    format_version: int = MODEL_FORMAT
    calibration: Calibration | None = None  # None without validation facts, and in format 1
    origin: ModelOrigin | None = None

    @property
    def source(self) -> str:
        """The model type, or the library and class of an imported model."""
        return self.origin.source if self.origin else self.settings.kind

    def get_index_path(self, index_directory: Path, modalities: Iterable[Modality]) -> Path:
        """Return the path of the candidate index for the scorers of `modalities`."""
        return index_directory / f"model-{self.digest[:16]}-{'-'.join(modalities)}.faiss"


def check_model_name(name: str) -> None:
    """Reject a `name` that cannot be part of a directory name."""
    if not re.fullmatch(r"\w[\w .+-]{0,59}", name):
        raise InvalidArgumentError(
            f"'{name}' cannot name a model. Use up to 60 letters, digits, spaces and the characters _ . + -"
        )
