"""Warnings about unread files, and splits that are inferred from file names."""

from pathlib import Path

import pytest

from tests.readers.helpers import (
    get_unread_names,
    join_warnings,
    list_facts,
    read_dataset,
    write_files,
    write_image,
)

WORKSPACE_SETTINGS = '{"id": "1", "format_version": 1}'
KGX_TEMPLATE = "subject\tpredicate\tobject\n{}\tr\t{}\n"
N_TRIPLES_TEMPLATE = "<x:{}> <x:r> <x:{}> .\n"
NEO4J_ADMIN_TEMPLATE = ":START_ID,:END_ID,:TYPE\n{},{},r\n"


def test_unread_warning_lists_only_data_files(tmp_path):
    files = {"train.tsv": "a\tr\tb\n", "entity2text.txt": "a\tAda\n"}
    files |= dict.fromkeys(["README.txt", "LICENSE", ".hidden.tsv", "convert.py", "work/models/weights"], "")
    files |= dict.fromkeys(["license_plates.txt", "drug_license.csv", "more/test.tsv", "train.tsv.zip"], "")
    files |= {f"texts/{index}.txt": "" for index in range(7)} | {"work/settings.json": WORKSPACE_SETTINGS}
    assert get_unread_names(read_dataset(write_files(tmp_path, files))) == [
        "drug_license.csv",
        "license_plates.txt",
        "more/test.tsv",
        "7 files in texts/ (such as texts/0.txt)",
        "train.tsv.zip",
    ]


def test_unread_warning_in_a_relative_workspace_directory_omits_workspace_files(tmp_path, monkeypatch):
    write_files(
        tmp_path, {"train.tsv": "a\tr\tb\n", "settings.json": WORKSPACE_SETTINGS, "models/m/weights": "", "x.csv": ""}
    )
    write_image(tmp_path / "images" / "a.png")
    monkeypatch.chdir(tmp_path)
    assert get_unread_names(read_dataset(Path())) == ["x.csv"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cities_train.tsv", ["cities_dev.txt", "cities_test.tsv.gz", "test.tsv"]),
        ("roads-part1.tsv", ["roads-part2.tsv", "test.tsv"]),
    ],
)
def test_unread_warning_for_a_single_file_lists_only_its_splits_and_parts(tmp_path, name, expected):
    siblings = ["cities_train.tsv", "cities_train.csv", "cities_dev.txt", "cities_test.tsv.gz", "test.tsv"]
    siblings += ["roads-part1.tsv", "roads-part2.tsv", "rivers.tsv", "rivers_test.tsv"]
    assert (
        get_unread_names(read_dataset(write_files(tmp_path, dict.fromkeys(siblings, "a\tr\tb\n")) / name)) == expected
    )


@pytest.mark.parametrize(
    ("template", "names"),
    [
        ("{}\tr\t{}\n", "train.txt validation.txt test.txt"),
        (N_TRIPLES_TEMPLATE, "train.nt validation.nt testset.nt"),
        (N_TRIPLES_TEMPLATE, "films.ttl films.val.ttl films-test.ttl"),
        (KGX_TEMPLATE, "train_edges.tsv valid_edges.tsv test_edges.tsv"),
        (KGX_TEMPLATE, "drug_edges.tsv dev_edges.tsv drug_test_edges.tsv"),
        (NEO4J_ADMIN_TEMPLATE, "rels.csv rels_valid.csv relsTest.csv"),
    ],
)
def test_file_named_after_a_split_is_that_split(tmp_path, template, names):
    texts = [template.format(*pair) for pair in ("ab", "bc", "ca")]
    graph = read_dataset(write_files(tmp_path, dict(zip(names.split(), texts, strict=True))))
    for split, expected_head in (("train", "a"), ("valid", "b"), ("test", "c")):
        assert [head.removeprefix("x:") for head, _, _ in list_facts(graph, split)] == [expected_head]
    assert graph.warnings == []


@pytest.mark.parametrize("names", [["drug_edges.tsv", "blood_test_edges.tsv"], ["test_edges.tsv"]])
def test_training_file_named_like_a_test_split_warns(tmp_path, names):
    graph = read_dataset(write_files(tmp_path, {name: KGX_TEMPLATE.format(name, "b") for name in names}))
    assert len(list_facts(graph, "train")) == len(names)
    assert f"{names[-1]} is named like the test split" in join_warnings(graph)


def test_unread_warning_lists_neo4j_admin_files_without_a_header(tmp_path):
    files = {"rels_header.csv": ":START_ID,:END_ID,:TYPE\n", "rels_1.csv": "a,b,r\n", "rels_2.csv.zip": ""}
    graph = read_dataset(write_files(tmp_path, files | {"reviews.csv": "x,y,z\n"}))
    assert (list_facts(graph), get_unread_names(graph)) == ([("a", "r", "b")], ["rels_2.csv.zip", "reviews.csv"])


def test_primekg_download_matches_one_layout_and_lists_its_redundant_files(tmp_path):
    files = {
        "kg.csv": "relation,x_index,x_type,x_name,y_index,y_type,y_name\nbinds,0,drug,A,1,gene,B\n",
        "edges.csv": "relation,x_index,y_index\nbinds,0,1\n",
        "nodes.csv": "node_index,node_name\n0,A\n",
    }
    graph = read_dataset(write_files(tmp_path, files))
    assert (graph.layout, get_unread_names(graph)) == ("primekg", ["edges.csv", "nodes.csv"])
