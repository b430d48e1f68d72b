"""Weighted edge lists, the input of models that aggregate over an entity's training facts."""

from typing import NamedTuple

import torch
from torch import Tensor


class Edges(NamedTuple):
    """Training facts directed away from a batch of entities. Each field has the shape `(num_edges,)`."""

    sources: Tensor  # indices into the batch
    relations: Tensor
    neighbors: Tensor  # entity indices
    weights: Tensor  # the number of facts that each edge represents

    @staticmethod
    def create_empty(device: torch.device) -> Edges:
        indices = torch.empty(0, dtype=torch.long, device=device)
        return Edges(indices, indices, indices, indices.float())

    def to(self, device: torch.device) -> Edges:
        return Edges(*(column.to(device) for column in self))

    def select(self, index: Tensor) -> Edges:
        return Edges(*(column[index] for column in self))

    def replicate(self, weights: Tensor) -> Edges:
        """Copy one entity's edges for each of its perturbations, omitting the edges of zero weight.

        Args:
            weights: Shape `(num_perturbations, num_edges)`.
        """
        perturbations, edges = weights.nonzero().T
        return Edges(perturbations, self.relations[edges], self.neighbors[edges], weights[perturbations, edges])
