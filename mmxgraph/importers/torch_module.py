"""Imports a user's custom torch module. Its code cannot be stored, so each process must import it again."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from torch import Tensor, nn, view_as_real

from mmxgraph.core.errors import InvalidArgumentError
from mmxgraph.importers.base import CUSTOM_MODULE_FORMAT, ImportedWeights, ImportOptions


def convert_custom_module(
    module: Any, entity_ids: Sequence[str], relation_ids: Sequence[str], options: ImportOptions
) -> ImportedWeights:
    """Wrap a copy of `module`. Its tensors are stored only so that their digest identifies the model."""
    class_name = type(module).__name__
    has_members = isinstance(getattr(module, "entities", None), Tensor) and callable(getattr(module, "score", None))
    if not isinstance(module, nn.Module) or not has_members:
        raise InvalidArgumentError(
            f"A model must be a torch module with a tensor `entities` and a method `score`, and {class_name} is not. "
            "See docs/import.md."
        )
    tensors = {name: tensor.detach() for name, tensor in {**module.state_dict(), "entities": module.entities}.items()}
    return ImportedWeights(
        label=f"module {class_name}",
        module=deepcopy(module),
        entity_ids=entity_ids,
        relation_ids=relation_ids,
        loss=options.build_loss(),
        no_retraining_reason=None if hasattr(module, "retrained") else "its class has no method `retrained`",
        spec={"format": CUSTOM_MODULE_FORMAT, "class": class_name},
        tensors={name: view_as_real(tensor) if tensor.is_complex() else tensor for name, tensor in tensors.items()},
    )
