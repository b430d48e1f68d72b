"""Layout detection, and the table-based built-in layouts."""

import json

import pytest

from mmxgraph import DataFormatError, InvalidArgumentError
from tests.readers.helpers import (
    get_entity_values,
    get_fact_properties,
    get_unread_names,
    list_facts,
    read_dataset,
    read_from_text,
    write_files,
    write_image,
)
from tests.readers.layouts import write_hetionet

OPENKE_FILES = {
    "entity2id.txt": "3\n00260881\t0\n2\t1\n0\t2\n",
    "relation2id.txt": "2\n_hypernym\t0\n_also\t1\n",
    "train2id.txt": "2\n0 1 0\n1 2 1\n",
    "test2id.txt": "1\n2 0 0\n",
    "test_neg.txt": "1\n0 0 0\n",
    "n-n.txt": "1\n1 1 1\n",
}
OPENKE_TRAINING_FACTS = [("00260881", "_hypernym", "2"), ("2", "_also", "0")]


@pytest.fixture
def ambiguous_directory(tmp_path):
    return write_files(tmp_path, OPENKE_FILES | {"train.tsv": "a\tr\tb\n"})


@pytest.fixture
def codex_directory(tmp_path):
    def encode_labels(**labels):
        return json.dumps(
            {
                id_: {"label": label, "description": f"Of {label}." if label else "", "wiki": ""}
                for id_, label in labels.items()
            }
        )

    files = {
        "triples/codex-s/train.txt": "Q1\tP1\tQ2\nQ2\tP1\tQ3\n",
        "triples/codex-s/test_negatives.txt": "Q1\tP1\tQ3\n",
        "entities/en/entities.json": encode_labels(Q1="Cologne", Q2="", Q3="Rhine", Q9="Unused"),
        "entities/de/entities.json": encode_labels(Q1="Köln"),
        "entities/en/extracts/Q3.txt": "A long\ntext.",
        "relations/en/relations.json": encode_labels(P1="lies on"),
        "types/entity2types.json": '{"Q1": ["Q5", "Q6"]}',
        "types/en/types.json": encode_labels(Q5="big city"),
    }
    return write_files(tmp_path, files) / "triples" / "codex-s"


def test_detection_with_two_matching_layouts_raises(ambiguous_directory):
    with pytest.raises(InvalidArgumentError, match=r"(?s)kg-bert and openke.*--loader"):
        read_dataset(ambiguous_directory)


def test_loader_option_selects_one_of_two_matching_layouts(ambiguous_directory):
    assert list_facts(read_dataset(ambiguous_directory, loader="kg-bert")) == [("a", "r", "b")]


def test_detection_in_a_parent_directory_names_the_data_directories(tmp_path):
    write_files(tmp_path / "sets" / "one", OPENKE_FILES)
    with pytest.raises(DataFormatError, match=r"one of its subdirectories: .*sets/one"):
        read_dataset(tmp_path)


def test_detection_with_a_matching_name_but_other_content_reads_a_plain_table(tmp_path):
    assert read_from_text(tmp_path, "a,r,b\n", "kg.csv").layout == "table"


def test_openke_directory_decodes_indices_in_head_tail_relation_order(tmp_path):
    graph = read_dataset(write_files(tmp_path, OPENKE_FILES))
    assert graph.layout == "openke"
    assert list_facts(graph, "train") == OPENKE_TRAINING_FACTS
    assert list_facts(graph, "test") == [("0", "_hypernym", "00260881")]


def test_openke_training_file_uses_the_id_maps_beside_it(tmp_path):
    assert list_facts(read_dataset(write_files(tmp_path, OPENKE_FILES) / "train2id.txt")) == OPENKE_TRAINING_FACTS


def test_openke_with_a_wrong_row_count_warns(tmp_path):
    graph = read_dataset(write_files(tmp_path, OPENKE_FILES | {"train2id.txt": "3\n0 1 0\n1 2 1\n"}))
    assert "the count 3, but has 2 rows" in graph.warnings[0]


def test_openke_with_an_index_outside_the_map_raises(tmp_path):
    with pytest.raises(DataFormatError, match=r"train2id\.txt, line 2: the relation '2' is not an index"):
        read_dataset(write_files(tmp_path, OPENKE_FILES | {"train2id.txt": "1\n0 1 2\n"}))


