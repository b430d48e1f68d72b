"""Reading of facts from tables with a head, a relation and a tail."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress, cycle
from pathlib import Path
from typing import cast

from mmxgraph.core.errors import DataFormatError, InvalidArgumentError
from mmxgraph.core.graph.builder import MAX_ID_CHARACTERS, GraphBuilder
from mmxgraph.core.graph.column_aliases import match_column
from mmxgraph.core.graph.knowledge_graph import IntArray
from mmxgraph.core.graph.triples import Fact, Split
from mmxgraph.readers.columns import ENDPOINT_ROLES, ColumnSpec, RoleIndices
from mmxgraph.readers.fact_blocks import (
    FACT_ROLES,
    OPTIONAL_ROLES,
    PROPERTY_PREFIX,
    SIGN_VALUES,
    TRUTH_VALUES,
    add_fact_block,
    iter_fact_blocks,
    parse_column,
    qualify_relations,
)
from mmxgraph.readers.file_names import strip_extensions
from mmxgraph.readers.id_maps import key_by_index, read_id_map
from mmxgraph.readers.iris import strip_iri_brackets
from mmxgraph.readers.layout import Layout
from mmxgraph.readers.recipe import FactFiles, Patterns, normalize_header_names
from mmxgraph.readers.tables.table import EXTRA_COLUMN, RowBlock, Table, read_table

ColumnOption = Sequence[str] | Mapping[str, str] | None  # every column in order, or role -> header name
IdDecoders = dict[str, Callable[[str], str | None]]  # role -> function from a cell to its id, or None if it has none

TRUTH_ALIASES = ("label", "y", "class", "istrue", "true", "valid", EXTRA_COLUMN)
MIN_ROWS_FOR_HEADER_CHECK = 11


def read_fact_tables(layout: Layout, columns: ColumnOption, builder: GraphBuilder) -> list[str] | None:
    """Add the layout's id maps and facts to `builder`. Return the ids of the entity map in order, if there is one.

    Every id of a map belongs to the graph, even if it is in no fact.
    """
    id_maps = layout.recipe.id_maps
    entity_ids = _read_mapped_ids(layout, id_maps.entities, "entity")
    relation_ids = _read_mapped_ids(layout, id_maps.relations, "relation")
    builder.entities.encode(entity_ids)
    builder.relations.encode(relation_ids)
    for id_, name in _read_mapped_names(layout, id_maps.entity_names, entity_ids).items():
        builder.names[builder.entities[id_]] = name
    builder.relation_names |= _read_mapped_names(layout, id_maps.relation_names, relation_ids)

    id_decoders: IdDecoders = {}
    for roles, ids in ((ENDPOINT_ROLES, entity_ids), (("relation",), relation_ids)):
        if ids and id_maps.facts_use_indices:
            id_decoders |= dict.fromkeys(roles, key_by_index(ids).get)
        elif layout.recipe.normalization.has_iris:
            id_decoders |= dict.fromkeys(roles, strip_iri_brackets)

    reader = _FactTableReader(builder, layout.recipe.facts, columns, id_decoders)
    for split, files in layout.fact_files.items():
        for file in files:
            reader.read_file(layout.mark_read(file), split)
    builder.merge_untyped_entities()
    return entity_ids or None


def _read_mapped_ids(layout: Layout, patterns: Patterns, map_type: str) -> list[str]:
    if not (file := layout.find_one(patterns)):
        return []
    ids = read_id_map(layout.mark_read(file), layout.recipe.id_maps.index_column, map_type)
    return [*map(strip_iri_brackets, ids)] if layout.recipe.normalization.has_iris else ids


def _read_mapped_names(layout: Layout, patterns: Patterns, ids: list[str]) -> dict[str, str]:
    """Read names by id from a table whose keys are the indices or the ids of an id map."""
    if not (file := layout.find_one(patterns)):
        return {}
    id_by_key = {id_: id_ for id_ in ids} | key_by_index(ids)
    rows = read_table(layout.mark_read(file), ["id", "value"])
    return {id_by_key[key]: name for _, (key, name) in rows if key in id_by_key and name}


class _FactTableReader:
    """Adds the facts of one or more tables to `builder`. `columns` is the user's override of the recipe's columns."""

    def __init__(self, builder: GraphBuilder, files: FactFiles, columns: ColumnOption, id_decoders: IdDecoders) -> None:
        self._builder = builder
        self._spec = _create_column_spec(files, columns)
        self._property_columns = files.property_columns
        self._id_decoders = id_decoders
        self._is_directed: dict[str, bool] = {}  # by relation, from tables with a direction column

    def read_file(self, path: Path, split: Split) -> None:
        table = Table(path, self._spec)
        for block in iter_fact_blocks(table, self._select_columns(table), split, self._builder):
            heads = self._add_entities(table, block, "head")
            tails = self._add_entities(table, block, "tail")
            relations = self._add_relations(table, block)
            add_fact_block(table, block, [heads, relations, tails], split, self._builder)
        may_have_header = not (table.has_header or self._spec.is_order_explicit) and table.declared_row_count is None
        if split == "train" and may_have_header:
            _reject_unrecognized_header(table)

    def _select_columns(self, table: Table) -> RoleIndices:
        """Return the table's roles, its property columns, and its truth column if it has one."""
        names = list(table.other_columns)
        if self._property_columns is not None:
            names = [name for alias in self._property_columns if (name := match_column([alias], names))]
        roles = {PROPERTY_PREFIX + name: [table.other_columns[name]] for name in names} | table.roles
        if "truth" not in roles and (truth_index := self._find_truth_column(table)) is not None:
            roles = {role: indices for role, indices in roles.items() if indices != [truth_index]}
            roles["truth"] = [truth_index]
        return roles

    def _find_truth_column(self, table: Table) -> int | None:
        """Find the column that marks rows as true or false: by its name, or as the only extra column, of 1 and -1.

        A column named `label` is the relation, unless it contains only truth values.
        """
        aliased_names = [name for alias in TRUTH_ALIASES if (name := match_column([alias], table.column_names))]
        candidates = list(aliased_names)
        if len(table.other_columns) == 1 and not self._spec.is_order_explicit:
            candidates += table.other_columns
        for name in dict.fromkeys(candidates):
            index = table.column_names.index(name)
            allowed_values = TRUTH_VALUES if name in aliased_names else SIGN_VALUES
            invalid_cells = (
                (line, cell)
                for block in table.iter_blocks({name: [index]})
                for line, cell in zip(block.lines, block.cells[name], strict=True)
                if cell.casefold() not in allowed_values
            )
            line, cell = next(invalid_cells, (0, ""))
            if not line and (name in table.other_columns or table.roles.get("relation") == [index]):
                return index
            if name == EXTRA_COLUMN:
                raise table.create_error(
                    line,
                    f"there is a fourth column, and its value '{cell[:40]}' is neither 1 nor -1.",
                    "Specify the columns, as in --columns head,relation,tail,source or "
                    "--columns head=NAME,relation=NAME,tail=NAME.",
                )
        return None

    def _add_entities(self, table: Table, block: RowBlock, role: str) -> IntArray:
        builder = self._builder
        ids = self._decode_ids(table, block, role)
        if types := block.cells.get(f"{role}_type"):
            keys: Iterable[object] = zip(types, ids, strict=True)
            if "" in types:  # `GraphBuilder.merge_untyped_entities` resolves an id without a type
                keys = [(type_, id_) if type_ else id_ for type_, id_ in zip(types, ids, strict=True)]
            indices = builder.entities.encode(keys)
            for index, type_ in set(zip(indices.tolist(), types, strict=True)):
                if type_:
                    builder.types[index].add(type_)
        else:
            indices = builder.entities.encode(ids)
        if names := block.cells.get(f"{role}_name"):
            for index, name in compress(zip(indices.tolist(), names, strict=True), names):
                builder.names.setdefault(index, name)
        return indices

    def _add_relations(self, table: Table, block: RowBlock) -> IntArray:
        """Return the relation index of each row, or a single index if the file name is the relation."""
        ids = (
            self._decode_ids(table, block, "relation") if "relation" in block.cells else [strip_extensions(table.path)]
        )
        ids = qualify_relations(ids, block)
        if "direction" in block.cells:
            self._record_directions(table, block, ids)
        return self._builder.relations.encode(ids)

    def _record_directions(self, table: Table, block: RowBlock, relations: Sequence[str]) -> None:
        directions = parse_column(table, block, "direction").tolist()
        for line, relation, is_directed in zip(block.lines, cycle(relations), directions, strict=False):
            if self._is_directed.setdefault(relation, is_directed) != is_directed:
                raise table.create_error(
                    line, f"the relation '{relation}' has directed and undirected rows. Use two separate relations."
                )
            if not is_directed:
                self._builder.undirected_relations.add(relation)

    def _decode_ids(self, table: Table, block: RowBlock, role: str) -> Sequence[str]:
        cells = block.cells[role]
        table.check_cell_lengths(block.lines, cells, MAX_ID_CHARACTERS, "an id")
        if role not in self._id_decoders:
            return cells
        if table.get_display_name(table.roles[role][0]).startswith("?"):  # a SPARQL variable
            for line, cell in zip(block.lines, cells, strict=True):
                if not cell.startswith("<"):
                    message = f"the {role} {cell[:40]} is not an IRI. Filter the SPARQL query with isIRI()."
                    raise table.create_error(line, message)
        ids = [*map(self._id_decoders[role], cells)]
        if None in ids:
            index = ids.index(None)
            raise table.create_error(
                block.lines[index],
                f"the {role} '{cells[index]}' is not an index of the id map.",
                "Check the column order, and --loader.",
            )
        return cast(list[str], ids)


