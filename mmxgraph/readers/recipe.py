"""Recipes: TOML files that describe a file layout. docs/layouts.md documents each key.

The `name` of each field is its public TOML key.
"""

import tomllib
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import field

from mmxgraph.core.errors import DataFormatError, NotFoundError

Patterns = list[str]
HeaderNames = dict[str, str | list[str]]  # role -> a column name, or several in order of preference


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A TOML table that rejects unknown keys."""


class FactFiles(Section, frozen=True):
    train: Patterns = field(name="train")
    valid: Patterns = field(name="valid", default=[])
    test: Patterns = field(name="test", default=[])
    reader: Literal["table", "rdf", "neo4j-admin"] = field(name="reader", default="table")
    content_pattern: str = field(name="holds", default="")
    column_order: tuple[str, ...] = field(name="columns", default=("head", "relation", "tail"))
    header_names: HeaderNames = field(name="named", default={})
    property_columns: list[str] | None = field(name="keep", default=None)
    has_row_count: bool = field(name="counted", default=False)
    undirected_relations: list[str] = field(name="undirected", default=[])
    equivalent_relations: list[list[str]] = field(name="alike", default=[])


class AttributeTable(Section, frozen=True):
    """Files with an id column and any of name, description, types and picture."""

    files: Patterns = field(name="files")
    column_order: list[str] = field(name="columns", default=[])
    header_names: HeaderNames = field(name="named", default={})
    list_separator: str = field(name="separator", default="|")
    defines_entities: bool = field(name="defines", default=False)
    is_lenient: bool = field(name="lenient", default=False)


class ValueTables(Section, frozen=True):
    """Shorthand for attribute tables of two columns: an id and a value."""

    names: Patterns = field(name="names", default=[])
    descriptions: Patterns = field(name="descriptions", default=[])
    types: Patterns = field(name="types", default=[])
    relation_names: Patterns = field(name="relation_names", default=[])


class IdMapFiles(Section, frozen=True):
    entities: Patterns = field(name="entities", default=[])
    relations: Patterns = field(name="relations", default=[])
    index_column: Literal["first", "last"] = field(name="number", default="last")
    facts_use_indices: bool = field(name="used_by_facts", default=True)
    entity_names: Patterns = field(name="names", default=[])
    relation_names: Patterns = field(name="relation_names", default=[])


class ImageFiles(Section, frozen=True):
    directory: str = field(name="folder", default="images")
    stripped_characters: str = field(name="strip", default="")
    replacements: dict[str, str] = field(name="replace", default={})
    prefix: str = field(name="prefix", default="")

    def get_file_stems(self, entity_id: str) -> set[str]:
        """Return the names, without extension, that an image file or directory of this entity may have."""
        stem = entity_id.strip(self.stripped_characters)
        for old, new in self.replacements.items():
            stem = stem.replace(old, new)
        return {stem, self.prefix + stem}


class FeatureFiles(Section, frozen=True):
    files: Patterns = field(name="files")
    index_files: Patterns = field(name="index", default=[])
    noise_means_missing: bool = field(name="noise", default=False)


class RdfPredicates(Section, frozen=True):
    names: list[str] = field(name="names", default=[])
    descriptions: list[str] = field(name="descriptions", default=[])
    types: list[str] = field(name="types", default=[])
    images: list[str] = field(name="pictures", default=[])
    ignored: list[str] = field(name="ignored", default=[])
    property_links: list[str] = field(name="property_links", default=[])


class Normalization(Section, frozen=True):
    """Conventions in the ids, names and descriptions of a data set."""

    has_iris: bool = field(name="iris", default=False)
    namespace_prefix: str = field(name="prefix", default="")
    type_separator: str = field(name="type_before", default="")
    has_glosses: bool = field(name="glosses", default=False)
    has_escapes: bool = field(name="escapes", default=False)


class Recipe(Section, frozen=True):
    facts: FactFiles = field(name="facts")
    name: str = field(name="name", default="")
    marker_files: Patterns = field(name="signs", default=[])
    overridden_recipes: list[str] = field(name="beats", default=[])
    subdirectory_pattern: str = field(name="home", default="")
    extensions: list[str] = field(name="extensions", default=[])
    value_tables: ValueTables = field(name="tables", default=ValueTables())
    entity_tables: list[AttributeTable] = field(name="entities", default=[])
    relation_tables: list[AttributeTable] = field(name="relations", default=[])
    type_tables: list[AttributeTable] = field(name="types", default=[])
    relation_names: dict[str, str] = field(name="wording", default={})
    id_maps: IdMapFiles = field(name="maps", default=IdMapFiles())
    images: ImageFiles = field(name="images", default=ImageFiles())
    features: dict[Literal["text", "image"], FeatureFiles] = field(name="features", default={})
    predicates: RdfPredicates = field(name="predicates", default=RdfPredicates())
    normalization: Normalization = field(name="spelling", default=Normalization())


def read_builtin_recipes() -> list[Recipe]:
    return [read_recipe(name) for name in _read_builtin_texts()]


def read_recipe(name_or_path: str) -> Recipe:
    """Read the built-in recipe of that name, or else the TOML file at that path."""
    builtin_texts = _read_builtin_texts()
    builtin_text = builtin_texts.get(name_or_path.lower())
    path = Path(name_or_path)
    if not builtin_text and not path.is_file():
        raise NotFoundError(
            f"There is no loader '{name_or_path}'.", hint=f"Pass a recipe file or one of: {', '.join(builtin_texts)}."
        )
    try:
        text = builtin_text or path.read_text(encoding="utf-8-sig")
        document = _parse_recipe(text) | {"name": path.stem}
        # A user's recipe must not reach above the data directory, so it neither inherits nor sets `home`.
        if not builtin_text and document.pop("home", None) and "home" in tomllib.loads(text):
            raise ValueError("'home' would read above the data. Load the parent directory, and use relative paths")
        return msgspec.convert(document, Recipe)
    except (msgspec.ValidationError, ValueError) as error:
        raise DataFormatError(f"{name_or_path} is not a valid recipe: {error}.") from error


def normalize_header_names(header_names: HeaderNames) -> dict[str, list[str]]:
    return {role: [names] if isinstance(names, str) else names for role, names in header_names.items()}


def _parse_recipe(text: str) -> dict[str, Any]:
    """Parse TOML and resolve `extends`. Each section inherits the keys that it does not set."""
    document = tomllib.loads(text)
    if (base_name := document.pop("extends", None)) is None:
        return document
    builtin_texts = _read_builtin_texts()
    if str(base_name) not in builtin_texts:
        raise ValueError(f"'extends' must be one of {', '.join(builtin_texts)}, not {base_name!r}")
    base = _parse_recipe(builtin_texts[base_name])
    merged_sections = {
        key: base[key] | section
        for key, section in document.items()
        if isinstance(section, dict) and isinstance(base.get(key), dict)
    }
    overridden_recipes = [base_name, *base.get("beats", []), *document.get("beats", [])]
    return base | document | merged_sections | {"beats": overridden_recipes}


@cache
def _read_builtin_texts() -> dict[str, str]:
    files = sorted(resources.files("mmxgraph.loaders").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): file.read_text("utf-8") for file in files if file.name.endswith(".toml")}
