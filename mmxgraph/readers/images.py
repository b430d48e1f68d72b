"""Assignment of image files to entities."""

import os
from collections import defaultdict
from pathlib import Path

from mmxgraph.core.graph.builder import GraphBuilder
from mmxgraph.core.graph.images import IMAGE_FORMATS
from mmxgraph.readers.layout import Layout, list_directory
from mmxgraph.readers.recipe import ImageFiles


def add_images(layout: Layout, builder: GraphBuilder) -> None:
    """Add the image files that are named after exactly one entity, or whose directory is."""
    entities_by_stem = _index_entities_by_stem(builder, layout.recipe.images)
    matches = layout.find_all([layout.recipe.images.directory], include_directories=True)
    directories = [path for path in matches if path.is_dir()]
    stems_by_directory = {
        directory: {entry: entry.name if entry.is_dir() else entry.stem for entry in list_directory(directory)}
        for directory in directories
    }
    # A directory in which no entry is named after an entity belongs to another data set.
    relevant_directories = [
        directory for directory, stems in stems_by_directory.items() if entities_by_stem.keys() & stems.values()
    ] or directories
    layout.data_directories.update(relevant_directories)

    listed_images = _resolve_listed_images(layout, builder, directories)
    listed_paths = {path for paths in listed_images.values() for path in paths}
    empty_directories = [directory for directory, stems in stems_by_directory.items() if not stems]
    for directory in relevant_directories:
        for entry, stem in stems_by_directory[directory].items():
            files = list_directory(entry) if entry.is_dir() else [entry]
            if not files:
                empty_directories.append(entry)
            if len(entities_by_stem.get(stem, ())) != 1:
                continue
            (index,) = entities_by_stem[stem]
            paths = [_make_relative(layout, file) for file in files if file.suffix.lower() in IMAGE_FORMATS]
            if index in listed_images:  # an image column overrides the file name
                paths = [path for path in paths if path not in listed_paths]
            if paths:
                builder.images[index] += paths
    if empty_directories:
        builder.warnings.append(f"Empty image directories: {len(empty_directories):,}, such as {empty_directories[0]}.")


def _index_entities_by_stem(builder: GraphBuilder, image_files: ImageFiles) -> dict[str, list[int]]:
    entities_by_stem = defaultdict(list)
    for id_, index in builder.entities.items():
        for stem in image_files.get_file_stems(id_):
            entities_by_stem[stem].append(index)
    # An exact id takes precedence over a rewritten one.
    return {**entities_by_stem, **{id_: [index] for id_, index in builder.entities.items()}}


def _resolve_listed_images(layout: Layout, builder: GraphBuilder, directories: list[Path]) -> dict[int, list[str]]:
    """Make the paths from image columns relative to `layout.root`, and return them normalized, by entity index.

    A listed path may be relative to the root or to one of the image `directories`.
    """
    prefixes = ["", *(_make_relative(layout, directory) for directory in directories)]
    for paths in builder.images.values():
        for position, path in enumerate(paths):
            candidates = (str(Path(prefix, path)) for prefix in prefixes)
            paths[position] = next((name for name in candidates if os.path.lexists(layout.root / name)), path)
    return {index: [*map(os.path.normpath, paths)] for index, paths in builder.images.items() if paths}


def _make_relative(layout: Layout, path: Path) -> str:
    return os.path.relpath(layout.make_absolute(path), layout.root)
