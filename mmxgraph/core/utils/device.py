"""Device selection, numerical precision, determinism and chunk sizes."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from mmxgraph.core.errors import DependencyError, InvalidArgumentError

CPU_SCORES_PER_CHUNK = 2**22  # more would not fit in the CPU cache
MIN_CPU_CHUNK_SIZE = 64
GPU_BYTES_PER_SCORE = 512  # a few copies of a chunk's scores then take a small part of the GPU memory


def resolve_device(name: str | None) -> torch.device:
    """Return the device `name`; by default a GPU if there is one. Without an index, `LOCAL_RANK` selects the GPU."""
    name = (name or "auto").strip().lower()
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise InvalidArgumentError(f"There is no device '{name}'. Choose auto, cpu, cuda or cuda:NUMBER.")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    gpu_count = torch.cuda.device_count()
    index = int(name.partition(":")[2] or int(os.environ.get("LOCAL_RANK", 0)) % max(gpu_count, 1))
    if index >= gpu_count:
        noun = "devices" if gpu_count > 1 else "device"
        raise DependencyError(
            f"The device {name} is not available: torch finds {gpu_count or 'no'} CUDA {noun}.",
            hint="Use --device cpu, or see `mmxgraph doctor`.",
        )
    return torch.device("cuda", index)


def get_autocast_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it natively, and otherwise float32, since emulated bfloat16 is slower."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float32
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def create_autocast_context(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=get_autocast_dtype(device) == torch.bfloat16)


@contextmanager
def use_deterministic_algorithms(device: torch.device) -> Iterator[None]:
    """Make CUDA reductions reproducible inside the block. By default, their order depends on thread scheduling."""
    if device.type != "cuda" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    torch.use_deterministic_algorithms(mode=True, warn_only=True)
    try:
        with torch.cuda.device(device):
            yield
    finally:
        torch.use_deterministic_algorithms(mode=False)


@contextmanager
def use_seed(seed: int, device: torch.device) -> Iterator[None]:
    """Run the block reproducibly with gradients enabled, and restore the caller's random state afterwards."""
    with (
        torch.random.fork_rng(devices=[device] if device.type == "cuda" else []),
        torch.enable_grad(),
        use_deterministic_algorithms(device),
    ):
        torch.manual_seed(seed)
        yield


def get_query_chunk_size(num_candidates: int, device: torch.device) -> int:
    """Return the number of queries to score against `num_candidates` candidates in one operation."""
    if device.type == "cpu":
        return max(MIN_CPU_CHUNK_SIZE, CPU_SCORES_PER_CHUNK // num_candidates)
    total_bytes = int(torch.cuda.get_device_properties(device).total_memory)
    return max(1, total_bytes // GPU_BYTES_PER_SCORE // num_candidates)
