"""Delimited text files: dialects, quoting and size limits."""

import gzip
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmxgraph import DataFormatError
from mmxgraph.readers.tables.table import read_table
from mmxgraph.readers.text_files import read_text
from tests.readers.helpers import (
    write_files,
)

ROWS = [["007", "lives in", "São Paulo"], ["nan", "knows", "NA"]]
CLEAN_TEXT = "007\tlives in\tSão Paulo\nnan\tknows\tNA\n"


def read_cells(path, content, roles=("head", "relation", "tail")):
    write_files(path.parent, {path.name: content})
    return [row.cells for row in read_table(path, roles)]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN_TEXT, id="clean"),
        pytest.param("\ufeff" + CLEAN_TEXT, id="BOM"),
        pytest.param(CLEAN_TEXT.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(CLEAN_TEXT.replace("\n", "\r"), id="CR"),
        pytest.param(CLEAN_TEXT.rstrip(), id="no last newline"),
        pytest.param(CLEAN_TEXT.replace("\n", "\n\n\t\t\n"), id="empty rows"),
        pytest.param(CLEAN_TEXT.replace("\n", "\t\t\n"), id="empty columns"),
        pytest.param(CLEAN_TEXT.replace("\t", ","), id="commas"),
        pytest.param(CLEAN_TEXT.replace("\t", " ; "), id="padded semicolons"),
        pytest.param("HEAD\tRelation\ttail\n" + CLEAN_TEXT, id="header"),
        pytest.param("My graph;;\n\nSubject;Predicate;Object\n" + CLEAN_TEXT.replace("\t", ";"), id="title"),
        pytest.param("head,tail,relation\n007,São Paulo,lives in\nnan,NA,knows\n", id="another order"),
        pytest.param('"007"\t"lives in"\t"São Paulo"\n"nan"\t"knows"\t"NA"\n', id="all quoted"),
    ],
)
def test_read_table_in_any_dialect_returns_the_same_rows(tmp_path, content):
    assert read_cells(tmp_path / "facts.txt", content) == ROWS


def test_read_table_of_a_gzip_file_decompresses_it(tmp_path):
    assert read_cells(tmp_path / "facts.tsv.GZ", gzip.compress(CLEAN_TEXT.encode())) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN_TEXT + "a\tb\n", "line 3: expected 3 columns"),
        (CLEAN_TEXT + "\na\tb\tc\t-1\n", "line 4: expected 3 columns"),
        (CLEAN_TEXT + "a\t\tc\n", "line 3: the relation is empty"),
        (b"a\tb\tc\n" + CLEAN_TEXT.encode("cp1252"), "line 2: this is not UTF-8"),
        ('a,b,c\n"d,e,f\ng,h,i\n', "line 2: .*quotes"),
        pytest.param(CLEAN_TEXT + "a\tb\t" + "c" * 100_001, "line 3: .*100,000", id="long cell"),
        pytest.param(CLEAN_TEXT + "x\t" * 600_000, "line 3: the line is longer than .* 1,000,000", id="long line"),
    ],
)
def test_read_table_with_an_invalid_row_raises_with_the_line(tmp_path, content, message):
    with pytest.raises(DataFormatError, match=rf"facts\.txt, {message}"):
        read_cells(tmp_path / "facts.txt", content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('a\t"Weird Al" sings, and; more\nb\t12" single\n', ['"Weird Al" sings, and; more', '12" single']),
        ('a\t"Heroes"\nb\tplain\n', ['"Heroes"', "plain"]),
        ('a\t"opens\nb\tcloses"\n', ['"opens', 'closes"']),
        ('a\t"Mary ""Lily"" Tomlin"\r\nb\tplain\r\n', ['Mary "Lily" Tomlin', "plain"]),
        ('a\t"two\nlines"\nb\t"one, two"\n', ["two\nlines", "one, two"]),
    ],
)
def test_read_table_with_tabs_keeps_quotes_unless_a_spreadsheet_added_them(tmp_path, content, expected):
    assert [value for _, value in read_cells(tmp_path / "texts", content, ("id", "value"))] == expected


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("texts.tab", [r'"A \"b\""', '""', '"C"'], ['A "b"', "", "C"]),
        ("texts.tsv", [r'"5\" wide"', r'"a\tb\\n"'], ['5" wide', "a\tb\\n"]),
        ("texts.tab", [r'"two\nlines"', '"C"'], ["two\nlines", "C"]),
        ("texts.tab", ['"A"', '"C"'], ["A", "C"]),
        ("texts.tsv", [r"A \"b\"", '"C"'], [r"A \"b\"", '"C"']),
    ],
)
def test_read_table_unescapes_backslashes_only_in_quoted_files(tmp_path, name, cells, expected):
    content = "id\tvalue\n" + "".join(f"{index}\t{cell}\n" for index, cell in enumerate(cells))
    assert [value for _, value in read_cells(tmp_path / name, content, ("id", "value"))] == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [("head,relation,tail\n'a', 'r', 'b, c'\n", ["a", "r", "b, c"]), ("'a',r,b\n", ["'a'", "r", "b"])],
)
def test_read_table_removes_single_quotes_only_if_every_cell_has_them(tmp_path, content, expected):
    assert read_cells(tmp_path / "facts.csv", content) == [expected]


CELLS = st.text(st.characters(categories=["L", "N", "P", "S"]), max_size=6).map(lambda text: f"0{text}")


@given(st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=5))
def test_read_table_with_tabs_returns_any_cells_unchanged(tmp_path_factory, rows):
    content = "".join("\t".join(row) + "\n" for row in rows)
    assert read_cells(tmp_path_factory.getbasetemp() / "property.tsv", content) == rows


def test_read_table_of_a_truncated_gzip_file_raises(tmp_path):
    with pytest.raises(DataFormatError, match="cannot be read"):
        read_cells(tmp_path / "facts.gz", gzip.compress(CLEAN_TEXT.encode())[:-10])


def test_read_text_of_a_file_above_the_default_limit_raises(tmp_path):
    with (tmp_path / "sparse.tsv").open("wb") as file:
        file.truncate(2**31 + 1)
    with pytest.raises(DataFormatError, match="more than 2,048 MiB"):
        read_text(tmp_path / "sparse.tsv")


def test_read_text_of_a_gzip_file_limits_the_decompressed_size(tmp_path):
    write_files(tmp_path, {"facts.gz": gzip.compress(b"a" * (2**20 + 1))})
    with pytest.raises(DataFormatError, match="more than 1 MiB"):
        read_text(tmp_path / "facts.gz", max_bytes=2**20)


@pytest.mark.parametrize("name", ["a.tsv", "a.tsv.gz"])
def test_read_text_of_a_small_file_allocates_little_memory(tmp_path, name):
    write_files(tmp_path, {"a.tsv": CLEAN_TEXT, "a.tsv.gz": gzip.compress(CLEAN_TEXT.encode())})
    tracemalloc.start()
    try:
        text = read_text(tmp_path / name)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert text == CLEAN_TEXT
    assert peak_bytes < 2**24
