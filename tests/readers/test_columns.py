"""Matching of header names to head, relation and tail."""

import pytest

from mmxgraph import DataFormatError
from tests.readers.helpers import list_facts, read_dataset, read_from_text, write_files

FACTS = [("ant", "eats", "leaf"), ("bee", "visits", "rose"), ("bee", "visits", "tulip")]


@pytest.mark.parametrize(
    ("header", "row_template", "expected"),
    [
        ("source,head_id,relation,tail_id", "atlas,{head},{relation},{tail}", "head_id relation tail_id"),
        ("subject_id,predicate,object,source", "{head},{relation},{tail},atlas", "subject_id predicate object"),
        ("source,type,source_id,target_id", "atlas,{relation},{head},{tail}", "source_id type target_id"),
        ("node1,edge,node2,from,to", "{head},{relation},{tail},2001-05-01,", "node1 edge node2"),
        (
            "subject,predicate,object,from,to",
            "{head},{relation},{tail},May 2001,3 June 2003",
            "subject predicate object",
        ),
        ("start,end,src,rel,dst", "12,40,{head},{relation},{tail}", "src rel dst"),
        ("start,end,from,to,type", "1999,2003,{head},{tail},{relation}", "from type to"),
        (
            "subject_uri,predicate,object_uri,start,end",
            "{head},{relation},{tail},1999,2003",
            "subject_uri predicate object_uri",
        ),
        ("subject,subject_id,predicate,object,object_id", "{head},1,{relation},{tail},2", "subject predicate object"),
        ("head,relation,object,source", "{head},{relation},{tail},atlas", "head relation object"),
        ("source,relation,object,weight", "{head},{relation},{tail},0.5", "source relation object"),
        ("Subject,Object,Property", "{head},{tail},{relation}", "Subject Property Object"),
        ("subject,property,object,label", "{head},{relation},{tail},1", "subject property object"),
        ("head_name,relation,tail_name", "{head},{relation},{tail}", "head_name relation tail_name"),
        ("Source,Target,Type,Label", "{head},{tail},Directed,{relation}", "Source Label Target"),
    ],
)
def test_header_matching_selects_corresponding_endpoint_columns(tmp_path, header, row_template, expected):
    rows = [row_template.format(head=head, relation=relation, tail=tail) for head, relation, tail in FACTS]
    graph = read_from_text(tmp_path, "\n".join([header, *rows]))
    assert list_facts(graph) == FACTS
    assert [graph.columns["facts.csv"][role] for role in ("head", "relation", "tail")] == expected.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,object,type,source,target\na,b,r,c,d", "subject and object or source and target"),
        ("head,relation,target,source\na,r,b,atlas", "head and target or source and target"),
        ("source,target,type,from,to\na,b,r,c,d", "source and target or from and to"),
        ("subject_uri,object_uri,type,source,target\na,b,r,c,d", "subject_uri and object_uri or source and target"),
        ("source,target,type,source\na,b,r,atlas", "source and target or source and target"),
        ("person,relation,firm,start,end\nAda,leads,Acme,1990,1995", "start and end, or among person, firm"),
        ("person,relation,firm,from,to\n1,leads,2,1990-01-01,1995-01-01", "from and to, or among person, firm"),
        ("drug,relation,object,source\na,r,b,atlas", "source and object, or among drug"),
        ("predicate,object,source\nr,b,atlas", "source and object are not a pair"),
        ("subject,property,object,type\na,r,b,uri", "the relation could be the column property or type"),
        ("source,target,weight\na,b,0.5", "which column is the relation. Candidates: weight"),
        ("source,target\na,b", "which column is the relation"),
        ("Source,Target,Type,Label\na,b,Directed,", "which column is the relation"),
        ("drug,relation,disease\na,r,b", "the head or the tail. Candidates: drug, disease"),
        ("x,y,z\n1,2,3\n2,2,4", "Candidates: x, y, z"),
    ],
)
def test_ambiguous_header_raises_with_the_candidates(tmp_path, text, message):
    with pytest.raises(DataFormatError, match=rf"(?s)facts\.csv, line 1: .*{message}.*--columns"):
        read_from_text(tmp_path, text)


@pytest.mark.parametrize("columns", [{"head": "source"}, {"tail": "target"}, ["-", "-", "relation", "head", "tail"]])
def test_columns_option_resolves_an_ambiguity(tmp_path, columns):
    graph = read_from_text(tmp_path, "subject,object,type,source,target\na,b,r,c,d", columns=columns)
    assert list_facts(graph) == [("c", "r", "d")]
    assert graph.columns == {"facts.csv": {"head": "source", "relation": "type", "tail": "target"}}


@pytest.mark.parametrize(
    "text",
    [
        "start,antonym,end\nhot,antonym,cold",
        "entity1,relation1,entity2\nentity3,relation2,entity4",
        "node1,edge,node2\nnode2,edge,node3",
    ],
)
def test_first_fact_with_header_words_is_not_a_header(tmp_path, text):
    assert list_facts(read_from_text(tmp_path, text)) == sorted(tuple(line.split(",")) for line in text.split())


def test_column_mapping_is_recorded_for_each_file(tmp_path):
    graph = read_dataset(write_files(tmp_path, {"train.tsv": "a\tr\tb\t1\n", "test.csv": "tail,rel,head\na,r,b\n"}))
    assert graph.columns == {
        "train.tsv": {"head": "column 1", "relation": "column 2", "tail": "column 3", "truth": "column 4"},
        "test.csv": {"head": "head", "relation": "rel", "tail": "tail"},
    }


def test_records_with_unknown_names_are_read_in_order(tmp_path):
    graph = read_from_text(tmp_path, '[{"drug": "a", "relation": "r", "disease": "b"}]', "facts.json")
    assert graph.columns == {"facts.json": {"head": "drug", "relation": "relation", "tail": "disease"}}


def test_records_with_a_name_that_contradicts_the_order_raise(tmp_path):
    with pytest.raises(DataFormatError, match="Candidates: drug, disease"):
        read_from_text(tmp_path, '[{"drug": "a", "disease": "b", "relation": "r"}]', "facts.json")


def test_short_header_assigns_roles(tmp_path):
    assert list_facts(read_from_text(tmp_path, "o,s,p\nleaf,ant,eats\n")) == [("ant", "eats", "leaf")]


def test_table_with_thousands_of_columns_keeps_them_as_properties(tmp_path):
    names = [f"feature_{index}" for index in range(5_000)]
    graph = read_from_text(tmp_path, f"head,relation,tail,{','.join(names)}\na,r,b,{','.join(names)}\n")
    assert list(graph.fact_properties) == names
