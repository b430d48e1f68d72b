"""The CSV format of `neo4j-admin database import`."""

import gzip

import pytest

from mmxgraph import DataFormatError
from tests.readers.helpers import (
    get_entity_values,
    get_fact_properties,
    get_unread_names,
    join_warnings,
    list_facts,
    read_dataset,
    write_files,
)

RELATIONSHIP_FILES = {"rels.csv": ":START_ID,:END_ID,:TYPE\n1,2,KNOWS\n"}
FILM_FILES = {
    "people_header.csv": "name,personId:ID(Person),born:int,:LABEL\n",
    "people_part1.csv": '"Reeves, Keanu",1,1964,Person;Actor\n',
    "people_part2.csv.gz": gzip.compress(b"Bullock,2,1964,Person\n"),
    "films.csv": ':ID(Film);title;plot;x:IGNORE\n1;Speed;"A bus;\nfast.";?\n',
    "acted_in.csv": "roles:string[],:END_ID(Film),:START_ID(Person)\nJack;Cop,1,1\n",
    "rels.csv": ":START_ID(Person),:TYPE,:END_ID(Person),negated:boolean\n1,KNOWS,2,\n2,KNOWS,1,true\n",
}


def test_import_with_parts_and_id_spaces_is_read(tmp_path):
    graph = read_dataset(write_files(tmp_path, FILM_FILES))
    assert list_facts(graph) == [("Person::1", "KNOWS", "Person::2"), ("Person::1", "acted_in", "Film::1")]
    assert [(entity.name, entity.description, entity.types) for entity in graph.entities] == [
        ("Speed", "A bus;\nfast.", ("Film",)),
        ("Reeves, Keanu", None, ("Actor", "Person")),
        ("Bullock", None, ("Person",)),
    ]
    assert get_fact_properties(graph) == {"roles": ["", "Jack;Cop"]}


def test_repeated_node_id_raises(tmp_path):
    with pytest.raises(DataFormatError, match=r"people_part3\.csv, line 1: the id '2' is repeated"):
        read_dataset(write_files(tmp_path, FILM_FILES | {"people_part3.csv": "Again,2,1,Person\n"}))


def test_node_that_is_only_in_a_relationship_warns(tmp_path):
    graph = read_dataset(write_files(tmp_path, RELATIONSHIP_FILES | {"nodes.csv": ":ID,name\n1,Ada\n"}))
    assert graph.warnings == ["Nodes that occur only in relationships: 1, such as '2'."]


@pytest.mark.parametrize("separator", [";", "\t", ","])
def test_column_entirely_in_single_quotes_sets_the_quote_character(tmp_path, separator):
    files = {
        "City-header.csv": ":ID;name;description;:LABEL",
        "City-part000.csv": "1;'Oslo';'Cold; \"small\".';City|Place\n2;'L''Aquila';;'City'\n",
        "Near-header.csv": ":START_ID;note;:END_ID;:TYPE",
        "Near-part000.csv": "1;'far';2;'Near'\n",
    }
    graph = read_dataset(write_files(tmp_path, {name: text.replace(";", separator) for name, text in files.items()}))
    assert [(entity.name, entity.description, entity.types) for entity in graph.entities] == [
        ("Oslo", f'Cold{separator} "small".', ("City", "Place")),
        ("L'Aquila", None, ("City",)),
    ]
    assert list_facts(graph) == [("1", "Near", "2")]
    assert get_fact_properties(graph) == {"note": ["far"]}
    assert graph.columns == {"Near-part000.csv": {"head": ":START_ID", "relation": ":TYPE", "tail": ":END_ID"}}


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (":ID,name\n1,'Salem'\n2,'Til Dawn\n", ["'Salem'", "'Til Dawn"]),
        (':ID\tname\n1\t"Ada"\n2\tBen\n', ["Ada", "Ben"]),
    ],
)
def test_column_partly_in_quotes_uses_double_quotes(tmp_path, nodes, expected):
    graph = read_dataset(write_files(tmp_path, RELATIONSHIP_FILES | {"nodes.csv": nodes}))
    assert [entity.name for entity in graph.entities] == expected


