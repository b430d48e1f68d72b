"""Reading of nodes and relationships in the CSV format of `neo4j-admin database import`."""

import re
from collections.abc import Iterator, Sequence
from itertools import repeat
from pathlib import Path

from mmxgraph.core.errors import DataFormatError
from mmxgraph.core.graph.builder import GraphBuilder
from mmxgraph.core.graph.column_aliases import COLUMN_ALIASES, match_column
from mmxgraph.core.graph.triples import SPLITS, Split
from mmxgraph.readers.columns import RoleIndices
from mmxgraph.readers.fact_blocks import PROPERTY_PREFIX, add_fact_block, iter_fact_blocks, qualify_relations
from mmxgraph.readers.file_names import group_by_split
from mmxgraph.readers.layout import Layout
from mmxgraph.readers.neo4j_admin_groups import FileGroup, group_files
from mmxgraph.readers.tables.table import RowBlock, Table

LIST_SEPARATOR = re.compile("[;|]")
ACTIONS = {"": "CREATE"} | {alias: action for action in ("CREATE", "UPDATE", "DELETE") for alias in (action, action[0])}

NodeKey = tuple[str, str]  # id space, id
RelationshipKey = tuple[NodeKey, str, NodeKey]
Key = NodeKey | RelationshipKey


def read_neo4j_admin_files(layout: Layout, builder: GraphBuilder) -> dict[Split, list[Path]]:
    """Add all nodes and relationships to `builder`, and return the relationship files by split."""
    groups = group_files(sorted(file for files in layout.fact_files.values() for file in files))
    for group in groups:
        _check_header(group)
        for file in (group.header_file, *group.data_files):
            layout.mark_read(file)
    groups.sort(key=lambda group: bool(group.find_fields("ACTION")))  # actions apply to what the other files create
    deleted_keys = _find_deleted_keys(groups, builder)
    for group in groups:
        if group.find_fields("ID"):
            _read_nodes(group, deleted_keys, builder)
    declared_node_count = len(builder.entities)

    relationship_groups = [group for group in groups if group.find_fields("START_ID")]
    group_by_file = {file: group for group in relationship_groups for file in group.data_files}
    fact_files = group_by_split(list(group_by_file))
    for split in SPLITS:
        for file in fact_files.get(split, ()):
            _read_relationships(group_by_file[file]._replace(data_files=[file]), split, deleted_keys, builder)
    builder.warnings += [
        f"{group.header_file} has no :TYPE column, so its relation is named '{group.default_name}'."
        for group in relationship_groups
        if not group.find_fields("TYPE")
    ]
    if declared_node_count and (undeclared_keys := list(builder.entities)[declared_node_count:]):
        _, example_id = undeclared_keys[0]
        builder.warnings.append(
            f"Nodes that occur only in relationships: {len(undeclared_keys):,}, such as '{example_id}'."
        )
    return fact_files


def _check_header(group: FileGroup) -> None:
    for field_type in ("ID", "START_ID", "END_ID", "TYPE", "ACTION"):
        if len(group.find_fields(field_type)) > 1:
            raise DataFormatError(f"{group.header_file} has several :{field_type} columns. Join them into one.")
    if group.find_fields("START_ID") and not group.find_fields("END_ID"):
        raise DataFormatError(f"{group.header_file} has a :START_ID column, but no :END_ID.")
    for field in group.fields:
        if field.type == "-PROPERTY" or re.search(r"identifier:\s*true", field.options):
            raise DataFormatError(
                f"{group.header_file} has the column {field.text}, which is not supported.",
                hint="Import the changes with neo4j-admin, and use `mmxgraph attach`.",
            )


def _get_key_roles(group: FileGroup) -> RoleIndices:
    """Return the columns that identify a node or a relationship, and the action column."""
    if group.find_fields("ID"):
        field_types = {"id": "ID", "action": "ACTION"}
    else:
        field_types = {"head": "START_ID", "relation": "TYPE", "tail": "END_ID", "action": "ACTION"}
    return {role: group.find_fields(field_type) for role, field_type in field_types.items()}


def _iter_node_keys(group: FileGroup, field_type: str, ids: Sequence[str]) -> Iterator[NodeKey]:
    field = group.fields[group.find_fields(field_type)[0]]
    return zip(repeat(field.id_space), ids)


def _iter_relationship_keys(group: FileGroup, block: RowBlock) -> Iterator[RelationshipKey]:
    heads = _iter_node_keys(group, "START_ID", block.cells["head"])
    tails = _iter_node_keys(group, "END_ID", block.cells["tail"])
    return zip(heads, block.cells.get("relation") or repeat(group.default_name), tails, strict=False)


