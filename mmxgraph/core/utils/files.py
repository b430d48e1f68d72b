"""Atomic writes, inter-process locks, and checks on files."""

import hashlib
import json
import logging
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mmxgraph.core.errors import DataFormatError

TEMPORARY_PREFIX = ".staged-"
LOCK_SUFFIX = ".lock"
FOLLOW_LINKS = "MMXGRAPH_FOLLOW_LINKS"

logger = logging.getLogger(__name__)


@contextmanager
def temporary_directory(parent: Path) -> Iterator[Path]:
    """Yield a temporary directory inside `parent`, so that its files can be moved to `parent` atomically.

    The directory is locked while it exists. An unlocked one was left by a killed process, and is deleted.
    """
    from filelock import FileLock  # slow to import, and `--help` imports this module

    parent.mkdir(parents=True, exist_ok=True)
    for leftover in parent.glob(f"{TEMPORARY_PREFIX}*.mmxgraph"):
        lock_path = leftover.with_name(leftover.name + LOCK_SUFFIX)
        with suppress(OSError), FileLock(lock_path, timeout=0):  # filelock.Timeout is an OSError
            shutil.rmtree(leftover, ignore_errors=True)
            lock_path.unlink()
    directory = parent / f"{TEMPORARY_PREFIX}{secrets.token_hex(8)}.mmxgraph"
    lock_path = directory.with_name(directory.name + LOCK_SUFFIX)
    try:
        with FileLock(lock_path):
            directory.mkdir(mode=0o700)
            try:
                yield directory
            finally:
                shutil.rmtree(directory, ignore_errors=True)
    finally:
        lock_path.unlink(missing_ok=True)


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a temporary path at which to create a file or directory, and move that to `target` on success."""
    with temporary_directory(target.parent) as directory:
        temporary_path = directory / target.name
        yield temporary_path
        if temporary_path.is_file():
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())  # otherwise a power failure could persist the rename without the content
        temporary_path.replace(target)


@contextmanager
def file_lock(directory: Path, name: str = "") -> Iterator[None]:
    """Hold the inter-process lock for `directory` and `name`, waiting for it without a timeout."""
    from filelock import FileLock, Timeout

    directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(directory / f"{name}{LOCK_SUFFIX}")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        logger.info("Waiting for another command in %s", directory)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def delete_generated_files(directory: Path, pattern: str, keep: Path | None = None) -> None:
    """Delete the files whose full name matches the regular expression `pattern`, and then `directory` if it is empty.

    Any directory of a workspace may contain a user's files, so none is ever deleted recursively.
    """
    for path in directory.glob("*"):
        if path != keep and re.fullmatch(pattern, path.name) and path.is_file():
            path.unlink(missing_ok=True)
    with suppress(OSError):
        directory.rmdir()


def check_path_within_root(path: Path, root: Path) -> Path:
    """Return `path`, unless a symbolic link leads out of `root`, as one in a downloaded archive could."""
    if not path.resolve().is_relative_to(root.resolve()) and os.environ.get(FOLLOW_LINKS) != "1":
        raise DataFormatError(
            f"{path} leads by a link to {path.resolve()}, outside {root}.", hint=f"To allow it, set {FOLLOW_LINKS}=1."
        )
    return path


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 of the file in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_json(path: Path, value: object) -> None:
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(json.dumps(value, indent=2), encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise DataFormatError(f"{path} is damaged ({error}). Restore it from a backup.") from error
