"""Grouping of neo4j-admin CSV files by header, and detection of their dialect."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from os.path import commonprefix
from pathlib import Path
from typing import NamedTuple

from mmxgraph.core.errors import DataFormatError
from mmxgraph.readers.columns import ColumnSpec, RoleIndices
from mmxgraph.readers.file_names import get_base_words, strip_extensions
from mmxgraph.readers.formats import SNIFF_BYTES
from mmxgraph.readers.tables.delimited import DelimitedSource
from mmxgraph.readers.tables.source import trim_cells
from mmxgraph.readers.tables.table import Table, TableHeader
from mmxgraph.readers.text_files import read_leading_text

FIELD = re.compile(
    r"(?P<name>.*?)(?::(?P<type>[-+]?[A-Za-z_]+)(?:\[\])?(?:\((?P<space>[^)]*)\))?)?(?P<options>\{.*\})?", re.DOTALL
)
NON_PROPERTY_TYPES = {"START_ID", "END_ID", "TYPE", "LABEL", "+LABEL", "-LABEL", "-PROPERTY", "ACTION", "IGNORE"}
GDS_HEADER_NAME = re.compile(r"(?:nodes|relationships)_(.+)_header")
GENERIC_WORD = re.compile(
    r"[\W_]*(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:header|nodes?|rels?|relationships?|edges?)(?![^\W_])[\W_]*"
)
MAX_HEADER_ROW = 5  # the rows above the header are a title


class HeaderField(NamedTuple):
    """A header cell of the form `name:type(id_space){options}`. Absent parts are empty."""

    text: str
    name: str
    type: str  # in upper case
    id_space: str
    options: str


class FileGroup(NamedTuple):
    """A header and the files that it describes."""

    header_file: Path
    header_line: int
    fields: list[HeaderField]
    separator: str
    data_files: list[Path]  # includes `header_file` if that has rows
    quote_character: str = '"'

    @property
    def property_indices(self) -> dict[str, int]:
        """The column index of each property, by name."""
        fields = enumerate(self.fields)
        return {field.name: index for index, field in fields if field.name and field.type not in NON_PROPERTY_TYPES}

    @property
    def default_name(self) -> str:
        """The substitute for a label or relationship type that neo4j-admin would get on its command line."""
        stem = strip_extensions(self.header_file)
        if match := GDS_HEADER_NAME.fullmatch(stem):
            return match[1]
        return GENERIC_WORD.sub("", stem) or stem

    def find_fields(self, *types: str) -> list[int]:
        return [index for index, field in enumerate(self.fields) if field.type in types]

    def get_header_line(self, file: Path) -> int:
        """Return the line of the header in `file`, or 0 if the header is in another file."""
        return self.header_line if file == self.header_file else 0

    def open_tables(self, roles: RoleIndices) -> Iterator[Table]:
        """Open each data file. Roles without a column are omitted."""
        roles = {role: indices for role, indices in roles.items() if indices}
        names = [field.text for field in self.fields]
        for file in self.data_files:
            leading_text = read_leading_text(file)
            separator = self.separator if self.separator in leading_text or len(names) == 1 else ""
            has_double_quotes = re.search(rf'(?:^|{re.escape(self.separator)})"', leading_text, re.MULTILINE)
            source = DelimitedSource(file, [len(names)], separator, '"' if has_double_quotes else self.quote_character)
            yield Table(file, ColumnSpec(list(roles)), source, TableHeader(self.get_header_line(file), names, roles))


def group_files(files: Sequence[Path]) -> list[FileGroup]:
    """Create one group per header. A file without a header joins the similarly named header, if there is one."""
    groups = {file: group for file in files if (group := _read_header(file))}
    base_names = {header_file: _get_base_name(header_file) for header_file in groups}
    for file in files:
        if file in groups:
            continue
        header_files = _find_header_files(file, base_names)
        if len(header_files) > 1:
            raise DataFormatError(
                f"{file} has no header, and could be part of {header_files[0].name} or {header_files[1].name}. "
                "Start its name with the name of its header file."
            )
        if header_files:
            groups[header_files[0]].data_files.append(file)
    # neo4j-admin's --quote applies to the whole import.
    if any(_has_single_quotes(file, group) for group in groups.values() for file in group.data_files):
        return [group._replace(quote_character="'") for group in groups.values()]
    return list(groups.values())


def _get_base_name(file: Path) -> str:
    return "".join(get_base_words(file))


def _find_header_files(file: Path, base_names: Mapping[Path, str]) -> list[Path]:
    """Return the header files with the base name of `file`, or else those where one name is a prefix of the other.

    Among several, only those with the longest common prefix of the full file name are returned.
    """
    name = _get_base_name(file)
    candidates = [header_file for header_file, other in base_names.items() if other == name] or [
        header_file
        for header_file, other in base_names.items()
        if name and other and (name.startswith(other) or other.startswith(name))
    ]
    lengths = [len(commonprefix([file.name.casefold(), other.name.casefold()])) for other in candidates]  # noqa: RUF071
    max_length = max(lengths, default=0)
    return [header_file for header_file, length in zip(candidates, lengths, strict=True) if length == max_length]


def _read_header(file: Path) -> FileGroup | None:
    if not re.search(r":(START_)?ID\b", read_leading_text(file), re.IGNORECASE):
        return None
    source = DelimitedSource(file, column_counts=[2])
    rows = source.iter_rows()
    for line, cells in islice(rows, MAX_HEADER_ROW):
        fields = [_parse_field(cell) for cell in trim_cells(cells)]
        if any(field.type in ("ID", "START_ID") for field in fields):
            has_rows = any(trim_cells(cells) for _, cells in rows)
            return FileGroup(file, line, fields, source.separator, data_files=[file] if has_rows else [])
    return None


def _parse_field(cell: str) -> HeaderField:
    text = cell[1:-1] if re.fullmatch("'.+'", cell) else cell
    match = FIELD.fullmatch(text)
    assert match  # any text is at least a name
    name, type_, id_space, options = match.groups("")
    return HeaderField(text, name, type_.upper(), id_space, options)


def _has_single_quotes(file: Path, group: FileGroup) -> bool:
    """Return whether all values of some column are in single quotes, as BioCypher writes strings."""
    separator = re.escape(group.separator)
    cell = re.compile(rf"""(?:^|{separator}) *('(?:[^']|'')*'(?={separator}|$)|"(?:[^"]|"")*"|[^{separator}]*)""")
    leading_text = read_leading_text(file)
    lines = leading_text.splitlines()[group.get_header_line(file) :]
    if len(leading_text.encode()) > SNIFF_BYTES // 2 and len(lines) > 1:
        lines.pop()  # it may be truncated
    columns = ([value for value in column if value] for column in zip_longest(*map(cell.findall, lines)))
    return any(values and all(re.fullmatch("'.*'", value) for value in values) for values in columns)
