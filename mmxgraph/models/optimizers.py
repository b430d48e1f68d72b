"""Optimizers, and a loop for small fitting problems."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from mmxgraph.core.utils.progress import track_progress

type ParameterGroup = tuple[float, Iterable[Tensor]]  # a learning rate and its parameters

ACCUMULATOR_KEY = "squares"  # of the sum of squared gradients; checkpoints store it


class RowAdagrad(torch.optim.Optimizer):
    """Adagrad that updates only the rows of a sparse gradient, in which each row must occur once.

    torch's Adagrad coalesces the gradient first, which doubles the cost.
    """

    def __init__(self, *groups: ParameterGroup) -> None:
        super().__init__(_build_param_groups(groups), {})
        for group in self.param_groups:
            for parameter in group["params"]:
                self.state[parameter][ACCUMULATOR_KEY] = torch.full_like(parameter, 1e-12)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._update_parameter(parameter, parameter.grad, group["lr"])

    def _update_parameter(self, parameter: Tensor, gradient: Tensor, learning_rate: float) -> None:
        accumulator = self.state[parameter][ACCUMULATOR_KEY]
        if not gradient.is_sparse:
            parameter.addcdiv_(gradient, accumulator.addcmul_(gradient, gradient).sqrt(), value=-learning_rate)
            return
        indices = gradient._indices()[0]
        row_gradients = gradient._values()
        row_accumulator = accumulator.index_select(0, indices).addcmul_(row_gradients, row_gradients)
        accumulator.index_copy_(0, indices, row_accumulator)
        rows = parameter.index_select(0, indices).addcdiv_(row_gradients, row_accumulator.sqrt_(), value=-learning_rate)
        parameter.index_copy_(0, indices, rows)


def create_fused_adam(*groups: ParameterGroup) -> torch.optim.Optimizer:
    return torch.optim.Adam(_build_param_groups(groups), fused=True)


def minimize_loss(
    compute_loss: Callable[[], Tensor],
    parameters: Iterable[Tensor],
    *,
    learning_rate: float,
    num_steps: int,
    label: str,
) -> None:
    """Run `num_steps` steps of Adam on `parameters`, under a progress bar with `label`."""
    optimizer = torch.optim.Adam(parameters, lr=learning_rate)
    with track_progress(label, num_steps) as advance, torch.enable_grad():
        for _ in range(num_steps):
            optimizer.zero_grad()
            compute_loss().backward()
            optimizer.step()
            advance(1)


def _build_param_groups(groups: Iterable[ParameterGroup]) -> list[dict[str, Any]]:
    return [{"lr": learning_rate, "params": list(parameters)} for learning_rate, parameters in groups]
