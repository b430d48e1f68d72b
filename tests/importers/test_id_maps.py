import pytest

from mmxgraph.core.errors import DataFormatError, NotFoundError
from mmxgraph.importers.id_maps import read_ids

TWO_INDEX_COLUMNS = "0\t1\n1\t2\n2\t0\n"


@pytest.mark.parametrize(
    ("file_name", "text"),
    [
        ("entity_ids.tsv", "0\t007\n1\tNew Zealand\n2\tNA\n"),
        ("Entities.CSV", '\ufeffMy entities\r\n\r\nlabel,index\r\nNA,2\r\n007,0\r\n"New Zealand",1\r\n'),
        ("entity2id.txt", "3\n007\t0\nNew Zealand\t1\nNA\t2\n"),
        ("entity_to_id.tsv", "id\tlabel\n0\t007\n1\tNew Zealand\n2\tNA\n"),
    ],
)
def test_read_ids_in_any_layout_returns_index_order(tmp_path, file_name, text):
    (tmp_path / file_name).write_text(text, encoding="utf-8")
    assert read_ids(tmp_path, "entity") == ["007", "New Zealand", "NA"]


@pytest.mark.parametrize(
    ("file_name", "expected"), [("entity_to_id.tsv", ["1", "2", "0"]), ("entity2id.tsv", ["2", "0", "1"])]
)
def test_read_ids_with_two_numeric_columns_follows_file_name(tmp_path, file_name, expected):
    (tmp_path / file_name).write_text(TWO_INDEX_COLUMNS)
    assert read_ids(tmp_path, "entity") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO_INDEX_COLUMNS, "Either column"),
        ("0\ta\n2\tb\n", "line 2: .*'2'"),
        ("0\ta\n1\ta\n", "line 2: the id 'a'"),
        ("a\nb\n", "no line with"),
    ],
)
def test_read_ids_of_invalid_map_names_the_error(tmp_path, text, message):
    (tmp_path / "entities.tsv").write_text(text)
    with pytest.raises(DataFormatError, match=message):
        read_ids(tmp_path, "entity")


def test_read_ids_without_map_raises_not_found(tmp_path):
    with pytest.raises(NotFoundError, match="needs one file of relation ids"):
        read_ids(tmp_path, "relation")


def test_read_ids_with_several_maps_lists_them(tmp_path):
    (tmp_path / "entities.tsv").touch()
    (tmp_path / "entity2id.txt").touch()
    with pytest.raises(DataFormatError, match=r"has several: entities\.tsv, entity2id\.txt"):
        read_ids(tmp_path, "entity")