def test_libkge_id_maps_have_the_index_first(tmp_path):
    files = {
        "entity_ids.del": "0\t1\n1\t2\n2\t0\n",
        "relation_ids.del": "0\tr\n",
        "entity_strings.del": "0\tOne\n",
        "train.del": "0\t0\t1\n",
        "train_sample.del": "1\t0\t1\n",
        "test.del": "1\t0\t2\n",
        "train.txt": "1\t2\tr\n",
    }
    graph = read_dataset(write_files(tmp_path, files))
    assert list_facts(graph) == [("1", "r", "2"), ("2", "r", "0")]
    assert get_entity_values(graph, "name")["1"] == "One"


def test_kg_bert_with_a_sign_column_skips_negative_rows(tmp_path):
    files = {"train.tsv": "01\tr\t02\n", "dev.tsv": "02\tr\t02\t1\n01\tr\t01\t-1\n"}
    assert list_facts(read_dataset(write_files(tmp_path, files)), "valid") == [("02", "r", "02")]


def test_kg_bert_names_with_glosses_become_descriptions(tmp_path):
    names = '01\tstool, a seat without a back; "he sat"\n02\tsaxony, an area in Germany, on the Elbe\n'
    entity = read_dataset(write_files(tmp_path, {"train.tsv": "01\tr\t02\n", "entity2text.txt": names})).entities[0]
    assert (entity.name, entity.description) == ("stool", 'a seat without a back; "he sat"')


def test_kg_bert_descriptions_are_unescaped(tmp_path):
    files = {"train.tsv": "01\tr\t02\n", "entity2textlong.txt": "01\tA seat.\\nIt is in C:\\new.\n"}
    assert read_dataset(write_files(tmp_path, files)).entities[0].description == "A seat.\nIt is in C:\\new."


def test_mkgformer_images_are_found_beside_the_data_directory(tmp_path):
    directory = write_files(tmp_path / "dataset" / "WN18", {"train.tsv": "00004475\tr\t/m/0ab\n"})
    images = ["wn18-images/m.0ab/a.png", "wn18-images/m.0ab/b.png", "wn18-images/n00004475/a.JPEG"]
    paths = [write_image(tmp_path / "dataset" / name) for name in images]
    write_image(tmp_path / "dataset" / "other-images" / "x" / "a.png")
    graph = read_dataset(directory)
    assert [[graph.image_directory / image for image in entity.images] for entity in graph.entities] == [
        paths[:2],
        paths[2:],
    ]
    assert graph.warnings == []


def test_codex_prefers_extracts_and_names_types_by_label(codex_directory):
    graph = read_dataset(codex_directory)
    assert [(entity.name, entity.description, entity.types) for entity in graph.entities] == [
        ("Cologne", "Of Cologne.", ("Q6", "big city")),
        ("Q2", None, ()),
        ("Rhine", "A long\ntext.", ()),
    ]
    assert graph.relations[0].name == "lies on"
    assert len(graph.facts) == 2
    assert len(graph.warnings) == 1
    assert get_unread_names(graph) == ["test_negatives.txt"]


def test_codex_with_a_language_reads_its_texts(codex_directory):
    assert read_dataset(codex_directory, language="de").entities[0].name == "Köln"


def test_hetionet_has_relation_names_directions_and_types(tmp_path):
    graph = read_dataset(write_hetionet(tmp_path))
    assert {relation.id: (relation.name, relation.undirected) for relation in graph.relations} == {
        "CbG": ("binds", False),
        "CrC": ("resembles", True),
        "CtD": ("treats", False),
        "DaG": ("associates", False),
    }
    assert get_entity_values(graph, "types")["Side Effect::C00 1"] == ("Side Effect",)


def test_hetionet_edge_file_gives_the_graph_of_its_directory(tmp_path):
    expected = read_dataset(write_hetionet(tmp_path)).fingerprint
    assert read_dataset(tmp_path / "hetionet-v1.0-edges.sif.gz").fingerprint == expected


