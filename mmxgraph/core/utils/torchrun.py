"""The role of this process in a torchrun job, read from the environment so that it needs no torch."""

import os


def is_distributed_launch() -> bool:
    """Return whether this process is one of several that torchrun has started."""
    world_size = os.environ.get("WORLD_SIZE", "")
    return "MASTER_ADDR" in os.environ and world_size.isdecimal() and int(world_size) > 1


def is_main_process() -> bool:
    return not is_distributed_launch() or os.environ.get("RANK", "0") == "0"
