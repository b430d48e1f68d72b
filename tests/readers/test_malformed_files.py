"""A malformed or unsupported file gives the correct graph, or an error that names the cause."""

import bz2
import gzip
import io
import tarfile
import zipfile

import pytest

from mmxgraph import DataFormatError
from tests.readers.helpers import (
    get_entity_values,
    list_facts,
    read_dataset,
    read_from_text,
    write_files,
)

TABLE = b"a\tr\tb\nb\tr\tc\n"


def create_zip(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, TABLE)
    return buffer.getvalue()


def create_tar():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("train.tsv"))
    return buffer.getvalue()


UNSUPPORTED_FILES = [
    ("g.xlsx", create_zip("xl/workbook.xml"), "a workbook"),
    ("g.csv.zip", create_zip("g.csv"), "a zip archive"),
    ("g.tar.gz", gzip.compress(create_tar()), "a tar archive"),
    ("g.tsv", gzip.compress(TABLE), "a gzip file"),
    ("g.tsv.bz2", bz2.compress(TABLE), "a bzip2 file"),
    ("g.txt", TABLE.decode().encode("utf-16"), "UTF-16"),
    ("g.txt", TABLE.decode().encode("utf-16-be"), "UTF-16"),
    ("g.jsonl", b"[1, 2, 3]\n[2, 2, 4]\n", "JSON Lines"),
    ("g.txt", b'["a", "r", "b"]\r\n["b", "r", "c"]\r\n', "JSON Lines"),
    ("g.json", b'{"head": "a"}\n{"head": "b"}\n', "JSON Lines"),
    ("g.txt", b"[[1, 2, 3],\n[2, 2, 4]]", "JSON"),
    ("g.txt", b"('a', 'r', 'b')\n('b', 'r', 'c')\n", "a list of tuples"),
    ("g.txt", b"[(a, r, b),\n (b, r, c)]", "a list of tuples"),
    ("g.xml", b'<?xml version="1.0"?>\n<graphml></graphml>', "GraphML"),
    ("g.ttl", b'<?xml version="1.0"?>\n<rdf:RDF></rdf:RDF>', "RDF/XML"),
    ("g.xml", b"<facts>\n<fact>a r b</fact>\n</facts>", "XML"),
    ("g.n3", b"@prefix : <http://x/> .\n:a :r :b .\n", "Turtle, TriG or N3"),
    ("g.txt", b"| head | relation | tail |\n|---|---|---|\n| a | r | b |\n", "a Markdown table"),
    ("g.nq", b"<x:a> <x:r> <x:b> <x:g> .\n", "N-Quads"),
    ("g.csv", b"_id,_labels,name,_start,_end,_type\n0,:A,Ada,,,\n", "an APOC export"),
    ("g.ttl", b"<x:a> <x:r> <x:b> {| <x:since> 1 |} .\n", "RDF 1.2"),
]


@pytest.mark.parametrize(
    ("name", "content", "expected"), UNSUPPORTED_FILES, ids=[case[2] for case in UNSUPPORTED_FILES]
)
def test_unsupported_file_raises_with_its_format(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataFormatError, match=f"{name}.* is {expected}"):
        read_dataset(tmp_path / name)


def test_directory_of_unsupported_files_raises_with_their_format(tmp_path):
    with pytest.raises(DataFormatError, match=r"links\.jsonl is JSON Lines"):
        read_dataset(write_files(tmp_path, {"links.jsonl": '{"subject": "a"}\n'}))


@pytest.mark.parametrize("row", ["<Ada>\t<r>\t<Ben>", "(R)-a\tr\tb(2)", "[1]\tr\t[2]", "{a}\tr\t{b}", "#ada\tr\t#ben"])
def test_ids_that_resemble_markup_are_read(tmp_path, row):
    assert list_facts(read_from_text(tmp_path, f"{row}\n{row}\n")) == [tuple(row.split("\t"))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("head,relation,tail,year\na,r,b,1990\nb,r,c", "line 3: expected 4 columns .* found 3. The row is truncated"),
        ("head\trelation\ttail\tnegated\na\tr\tb\nb\tr\tc\t\n", "line 2: .*truncated"),
        ('a,r,b\n"c,r,d\ne",r,f\n', "line 2: a quote opens here and closes in line 3"),
        ('head,relation,tail,note\na,r,b,"x\nc,r,d,y\ne,r,f,z"\n', "line 2: a quote opens here and closes in line 4"),
        ('a, r, b\nc, "r, d\ne, r", f\n', "line 2: the relation spans several rows"),
        ("# made in May\na\tr\tb\nb\tr\tc\n", "line 1: .*comment"),
        ("a r b\n# from May\nb r c\n", "line 2: .*comment"),
        ("Report, May, 2024\nhead,relation,tail\na,r,b\n", "line 2: this is a header"),
        ("head,relation,tail\na,r,b\nhead,tail,relation\nb,c,r\n", "line 3: .*another order"),
        ('"head","relation","tail"\n"1","a","r","b"\n', "line 2: .*row names"),
    ],
)
def test_malformed_table_raises_with_the_line(tmp_path, text, message):
    with pytest.raises(DataFormatError, match=rf"facts\.csv, {message}"):
        read_from_text(tmp_path, text)


def test_node_table_with_a_truncated_row_raises(tmp_path):
    with pytest.raises(DataFormatError, match=r"nodes\.csv, line 3: .*truncated"):
        read_dataset(write_files(tmp_path, {"edges.csv": "a,r,b\n", "nodes.csv": "id,name,type\na,Ada,Person\nb,Be"}))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffa,r,b\r\n\ufeffb,r,a\r\n",
        "\ufeffhead,relation,tail\na,r,b\n\ufeffHead, Relation, Tail\nb,r,a\n",
        "# by Ada, May, 2024\nhead,relation,tail\na,r,b\nb,r,a\n",
    ],
)
def test_repeated_headers_byte_order_marks_and_title_comments_are_skipped(tmp_path, text):
    assert list_facts(read_from_text(tmp_path, text)) == [("a", "r", "b"), ("b", "r", "a")]


def test_multi_line_prose_with_commas_is_one_cell(tmp_path):
    nodes = 'id,name,description\na,Ada,"Poet\nBorn here, raised there, died young"\n'
    graph = read_dataset(write_files(tmp_path, {"edges.csv": "a,r,b\n", "nodes.csv": nodes}))
    assert get_entity_values(graph, "description")["a"] == "Poet\nBorn here, raised there, died young"