def test_primekg_uses_indices_as_ids_and_reads_feature_tables(tmp_path):
    drug = '0,5,drug,"Aspirin, plain",DrugBank'
    gene = "1,5,gene/protein,NA,NCBI"
    header = "relation,display_relation,x_index,x_id,x_type,x_name,x_source,y_index,y_id,y_type,y_name,y_source"
    drug_features = 'node_index\tdescription\tmechanism_of_action\n0\t""\t"Blocks COX, for good."\n0\t""\t"More."\n'
    files = {
        "kg.csv": f"{header}\nbinds,target,{drug},{gene}\nbinds,target,{gene},{drug}\nbinds,enzyme,{drug},{gene}\n",
        "drug_features.tab": drug_features,
    }
    graph = read_dataset(write_files(tmp_path, files))
    assert [(entity.id, entity.name, entity.description, entity.types) for entity in graph.entities] == [
        ("0", "Aspirin, plain", "Blocks COX, for good.", ("drug",)),
        ("1", "NA", None, ("gene/protein",)),
    ]
    assert get_fact_properties(graph) == {"display_relation": ["enzyme|target", "target"]}


def test_drkg_holds_out_equivalent_relations_together(tmp_path):
    treats = ["DRUGBANK::treats::Compound:Disease", "GNBR::T::Compound:Disease"]
    pairs = [(head, tail) for head in range(8) for tail in range(8)]
    rows = [f"Compound::{head}\t{relation}\tDisease::MESH:{tail}\n" for head, tail in pairs for relation in treats]
    rows += [f"Compound::{head}\tother\tGene::{tail}\n" for head, tail in pairs]
    write_files(tmp_path, {"drkg.tsv": "".join(rows), "embed/entities.tsv": "x\t0\n"})
    graph = read_dataset(tmp_path, hold_out=["treats"])
    test_facts = list_facts(graph, "test")
    assert (len(graph.facts), len(test_facts)) == (192, 12)
    assert test_facts == sorted({(head, relation, tail) for head, _, tail in test_facts for relation in treats})
    assert get_entity_values(graph, "types")["Disease::MESH:0"] == ("Disease",)


def test_drkg_has_the_undirected_relations_of_hetionet(tmp_path):
    codes = ["CrC::Compound:Compound", "DrD::Disease:Disease", "GcG::Gene:Gene", "GiG::Gene:Gene", "Gr>G::Gene:Gene"]
    graph = read_dataset(write_files(tmp_path, {"drkg.tsv": "".join(f"a\tHetionet::{code}\tb\n" for code in codes)}))
    assert [relation.undirected for relation in graph.relations] == [True, True, True, True, False]


def test_kgx_edge_file_is_read_with_its_node_file(tmp_path):
    files = {
        "my_edges.tsv": "id\tobject\trelation\tpredicate\tsubject\tnegated\tpublications\n"
        "e1\tD:1\tRO:1\tbiolink:treats\tC:1\t\tPMID:1|PMID:2\n"
        "e2\tD:2\tRO:1\tbiolink:treats\tC:1\tTrue\t\n",
        "my_nodes.tsv": "category\tid\tname\nbiolink:Drug|biolink:NamedThing\tC:1\tAspirin\n",
        "more_nodes.tsv": "id\nX:1\n",
    }
    graph = read_dataset(write_files(tmp_path, files) / "my_edges.tsv")
    assert (graph.layout, graph.sample_fact) == ("kgx", "Aspirin → treats → D:1")
    assert get_entity_values(graph, "types") == {"C:1": ("Drug", "NamedThing"), "D:1": ()}
    assert get_fact_properties(graph) == {"id": ["e1"], "relation": ["RO:1"], "publications": ["PMID:1|PMID:2"]}


def test_kgx_qualifiers_distinguish_relations(tmp_path):
    header = "subject,predicate,object,object_aspect_qualifier,object_direction_qualifier,subject_direction_qualifier"
    qualifiers = ["activity,increased,", "activity,decreased,", ",increased,decreased", ",,"]
    text = "\n".join([header, *(f"C,biolink:affects,G,{cells}" for cells in qualifiers)])
    assert [relation.name for relation in read_dataset(write_files(tmp_path, {"edges.csv": text})).relations] == [
        "affects",
        "affects (decreased activity)",
        "affects (increased activity)",
        "affects (subject decreased, increased)",
    ]


def test_nodes_edges_reads_names_and_types(tmp_path):
    files = {"Edges.csv": "from,to,type\n1,2,likes\n", "nodes.csv": "ID,Name,Type\n1,Ada King,Person|Author\n2,,\n"}
    graph = read_dataset(write_files(tmp_path, files))
    assert graph.sample_fact == "Ada King → likes → 2"
    assert get_entity_values(graph, "types") == {"1": ("Author", "Person"), "2": ()}
