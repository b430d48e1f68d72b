"""Tables of facts: the `columns` option, and the columns beside head, relation and tail."""

import json
import re

import pyarrow
import pyarrow.parquet
import pytest

from mmxgraph import DataFormatError, InvalidArgumentError
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from tests.readers.helpers import (
    get_entity_values,
    get_fact_properties,
    join_warnings,
    list_facts,
    read_dataset,
    read_from_text,
    write_files,
)

RING_FACTS = sorted(generate_ring_facts())
DRUG_HEADER = "year,disease,drug,how\n"
DRUG_ROW = "2001,flu,rest,eases\n"
GEPHI_TABLE = "Source,Target,Type,Label\na,b,Undirected,meets\na,b,Directed,pays\n"


def write_parquet(directory, columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), directory / "facts.parquet")
    return directory / "facts.parquet"


@pytest.fixture
def unrecognized_header_file(tmp_path):
    return write_rows(tmp_path / "facts.tsv", [("drug", "how", "disease"), *RING_FACTS])


@pytest.mark.parametrize(
    "header",
    [
        "subject,predicate,object,source",
        "\ufeffExport of May\r\n\r\nSUBJECT,Predicate,Object,SOURCE",
        "Report, May, 2024\nhead,rel,tail,source",
    ],
)
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_table_in_another_dialect_gives_the_same_graph(tmp_path, header, separator):
    sources = {"next": "paper|book"}
    rows = [f"{head},{relation},{tail},{sources.get(relation, '')}" for head, relation, tail in RING_FACTS]
    expected = read_from_text(tmp_path, "\n".join(["head,relation,tail,source", *rows]))
    graph = read_from_text(tmp_path, "\r\n".join([header, *rows[:5], ",,,", "", *rows[5:]]).replace(",", separator))
    assert graph.fingerprint == expected.fingerprint
    assert list_facts(graph) == RING_FACTS
    assert join_warnings(graph) == ""


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (DRUG_HEADER + DRUG_ROW, {"head": "Drug", "relation": "how", "tail": "disease"}),
        (DRUG_ROW, ["year", "tail", "head", "relation"]),
    ],
)
def test_columns_option_by_name_or_by_order_assigns_roles(tmp_path, text, columns):
    graph = read_from_text(tmp_path, text, columns=columns)
    assert list_facts(graph) == [("rest", "eases", "flu")]
    assert get_fact_properties(graph) == {"year": ["2001"]}


def test_columns_option_without_a_relation_uses_the_file_name(tmp_path):
    graph = read_from_text(tmp_path, DRUG_HEADER + DRUG_ROW, "cures.csv", columns={"head": "drug", "tail": "disease"})
    assert list_facts(graph) == [("rest", "cures", "flu")]


@pytest.mark.parametrize(
    ("columns", "error_class", "message"),
    [
        (None, DataFormatError, r"(?s)line 1: .*--columns head=NAME"),
        ({"head": "pill", "tail": "disease"}, DataFormatError, "with the columns pill.* found year, disease"),
        ({"subject": "drug"}, InvalidArgumentError, "unknown role 'subject'"),
        (["head", "head", "tail"], InvalidArgumentError, "head and tail once each"),
    ],
)
def test_columns_option_that_does_not_fit_raises(tmp_path, columns, error_class, message):
    with pytest.raises(error_class, match=message):
        read_from_text(tmp_path, DRUG_HEADER + DRUG_ROW, columns=columns)


def test_parquet_values_are_converted_to_text(tmp_path):
    columns = {"tail": [7.0, 8.0], "head": ["NA", "007"], "relation": ["r", "r"], "papers": [["a", "b"], None]}
    graph = read_dataset(write_parquet(tmp_path, columns | {"__index_level_0__": [5, 3]}))
    assert list_facts(graph) == [("007", "r", "8"), ("NA", "r", "7")]
    assert get_fact_properties(graph) == {"papers": ["", "a|b"]}


def test_parquet_with_a_null_id_raises_with_the_line(tmp_path):
    with pytest.raises(DataFormatError, match="line 3: the tail is empty"):
        read_dataset(write_parquet(tmp_path, {"head": ["a", "b"], "relation": ["r", "r"], "tail": [7, None]}))


def test_parquet_with_other_content_raises(tmp_path):
    with pytest.raises(DataFormatError, match="cannot be read"):
        read_from_text(tmp_path, "not Parquet", "facts.parquet")


