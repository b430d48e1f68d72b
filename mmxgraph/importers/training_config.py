"""The config.json that DGL-KE and the RotatE authors' code save beside their arrays, and the unit of RotatE phases."""

import math
from pathlib import Path
from typing import Any

from torch import Tensor

from mmxgraph.core.errors import DataFormatError, InvalidArgumentError
from mmxgraph.core.utils.files import read_json

CONFIG_FILE = "config.json"

# The values of --score that each model name allows. "TransE" is L1 in the RotatE authors' code and L2 in DGL-KE.
SCORES_BY_MODEL: dict[str, tuple[str, ...]] = {
    "transe": ("transe-l1", "transe-l2"),
    "transe_l1": ("transe-l1",),
    "transe_l2": ("transe-l2",),
    "distmult": ("distmult",),
    "complex": ("complex",),
    "rotate": ("rotate-l1",),
    **dict.fromkeys(("protate", "transr", "rescal", "simple", "hake", "mode", "pairre"), ()),
}

GAMMA_EPSILON = 2.0  # both libraries store a phase of pi as (gamma + epsilon) / dimension
MAX_HALF_TURNS = 20  # training moves a phase a few half turns at most
MIN_RADIAN_RANGE = math.pi / 4  # the largest of many phases in radians exceeds this
MIN_PHASE_COUNT = 8  # fewer phases are too small a sample to infer their unit
COMPLEX_FORMAT_ADVICE = "save the relations as complex numbers, exp(1j * radians)"


def read_config(directory: Path) -> dict[str, Any]:
    """Return the config in `directory`, or `{}` if there is none with the key `gamma`, which both libraries save."""
    path = directory / CONFIG_FILE
    config = read_json(path) if path.is_file() else None
    return config if isinstance(config, dict) and "gamma" in config else {}


def check_score_function(config: dict[str, Any], score_name: str) -> None:
    """Check that `score_name` is a score function of the model that `config` names."""
    model_name = str(config.get("model_name") or config.get("model"))
    expected_names = SCORES_BY_MODEL.get(model_name.lower(), (score_name,))
    if not expected_names:
        raise DataFormatError(
            f"{CONFIG_FILE} names the model {model_name}, whose score function is not supported for arrays.",
            hint="Import it from Python as a module.",
        )
    if score_name not in expected_names:
        raise InvalidArgumentError(
            f"{CONFIG_FILE} names the model {model_name}, whose score function is not {score_name}.",
            hint=f"Pass --score {' or '.join(expected_names)}.",
        )


def get_phase_scale(config: dict[str, Any], phases: Tensor) -> float:
    """Return the factor that converts stored phases, shape `(num_relations, dimension)`, to radians.

    Raises:
        DataFormatError: The magnitude of the phases contradicts their unit.
    """
    max_phase = float(phases.abs().max())
    dimension = phases.shape[1]
    if not config:
        if 0 < max_phase < MIN_RADIAN_RANGE and phases.numel() >= MIN_PHASE_COUNT:
            raise DataFormatError(
                f"All relation angles lie within {max_phase:.2g} rad of 0, so they are probably scaled by "
                f"(gamma + 2) / dimension, as DGL-KE and the RotatE authors' code store them. Put the model's "
                f"{CONFIG_FILE}, with its gamma, beside the arrays. If they are radians, {COMPLEX_FORMAT_ADVICE}."
            )
        return 1.0
    gamma = config["gamma"]
    if type(gamma) not in (int, float) or not -GAMMA_EPSILON < gamma < 1e9:
        raise DataFormatError(f"The gamma in {CONFIG_FILE} must be a number above {-GAMMA_EPSILON:g}, not {gamma!r}.")
    if (configured_dimension := config.get("hidden_dim", config.get("emb_size", dimension))) != dimension:
        raise DataFormatError(
            f"{CONFIG_FILE} gives the dimension {configured_dimension!r}, but each relation has {dimension} angles. "
            "Use the file that was saved with these arrays."
        )
    half_turn: float = (gamma + GAMMA_EPSILON) / dimension
    if max_phase > MAX_HALF_TURNS * half_turn:
        raise DataFormatError(
            f"According to {CONFIG_FILE}, a relation angle of pi is stored as {half_turn:.2g}, but the angles reach "
            f"{max_phase:.2g}. If they are radians already, remove {CONFIG_FILE}; otherwise {COMPLEX_FORMAT_ADVICE}."
        )
    return math.pi / half_turn
