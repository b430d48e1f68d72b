"""Loading files into Neo4j."""

import json
import random

import pytest

from mmxgraph import (
    DataFormatError,
    DependencyError,
    FormatVersionError,
    InvalidArgumentError,
    StaleModelError,
    UnsupportedOperationError,
    Workspace,
    WorkspaceStateError,
)
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from tests.readers.helpers import write_image
from tests.readers.layouts import write_adamf
from tests.support.failpoints import interrupt_at, record_logs
from tests.workspace.helpers import QUICK_TRAINING, RING_FACTS, WRITE_EMBEDDINGS, read_splits, write_dataset

DUMP_DATABASE = """
MATCH (n) OPTIONAL MATCH (n)-[f]->()
RETURN elementId(n) AS node, properties(n) AS values, elementId(f) AS fact ORDER BY node, fact
"""


@pytest.fixture
def small_ring_file(tmp_path):
    return write_rows(tmp_path / "small.tsv", generate_ring_facts(20))


@pytest.fixture
def addition_directory(tmp_path):
    """One new fact, with one new entity and another description of a stored entity."""
    return write_dataset(tmp_path / "addition", [("a", "likes", "n0")], [("a", "New."), ("n0", "Another text.")])


@pytest.fixture
def inverse_facts():
    """Facts of two relations, each of which is the inverse of the other."""
    rng = random.Random(0)
    pairs = sorted({tuple(f"p{index}" for index in rng.sample(range(100), 2)) for _ in range(400)})
    return (
        [(parent, "parent_of", child) for parent, child in pairs],
        [(child, "child_of", parent) for parent, child in pairs],
    )


def test_load_twice_writes_nothing(workspace, ring_directory, tiny_encoders):
    info = workspace.load(ring_directory, **tiny_encoders)
    assert (info.entities, info.relations, info.facts, info.descriptions, info.images) == (30, 3, 90, 2, 0)
    with record_logs("Running write query") as writes:
        assert workspace.load(ring_directory) == info
    assert writes == []


def test_load_after_no_embeddings_encodes_only_entities_with_text(workspace, cypher, ring_directory, tiny_encoders):
    query = "MATCH (e:Entity) WHERE e.text_embedding IS NOT NULL RETURN e.id AS id ORDER BY id"
    workspace.load(ring_directory, embeddings=False)
    assert cypher(query) == []
    workspace.load(ring_directory, **tiny_encoders)
    assert cypher(query) == [{"id": "n0"}, {"id": "n1"}]


def test_load_with_cypher_syntax_in_ids_stores_them_verbatim(workspace, cypher, tmp_path):
    relations = ["MMX_EVIDENCE", "a b", "a_b", "x`]->() DETACH DELETE h //", "\\u0060", "喜欢", "½"]
    facts = [("'}) //", relation, "$tail") for relation in relations]
    write_rows(tmp_path / "data" / "train.tsv", facts)
    write_rows(tmp_path / "data" / "entity2type.txt", [("$tail", "MmxGraph Entity a`b")])
    assert workspace.load(tmp_path / "data").facts == len(facts)
    assert read_splits(cypher).keys() == set(facts)
    types = {row["type"] for row in cypher("MATCH ()-[f]->() RETURN type(f) AS type")}
    assert len(types - {"MMX_EVIDENCE"}) == len(relations)


def test_load_with_null_like_ids_keeps_them_through_explanation(workspace, tmp_path):
    entities = {"n0": "nan", "n1": "NA", "n2": "null", "n3": "None"}
    relations = {"next": "has", "skips": "has_inverse", "faces": "NaN"}
    facts = [
        (entities.get(head, head), relations[relation], entities.get(tail, tail)) for head, relation, tail in RING_FACTS
    ]
    write_rows(tmp_path / "data" / "train.tsv", facts)
    write_rows(tmp_path / "data" / "test.tsv", [("nan", "has", "unseen")])
    assert workspace.load(tmp_path / "data").relations == 3
    assert workspace.train(**QUICK_TRAINING).metrics.mrr is not None
    for head, relation, expected in [("nan", "has", {"NA", "unseen"}), ("NA", "has_inverse", {"None"})]:
        predictions = workspace.predict(head, relation, top=99)
        assert {prediction.tail for prediction in predictions if prediction.known} == expected
    explanation = workspace.explain("NA", "has", "null")
    assert workspace.explanation().to_frame()["tail"][0] == explanation.tail == "null"


@pytest.mark.parametrize("replace", [False, True])
def test_load_into_database_with_foreign_nodes_changes_nothing(workspace, cypher, ring_directory, replace):
    cypher("CREATE (:Entity {id: 'foreign'})")
    before = cypher(DUMP_DATABASE)
    with pytest.raises(WorkspaceStateError, match="did not write"):
        workspace.load(ring_directory, replace=replace)
    assert cypher(DUMP_DATABASE) == before


