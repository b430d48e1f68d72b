"""Formats that name their columns: Parquet, JSON, and a directory or zip archive with one text file per entity."""

import json
import zipfile
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmxgraph.core.errors import DataFormatError
from mmxgraph.core.utils.formatting import format_cell
from mmxgraph.readers.formats import MARKUP_SIGNATURES, SNIFF_BYTES, describe_format
from mmxgraph.readers.tables.source import RowSource
from mmxgraph.readers.text_files import check_file_size, read_text

FIRST_RECORD_LINE = 2


class StructuredSource(RowSource):
    """A file of records, whose lines are numbered as in a text file with a header."""

    starts_with_header = True

    def iter_rows(self) -> Iterator[tuple[int, list[str]]]:
        try:
            yield from enumerate(self._iter_cells(), 1)
        except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
            raise DataFormatError(f"{self.path} cannot be read: {error}.") from error

    @abstractmethod
    def _iter_cells(self) -> Iterator[list[str]]:
        """Yield the column names, and then the cells of each record."""

    def _format_value(self, value: Any, line: int, column_index: int) -> str:
        """Convert `value` to text, and record its line if it is nested."""
        if isinstance(value, list | dict):
            if isinstance(value, dict) or any(isinstance(item, dict | list | tuple) for item in value):
                self.object_lines.setdefault(column_index, line)
                return json.dumps(value, ensure_ascii=False, default=str)
            if len(value) > 1:
                self.list_lines.setdefault(column_index, line)
        return format_cell(value)


class ParquetSource(StructuredSource):
    def _iter_cells(self) -> Iterator[list[str]]:
        from pyarrow.parquet import ParquetFile
        from pyarrow.types import is_nested

        with ParquetFile(self.path) as file:
            row_groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_file_size(self.path, sum(row_group.total_byte_size for row_group in row_groups))
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            yield names
            first_line = FIRST_RECORD_LINE
            for batch in file.iter_batches(columns=names):
                columns = []
                for index, column in enumerate(batch):
                    values = column.to_pylist()
                    if is_nested(column.type):
                        cells = [
                            self._format_value(value, line, index) for line, value in enumerate(values, first_line)
                        ]
                    else:
                        cells = [value if type(value) is str else format_cell(value) for value in values]
                    columns.append(cells)
                yield from map(list, zip(*columns, strict=True))
                first_line += len(batch)


class JsonSource(StructuredSource):
    """A list of objects, or an object that maps ids to objects or to values."""

    def _iter_cells(self) -> Iterator[list[str]]:
        records = read_json(self.path)
        if isinstance(records, dict):
            records = [_create_record(key, value) for key, value in records.items()]
        if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
            raise ValueError("its top-level value is neither an object nor a list of objects")
        names = list(dict.fromkeys(name for record in records for name in record))
        yield names
        for line, record in enumerate(records, FIRST_RECORD_LINE):
            yield [self._format_value(record.get(name), line, index) for index, name in enumerate(names)]


class TextCollectionSource(StructuredSource):
    """A directory or zip archive of `<id>.txt` files."""

    def _iter_cells(self) -> Iterator[list[str]]:
        yield ["id", "value"]
        if self.path.is_dir():
            yield from ([file.stem, read_text(file)] for file in list_text_files(self.path))
        else:
            yield from ([Path(name).stem, text] for name, text in _iter_archive_texts(self.path, ".txt"))


SOURCE_CLASSES: dict[str, type[StructuredSource]] = {
    ".parquet": ParquetSource,
    ".pq": ParquetSource,
    ".json": JsonSource,
}


def open_structured_source(path: Path, *, allow_text_collection: bool) -> StructuredSource | None:
    """Select a source by the extension of `path`. Return None if it is not a structured format."""
    if allow_text_collection and (path.is_dir() or path.suffix.lower() == ".zip"):
        return TextCollectionSource(path)
    source_class = SOURCE_CLASSES.get(path.suffix.lower())
    return source_class(path) if source_class else None


def list_text_files(directory: Path) -> list[Path]:
    return sorted(file for file in directory.glob("[!.]*.txt") if file.is_file())


def read_json(path: Path) -> Any:
    """Parse a JSON file, or the first JSON file in a zip archive."""
    try:
        if path.suffix.lower() == ".zip":
            _, text = next(_iter_archive_texts(path, ".json"))
            return json.loads(text)
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        description = describe_format(error.doc[:SNIFF_BYTES].encode(), MARKUP_SIGNATURES)
        if description and (error.msg == "Extra data" or error.pos == 0):
            raise DataFormatError(f"{path} {description}") from error
        raise DataFormatError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}).") from error
    except (StopIteration, ValueError, zipfile.BadZipFile) as error:
        raise DataFormatError(f"{path} is not a zip archive of a JSON file.") from error


def _create_record(key: str, value: Any) -> dict[str, Any]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        raise ValueError(f"its records are nested under the key '{key}'. Save that list as a separate file")
    record = value if isinstance(value, dict) else {"value": value}
    return record | {"id": key}


def _iter_archive_texts(path: Path, extension: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each non-hidden member that has `extension`."""
    with zipfile.ZipFile(path) as archive:
        check_file_size(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if name.endswith(extension) and not Path(name).name.startswith("."):
                yield name, archive.read(name).decode("utf-8-sig")