def _create_column_spec(files: FactFiles, columns: ColumnOption) -> ColumnSpec:
    if isinstance(columns, Mapping):
        header_names = normalize_header_names(dict(columns))
    else:
        header_names = {} if columns else normalize_header_names(files.header_names)
    if unknown_roles := header_names.keys() - set(FACT_ROLES):
        raise InvalidArgumentError(
            f"`columns` has the unknown role '{min(unknown_roles)}'. Choose from: {', '.join(FACT_ROLES)}."
        )
    order = []
    if not header_names:
        order = [name.lower() if name.lower() in FACT_ROLES else name for name in columns or files.column_order]
    if order and (order.count("head") != 1 or order.count("tail") != 1 or order.count("relation") > 1):
        raise InvalidArgumentError(
            f"`columns` must list head and tail once each, and relation at most once, not {','.join(order)}."
        )

    required = list(Fact._fields)
    optional = list(OPTIONAL_ROLES)
    specified_roles = {*header_names, *order}
    if {"head", "tail"} <= specified_roles and "relation" not in specified_roles:
        required.remove("relation")
        optional.insert(0, "relation")
    required += [role for role in header_names if role in OPTIONAL_ROLES]
    return ColumnSpec(
        required,
        optional,
        order=order,
        header_names=header_names,
        is_order_explicit=bool(columns) and not header_names,
        allows_extra_column=bool(order) and not columns,
        allows_row_count=files.has_row_count,
    )


def _reject_unrecognized_header(table: Table) -> None:
    """Raise if the table has many rows, and no cell of its first row occurs anywhere else."""
    first_row: dict[str, str] = {}
    row_count = 0
    occurrence_count = 0
    for lines, cells in table.iter_blocks({role: table.roles[role] for role in Fact._fields if role in table.roles}):
        first_row = first_row or {role: column[0] for role, column in cells.items()}
        row_count += len(lines)
        occurrence_count += sum(column.count(cell) for column in cells.values() for cell in first_row.values())
        if occurrence_count > len(first_row):
            return
    if row_count >= MIN_ROWS_FOR_HEADER_CHECK:
        header_names = ",".join(f"{role}={cell}" for role, cell in first_row.items())
        raise DataFormatError(
            f"{table.path}: the first row, '{' '.join(first_row.values())}', may be a header, since no other row "
            "shares any of its cells.",
            hint=f"If it is, pass --columns '{header_names}'. "
            f"If it is a fact, pass --columns {','.join(table.column_names)}.",
        )
