"""Exceptions and warnings that are part of the public interface."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MAX_LISTED_ERRORS = 20
DISK_FULL_HINT = "If the disk is full, free some space and rerun the command."
PACKAGE_PREFIX = f"{Path(__file__).parents[1]}{os.sep}"


class MmxError(Exception):
    """Base class of all errors that the user can fix.

    `str(error)` names the cause. `hint` names the command or option that fixes it; tracebacks show it as a note.
    """

    def __init__(self, message: str, *, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint
        if hint:
            self.add_note(hint)

    @property
    def full_message(self) -> str:
        """The cause followed by the hint, as the command line prints them."""
        return f"{self} {self.hint}" if self.hint else str(self)


class InvalidArgumentError(MmxError):
    """An argument is out of range, ambiguous, or in conflict with another argument."""


class NotFoundError(MmxError):
    """A named entity, relation, type, model, explanation, query or file does not exist."""


class DataFormatError(MmxError):
    """An input file or a stored file is malformed, corrupted or above a size limit."""


class FormatVersionError(MmxError):
    """Stored data has a format version that only a later release reads."""


class WorkspaceStateError(MmxError):
    """The state of the workspace or its database forbids the operation, or the operation would lose data."""


class StaleModelError(MmxError):
    """The graph has changed since the model was trained."""


class UnsupportedOperationError(MmxError):
    """The model or the graph does not support the operation."""


class DependencyError(MmxError):
    """An optional package, a pretrained encoder, a download or a device is unavailable."""


class DivergenceError(MmxError):
    """A model produced non-finite weights or scores."""


class DistributedError(MmxError):
    """Another process of the torchrun job has failed."""


class StorageError(MmxError):
    """Neo4j or the file system failed, so that a retry of the same operation may succeed."""


class ServerUnreachableError(StorageError):
    """No connection to the Neo4j server could be established."""


class BatchError(MmxError):
    """Some rows of a batch failed. `faults` has their messages, and `explanations` the results of the other rows."""

    def __init__(self, faults: list[str], explanations: list[Any]) -> None:
        row_count = len(faults) + len(explanations)
        lines = [f"{len(faults):,} of {row_count:,} rows failed. Fix them and rerun; the other rows are stored."]
        lines += faults[:MAX_LISTED_ERRORS]
        if len(faults) > MAX_LISTED_ERRORS:
            lines.append("…")
        super().__init__("\n".join(lines))
        self.faults = faults
        self.explanations = explanations


class MmxWarning(UserWarning):
    """A condition that limits a result. The command line prints each distinct message once, on standard error."""


def warn(message: str) -> None:
    """Issue an `MmxWarning` that is attributed to the first caller outside this package."""
    warnings.warn(message, MmxWarning, stacklevel=2, skip_file_prefixes=(PACKAGE_PREFIX,))


def check_format_version(version: int, max_version: int, subject: str) -> None:
    """Raise `FormatVersionError` if `subject`, such as "The backup a.zip", was stored by a later release."""
    if version > max_version:
        raise FormatVersionError(
            f"{subject} has format version {version}, and this release reads up to version {max_version}.",
            hint="Upgrade mmxgraph.",
        )


@contextmanager
def collect_errors(messages: list[str] | None, prefix: str = "") -> Iterator[None]:
    """Prepend `prefix` to the message of an `MmxError`, and append that to `messages`; if it is None, raise."""
    try:
        yield
    except MmxError as error:
        error.args = (f"{prefix}{error}",)
        if messages is None:
            raise
        messages.append(error.full_message)
