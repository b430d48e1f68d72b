"""One contract for the Neo4j and the in-memory implementations of `GraphBackend` and `ExplanationRepository`."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from mmxgraph import NotFoundError, Selection, Settings, Workspace
from mmxgraph.core.graph.triples import SPLITS
from mmxgraph.core.types.explanation import Verification
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from mmxgraph.testing.workspace import InMemoryWorkspace
from tests.conftest import use_empty_database

RING_SIZE = 10  # so that the index of n7 is 7
RELATIONS = ["faces", "next", "skips"]
FACTS = generate_ring_facts(RING_SIZE)
SPLIT_FACTS = {"train": FACTS[4:], "valid": FACTS[:2], "test": FACTS[2:4]}
EXPLAINED = [("n0", "next", "n1"), ("n2", "skips", "n4"), ("n4", "next", "n5")]


def index_facts(*splits):
    return {
        (int(head[1:]), RELATIONS.index(relation), int(tail[1:]), SPLITS.index(split))
        for split in splits
        for head, relation, tail in SPLIT_FACTS[split]
    }


def to_set(array):
    return set(map(tuple, array.tolist()))


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    for split, facts in SPLIT_FACTS.items():
        write_rows(directory / f"{split}.tsv", facts)
    write_rows(directory / "entity2textlong.txt", [("n1", "The tiger."), ("n3", "The violin.")])
    write_rows(directory / "entity2type.txt", [("n1", "Odd"), ("n3", "Odd"), ("n2", "Even")])
    return directory


@pytest.fixture(scope="module", params=["memory", "neo4j"])
def loaded_workspace(request, neo4j_server, data_directory, tiny_encoders, tmp_path_factory):
    path = tmp_path_factory.mktemp(request.param)
    if request.param == "memory":
        yield InMemoryWorkspace.from_files(path, data_directory, **tiny_encoders)
        return
    with use_empty_database(neo4j_server), Workspace(path) as workspace:
        workspace.load(data_directory, **tiny_encoders)
        yield workspace


@pytest.fixture
def graph(loaded_workspace):
    return loaded_workspace.open_session().graph


@pytest.fixture(scope="module")
def explanations(loaded_workspace):
    loaded_workspace.train(rank=4, epochs=2, modalities=["structure"])
    return loaded_workspace.explain_many(EXPLAINED, settings=Settings(("facts",), facts=1))


@pytest.fixture
def repository(loaded_workspace, explanations):
    return loaded_workspace.open_session().explanations


def test_vocabulary_is_in_the_order_of_ids(graph):
    assert list(graph.vocabulary.entities.ids) == [f"n{index}" for index in range(RING_SIZE)]
    assert list(graph.vocabulary.relations.ids) == RELATIONS
    assert (graph.metadata.num_entities, graph.metadata.num_facts) == (RING_SIZE, len(FACTS))


def test_read_entities_keeps_the_requested_order(graph):
    entities = graph.read_entities([3, 0, 1])
    assert [(entity.id, entity.description) for entity in entities] == [
        ("n3", "The violin."),
        ("n0", None),
        ("n1", "The tiger."),
    ]


def test_read_facts_returns_only_the_requested_splits(graph):
    assert to_set(graph.read_facts(["train", "test"])) == index_facts("train", "test")


def test_read_incident_facts_returns_each_training_fact_once(graph):
    expected = sorted(fact for fact in index_facts("train") if {fact[0], fact[2]} & {1, 2})
    assert sorted(map(tuple, graph.read_incident_facts([1, 2]).tolist())) == expected


def test_read_query_facts_answers_tail_and_head_queries(graph):
    next_index = RELATIONS.index("next")
    facts = graph.read_query_facts([(0, next_index), (7, next_index + len(RELATIONS))], ["train", "valid"])
    assert to_set(facts) == {(0, next_index, 1, SPLITS.index("valid")), (6, next_index, 7, SPLITS.index("train"))}


def test_read_query_counts_covers_both_directions(graph):
    counts = Counter((head, relation) for head, relation, _, _ in index_facts("train"))
    counts.update((tail, relation + len(RELATIONS)) for _, relation, tail, _ in index_facts("train"))
    assert to_set(graph.read_query_counts()) == {(*query, count) for query, count in counts.items()}


def test_read_embeddings_returns_zeros_for_an_entity_without_text(graph):
    norms = np.linalg.norm(graph.read_embeddings("text", [3, 0, 1]), axis=1)
    assert norms == pytest.approx([1, 0, 1], abs=1e-3)


def test_read_type_members_lists_all_types_or_one(graph):
    assert {name: sorted(members) for name, members in graph.read_type_members().items()} == {
        "Even": [2],
        "Odd": [1, 3],
    }
    assert graph.read_type_members("Even") == {"Even": [2]}


def test_resolve_type_ignores_case(graph):
    assert [graph.resolve_type(name) for name in ("odd", "Any")] == ["Odd", "any"]


def test_resolve_type_with_an_unknown_name_raises(graph):
    with pytest.raises(NotFoundError, match="Prime"):
        graph.resolve_type("Prime")


def test_load_returns_stored_explanations_in_the_requested_order(repository, explanations):
    first, second, _ = explanations
    loaded = repository.load([second.id, "unknown", first.id])
    assert [record.to_json() for record in loaded] == [second.to_json(), first.to_json()]


def test_save_keeps_an_explanation_that_is_stored_already(loaded_workspace, repository, explanations):
    repository.save(replace(explanations[0], score=123), loaded_workspace.open_model().record)
    assert repository.load([explanations[0].id])[0].score == explanations[0].score


def test_find_existing_ids_omits_unknown_ids(repository, explanations):
    assert repository.find_existing_ids([explanations[0].id, "unknown"]) == {explanations[0].id}


@pytest.mark.parametrize(
    ("selection", "expected_indices"),
    [
        (Selection(), [2, 1, 0]),
        (Selection(last=2), [2, 1]),
        (Selection(entity="n4"), [2, 1]),
        (Selection(relation="next", model="complex"), [2, 0]),
        (Selection(model="other"), []),
        (Selection(review="accepted"), []),
    ],
)
def test_select_ids_returns_matches_newest_first(repository, explanations, selection, expected_indices):
    assert repository.select_ids(selection) == [explanations[index].id for index in expected_indices]


def test_select_ids_keeps_the_order_of_requested_ids(repository, explanations):
    ids = [explanations[0].id, explanations[2].id]
    assert repository.select_ids(Selection(ids)) == ids


def test_select_ids_with_an_unknown_id_raises(repository):
    with pytest.raises(NotFoundError, match="unknown"):
        repository.select_ids(Selection(["unknown"]))


def test_save_verifications_keeps_the_levels_of_earlier_runs(repository, explanations):
    explanation_id = explanations[2].id
    repository.save_verifications({explanation_id: Verification([1], 3, rank=5)})
    repository.save_verifications({explanation_id: Verification([2], 1, rank_phrases=4)})
    assert repository.load([explanation_id])[0].verification == Verification([2], 1, rank=5, rank_phrases=4)
