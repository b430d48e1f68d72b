"""Finds and reads the files that map a model's indices to entity and relation ids."""

import re
from pathlib import Path
from typing import Literal

from mmxgraph.core.errors import DataFormatError, NotFoundError
from mmxgraph.readers.id_maps import read_id_map

STEM_PATTERNS = {"entity": "(entities|entity(2|_to_|_)ids?)", "relation": "(relations|relation(2|_to_|_)ids?)"}
SUFFIX_PATTERN = r"\.(tsv|csv|txt|dict|del)(\.gz)?"


def find_single_file(directory: Path, name_pattern: str, description: str) -> Path:
    """Return the only file in `directory` whose name matches `name_pattern`, ignoring case."""
    paths = sorted(path for path in directory.iterdir() if re.fullmatch(name_pattern, path.name, re.IGNORECASE))
    requirement = f"{directory} needs one file of {description}"
    if not paths:
        raise NotFoundError(f"{requirement}, and has none. See docs/import.md.")
    if len(paths) > 1:
        names = ", ".join(path.name for path in paths)
        raise DataFormatError(f"{requirement}, and has several: {names}. See docs/import.md.")
    return paths[0]


def read_ids(directory: Path, map_type: Literal["entity", "relation"]) -> list[str]:
    """Return the ids in index order. If both columns could hold the index, the file's name decides."""
    description = f"{map_type} ids, such as {map_type}_ids.tsv"
    path = find_single_file(directory, STEM_PATTERNS[map_type] + SUFFIX_PATTERN, description)
    name = path.name.lower()
    if "2id" in name:
        return read_id_map(path, "last", map_type)
    return read_id_map(path, "first" if "_to_id" in name or ".dict" in name else None, map_type)
