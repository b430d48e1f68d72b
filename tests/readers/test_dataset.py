"""`read_graph` on a directory in the kg-bert layout, and `read_triples`."""

import gzip

import pytest

from mmxgraph import DataFormatError, InvalidArgumentError, NotFoundError
from mmxgraph.core.graph.triples import Entity, Relation, Triple
from mmxgraph.core.graph.vocabulary import LabelIndex, Vocabulary
from mmxgraph.readers.dataset import ReadOptions, read_graph, read_triples
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from tests.readers.helpers import join_warnings, list_facts, read_dataset, read_from_text, write_files, write_image

VOCABULARY = Vocabulary(LabelIndex("entity", ["a", "b"], ["Ada", "Ben"]), LabelIndex("relation", ["r"], ["knows"]))


@pytest.fixture
def directory(tmp_path):
    write_image(tmp_path / "images" / "m.a.JPG")
    files = {
        "train.tsv": "/m/a\tr\t/m/b\n/m/b\tr\t007\n",
        "DEV.txt": "007\tr\t/m/a\n",
        "test.tsv.gz": gzip.compress(b"/m/b\tr\t/m/b\n"),
        "entity2text.txt": "/m/a\tAda\n",
        "entity2textlong.txt": "/m/a\tA mathematician.\n/m/b\t\n",
        "entity2type.txt": "/m/a\tperson author\n",
        "relation2text.txt": "r\twrites to\n",
    }
    return write_files(tmp_path, files)


@pytest.fixture
def ring_file(tmp_path):
    return write_rows(tmp_path / "facts.tsv", generate_ring_facts())


def test_read_graph_of_a_directory_reads_every_file(directory):
    graph = read_dataset(directory)
    assert graph.entities == [
        Entity("/m/a", "Ada", "A mathematician.", ("author", "person"), ("images/m.a.JPG",)),
        Entity("/m/b", "/m/b"),
        Entity("007", "007"),
    ]
    assert [entity.text for entity in graph.entities] == ["Ada: A mathematician.", "", ""]
    assert graph.relations == [Relation("r", "writes to")]
    assert list_facts(graph, "valid") == [("007", "r", "/m/a")]
    assert list_facts(graph, "test") == [("/m/b", "r", "/m/b")]
    assert graph.warnings == []


def test_fingerprint_with_another_dialect_and_row_order_is_unchanged(directory):
    fingerprint = read_dataset(directory).fingerprint
    write_files(directory, {"train.tsv": "/m/b,r,007\r\n/m/a,r,/m/b\r\n"})
    assert read_dataset(directory).fingerprint == fingerprint


def test_fingerprint_with_another_image_changes(directory):
    fingerprint = read_dataset(directory).fingerprint
    write_image(directory / "images" / "m.a.JPG", "blue")
    assert read_dataset(directory).fingerprint != fingerprint


def test_read_graph_with_a_training_fact_in_the_valid_file_does_not_hold_it_out(directory):
    graph = read_dataset(write_files(directory, {"DEV.txt": "007\tr\t/m/a\n/m/a\tr\t/m/b\n"}))
    assert list_facts(graph, "valid") == [("007", "r", "/m/a")]
    assert "DEV.txt, line 2: this fact was given before" in graph.warnings[0]


def test_read_graph_with_two_names_for_one_id_raises(directory):
    with pytest.raises(DataFormatError, match=r"entity2text\.txt, line 2: '/m/a' already has another value"):
        read_dataset(write_files(directory, {"entity2text.txt": "/m/a\tAda\n/m/a\tEve\n"}))


def test_read_graph_with_swapped_attribute_columns_warns(directory):
    skipped_rows, no_values = read_dataset(write_files(directory, {"entity2text.txt": "Ada\t/m/a\n"})).warnings
    assert "entity2text.txt, line 1: 'Ada' is in no fact" in skipped_rows
    assert "entity2text.txt provided no values" in no_values


def test_read_graph_with_two_training_files_raises(directory):
    with pytest.raises(DataFormatError, match=r"both train\.tsv and train\.txt"):
        read_dataset(write_files(directory, {"train.txt": "a\tr\tb\n"}))


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("/m/a\tr\tunseen\n", "valid split with an entity that is in no training fact: 1"),
        ("/m/b\tr\t/m/a\n", "is in another split: 1"),
    ],
)
def test_read_graph_with_a_problematic_valid_fact_warns(directory, row, expected):
    assert expected in join_warnings(read_dataset(write_files(directory, {"DEV.txt": row})))


def test_read_graph_with_hold_out_and_existing_splits_raises(directory):
    with pytest.raises(InvalidArgumentError, match="splits of its own"):
        read_dataset(directory, hold_out=["r"])


def test_read_graph_of_a_single_file_splits_it_by_seed(ring_file):
    graph = read_dataset(ring_file)
    assert all(graph.split_sizes)
    assert read_dataset(ring_file).fingerprint == graph.fingerprint
    assert read_dataset(ring_file, seed=1).fingerprint != graph.fingerprint


def test_read_graph_without_assign_splits_holds_nothing_out(ring_file):
    graph = read_graph(ring_file, ReadOptions(), assign_splits=False)
    assert list_facts(graph, "train") == sorted(generate_ring_facts())


def test_read_graph_of_disjoint_facts_holds_nothing_out(tmp_path):
    graph = read_from_text(tmp_path, "".join(f"a{index},r,b{index}\n" for index in range(10)))
    assert len(list_facts(graph, "train")) == 10
    assert "No fact could be held out" in join_warnings(graph)


def test_read_graph_of_a_missing_path_raises(tmp_path):
    with pytest.raises(NotFoundError, match="does not exist"):
        read_dataset(tmp_path / "missing")


def test_read_graph_with_a_loader_that_matches_no_file_raises(directory):
    with pytest.raises(DataFormatError, match="the loader openke looks for train2id"):
        read_dataset(directory, loader="openke")


@pytest.mark.parametrize(
    ("text", "message"),
    [("head,relation,tail\n", "contains no facts"), ("head,relation,tail,split\na,r,b,test\n", "no training facts")],
)
def test_read_graph_without_training_facts_raises(tmp_path, text, message):
    with pytest.raises(DataFormatError, match=message):
        read_from_text(tmp_path, text)


def test_read_triples_resolves_ids_and_names(tmp_path):
    write_files(tmp_path, {"facts.csv": "tail,relation,head\nb,r,a\nAda,knows,Ben\n"})
    assert read_triples(tmp_path / "facts.csv", VOCABULARY) == [Triple(0, 0, 1), Triple(1, 0, 0)]


def test_read_triples_with_an_unknown_entity_raises_with_the_line(tmp_path):
    write_files(tmp_path, {"facts.csv": "a,r,b\na,r,zzz\n"})
    with pytest.raises(NotFoundError, match=r"facts\.csv, line 2: .*zzz"):
        read_triples(tmp_path / "facts.csv", VOCABULARY)


def test_read_triples_with_an_error_list_collects_invalid_rows(tmp_path):
    write_files(tmp_path, {"facts.csv": "a,r,zzz\na,r\na,r,b\n"})
    errors = []
    assert read_triples(tmp_path / "facts.csv", VOCABULARY, errors) == [Triple(0, 0, 1)]
    unknown_entity, truncated_row = errors
    assert "line 1" in unknown_entity
    assert "line 2: expected 3 columns" in truncated_row
