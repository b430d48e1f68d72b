"""The built-in model types. Registering one here enrolls it in training, in `--help` and in the contract tests.

The model classes are imported on first use, so that the command line starts without torch.
"""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from mmxgraph.core.errors import InvalidArgumentError
from mmxgraph.core.utils.overrides import parse_overrides

if TYPE_CHECKING:
    from mmxgraph.models.base import Hyperparameters, LinkPredictor

_CLASS_PATHS = {
    "complex": "mmxgraph.models.complex:MultimodalComplEx",
    "complex-large": "mmxgraph.models.complex:LargeComplEx",
    "distmult": "mmxgraph.models.distmult:DistMult",
    "transe": "mmxgraph.models.transe:TransE",
    "rotate": "mmxgraph.models.rotate:RotatE",
    "ikrl": "mmxgraph.models.ikrl:IKRL",
    "rsme": "mmxgraph.models.rsme:RSME",
    "mose": "mmxgraph.models.mose:MoSE",
    "imf": "mmxgraph.models.imf:IMF",
    "xai-cnn": "mmxgraph.models.xai_cnn:XaiCnn",
}
MODEL_TYPES = tuple(_CLASS_PATHS)
MAX_COEFFICIENT = 100  # the limit of a float hyperparameter


def get_model_class(model_type: str) -> type[LinkPredictor]:
    if model_type not in _CLASS_PATHS:
        raise InvalidArgumentError(f"There is no model type '{model_type}'. Choose one of: {', '.join(MODEL_TYPES)}.")
    model_class: type[LinkPredictor] = resolve_name(_CLASS_PATHS[model_type])
    return model_class


def resolve_hyperparameters(model_type: str, overrides: Mapping[str, float | str]) -> Hyperparameters:
    """Return the defaults of `model_type` with the validated `overrides`, whose values may be strings."""
    from mmxgraph.core.types.model import MAX_EMBEDDING_DIM  # imports msgspec, which --help does not need

    model_class = get_model_class(model_type)
    defaults = model_class.default_hyperparameters
    ranges = {}
    for name, default in defaults.items():
        if type(default) in (int, float):
            minimum, maximum = (0, MAX_COEFFICIENT) if isinstance(default, float) else (1, MAX_EMBEDDING_DIM)
            ranges[name] = minimum, model_class.max_hyperparameters.get(name, maximum)
    subject = f"The model {model_type}"
    return parse_overrides(defaults, overrides, subject, choices=model_class.hyperparameter_choices, ranges=ranges)
