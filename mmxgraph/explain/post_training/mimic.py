"""Mimics: the training loss as a function of one entity's parameters, with all other parameters frozen.

All perturbations of an entity share one Hessian and are solved as one batch. Training stops before the minimum, at
parameters x* with a residual gradient g = ∇L(x*). A perturbation that retains the fraction κ of the entity's training
facts therefore minimizes

    L_perturbed(x) - κ² g · x,

so that the homologous mimic, which retains all facts, is the trained entity itself.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from mmxgraph.core.types.settings import Effort
from mmxgraph.data.neighbor_loader import Neighborhood
from mmxgraph.explain.entity_view import EntityView

MIN_STEP_SIZE = 0.05
MAX_STEP_SIZE = 20


class SolverConfig(NamedTuple):
    num_negatives: int  # scored exactly in each of the entity's queries; the others are approximated
    num_contested_queries: int  # queries of other entities in which this entity has the most probability
    max_steps: int
    tolerance: float  # the solver stops once each next step is this fraction of the distance from the trained point


SOLVER_CONFIGS: dict[Effort, SolverConfig] = {
    "low": SolverConfig(num_negatives=8, num_contested_queries=0, max_steps=4, tolerance=0.1),
    "normal": SolverConfig(num_negatives=16, num_contested_queries=0, max_steps=12, tolerance=0.03),
    "high": SolverConfig(num_negatives=64, num_contested_queries=256, max_steps=30, tolerance=0.01),
}


class Mimic(ABC):
    """Post-trains one entity. The last `proposed_count` edges of `neighborhood` are not training facts."""

    def __init__(self, view: EntityView, neighborhood: Neighborhood, proposed_count: int, config: SolverConfig) -> None:
        device = view.embedding.device
        edge_count = len(neighborhood.neighbors)
        self._view = view
        self._config = config
        self._relations = neighborhood.relations.to(device)  # (num_edges,)
        self._neighbors = neighborhood.neighbors.to(device)  # (num_edges,)
        # (num_edges,): 1 for a training fact, and 0 for a proposed one
        self._edge_weights = (torch.arange(edge_count, device=device) < edge_count - proposed_count).float()

    def post_train(self, num_perturbations: int, perturbation_indices: Tensor, edge_indices: Tensor) -> Tensor:
        """Return the post-trained embeddings, shape `(num_perturbations, embedding_dim)`.

        Perturbation `perturbation_indices[i]` removes the edge `edge_indices[i]`, or adds it if it is proposed.
        """
        embeddings = self._view.embedding.repeat(num_perturbations, 1)
        if len(edge_indices):
            edited, inverse = perturbation_indices.unique(return_inverse=True)
            removed_counts = embeddings.new_zeros(len(edited), 1)
            removed_counts.index_add_(0, inverse, self._edge_weights[edge_indices, None])
            retained_fractions = 1 - removed_counts / self._edge_weights.sum().clamp(min=1)
            embeddings[edited] = self._solve(inverse, edge_indices, retained_fractions)
        return embeddings

    @abstractmethod
    def compute_influence(self, direction: Tensor) -> Tensor:
        """Compute the first-order decrease in `direction · embedding` by editing each edge, shape `(num_edges,)`."""

    @abstractmethod
    def _solve(self, perturbation_indices: Tensor, edge_indices: Tensor, retained_fractions: Tensor) -> Tensor:
        """Post-train as `post_train` does. `retained_fractions` is κ, shape `(num_perturbations, 1)`."""


class MimicFactory(ABC):
    """The state that all mimics of one scorer share."""

    @abstractmethod
    def create_mimic(
        self, view: EntityView, neighborhood: Neighborhood, proposed_count: int, config: SolverConfig
    ) -> Mimic: ...


def minimize_batch(
    compute_gradient: Callable[[Tensor], Tensor],
    initial_points: Tensor,
    *,
    trained_point: Tensor,
    inverse_hessian: Tensor,
    max_step_length: Tensor,
    config: SolverConfig,
) -> Tensor:
    """Minimize one loss per row of `initial_points`, shape `(num_perturbations, dim)`, by Barzilai-Borwein steps.

    With the preconditioner P = `inverse_hessian`, a step is s = -t P ∇L. The next step size is t = (s · y) / (y · P y),
    where y is the change in the gradient.
    """
    points = initial_points
    step_sizes = points.new_ones(1)
    gradient = compute_gradient(points)
    direction = gradient @ inverse_hessian
    for _ in range(config.max_steps):
        step = -step_sizes * direction
        step_lengths = step.norm(dim=1, keepdim=True)
        if (step_lengths <= config.tolerance * (points - trained_point).norm(dim=1, keepdim=True)).all():
            return points + step
        step *= (max_step_length / step_lengths).clamp_(max=1)
        points = points + step
        previous_gradient = gradient
        previous_direction = direction
        gradient = compute_gradient(points)
        direction = gradient @ inverse_hessian
        gradient_change = gradient - previous_gradient
        curvature = ((direction - previous_direction) * gradient_change).sum(1, keepdim=True)
        step_sizes = (step * gradient_change).sum(1, keepdim=True) / curvature
        step_sizes = torch.nan_to_num(step_sizes, 1).clamp_(MIN_STEP_SIZE, MAX_STEP_SIZE)
    return points
