"""Size-limited reading of UTF-8 files, which may be gzip-compressed."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from mmxgraph.core.errors import DataFormatError
from mmxgraph.readers.formats import BINARY_SIGNATURES, SNIFF_BYTES, Signatures, reject_formats

MAX_FILE_BYTES = 2**31
CHUNK_BYTES = 2**20

# Concatenating files leaves the byte order mark of each at the start of a line.
BYTE_ORDER_MARK = re.compile(r"(?<![^\r\n])\ufeff+")


def check_file_size(path: Path, byte_count: int, max_bytes: int = MAX_FILE_BYTES) -> None:
    if byte_count > max_bytes:
        raise DataFormatError(f"{path} contains more than {max_bytes // 2**20:,} MiB, which is the limit for one file.")


def read_text(path: Path, rejected_formats: Signatures = BINARY_SIGNATURES, max_bytes: int = MAX_FILE_BYTES) -> str:
    """Read a UTF-8 file without its byte order marks. `max_bytes` limits the decompressed size."""
    content = bytearray()
    with _open_decompressed(path) as file:
        check_file_size(path, path.stat().st_size, max_bytes)
        while chunk := file.read(CHUNK_BYTES):
            content += chunk
            check_file_size(path, len(content), max_bytes)
    reject_formats(path, content, rejected_formats)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataFormatError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error
    return BYTE_ORDER_MARK.sub("", text) if "\ufeff" in text else text


def read_leading_bytes(path: Path) -> bytes:
    with _open_decompressed(path) as file:
        return file.read(SNIFF_BYTES)


def read_leading_text(path: Path) -> str:
    return read_leading_bytes(path).decode("utf-8-sig", "replace")


@contextmanager
def _open_decompressed(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise DataFormatError(f"{path} cannot be read: {error}.") from error
