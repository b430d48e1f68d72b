"""Selection of the recipe that matches a file or a directory."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mmxgraph.core.errors import DataFormatError, InvalidArgumentError, NotFoundError
from mmxgraph.readers.formats import NON_TABLE_SIGNATURES, describe_format
from mmxgraph.readers.layout import Layout, list_directory
from mmxgraph.readers.recipe import FactFiles, Normalization, Recipe, read_builtin_recipes, read_recipe
from mmxgraph.readers.text_files import read_leading_bytes, read_leading_text
from mmxgraph.readers.unread_files import join_names, list_unread_files

DEFAULT_RECIPE_NAME = "kg-bert"
TABLE_RECIPE = Recipe(FactFiles(train=[]), name="table")
SPARQL_TABLE_RECIPE = Recipe(FactFiles(train=[]), name="table", normalization=Normalization(has_iris=True))
SPARQL_HEADER = re.compile(r"\?\w+(\t\?\w+)+\s+<")
MAX_INSPECTED_DIRECTORIES = 200
MAX_INSPECTED_FILES = 20


def detect_layout(path: Path, loader: str | None, language: str) -> Layout:
    """Return the layout of the recipe `loader`, or if that is None, of the only built-in recipe that matches `path`."""
    if not path.exists():
        raise NotFoundError(f"{path} does not exist. Pass a directory of data files or a file of triples.")
    if loader is not None:
        return Layout(path, read_recipe(loader), language)
    recipes = read_builtin_recipes()
    layouts = _match_layouts(path, recipes, language)
    # A single file named `train` implies nothing about its siblings, so only its content can select a recipe.
    if not path.is_dir() and any(layout.recipe.name == DEFAULT_RECIPE_NAME for layout in layouts):
        layouts = [layout for layout in layouts if layout.recipe.facts.content_pattern]
    overridden_names = {name for layout in layouts for name in layout.recipe.overridden_recipes}
    layouts = [layout for layout in layouts if layout.recipe.name not in overridden_names]
    if len(layouts) > 1:
        names = " and ".join(layout.recipe.name for layout in layouts)
        raise InvalidArgumentError(
            f"The files of {path} match more than one layout: {names}.", hint="Choose one with --loader."
        )
    if layouts:
        return layouts[0]
    if path.is_dir():
        raise _create_unknown_layout_error(path, recipes, language)
    is_sparql = path.is_file() and SPARQL_HEADER.match(read_leading_text(path))  # a pipe can be read only once
    return Layout(path, SPARQL_TABLE_RECIPE if is_sparql else TABLE_RECIPE)


def _match_layouts(path: Path, recipes: list[Recipe], language: str) -> list[Layout]:
    return [layout for recipe in recipes if (layout := Layout(path, recipe, language)).is_match()]


def _create_unknown_layout_error(directory: Path, recipes: list[Recipe], language: str) -> DataFormatError:
    subdirectories = islice(_walk_subdirectories(directory), MAX_INSPECTED_DIRECTORIES)
    if matches := [str(path) for path in subdirectories if _match_layouts(path, recipes, language)]:
        return DataFormatError(
            f"{directory} contains no facts itself. Pass one of its subdirectories: {', '.join(matches[:8])}."
        )
    recipe_names = ", ".join(recipe.name for recipe in recipes)
    return DataFormatError(
        f"{directory} has no training facts: no train.tsv, and no other known layout.{_describe_files(directory)}",
        hint=f"Pass the file of facts itself, or a --loader: a recipe file or one of {recipe_names}.",
    )


def _walk_subdirectories(directory: Path) -> Iterator[Path]:
    """Yield the subdirectories in breadth-first order."""
    queue = deque([directory])
    while queue:
        children = [entry for entry in list_directory(queue.popleft()) if entry.is_dir()]
        queue.extend(children)
        yield from children


def _describe_files(directory: Path) -> str:
    """List the data files of a directory that matches no layout, and name the first unsupported format among them."""
    names = list_unread_files(directory, read_files=())
    description = f" Its files: {join_names(names)}." if names else ""
    for name in names[:MAX_INSPECTED_FILES]:
        file = directory / name
        if not file.is_file() or file.is_symlink() or file.suffix.lower() in (".json", ".parquet", ".ttl"):
            continue
        if format_description := describe_format(read_leading_bytes(file), NON_TABLE_SIGNATURES):
            return f"{description} {file.name} {format_description}"
    return description
