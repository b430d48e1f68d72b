"""Process setup that must precede the import of the Neo4j driver or of torch."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmxgraph.workspace.api import Workspace


def create_workspace(path: Path | None, *, cache: bool | None = None, device: str | None = None) -> Workspace:
    # The driver imports these optional packages if it can, which doubles the run time of a short command.
    # A None entry in sys.modules makes their import fail.
    blocked_modules = [name for name in ("pandas", "pyarrow") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(blocked_modules))  # type: ignore[arg-type]
    try:
        from mmxgraph.workspace.api import Workspace
    finally:
        for name in blocked_modules:
            del sys.modules[name]
    return Workspace(path, cache=cache, device=device)


def enable_huge_pages() -> None:
    """Make torch allocate transparent huge pages, which speed up sparse updates of large embedding tables by 20%."""
    if Path("/sys/kernel/mm/transparent_hugepage").exists():  # torch warns otherwise
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
