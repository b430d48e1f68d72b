"""The options that every importer takes, and the result that every importer returns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from mmxgraph.core.errors import InvalidArgumentError
from mmxgraph.models.losses import BCEWithLogitsLoss, CrossEntropyLoss, Loss, MarginRankingLoss, SoftplusLoss

CUSTOM_MODULE_FORMAT = "module"
EXPORT_HINT = "Export its embeddings as arrays instead, or import it from Python as a module; see docs/import.md."


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """The keywords of `Workspace.import_model`."""

    score: str | None = None
    loss: str | None = None
    margin: float | None = None
    training: Mapping[str, float | str] = field(default_factory=dict)
    entity_ids: Sequence[str] | None = None
    relation_ids: Sequence[str] | None = None

    def build_loss(self) -> Loss | None:
        """Return the loss that `loss` and `margin` specify, or None without `loss`."""
        margin = self.margin or 0.0
        losses = {
            "softmax": CrossEntropyLoss(),
            "margin": MarginRankingLoss(margin),
            "logistic": SoftplusLoss(margin),
            "binary": BCEWithLogitsLoss(),
        }
        if self.loss is not None and self.loss not in losses:
            raise InvalidArgumentError(f"There is no loss '{self.loss}'. Choose one of: {', '.join(losses)}.")
        if not math.isfinite(margin):
            raise InvalidArgumentError(f"The margin must be a finite number, not {margin}.")
        if self.loss == "margin" and self.margin is None:
            raise InvalidArgumentError("The loss 'margin' needs a value for the margin.", hint="Pass --margin.")
        return losses[self.loss] if self.loss else None


@dataclass(frozen=True, kw_only=True)
class ImportedWeights:
    """An external model, in the entity and relation indices of its own library."""

    label: str  # such as "PyKEEN TransE"
    module: nn.Module  # has `entities` and `score`, and optionally `score_heads` and `retrained`
    entity_ids: Sequence[str]
    relation_ids: Sequence[str]
    loss: Loss | None  # None if the training loss is unknown
    no_retraining_reason: str | None
    spec: dict[str, Any]  # stored as JSON; its `format` selects the decoder that rebuilds `module` from `tensors`
    tensors: dict[str, Tensor]
    training_triples: Tensor | None = None  # (num_triples, 3), if the files contain them
    remarks: list[str] = field(default_factory=list)  # assumptions that the importer made

    @property
    def is_custom_module(self) -> bool:
        """Whether `module` is the user's code, which cannot be stored."""
        return bool(self.spec["format"] == CUSTOM_MODULE_FORMAT)