def test_load_into_database_of_another_workspace_raises(workspace, small_ring_file, tmp_path):
    workspace.load(small_ring_file)
    with Workspace(tmp_path / "second") as second, pytest.raises(WorkspaceStateError, match="another mmxgraph"):
        second.load(small_ring_file, replace=True)


def test_load_of_different_graph_without_replace_raises(workspace, ring_directory, small_ring_file):
    workspace.load(ring_directory, embeddings=False)
    with pytest.raises(WorkspaceStateError, match=r"(?s)different graph.*--add.*--replace"):
        workspace.load(small_ring_file)


def test_load_with_another_encoder_raises(workspace, ring_directory, tiny_encoders):
    workspace.load(ring_directory, **tiny_encoders)
    with pytest.raises(InvalidArgumentError, match="other encoders: for text"):
        workspace.load(ring_directory, text_encoder=tiny_encoders["image_encoder"])


def test_load_after_interruption_completes_the_graph(workspace, ring_directory, tiny_encoders):
    with interrupt_at(WRITE_EMBEDDINGS):
        workspace.load(ring_directory, **tiny_encoders)
    with pytest.raises(WorkspaceStateError, match="did not finish"):
        workspace.train()
    assert workspace.load(ring_directory, **tiny_encoders).facts == 90


def test_load_of_disconnected_facts_holds_out_nothing(workspace, tmp_path):
    info = workspace.load(write_rows(tmp_path / "facts.tsv", [(f"a{index}", "r", f"b{index}") for index in range(10)]))
    assert (info.splits["train"], info.sample) == (10, "a5 → r → b5")
    assert workspace.train(**QUICK_TRAINING).metrics.mrr is None


def test_load_of_precomputed_features_stores_them_once(workspace, tmp_path):
    directory = write_adamf(tmp_path)
    info = workspace.load(directory)
    assert (info.layout, info.precomputed, info.embedded) == ("adamf", ["text", "image"], {"text": 30, "image": 29})
    assert workspace.load(directory).encoded == {}


def test_load_of_inverse_relations_keeps_twins_in_one_split(workspace, inverse_facts, tmp_path):
    parent_facts, child_facts = inverse_facts
    info = workspace.load(write_rows(tmp_path / "facts.tsv", parent_facts + child_facts))
    assert info.twin_shares == {"valid": 0, "test": 0}
    assert workspace.train(rank=32).metrics.mrr < 0.15


def test_load_of_supplied_split_with_twins_warns_and_so_does_evaluate(workspace, inverse_facts, tmp_path):
    parent_facts, child_facts = inverse_facts
    write_rows(tmp_path / "data" / "train.tsv", parent_facts[10:] + child_facts[40:])
    write_rows(tmp_path / "data" / "test.tsv", child_facts[:40])
    assert "30 of 40 test facts (75.0%)" in str(workspace.load(tmp_path / "data").warnings)
    workspace.train(**QUICK_TRAINING)
    evaluation = workspace.evaluate()
    assert evaluation.to_json()["twin_share"] == 0.75
    assert "30 of 40" in evaluation.warnings[0]


def test_replace_deletes_explanations_and_makes_models_stale(trained_workspace, small_ring_file):
    trained_workspace.explain("n0", "next")
    info = trained_workspace.load(small_ring_file, replace=True)
    assert (info.entities, info.facts, info.explanations) == (20, 60, 0)
    with pytest.raises(StaleModelError, match="trained on another graph"):
        trained_workspace.predict("n0", "next")


def test_replace_after_user_added_fact_changes_nothing(workspace, cypher, ring_directory, small_ring_file):
    workspace.load(ring_directory, embeddings=False)
    cypher("MATCH (e:Entity {id: 'n0'}) CREATE (e)-[:LIKES]->(e)")
    before = cypher(DUMP_DATABASE)
    with pytest.raises(WorkspaceStateError, match="did not write"):
        workspace.load(small_ring_file, replace=True)
    assert cypher(DUMP_DATABASE) == before


def test_replace_with_invalid_encoder_changes_nothing(workspace, cypher, ring_directory, small_ring_file, tmp_path):
    workspace.load(small_ring_file)
    before = cypher(DUMP_DATABASE)
    with pytest.raises(DependencyError, match="could not be opened"):
        workspace.load(ring_directory, replace=True, text_encoder=str(tmp_path))
    assert cypher(DUMP_DATABASE) == before


def test_replace_with_malformed_file_changes_nothing(workspace, cypher, ring_directory, small_ring_file):
    workspace.load(small_ring_file)
    before = cypher(DUMP_DATABASE)
    write_rows(ring_directory / "test.tsv", [("n0", "next", "n5"), ("n0", "next")])
    with pytest.raises(DataFormatError, match=r"test\.tsv, line 2"):
        workspace.load(ring_directory, replace=True)
    assert cypher(DUMP_DATABASE) == before


