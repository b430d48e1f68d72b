"""Reading of names, descriptions, types and image paths from attribute tables."""

import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from statistics import median

from mmxgraph.core.graph.builder import GraphBuilder
from mmxgraph.core.utils.files import check_path_within_root
from mmxgraph.readers.columns import ColumnSpec
from mmxgraph.readers.iris import get_local_name, strip_iri_brackets
from mmxgraph.readers.layout import Layout
from mmxgraph.readers.recipe import AttributeTable, Normalization, Patterns, normalize_header_names
from mmxgraph.readers.tables.structured import list_text_files
from mmxgraph.readers.tables.table import Table

ATTRIBUTE_ROLES = ("name", "description", "types", "picture")
MIN_GLOSS_SHARE = 0.9
MIN_MEDIAN_GLOSS_LENGTH = 20  # characters; "Smith, John" is a name without a gloss
ESCAPE_SEQUENCE = re.compile(r'\\n(?![a-z])|\\"')


def read_attributes(layout: Layout, builder: GraphBuilder) -> None:
    """Add the attributes of entities and relations. An entity keeps the first name and description that it gets."""
    recipe = layout.recipe
    value_tables = recipe.value_tables
    entity_tables = [
        *recipe.entity_tables,
        _create_value_table(value_tables.names, "name"),
        _create_value_table(value_tables.descriptions, "description"),
        _create_value_table(value_tables.types, "types"),
    ]
    for spec, path in _find_tables(layout, entity_tables):
        allowed_ids = None if spec.defines_entities else builder.entities
        for id_, values in _read_values(layout, spec, path, builder, allowed_ids).items():
            index = builder.entities[id_]
            for role, texts in (("name", builder.names), ("description", builder.descriptions)):
                if role in values:
                    texts.setdefault(index, values[role])
            builder.types[index].update(_split_list(values.get("types", ""), spec.list_separator))
            builder.images[index] += _split_list(values.get("picture", ""), spec.list_separator)

    builder.relation_names |= recipe.relation_names
    relation_tables = [*recipe.relation_tables, _create_value_table(value_tables.relation_names, "name")]
    for spec, path in _find_tables(layout, relation_tables):
        builder.relation_names |= _get_names(_read_values(layout, spec, path, builder, builder.relations))

    for spec, path in _find_tables(layout, recipe.type_tables):
        type_names = _get_names(_read_values(layout, spec, path, builder, allowed_ids=None))
        for index, types in builder.types.items():
            builder.types[index] = {type_names.get(type_, type_) for type_ in types}

    _normalize_attributes(builder, recipe.normalization)


def _create_value_table(files: Patterns, role: str) -> AttributeTable:
    return AttributeTable(files, column_order=["id", role], list_separator=" ")


def _find_tables(layout: Layout, specs: Sequence[AttributeTable]) -> Iterator[tuple[AttributeTable, Path]]:
    """Yield each matching file or directory of text files, and mark it as read."""
    for spec in specs:
        include_directories = any(pattern.endswith("/") for pattern in spec.files)
        patterns = [pattern.rstrip("/") for pattern in spec.files]
        for path in layout.find_all(patterns, include_directories=include_directories):
            files = [path]
            if path.is_dir():
                layout.data_directories.add(path)
                files = list_text_files(path)
            for file in files:
                layout.mark_read(check_path_within_root(file, layout.root))
            yield spec, path


def _read_values(
    layout: Layout, spec: AttributeTable, path: Path, builder: GraphBuilder, allowed_ids: Container[str] | None
) -> dict[str, dict[str, str]]:
    """Return the non-empty values of each id by role. Rows outside `allowed_ids` are skipped, unless it is None."""
    header_names = normalize_header_names(spec.header_names)
    # In a table of an id and one value, any value alias may be the header of the second column.
    value_roles = spec.column_order[1:] if len(spec.column_order) == 2 and spec.column_order[0] == "id" else []
    if value_roles:
        column_spec = ColumnSpec(["id", "value"], order=["id", "value"], header_names=header_names)
    else:
        column_spec = ColumnSpec(["id"], ATTRIBUTE_ROLES, order=spec.column_order, header_names=header_names)
    table = Table(path, column_spec)

    values_by_id: dict[str, dict[str, str]] = {}
    skipped_rows = []
    for lines, cells in table.iter_blocks():
        ids = cells.pop("id")
        if layout.recipe.normalization.has_iris:
            ids = [*map(strip_iri_brackets, ids)]
        for line, id_, *row in zip(lines, ids, *cells.values(), strict=True):
            if allowed_ids is not None and id_ not in allowed_ids:
                skipped_rows.append((line, id_))
                continue
            values = values_by_id.setdefault(id_, {})
            for role, value in zip(value_roles or cells, row, strict=True):
                if value and values.setdefault(role, value) != value and not spec.is_lenient:
                    raise table.create_error(line, f"'{id_}' already has another value in this file. Keep one row.")
    if skipped_rows and not spec.is_lenient:
        line, id_ = skipped_rows[0]
        builder.warnings.append(
            f"{path}, line {line}: '{id_[:80]}' is in no fact. Rows skipped for this reason: {len(skipped_rows):,}."
        )
    if not any(values_by_id.values()) and not spec.defines_entities:
        builder.warnings.append(f"{path} provided no values. Each row needs an id that is in a fact, and then a value.")
    return values_by_id


def _get_names(values_by_id: dict[str, dict[str, str]]) -> dict[str, str]:
    return {id_: values["name"] for id_, values in values_by_id.items() if "name" in values}


def _split_list(cell: str, separator: str) -> list[str]:
    """Split `cell` into non-empty items. A blank `separator` splits at any white space."""
    return [item.strip() for item in cell.split(separator.strip() or None) if item.strip()]


def _normalize_attributes(builder: GraphBuilder, normalization: Normalization) -> None:
    if normalization.has_glosses and builder.names and not builder.descriptions:
        _split_glosses(builder)
    if normalization.has_escapes:
        for index, text in builder.descriptions.items():
            unescaped = ESCAPE_SEQUENCE.sub(lambda match: "\n" if match[0] == "\\n" else '"', text)
            builder.descriptions[index] = unescaped.strip()
    prefix = normalization.namespace_prefix
    type_separator = normalization.type_separator
    for id_, index in builder.entities.items():
        if normalization.has_iris:
            builder.names.setdefault(index, get_local_name(id_))
        if type_separator and type_separator in id_[1:]:
            builder.types[index].add(id_.partition(type_separator)[0])
        if prefix:
            builder.types[index] = {type_.removeprefix(prefix) or type_ for type_ in builder.types[index]}
    for id_ in builder.relations:
        name = get_local_name(id_) if normalization.has_iris else id_
        builder.relation_names.setdefault(id_, name.removeprefix(prefix))


def _split_glosses(builder: GraphBuilder) -> None:
    """Split each "name, gloss" into a name and a description, if nearly all names have that form."""
    pairs = {index: name.split(", ", 1) for index, name in builder.names.items() if ", " in name}
    if len(pairs) < MIN_GLOSS_SHARE * len(builder.names):
        return
    if median(len(gloss) for _, gloss in pairs.values()) >= MIN_MEDIAN_GLOSS_LENGTH:
        for index, (name, gloss) in pairs.items():
            builder.names[index] = name
            builder.descriptions[index] = gloss
