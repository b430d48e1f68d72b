import pytest

from mmxgraph import DataFormatError
from mmxgraph.readers.id_maps import read_id_map
from tests.readers.helpers import write_files

AMBIGUOUS_MAP = "0\t1\n1\t2\n2\t0\n"


def read_ids(directory, text, index_column=None):
    return read_id_map(write_files(directory, {"map.tsv": text}) / "map.tsv", index_column, "entity")


@pytest.mark.parametrize("text", ["b\t1\na\t0\n", "1\tb\n0\ta\n", "2\nb\t1\na\t0\n", "index\tlabel\n0\ta\n1\tb\n"])
def test_read_id_map_with_either_column_order_sorts_by_index(tmp_path, text):
    assert read_ids(tmp_path, text) == ["a", "b"]


@pytest.mark.parametrize(("index_column", "expected"), [("first", ["1", "2", "0"]), ("last", ["2", "0", "1"])])
def test_read_id_map_with_two_numeric_columns_uses_index_column(tmp_path, index_column, expected):
    assert read_ids(tmp_path, AMBIGUOUS_MAP, index_column) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (AMBIGUOUS_MAP, "Either column .* could be the index"),
        ("a\t0\nb\t2\n", "line 2: '2' is not an unused index"),
        ("a\t0\na\t1\n", "line 2: the id 'a' is empty or repeated"),
        ("a\tb\n", "no line with an index and an id"),
    ],
)
def test_read_id_map_of_an_invalid_file_raises(tmp_path, text, message):
    with pytest.raises(DataFormatError, match=message):
        read_ids(tmp_path, text)
