"""Collective operations among the processes of a torchrun job."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

import torch
from torch import Tensor, distributed

from mmxgraph.core.errors import DistributedError
from mmxgraph.core.utils.torchrun import is_distributed_launch

# A shard can take long, and a process that dies is detected by its closed connection.
PROCESS_GROUP_TIMEOUT = timedelta(days=7)

# Sent in place of the row count of a sparse gradient.
DENSE_GRADIENT = -1
NO_GRADIENT = -2


@dataclass(frozen=True)
class ProcessGroup:
    """The processes of one job, or a single process. All must make the same calls in the same order."""

    rank: int = 0
    world_size: int = 1
    tensor_group: distributed.ProcessGroup | None = None  # Python objects use the default group

    @staticmethod
    def join(device: torch.device) -> ProcessGroup:
        """Connect to the other processes that torchrun has started, if there are any."""
        if not is_distributed_launch():
            return SINGLE_PROCESS
        tensor_group = _create_tensor_group(device)
        return ProcessGroup(distributed.get_rank(), distributed.get_world_size(), tensor_group)

    @property
    def is_main_process(self) -> bool:
        return self.rank == 0

    @property
    def shard(self) -> slice:
        """The items of a sequence that this process handles."""
        return slice(self.rank, None, self.world_size)

    def all_gather_object[Value](self, value: Value) -> list[Value]:
        """Return the `value` of each process, ordered by rank."""
        values: list[Any] = [value] * self.world_size
        if self.world_size > 1:
            with _translate_connection_errors():
                distributed.all_gather_object(values, value)
        return values

    def barrier(self) -> None:
        """Wait until all processes have reached this call."""
        self.all_gather_object(None)

    def run_on_main[Value](self, function: Callable[[], Value]) -> Value:
        """Call `function` in the main process only, and return its result in all processes."""
        result: Any = function() if self.is_main_process else None
        return self.all_gather_object(result)[0]  # type: ignore[no-any-return]

    def broadcast(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite `tensors` with their values in the main process."""
        if self.world_size == 1:
            return
        with _translate_connection_errors():
            for tensor in tensors:
                distributed.broadcast(tensor, src=0, group=self.tensor_group)

    def all_reduce_gradients(self, parameters: list[Tensor]) -> None:
        """Replace each gradient by its sum over all processes, so that all take the same optimizer step."""
        if self.world_size == 1:
            return
        with _translate_connection_errors():
            local_counts = torch.tensor([_count_gradient_rows(parameter) for parameter in parameters])
            for parameter, row_counts in zip(parameters, self._all_gather(local_counts).T.tolist(), strict=True):
                if max(row_counts) >= 0:
                    parameter.grad = self._sum_sparse_gradients(parameter, row_counts)
                elif max(row_counts) == DENSE_GRADIENT:
                    if parameter.grad is None:
                        parameter.grad = torch.zeros_like(parameter)
                    distributed.all_reduce(parameter.grad, group=self.tensor_group)

    def _sum_sparse_gradients(self, parameter: Tensor, row_counts: list[int]) -> Tensor:
        """Gather indices and values separately, since NCCL does not support sparse tensors."""
        assert parameter.grad is not None
        indices = self._all_gather_rows(parameter.grad._indices()[0], row_counts)
        values = self._all_gather_rows(parameter.grad._values(), row_counts)
        return torch.sparse_coo_tensor(indices[None], values, parameter.shape, check_invariants=False).coalesce()

    def _all_gather_rows(self, rows: Tensor, row_counts: list[int]) -> Tensor:
        """Concatenate the `rows` of all processes, whose lengths are `row_counts`."""
        padding = rows.new_zeros(max(row_counts) - len(rows), *rows.shape[1:])
        gathered = self._all_gather(torch.cat([rows, padding]))
        return torch.cat([padded[:row_count] for padded, row_count in zip(gathered, row_counts, strict=True)])

    def _all_gather(self, tensor: Tensor) -> Tensor:
        """Stack the `tensor` of all processes, shape `(world_size, *tensor.shape)`."""
        gathered = tensor.new_empty(self.world_size, *tensor.shape)
        distributed.all_gather([*gathered], tensor, group=self.tensor_group)
        return gathered


SINGLE_PROCESS = ProcessGroup()


def select_backend(gpu_ids: Sequence[str | None]) -> str:
    """Select NCCL only if every process has a different GPU. `gpu_ids` has each one's GPU UUID, or None for a CPU."""
    has_distinct_gpus = None not in gpu_ids and len(set(gpu_ids)) == len(gpu_ids)
    return "cpu:gloo,cuda:nccl" if has_distinct_gpus else "gloo"


@cache
def _create_tensor_group(device: torch.device) -> distributed.ProcessGroup:
    gpu_id = str(torch.cuda.get_device_properties(device).uuid) if device.type == "cuda" else None
    with _translate_connection_errors():
        if not distributed.is_initialized():
            distributed.init_process_group("gloo", timeout=PROCESS_GROUP_TIMEOUT)
        # A process cannot tell from `device` whether another shares its GPU, so all first exchange ids over gloo.
        gpu_ids = ProcessGroup(distributed.get_rank(), distributed.get_world_size()).all_gather_object(gpu_id)
        group = distributed.new_group(backend=select_backend(gpu_ids), timeout=PROCESS_GROUP_TIMEOUT)
    assert isinstance(group, distributed.ProcessGroup)  # every process is a member
    return group


def _count_gradient_rows(parameter: Tensor) -> int:
    if parameter.grad is None:
        return NO_GRADIENT
    return parameter.grad._nnz() if parameter.grad.is_sparse else DENSE_GRADIENT


@contextmanager
def _translate_connection_errors() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise DistributedError(
            f"Another worker is lost. ({str(error)[:200]})", hint="Rerun the command to finish the job."
        ) from error