def _parse_actions(table: Table, block: RowBlock) -> list[str]:
    cells = block.cells.get("action") or [""] * len(block.lines)
    for line, cell in zip(block.lines, cells, strict=True):
        if cell.upper() not in ACTIONS:
            raise table.create_error(line, f"the :ACTION is '{cell[:40]}', not CREATE, UPDATE or DELETE.")
    return [ACTIONS[cell.upper()] for cell in cells]


def _find_deleted_keys(groups: Sequence[FileGroup], builder: GraphBuilder) -> set[Key]:
    """Return the nodes and relationships that a row deletes and no later row creates again."""
    deleted_keys: set[Key] = set()
    for group in groups:
        if not group.find_fields("ACTION"):
            continue
        for table in group.open_tables(_get_key_roles(group)):
            deletion_count = 0
            for block in table.iter_blocks():
                ids = block.cells.get("id")
                keys: Iterator[Key] = (
                    _iter_node_keys(group, "ID", ids) if ids else _iter_relationship_keys(group, block)
                )
                for key, action in zip(keys, _parse_actions(table, block), strict=True):
                    if action == "DELETE":
                        deleted_keys.add(key)
                        deletion_count += 1
                    elif action == "CREATE":
                        deleted_keys.discard(key)
            if deletion_count:
                builder.warnings.append(
                    f"{table.path}: rows with the :ACTION DELETE: {deletion_count:,}. They apply to the files that are "
                    "read with it, and remove nothing from a stored graph."
                )
    return deleted_keys


def _read_nodes(group: FileGroup, deleted_keys: set[Key], builder: GraphBuilder) -> None:
    roles = _get_key_roles(group)
    property_indices = group.property_indices
    for role in ("name", "description", "picture"):
        name = match_column(COLUMN_ALIASES[role], list(property_indices))
        if name and [property_indices[name]] != roles["id"]:
            roles[role] = [property_indices[name]]
    added_label_roles = {f"label {index}": [index] for index in group.find_fields("LABEL", "+LABEL")}
    removed_label_roles = {f"removed label {index}": [index] for index in group.find_fields("-LABEL")}
    id_field = group.fields[roles["id"][0]]
    label_option = re.search(r"label:\s*'?(\w+)", id_field.text)
    default_label = label_option[1] if label_option else id_field.id_space or group.default_name

    for table in group.open_tables(roles | added_label_roles | removed_label_roles):
        for block in table.iter_blocks():
            keys = _iter_node_keys(group, "ID", block.cells["id"])
            for position, (key, action) in enumerate(zip(keys, _parse_actions(table, block), strict=True)):
                if key in deleted_keys or action == "DELETE":
                    continue
                row = {role: column[position] for role, column in block.cells.items()}
                labels = ";".join(filter(None, map(row.get, added_label_roles)))
                if key not in builder.entities:
                    labels = labels or default_label
                elif action != "UPDATE" and not removed_label_roles:
                    raise table.create_error(
                        block.lines[position], f"the id '{row['id']}' is repeated. Give each node type an id space."
                    )
                index = builder.entities[key]
                builder.types[index].update(_split_list(labels))
                for role in removed_label_roles:
                    builder.types[index].difference_update(_split_list(row[role]))
                if row.get("picture"):
                    builder.images[index] = _split_list(row["picture"])
                for role, texts in (("name", builder.names), ("description", builder.descriptions)):
                    if row.get(role):
                        texts[index] = row[role]


def _read_relationships(group: FileGroup, split: Split, deleted_keys: set[Key], builder: GraphBuilder) -> None:
    roles = _get_key_roles(group)
    for name, index in group.property_indices.items():
        role = "negated" if match_column(COLUMN_ALIASES["negated"], [name]) else PROPERTY_PREFIX + name
        roles[role] = [index]
    for table in group.open_tables(roles):
        for block in iter_fact_blocks(table, table.roles, split, builder):
            if deleted_keys or "action" in block.cells:
                block = _remove_deleted_rows(group, table, block, deleted_keys)
            if block.lines:
                heads = builder.entities.encode(_iter_node_keys(group, "START_ID", block.cells["head"]))
                tails = builder.entities.encode(_iter_node_keys(group, "END_ID", block.cells["tail"]))
                relation_ids = qualify_relations(block.cells.get("relation") or [group.default_name], block)
                add_fact_block(table, block, [heads, builder.relations.encode(relation_ids), tails], split, builder)


def _remove_deleted_rows(group: FileGroup, table: Table, block: RowBlock, deleted_keys: set[Key]) -> RowBlock:
    """Remove the deleted relationships, and those of deleted nodes."""
    keys = _iter_relationship_keys(group, block)
    return block.select_rows(
        [
            action != "DELETE" and deleted_keys.isdisjoint((head, tail, (head, relation, tail)))
            for (head, relation, tail), action in zip(keys, _parse_actions(table, block), strict=True)
        ]
    )


def _split_list(cell: str) -> list[str]:
    return [*filter(None, map(str.strip, LIST_SEPARATOR.split(cell)))]
