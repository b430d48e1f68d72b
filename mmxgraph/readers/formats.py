"""Signatures of unsupported file formats, so that an error can name the format and the remedy."""

import codecs
import re
from pathlib import Path

from mmxgraph.core.errors import DataFormatError

SNIFF_BYTES = 4_096

# A pattern for the start of a file, the name of the format, and the remedy. The first match applies.
Signatures = list[tuple[bytes, str, str]]

_EXTRACT = "Extract it, and load the files that it contains"
_SAVE_AS_CSV = "Save its table as CSV in UTF-8"
_DECOMPRESS = "Decompress it. Only gzip is supported, in a file whose name ends in .gz"
_CONVERT_TO_TURTLE = "Convert it to Turtle or N-Triples, in a file whose name ends in .ttl or .nt"
_CONVERT_TO_CSV = "Convert it to a CSV table with the columns head, relation and tail"
_XML_PROLOG = rb"\s*<(?:\?xml|!--|[\w:]+\s+xmlns)"

BINARY_SIGNATURES = [
    (rb"PK\x03\x04.*(?:\[Content_Types\]\.xml|xl/|docProps/|opendocument\.spreadsheet)", "a workbook", _SAVE_AS_CSV),
    (rb"\xd0\xcf\x11\xe0", "an Excel 97 workbook", _SAVE_AS_CSV),
    (rb"PK\x03\x04|PK\x05\x06", "a zip archive", _EXTRACT),
    (rb".{257}ustar[\x00 ][\x000 ]", "a tar archive", _EXTRACT),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7z or RAR archive", _EXTRACT),
    (rb"\x1f\x8b", "a gzip file", _DECOMPRESS),
    (rb"BZh\d1AY", "a bzip2 file", _DECOMPRESS),
    (rb"\xfd7zXZ", "an xz file", _DECOMPRESS),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard file", _DECOMPRESS),
    (rb"PAR1\x15", "a Parquet file", "Give it a name that ends in .parquet"),
    (rb"ARROW1\x00", "an Arrow file", "Save it as Parquet"),
    (rb"SQLite format 3\x00", "an SQLite database", _SAVE_AS_CSV),
    (rb"\x80[\x02-\x05]|\x93NUMPY|\x89HDF", "a pickle, NumPy or HDF5 file", _SAVE_AS_CSV),
    (rb"%PDF-", "a PDF document", _SAVE_AS_CSV),
    (rb"\xff\xfe\x00\x00|\x00\x00\xfe\xff", "UTF-32 text", "Save the file as UTF-8"),
    (rb"\xff\xfe|\xfe\xff|\x00?(?:[^\x00]\x00){4}", "UTF-16 text", "Save the file as UTF-8"),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the data with `git lfs pull`"),
]
MARKUP_SIGNATURES = [
    (rb"(?=" + _XML_PROLOG + rb"|\s*<graphml>).*<graphml", "GraphML", _CONVERT_TO_CSV),
    (_XML_PROLOG + rb".*(?:<rdf:RDF|rdf-syntax-ns#)", "RDF/XML", _CONVERT_TO_TURTLE),
    (rb"(?i:\s*<!DOCTYPE html|\s*<html(?:>\s*<(?:head|body)| \w+=))", "an HTML page", "Download the data file itself"),
    (_XML_PROLOG + rb"|\s*<!DOCTYPE|\s*<\w+>\s*<(\w+)[ >].*</\1>", "XML", _CONVERT_TO_CSV),
    (rb'\s*[\[{].*"@(?:context|id|graph)"\s*:', "JSON-LD", _CONVERT_TO_TURTLE),
    (rb'\s*(?:\{\s*"[^\n]*\}\s*)(?:\n\s*\{|\Z)', "JSON Lines", _CONVERT_TO_CSV),
    (rb'\s*\[\s*[-\d"][^\n\t\]]*,[^\n\t]*\]\s*(?:\n\s*\[|\Z)', "JSON Lines", _CONVERT_TO_CSV),
    (rb'\s*(?:\{\s*"|\[\s*\{\s*"|\[\s*\[\s*[-\d"][^\t\]]*,)', "JSON", "Give it a name that ends in .json"),
]
# These formats are line-based text, so they would otherwise parse as a table.
LINE_BASED_SIGNATURES = [
    (rb"(?:\s*#[^\n]*\n)*\s*(?:@prefix|@base|PREFIX) +\S*\s*<", "Turtle, TriG or N3", _CONVERT_TO_TURTLE),
    (rb"\s*(?:(?:<\w+:[^>\s]*>|_:\w+) +){4}\.", "N-Quads", _CONVERT_TO_TURTLE),
    (rb"(?:[^\n]*\n){1,5}?[ |:]*---[- :]*\|[- :|]*\r?\n", "a Markdown table", _CONVERT_TO_CSV),
    (
        rb"\s*\[?\s*(?:[\[({][^\[\](){}\r\n]*(?:[,;|\t][^\[\](){},;|\t\r\n]*+){2}[\])}][,.;]?[ \t]*\]?(?:[\r\n]\s*|\Z))"
        rb"(?:[\[({]|\]?\s*\Z)",
        "a list of tuples in brackets",
        _CONVERT_TO_CSV,
    ),
    (
        rb'"?_id"?,"?_labels"?,[^\n]*_start"?,"?_end',
        "an APOC export of nodes and relationships in one table",
        "Export it with {bulkImport: true}, or use `mmxgraph attach`",
    ),
]
NON_RDF_SIGNATURES = BINARY_SIGNATURES + MARKUP_SIGNATURES
NON_TABLE_SIGNATURES = NON_RDF_SIGNATURES + LINE_BASED_SIGNATURES


def describe_format(content: bytes | bytearray, signatures: Signatures) -> str:
    """Return "is <format>… <remedy>." for the first signature that matches `content`, or "" if none does."""
    start = bytes(content[:SNIFF_BYTES]).removeprefix(codecs.BOM_UTF8)
    for pattern, name, remedy in signatures:
        if re.match(pattern, start, re.DOTALL):
            return f"is {name}, which is not supported. {remedy}."
    return ""


def reject_formats(path: Path, content: bytes | bytearray, signatures: Signatures) -> None:
    if description := describe_format(content, signatures):
        raise DataFormatError(f"{path} {description}")
