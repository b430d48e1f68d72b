"""Reporting of the data files that no reader used."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from mmxgraph.core.graph.images import IMAGE_FORMATS
from mmxgraph.core.paths import RESERVED_NAMES, SETTINGS_FILE
from mmxgraph.readers.file_names import is_data_file_name, is_split_or_part
from mmxgraph.readers.formats import SNIFF_BYTES
from mmxgraph.readers.layout import Layout

MAX_LISTED_NAMES = 100
MAX_NAMES_PER_SUBDIRECTORY = 5
MAX_COUNT_PER_SUBDIRECTORY = 10_000  # bounds the time spent in a large tree that is not part of the data


def describe_unread_files(layout: Layout) -> list[str]:
    """Return one warning that names the unread data files, or an empty list if there are none."""
    data_directories = sorted(map(layout.make_absolute, layout.data_directories))
    if not (names := list_unread_files(layout.path, layout.read_files, data_directories)):
        return []
    if layout.path.is_dir():
        remedy = f"See docs/layouts.md for the files of the layout {layout.recipe.name}, or pass a recipe as --loader."
    else:
        remedy = f"They are named like other splits or parts of {layout.path.name}. To read them, load the directory."
    # The entry of a subdirectory ends with an example in parentheses.
    if any(Path(name.removesuffix(")")).suffix.lower() in IMAGE_FORMATS for name in names):
        remedy += " An image or its directory must be named after one entity, or an image column must list the image."
    return [f"Files in {layout.directory} that were not read: {join_names(names)}. {remedy}"]


def list_unread_files(path: Path, read_files: Collection[str], other_directories: Iterable[Path] = ()) -> list[str]:
    """Return names relative to the data directory. A subdirectory with many unread files is one entry.

    Args:
        path: The data directory, or a single file of facts.
        read_files: Absolute paths.
        other_directories: Directories outside `path` that belong to the data set.
    """
    if path.is_dir():
        directory = path.resolve()
        entries = _list_data_entries(directory)
    else:
        directory = path.parent.resolve()
        siblings = _list_data_entries(directory)
        entries = [sibling for sibling in siblings if is_split_or_part(sibling, path) and sibling.is_file()]
    entries += [other for other in other_directories if other not in entries and other.parent != directory]
    names = []
    for entry in entries:
        unread_files = (file for file in _walk_files(entry, read_files) if file not in read_files)
        files = [os.path.relpath(file, directory) for file in islice(unread_files, MAX_COUNT_PER_SUBDIRECTORY)]
        if len(files) <= MAX_NAMES_PER_SUBDIRECTORY:
            names += files
        else:
            count = f"{len(files):,} or more" if len(files) == MAX_COUNT_PER_SUBDIRECTORY else f"{len(files):,}"
            names.append(f"{count} files in {os.path.relpath(entry, directory)}/ (such as {files[0]})")
    return list(dict.fromkeys(names))


def join_names(names: list[str]) -> str:
    text = ", ".join(names[:MAX_LISTED_NAMES])
    return f"{text} and {len(names) - MAX_LISTED_NAMES:,} more" if len(names) > MAX_LISTED_NAMES else text


def _list_data_entries(directory: Path) -> list[Path]:
    # The data directory can be the workspace as well.
    excluded_names = RESERVED_NAMES if _is_workspace(directory) else ()
    with suppress(PermissionError):
        entries = sorted(directory.iterdir())
        return [entry for entry in entries if is_data_file_name(entry.name) and entry.name not in excluded_names]
    return []


def _walk_files(entry: Path, read_files: Collection[str]) -> Iterator[str]:
    """Yield the files under `entry`. A symbolic link to a directory is one file, unless a reader used its content."""
    if not entry.is_dir():
        yield str(entry)
    elif entry.is_symlink():
        if not any(file.startswith(f"{entry}{os.sep}") for file in read_files):
            yield str(entry)
    elif not _is_workspace(entry):
        for child in _list_data_entries(entry):
            if str(child) not in read_files:
                yield from _walk_files(child, read_files)


def _is_workspace(directory: Path) -> bool:
    settings_file = directory / SETTINGS_FILE
    with suppress(OSError):
        if settings_file.is_file() and not settings_file.is_symlink():
            with settings_file.open("rb") as file:
                return b'"format_version"' in file.read(SNIFF_BYTES)
    return False
