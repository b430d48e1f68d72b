"""Link predictors. Registering one here enrols it in training and in the contract tests."""

from mmxgraph.errors import MmxError
from mmxgraph.models.base import LinkPredictor
from mmxgraph.models.complex import MultimodalComplEx

MODELS: dict[str, type[LinkPredictor]] = {"complex": MultimodalComplEx}


def model_class(kind: str) -> type[LinkPredictor]:
    if kind not in MODELS:
        raise MmxError(f"There is no model kind '{kind}'. Choose one of: {', '.join(MODELS)}.")
    return MODELS[kind]