def test_add_keeps_stored_splits_and_puts_symmetric_fact_in_the_same_split(workspace, cypher, ring_directory, tmp_path):
    workspace.load(ring_directory, embeddings=False)
    splits = read_splits(cypher)
    head, relation, tail = min(fact for fact, split in splits.items() if split == "test" and fact[1] == "next")
    new_splits = {("a", "likes", "n0"): "train", (tail, relation, head): "test"}
    path = write_rows(tmp_path / "addition.tsv", [*new_splits, ("n0", "next", "n1")])
    info = workspace.load(path, add=True, embeddings=False)
    assert (info.entities, info.facts) == (31, 92)
    assert read_splits(cypher) == splits | new_splits


def test_add_after_interruption_encodes_only_new_entities(workspace, ring_directory, addition_directory, tiny_encoders):
    workspace.load(ring_directory, **tiny_encoders)
    with interrupt_at(WRITE_EMBEDDINGS):
        workspace.load(addition_directory, add=True)
    assert "did not finish" in workspace.info().warnings[0]
    info = workspace.load(addition_directory, add=True)
    assert (info.facts, info.encoded, info.embedded) == (91, {"text": 1}, {"text": 3})
    assert "keep their stored name or description" in info.warnings[0]


def test_add_keeps_reviews_and_marks_explanations_stale(trained_workspace, addition_directory):
    explanation = trained_workspace.explain("n0", "next")
    trained_workspace.review("n0", "next", "n5", "rejected")
    assert "is stale" in trained_workspace.load(addition_directory, add=True, embeddings=False).warnings[-1]
    stored = trained_workspace.explanation(explanation.id)
    assert (stored.stale, stored.facts) == (True, explanation.facts)
    assert trained_workspace.query("stale")[0]["reason"] == "the graph has changed"
    assert trained_workspace.query("reviews")[0]["status"] == "rejected"


def test_add_of_stored_facts_keeps_models_usable(trained_workspace, ring_directory):
    trained_workspace.load(ring_directory, add=True, embeddings=False)
    assert trained_workspace.model().usable


def test_add_when_image_file_is_deleted_keeps_its_embedding(workspace, ring_directory, tiny_encoders, tmp_path):
    image_path = write_image(ring_directory / "images" / "n0.png")
    workspace.load(ring_directory, **tiny_encoders)
    image_path.unlink()
    info = workspace.load(write_rows(tmp_path / "addition.tsv", [("n0", "likes", "n9")]), add=True)
    assert (info.facts, info.embedded["image"], info.encoded) == (91, 1, {})


def test_add_when_unpinned_encoder_has_changed_raises(
    workspace, cypher, ring_directory, addition_directory, tiny_encoders
):
    workspace.load(ring_directory, **tiny_encoders)
    (row,) = cypher("MATCH (g:MmxGraph) RETURN g.encoders AS encoders")
    encoders = json.loads(row["encoders"])
    encoders["text"] |= {"revision": "", "pooling": "cls"}
    cypher("MATCH (g:MmxGraph) SET g.encoders = $encoders", encoders=json.dumps(encoders))
    with pytest.raises(WorkspaceStateError, match="no longer the one"):
        workspace.load(addition_directory, add=True)


def test_add_to_precomputed_features_raises(workspace, small_ring_file, tmp_path):
    workspace.load(write_adamf(tmp_path))
    with pytest.raises(UnsupportedOperationError, match="precomputed features"):
        workspace.load(small_ring_file, add=True)


@pytest.mark.parametrize("options", [{"replace": True}, {"hold_out": "next"}])
def test_add_with_conflicting_option_raises(small_ring_file, tmp_path, options):
    with pytest.raises(InvalidArgumentError, match="Omit --replace and --hold-out"):
        Workspace(tmp_path / "workspace").load(small_ring_file, add=True, **options)


def test_graph_of_later_format_raises(workspace, cypher, small_ring_file):
    workspace.load(small_ring_file)
    cypher("MATCH (g:MmxGraph) SET g.format_version = 99")
    with pytest.raises(FormatVersionError, match="format version 99"):
        workspace.info()


def test_graph_of_format_1_is_upgraded_without_changing_its_meaning(workspace, cypher, ring_directory):
    splits = workspace.load(ring_directory, embeddings=False).splits
    cypher("""MATCH (g:MmxGraph) SET g = g {.id, .fingerprint, .state, .source, .entities, .facts, .warnings, .encoders}
        SET g.format_version = 1""")
    info = workspace.info()
    assert (info.splits, info.origin) == (splits, "loaded")
    workspace.train(**QUICK_TRAINING)
    facts = workspace.explain("n0", "faces", "n15").facts
    assert {fact.mirrored for fact in facts} == {False}
    workspace.load(ring_directory, embeddings=False)
    assert workspace.model().usable