@pytest.mark.parametrize("name", ["facts.json", "facts.parquet"])
@pytest.mark.parametrize(
    ("value", "message"),
    [({"id": "b"}, "a nested object"), ([{"id": "b"}], "a nested object"), (["b", "c"], "a list")],
)
def test_records_with_a_nested_id_raise(tmp_path, name, value, message):
    record = {"who": "a", "how": "r", "whom": value}
    write_files(tmp_path, {"facts.json": json.dumps([record])})
    write_parquet(tmp_path, {key: [cell] for key, cell in record.items()})
    with pytest.raises(DataFormatError, match=f"line 2: the tail 'whom' is {message}"):
        read_dataset(tmp_path / name, columns={"head": "who", "relation": "how", "tail": "whom"})


def test_json_with_records_under_a_key_raises(tmp_path):
    with pytest.raises(DataFormatError, match="nested under the key 'links'"):
        read_from_text(tmp_path, '{"links": [{"source": "a", "type": "r", "target": "b"}]}', "facts.json")


def test_json_with_a_nested_property_stores_it_as_json(tmp_path):
    text = '[{"head": "a", "relation": "r", "tail": "b", "meta": {"sure": true}}]'
    assert get_fact_properties(read_from_text(tmp_path, text, "facts.json")) == {"meta": ['{"sure": true}']}


@pytest.mark.parametrize(
    ("header", "true", "false"),
    [
        ("", "1", "-1"),
        ("head,relation,tail,label\n", "1", "0"),
        ("head,relation,tail,verdict\n", "1", "-1"),
        ("head,relation,tail,Negated\n", "", "TRUE"),
    ],
)
def test_truth_column_removes_false_rows(tmp_path, header, true, false):
    graph = read_from_text(tmp_path, f"{header}a,r,b,{true}\na,r,c,{false}\nb,r,a,{true}\n")
    assert list_facts(graph) == [("a", "r", "b"), ("b", "r", "a")]
    assert graph.fact_properties == {}
    assert "marked as false or negated: 1" in join_warnings(graph)


@pytest.mark.parametrize(
    ("rows", "expected"), [("a,b,likes\n", ("a", "likes", "b")), ("a,b,1\na,c,0\n", ("a", "binds", "b"))]
)
def test_label_column_is_the_relation_unless_it_has_truth_values(tmp_path, rows, expected):
    assert list_facts(read_from_text(tmp_path, f"source,target,label\n{rows}", "binds.csv")) == [expected]


def test_columns_option_names_the_negated_column(tmp_path):
    graph = read_from_text(tmp_path, "head,relation,tail,not\na,r,b,\na,r,c,yes\n", columns={"negated": "not"})
    assert list_facts(graph) == [("a", "r", "b")]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("head,relation,tail,weight\na,r,b,1\na,r,c,0\n", None),
        ("a,r,b,1\na,r,c,-1\n", ["head", "relation", "tail", "sign"]),
    ],
)
def test_property_column_that_resembles_truth_values_removes_no_row(tmp_path, text, columns):
    assert len(read_from_text(tmp_path, text, columns=columns).facts) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,r,b,1\na,r,c,2019\n", "line 2: there is a fourth column, and its value '2019'"),
        ("head,relation,tail,negated\na,r,b,maybe\n", "line 2: the column 'negated' has 'maybe'"),
        (GEPHI_TABLE + "b,c,Undirected,pays\n", "line 4: the relation 'pays' has directed and undirected rows"),
        pytest.param(f"a,r,b\n{'a' * 2_001},r,b\n", "line 2: an id is longer than the limit of 2,000", id="long id"),
        (
            "head,head_type,relation,tail,tail_type\n1,Gene,r,1,Drug\n2,Gene,r,1,\n",
            "line 3: '1' has no type here, and could be the Drug or Gene",
        ),
    ],
)
def test_table_with_an_invalid_value_raises_with_the_line(tmp_path, text, message):
    with pytest.raises(DataFormatError, match=message):
        read_from_text(tmp_path, text)


def test_gephi_type_column_marks_relations_as_undirected(tmp_path):
    relations = read_from_text(tmp_path, GEPHI_TABLE).relations
    assert {relation.id: relation.undirected for relation in relations} == {"meets": True, "pays": False}


