"""The columns that any table of facts may have beside its triples: truth, split, qualifiers and properties."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle

import numpy as np

from mmxgraph.core.graph.builder import GraphBuilder
from mmxgraph.core.graph.column_aliases import normalize_name
from mmxgraph.core.graph.knowledge_graph import IntArray
from mmxgraph.core.graph.triples import SPLITS, Fact, Split
from mmxgraph.readers.columns import IS_DIRECTED, RoleIndices
from mmxgraph.readers.file_names import SPLIT_WORDS
from mmxgraph.readers.tables.table import RowBlock, Table

OPTIONAL_ROLES = ("truth", "negated", "split", "head_type", "tail_type", "head_name", "tail_name")
FACT_ROLES = (*Fact._fields, *OPTIONAL_ROLES)
# A property column is extracted under this prefix and its name, which cannot collide with a role.
PROPERTY_PREFIX = "="

SIGN_VALUES = {"1": True, "+1": True, "1.0": True, "-1": False, "-1.0": False}
TRUTH_VALUES = SIGN_VALUES | {"true": True, "yes": True, "false": False, "no": False, "0": False, "0.0": False}
VALUES_BY_ROLE: dict[str, Mapping[str, int]] = {
    "truth": TRUTH_VALUES,
    "negated": TRUTH_VALUES | dict.fromkeys(["", "none", "null", "nan"], False),
    "split": {word: SPLITS.index(split) for word, split in SPLIT_WORDS.items()},
    "direction": IS_DIRECTED | {"": True},
}
EXPECTED_VALUES = {"split": "train, valid or test", "direction": "Directed or Undirected"}
SPLIT_MASK_NAME = re.compile(r"(?:is|in)?(?:train|test)(?:mask|set)?|val(?:id)?mask")
# Biolink qualifiers that change the meaning of a predicate such as `affects`, by the prefix of their text.
QUALIFIER_COLUMNS = {
    "subject": ("subjectdirectionqualifier", "subjectaspectqualifier"),
    "": ("objectdirectionqualifier", "directionqualifier", "objectaspectqualifier", "aspectqualifier"),
}


def iter_fact_blocks(table: Table, roles: RoleIndices, split: Split, builder: GraphBuilder) -> Iterator[RowBlock]:
    """Yield the rows that are neither false nor negated, and record the column mapping and warnings in `builder`.

    `split` is the split of the file. Only a training file may set the split of each row in a column.
    """
    if split == "train" and "split" not in roles:
        roles = _detect_split_column(table, roles, builder)
    if split != "train" or "split" in roles:
        builder.has_splits = True
    builder.columns[table.path.name] = {
        role: " or ".join(map(table.get_display_name, roles[role]))
        for role in (*FACT_ROLES, "direction", "action")
        if role in roles
    }

    row_count = 0
    false_count = 0
    for block in table.iter_blocks(roles):
        is_fact = np.ones(len(block.lines), bool)
        for role, expected in (("truth", True), ("negated", False)):
            if role in block.cells:
                is_fact &= parse_column(table, block, role) == expected
        row_count += len(is_fact)
        false_count += int(np.count_nonzero(~is_fact))
        if is_fact.all():
            yield block
        elif is_fact.any():
            yield block.select_rows(is_fact.tolist())
    if false_count:
        builder.warnings.append(f"{table.path}: skipped rows that are marked as false or negated: {false_count:,}.")
    if table.declared_row_count not in (None, row_count):
        builder.warnings.append(
            f"{table.path} starts with the count {table.declared_row_count:,}, but has {row_count:,} rows. "
            "It may be truncated."
        )


def add_fact_block(
    table: Table, block: RowBlock, triple_columns: Sequence[IntArray], split: Split, builder: GraphBuilder
) -> None:
    """Add the facts of `block` with their splits and properties. `triple_columns` are heads, relations and tails."""
    has_split_column = split == "train" and "split" in block.cells
    splits = parse_column(table, block, "split") if has_split_column else SPLITS.index(split)
    # Most property columns have few distinct values, so interning saves memory.
    properties = {
        role.removeprefix(PROPERTY_PREFIX): [*map(sys.intern, cells)]
        for role, cells in block.cells.items()
        if role.startswith(PROPERTY_PREFIX)
    }
    builder.add_facts([*triple_columns, splits], file=table.path, lines=block.lines, properties=properties)


def qualify_relations(relations: Sequence[str], block: RowBlock) -> Sequence[str]:
    """Append each row's qualifiers, as in `affects (increased activity)`. A single relation applies to all rows."""
    columns = {normalize_name(role): cells for role, cells in block.cells.items() if "qualifier" in role.casefold()}
    phrase_columns = []
    for prefix, names in QUALIFIER_COLUMNS.items():
        if qualifiers := [columns[name] for name in names if name in columns]:
            texts = (" ".join(filter(None, values)) for values in zip(*qualifiers, strict=True))
            phrase_columns.append([f"{prefix} {text}".lstrip() if text else "" for text in texts])
    if not phrase_columns:
        return relations
    suffixes = (", ".join(filter(None, phrases)) for phrases in zip(*phrase_columns, strict=True))
    return [f"{relation} ({suffix})" if suffix else relation for relation, suffix in zip(cycle(relations), suffixes)]


def parse_column(table: Table, block: RowBlock, role: str) -> IntArray:
    """Convert the cells of a categorical column to their values in `VALUES_BY_ROLE`."""
    cells = block.cells[role]
    values = [VALUES_BY_ROLE[role].get(cell.casefold()) for cell in cells]
    if None in values:
        index = values.index(None)
        expected = EXPECTED_VALUES.get(role, "true or false")
        raise table.create_error(
            block.lines[index],
            f"the column '{role}' has '{cells[index][:40]}', not {expected}. Fix the value, or rename the column.",
        )
    return np.array(values, np.int64)


def _detect_split_column(table: Table, roles: RoleIndices, builder: GraphBuilder) -> RoleIndices:
    """Return `roles` with "split" in place of the first property column that has `train` and another split name."""
    for role, (index, *_) in roles.items():
        if not role.startswith(PROPERTY_PREFIX):
            continue
        sample = {cell.casefold() for row in table.sample for cell in row.cells[index : index + 1] if cell}
        if sample and sample <= SPLIT_WORDS.keys():
            values = {cell for block in table.iter_blocks({role: [index]}) for cell in block.cells[role]}
            splits = {SPLIT_WORDS.get(value.casefold()) for value in values}
            if "train" in splits and splits & {"valid", "test"}:
                return {other: roles[other] for other in roles if other != role} | {"split": [index]}
        if SPLIT_MASK_NAME.fullmatch(normalize_name(role)):
            builder.warnings.append(
                f"{table.path}: the column '{role.removeprefix(PROPERTY_PREFIX)}' is stored as a property and does "
                "not set the split. To set it, add a column 'split' with the values train, valid and test."
            )
    return roles
