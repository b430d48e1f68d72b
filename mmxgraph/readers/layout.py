"""A recipe applied to a path: lookup of the files that its patterns match."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from mmxgraph.core.errors import DataFormatError
from mmxgraph.core.graph.triples import SPLITS, Split
from mmxgraph.core.utils.files import check_path_within_root
from mmxgraph.readers.file_names import group_by_split, is_data_file_name
from mmxgraph.readers.recipe import Recipe
from mmxgraph.readers.text_files import read_leading_text


@dataclass(frozen=True)
class Layout:
    """The files of a data set. Patterns are matched against directory listings, so none can escape `root`.

    Attributes:
        path: The data directory, or a single file of facts.
        read_files: The absolute paths that were passed to `mark_read`.
        data_directories: Further directories in which every file is expected to be read.
    """

    path: Path
    recipe: Recipe
    language: str = "en"
    read_files: set[str] = field(default_factory=set)
    data_directories: set[Path] = field(default_factory=set)

    @cached_property
    def directory(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    @cached_property
    def root(self) -> Path:
        """The directory above the recipe's `home`, where data sets share files, or else the data directory."""
        directory = self._resolved_directory
        patterns = self.recipe.subdirectory_pattern.casefold().split("/")
        names = [name.casefold() for name in directory.parts[-len(patterns) :]]
        is_subdirectory = len(directory.parts) > len(patterns) and all(map(fnmatchcase, names, patterns, strict=True))
        return directory.parents[len(patterns) - 1] if is_subdirectory else directory

    @cached_property
    def fact_files(self) -> dict[Split, list[Path]]:
        """The files of each split that has any."""
        if not self.path.is_dir():
            return {"train": [self.path]}
        facts = self.recipe.facts
        train_files = self.find_all(facts.train)
        files: dict[Split, list[Path]] = {"valid": self.find_all(facts.valid), "test": self.find_all(facts.test)}
        train_files = [file for file in train_files if file not in files["valid"] + files["test"]]
        if _has_wildcard(facts.train):
            data_files = [file for file in train_files if is_data_file_name(file.name)]
            for split, group in group_by_split(data_files or train_files).items():
                files[split] = files.get(split, []) + group
        else:
            files["train"] = train_files
        return {split: files[split] for split in SPLITS if files.get(split)}

    def is_match(self) -> bool:
        """Return whether the path has the recipe's marker files, and a training file with the expected content."""
        facts = self.recipe.facts
        paths = (path for pattern in facts.train for path in self._match_pattern(self.directory, pattern))
        files = [path for path in paths if path.is_file() and (self.path.is_dir() or path.name == self.path.name)]
        if not all(self.find_all([marker], include_directories=True) for marker in self.recipe.marker_files):
            return False
        if not facts.content_pattern:
            return bool(files)
        flags = re.IGNORECASE | re.MULTILINE
        return any(re.search(facts.content_pattern, read_leading_text(file), flags) for file in files)

    def find_all(self, patterns: Sequence[str], *, include_directories: bool = False) -> list[Path]:
        """Return the matches in the data directory, or else in its nearest ancestor within `root` that has any.

        Only patterns with a wildcard may match several files.
        """
        ancestors = [parent for parent in self._resolved_directory.parents if parent.is_relative_to(self.root)]
        for base in [self.directory, *ancestors]:
            candidates = (path for pattern in patterns for path in self._match_pattern(base, pattern))
            matches = [path for path in dict.fromkeys(candidates) if include_directories or path.is_file()]
            # The file a_edges.tsv belongs with a_nodes.tsv, and not with b_nodes.tsv.
            if self.path.is_file() and _has_wildcard(patterns):
                matches = [path for path in matches if _get_name_prefix(path) == _get_name_prefix(self.path)]
            if matches:
                if not _has_wildcard(patterns) and not include_directories:
                    _check_unique(base, matches)
                return [check_path_within_root(path, self.root) for path in matches]
        return []

    def find_one(self, patterns: Sequence[str]) -> Path | None:
        matches = self.find_all(patterns)
        _check_unique(self.directory, matches)
        return matches[0] if matches else None

    def mark_read(self, file: Path) -> Path:
        """Record that `file` is used, and return it. Every other data file is reported as not read."""
        self.read_files.add(str(self.make_absolute(file)))
        return file

    def make_absolute(self, file: Path) -> Path:
        """Resolve the data directory in `file`, as in `root`, but no symbolic link inside that directory."""
        if file.is_relative_to(self._resolved_directory) or not file.is_relative_to(self.directory):
            return file
        return self._resolved_directory / file.relative_to(self.directory)

    @cached_property
    def _resolved_directory(self) -> Path:
        return self.directory.resolve()

    def _match_pattern(self, base: Path, pattern: str) -> list[Path]:
        for placeholder, value in {"{set}": self._resolved_directory.name, "{language}": self.language}.items():
            pattern = pattern.replace(placeholder, glob.escape(value))
        *directory_patterns, stem_pattern = pattern.casefold().split("/")
        name_patterns = [
            stem_pattern + extension.casefold() + compression
            for extension in ["", *self.recipe.extensions]
            for compression in ("", ".gz")
        ]
        paths = [base]
        for directory_pattern in directory_patterns:
            paths = _match_children(paths, [directory_pattern])
        return _match_children(paths, name_patterns)


def list_directory(directory: Path) -> list[Path]:
    """Return the sorted entries that are not hidden."""
    return sorted(entry for entry in directory.iterdir() if not entry.name.startswith("."))


def _match_children(parents: list[Path], patterns: list[str]) -> list[Path]:
    children = (child for parent in parents if parent.is_dir() for child in list_directory(parent))
    return [child for child in children if any(fnmatchcase(child.name.casefold(), pattern) for pattern in patterns)]


def _has_wildcard(patterns: Sequence[str]) -> bool:
    return any("*" in pattern for pattern in patterns)


def _get_name_prefix(file: Path) -> str:
    """Return the file name up to its last hyphen or underscore."""
    return re.sub(r"[^-_]*$", "", file.name.casefold())


def _check_unique(directory: Path, matches: list[Path]) -> None:
    if len(matches) > 1:
        raise DataFormatError(f"{directory} has both {matches[0].name} and {matches[1].name}. Remove one of them.")
