"""N-Triples, Turtle and SPARQL results."""

import pytest

from mmxgraph import DataFormatError, InvalidArgumentError
from mmxgraph.core.graph.merge import merge_graphs
from tests.readers.helpers import get_entity_values, list_facts, read_dataset, read_from_text, write_files, write_image

LABEL = "<http://www.w3.org/2000/01/rdf-schema#label>"
ADA_BLANK_NODE = "<x:ada> <x:owns> _:car .\n_:car <x:color> <x:ada-red> .\n"
BEN_BLANK_NODE = ADA_BLANK_NODE.replace("ada", "ben")
SPARQL_RESULTS = "?subject\t?predicate\t?object\n<http://x/ant>\t<http://x/eats>\t<http://x/leaf>\n"
TURTLE = """@prefix : <http://ex.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:a a :Band ; rdfs:label "Die Band"@de, "The Band"@en-GB ; rdfs:comment "Loud." ; :formed 1968 ;
  <http://dbpedia.org/property/label> :emi, "Capitol" ; :member [ :plays :drums ] ;
  <http://xmlns.com/foaf/0.1/depiction> <http://pictures.invalid/a.jpg>, <own.png> .
:emi :motto "Hear it" .
"""

parametrize_syntax = pytest.mark.parametrize("name", ["graph.nt", "graph.ttl"])


@pytest.mark.parametrize("name", ["a.nt", "a.ttl", "a.txt", "train.txt"])
def test_rdf_with_any_extension_keeps_full_iris(tmp_path, name):
    write_files(tmp_path, {name: "\ufeff<http://ex.org/a> <http://ex.org/p> <http://ex.org/St._Ives> .\r\n"})
    expected = [("http://ex.org/a", "http://ex.org/p", "http://ex.org/St._Ives")]
    assert list_facts(read_dataset(tmp_path)) == expected
    assert list_facts(read_dataset(tmp_path / name)) == expected


def test_turtle_literals_become_names_and_descriptions(tmp_path):
    write_image(tmp_path / "own.png")
    graph = read_from_text(tmp_path, TURTLE, "a.ttl")
    # The literal blank node id pins the digest, which stored graphs contain.
    assert [(entity.name, entity.description, entity.types, entity.images) for entity in graph.entities] == [
        ("_:b0-ff3d43e8d3af", None, (), ()),
        ("The Band", "Loud.", ("Band",), ("own.png",)),
        ("drums", None, (), ()),
        ("emi", "motto: Hear it.", (), ()),
    ]
    assert len(graph.facts) == 3
    assert "such as numbers and dates: 1" in graph.warnings[0]


def test_turtle_with_a_language_uses_its_labels(tmp_path):
    assert read_from_text(tmp_path, TURTLE, "a.ttl", language="de").entities[1].name == "Die Band"


@parametrize_syntax
def test_rdf_with_a_syntax_error_raises_with_the_line(tmp_path, name):
    with pytest.raises(DataFormatError, match=f"{name}, line 3"):
        read_from_text(tmp_path, "<x:a> <x:p> <x:b> .\n\n<x:a> <x:p> .\n", name)


def test_rdf_with_the_columns_option_raises(tmp_path):
    with pytest.raises(InvalidArgumentError, match="`columns` does not apply to the layout rdf"):
        read_from_text(tmp_path, TURTLE, "a.ttl", columns=["head", "tail", "relation"])


@parametrize_syntax
def test_blank_nodes_of_two_files_stay_distinct(tmp_path, name):
    ada = read_from_text(tmp_path, ADA_BLANK_NODE, f"ada-{name}")
    ben = read_from_text(tmp_path, BEN_BLANK_NODE, f"ben-{name}")
    merged = merge_graphs(ada, ben)
    assert len(merged.entities) == 6
    assert list_facts(read_dataset(tmp_path)) == list_facts(merged)


@parametrize_syntax
def test_blank_nodes_with_other_line_endings_keep_their_ids(tmp_path, name):
    original = read_from_text(tmp_path, ADA_BLANK_NODE, name)
    copy = read_from_text(tmp_path, "\ufeff" + ADA_BLANK_NODE.replace("\n", "\r\n"), f"copy-{name}")
    assert list_facts(copy) == list_facts(original)


def test_turtle_with_a_relative_predicate_uses_its_label(tmp_path):
    graph = read_from_text(tmp_path, f'<#a> <#near> <#b> .\n<#near> {LABEL} "is close to" .', "graph.ttl")
    assert [(relation.id, relation.name) for relation in graph.relations] == [("#near", "is close to")]


def test_wikibase_turtle_uses_property_labels_and_multilingual_labels(tmp_path):
    text = f"""<x:Q1> <x:direct/P1> <x:Q2> ; {LABEL} "Eins"@de, "One"@mul .
    <x:P1> {LABEL} "follows"@en ; <http://wikiba.se/ontology#directClaim> <x:direct/P1> ."""
    graph = read_from_text(tmp_path, text, "graph.ttl")
    assert (len(graph.facts), graph.sample_fact) == (1, "One → follows → x:Q2")


def test_n_triples_without_white_space_are_read(tmp_path):
    graph = read_from_text(tmp_path, f'<x:a><x:r><x:b>.\n<x:a>{LABEL}"Ada".', "graph.nt")
    assert list_facts(graph) == [("x:a", "x:r", "x:b")]
    assert get_entity_values(graph, "name")["x:a"] == "Ada"


def test_sparql_results_are_read_as_iris(tmp_path):
    graph = read_from_text(tmp_path, SPARQL_RESULTS, "results.tsv")
    assert (graph.entities[0].id, graph.sample_fact) == ("http://x/ant", "ant → eats → leaf")


def test_sparql_results_with_a_literal_raise(tmp_path):
    with pytest.raises(DataFormatError, match=r"line 3: the tail .*Ant.* is not an IRI"):
        read_from_text(tmp_path, SPARQL_RESULTS + '<http://x/ant>\t<http://x/name>\t"Ant"@en\n', "results.tsv")