def test_equal_ids_of_different_types_stay_distinct(tmp_path):
    text = "source,source_type,relation,target,target_type\n1,Gene,r,1,Disease\nx,Drug,r,2,Gene\n"
    graph = read_from_text(tmp_path, text)
    assert list_facts(graph) == [("Gene::1", "r", "Disease::1"), ("x", "r", "Gene::2")]
    assert get_entity_values(graph, "types")["Disease::1"] == ("Disease",)


@pytest.mark.parametrize(
    "text",
    [
        "head,head_type,relation,tail\nada,Person,r,ben\nben,Person,r,ada",
        "head,head_type,relation,tail,tail_type\nada,Person,r,ben,\nben,Person,r,ada,Person",
        "head,relation,tail,tail_type\nada,r,ben,Person\nben,r,ada,Person",
    ],
)
def test_id_without_a_type_resolves_to_the_typed_entity(tmp_path, text):
    graph = read_from_text(tmp_path, text)
    assert list_facts(graph) == [("ada", "r", "ben"), ("ben", "r", "ada")]
    assert get_entity_values(graph, "types") == {"ada": ("Person",), "ben": ("Person",)}
    assert graph.warnings == []


def test_types_and_names_from_different_files_are_combined(tmp_path):
    files = {
        "train.csv": "head,relation,tail,tail_name\nc,r,a,Ada\n",
        "test.csv": "head,head_type,relation,tail\na,Person,r,b\n",
    }
    entities = read_dataset(write_files(tmp_path, files)).entities
    assert [(entity.name, entity.types) for entity in entities] == [("Ada", ("Person",)), ("b", ()), ("c", ())]


def test_name_column_must_share_the_prefix_of_its_endpoint(tmp_path):
    graph = read_from_text(tmp_path, "subject_id,predicate,object,source_name,subject_name\na,r,b,PubMed,Ada\n")
    assert graph.sample_fact == "Ada → r → b"
    assert get_fact_properties(graph) == {"source_name": ["PubMed"]}


@pytest.mark.parametrize("name", ["split", "fold", "Subset"])
def test_column_of_split_names_sets_the_splits(tmp_path, name):
    graph = read_from_text(tmp_path, f"head,relation,tail,{name}\na,r,b,Train\nb,r,c,dev\na,r,c,test\n")
    assert list_facts(graph, "valid") == [("b", "r", "c")]
    assert list_facts(graph, "test") == [("a", "r", "c")]
    assert graph.columns["facts.csv"]["split"] == name


def test_columns_that_only_resemble_splits_are_properties(tmp_path):
    graph = read_from_text(tmp_path, "head,relation,tail,mode,is_test\na,r,b,train,0\nb,r,a,bus,5\n")
    assert len(list_facts(graph, "train")) == 2
    assert list(graph.fact_properties) == ["mode", "is_test"]
    assert "'is_test' is stored as a property and does not set the split" in join_warnings(graph)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(head, tail, relation) for head, relation, tail in RING_FACTS], "--columns head,tail,relation"),
        ([("likes", "a", "x"), ("likes", "b", "y"), ("likes", "c", "z")], "Column 1 .*--columns relation,head,tail"),
        ([("x", "a", "likes"), ("y", "b", "likes"), ("z", "c", "likes")], "Column 3 .*--columns head,tail,relation"),
    ],
)
def test_table_with_the_relation_in_another_column_warns(tmp_path, rows, expected):
    assert re.search(expected, join_warnings(read_dataset(write_rows(tmp_path / "facts.tsv", rows))))


def test_first_row_without_recurring_cells_raises_with_both_remedies(unrecognized_header_file):
    with pytest.raises(DataFormatError, match="may be a header") as raised:
        read_dataset(unrecognized_header_file)
    assert "--columns 'head=drug,relation=how,tail=disease'" in raised.value.hint
    assert "--columns head,relation,tail" in raised.value.hint


@pytest.mark.parametrize(
    ("columns", "extra_facts"),
    [
        ({"head": "drug", "relation": "how", "tail": "disease"}, []),
        (["head", "relation", "tail"], [("drug", "how", "disease")]),
    ],
)
def test_columns_option_decides_whether_the_first_row_is_a_header(unrecognized_header_file, columns, extra_facts):
    assert list_facts(read_dataset(unrecognized_header_file, columns=columns)) == extra_facts + RING_FACTS
