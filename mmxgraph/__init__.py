"""Explain link predictions on multimodal knowledge graphs in Neo4j. The entry point is `Workspace`."""

from importlib import import_module
from typing import TYPE_CHECKING

from mmxgraph.core.errors import (
    BatchError,
    DataFormatError,
    DependencyError,
    DistributedError,
    DivergenceError,
    FormatVersionError,
    InvalidArgumentError,
    MmxError,
    MmxWarning,
    NotFoundError,
    ServerUnreachableError,
    StaleModelError,
    StorageError,
    UnsupportedOperationError,
    WorkspaceStateError,
)

if TYPE_CHECKING:
    from mmxgraph.core.types.prediction import NewEntity
    from mmxgraph.core.types.scaling import ScalingConfig
    from mmxgraph.core.types.settings import Selection, Settings
    from mmxgraph.core.types.verification import Plan
    from mmxgraph.core.utils.progress import show_progress
    from mmxgraph.reporting.explanation import Explanation
    from mmxgraph.reporting.exports import save_predictions
    from mmxgraph.workspace.api import Workspace

__all__ = [
    "BatchError",
    "DataFormatError",
    "DependencyError",
    "DistributedError",
    "DivergenceError",
    "Explanation",
    "FormatVersionError",
    "InvalidArgumentError",
    "MmxError",
    "MmxWarning",
    "NewEntity",
    "NotFoundError",
    "Plan",
    "ScalingConfig",
    "Selection",
    "ServerUnreachableError",
    "Settings",
    "StaleModelError",
    "StorageError",
    "UnsupportedOperationError",
    "Workspace",
    "WorkspaceStateError",
    "save_predictions",
    "show_progress",
]

# Imported at first use, so that `mmxgraph --help` loads neither NumPy nor the Neo4j driver.
_LAZY_EXPORTS = {
    "Explanation": "reporting.explanation",
    "NewEntity": "core.types.prediction",
    "Plan": "core.types.verification",
    "ScalingConfig": "core.types.scaling",
    "Selection": "core.types.settings",
    "Settings": "core.types.settings",
    "Workspace": "workspace.api",
    "save_predictions": "reporting.exports",
    "show_progress": "core.utils.progress",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY_EXPORTS:
        raise AttributeError(f"module 'mmxgraph' has no attribute '{name}'")
    return getattr(import_module(f"mmxgraph.{_LAZY_EXPORTS[name]}"), name)
