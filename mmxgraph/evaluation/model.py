"""The interface through which a model is evaluated."""

from typing import Protocol

import torch
from torch import Tensor


class ScoringModel(Protocol):
    @property
    def device(self) -> torch.device: ...

    @property
    def tie_tolerance(self) -> float:
        """The relative difference up to which two scores are tied."""

    def score(self, anchors: Tensor, relations: Tensor, /) -> Tensor:
        """Score all entities as answers, shape `(batch_size, num_entities)`. Higher scores are more plausible."""

    def get_entity_mask(self) -> Tensor:
        """Return which entities the model can score, shape `(num_entities,)`."""