def test_gds_export_takes_labels_and_types_from_file_names(tmp_path):
    files = {"nodes_Barrel_header.csv": ":ID\n", "nodes_Barrel_0.csv": "1\n2\n", "node-schema.csv": "label\nBarrel\n"}
    for relation in ("HAS", "HAS_EDGE"):
        files[f"relationships_{relation}_header.csv"] = ":START_ID,:END_ID\n"
        files[f"relationships_{relation}_0.csv"] = "1,2\n"
    graph = read_dataset(write_files(tmp_path, files))
    assert list_facts(graph) == [("1", "HAS", "2"), ("1", "HAS_EDGE", "2")]
    assert get_entity_values(graph, "types") == {"1": ("Barrel",), "2": ("Barrel",)}
    assert get_unread_names(graph) == ["node-schema.csv"]


@pytest.mark.parametrize(("name", "expected"), [("barrels", "barrels"), ("cityNodes", "city"), ("nodes_city", "city")])
def test_default_label_drops_only_complete_generic_words(tmp_path, name, expected):
    graph = read_dataset(write_files(tmp_path, RELATIONSHIP_FILES | {f"{name}.csv": ":ID,name\n1,A\n2,B\n"}))
    assert get_entity_values(graph, "types")["1"] == (expected,)


def test_several_label_columns_are_combined(tmp_path):
    graph = read_dataset(
        write_files(tmp_path, RELATIONSHIP_FILES | {"nodes.csv": ":ID,:LABEL,:LABEL\n1,A;B,C\n2,,D\n"})
    )
    assert get_entity_values(graph, "types") == {"1": ("A", "B", "C"), "2": ("D",)}


def test_actions_apply_to_the_other_files(tmp_path):
    files = {
        "people.csv": ":ID,name,:LABEL\n1,Ada,A;B\n2,Ben,A\n3,Cy,A\n",
        "knows.csv": ":START_ID,:END_ID,:TYPE\n1,2,KNOWS\n2,1,KNOWS\n1,3,KNOWS\n",
        "changed_people.csv": ":ACTION,:ID,name,:+LABEL,:-LABEL\nUPDATE,1,Eve,C,A\nD,3,,,\n",
        "changed_links.csv": ":ACTION,:START_ID,:END_ID,:TYPE,since\nDELETE,2,1,KNOWS\nD,1,1,PAYS,\n,2,1,PAYS,2001\n",
    }
    graph = read_dataset(write_files(tmp_path, files))
    assert list_facts(graph) == [("1", "KNOWS", "2"), ("2", "PAYS", "1")]
    assert [(entity.name, entity.types) for entity in graph.entities] == [("Eve", ("B", "C")), ("Ben", ("A",))]
    assert "changed_links.csv: rows with the :ACTION DELETE: 2" in join_warnings(graph)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (":ACTION,:START_ID,:END_ID,:TYPE\nMERGE,1,2,R\n", "line 2: the :ACTION is 'MERGE'"),
        (":START_ID,:TYPE\n1,R\n", "a :START_ID column, but no :END_ID"),
        (":START_ID,:START_ID,:END_ID,:TYPE\n1,a,2,R\n", "several :START_ID columns"),
        (":ACTION,:START_ID,:END_ID,:TYPE,key{identifier:true}\nD,1,2,R,k\n", "not supported"),
        (":START_ID,:END_ID,:TYPE,since\n1,2,R,2001\n2,1,KNO", "line 3: .*truncated"),
    ],
)
def test_invalid_or_unsupported_relationship_file_raises(tmp_path, text, message):
    with pytest.raises(DataFormatError, match=message):
        read_dataset(write_files(tmp_path, {"rels.csv": text}))


def test_split_property_sets_the_splits(tmp_path):
    graph = read_dataset(
        write_files(tmp_path, {"rels.csv": ":START_ID,:END_ID,:TYPE,split\n1,2,R,train\n2,1,R,test\n"})
    )
    assert list_facts(graph, "test") == [("2", "R", "1")]
