"""Edits that are made to a loaded graph in Cypher."""

import pytest

from mmxgraph import DataFormatError, MmxWarning, Plan, Settings, StaleModelError, Workspace, WorkspaceStateError
from mmxgraph.storage.tokens import PROPERTY_KEYS
from mmxgraph.testing.synthetic import write_rows
from tests.readers.helpers import write_image
from tests.support.failpoints import interrupt_at, record_logs
from tests.workspace.helpers import QUICK_TRAINING, RING_FACTS, WRITE_EMBEDDINGS, count_facts

SCAN_MESSAGE = "Scanning the stored graph"
MATCH_ENTITY = "MATCH (e:Entity {id: 'n0'})"
MOVE_TRAINING_FACT = """
MATCH (h:Entity)-[f:next {split: 'train'}]->() WITH h, f ORDER BY h.id LIMIT 1
MATCH (t:Entity {id: 'n20'})
CREATE (h)-[moved:next]->(t) SET moved = properties(f) DELETE f
"""
EDITS_BY_SUMMARY = {
    "edited text: 1": ("SET e.description = 'Other.'", f"{MATCH_ENTITY} SET e.description = 'The first.'"),
    "edited types: 1": ("SET e.types = ['Hub']", f"{MATCH_ENTITY} REMOVE e.types"),
    "entities removed: 1": ("SET e.id = 'm0'", "MATCH (e {id: 'm0'}) SET e.id = 'n0'"),
    "`row` edited": ("SET e.row = 77", f"{MATCH_ENTITY} SET e.row = 0"),
    "facts added: 1": ("CREATE (e)-[:LIKES]->(e)", "MATCH ()-[f:LIKES]->() DELETE f"),
    "entities added: 1": ("CREATE (:Entity {id: 'new'})", "MATCH (e {id: 'new'}) DELETE e"),
    "embeddings edited": (
        "SET e.saved = e.text_embedding, e.text_embedding = [x IN e.text_embedding | -x]",
        f"{MATCH_ENTITY} SET e.text_embedding = e.saved",
    ),
    "facts moved": (
        "MATCH (e)-[f:next]->() SET f.saved = f.split, f.split = coalesce({test: 'train'}[f.split], 'test')",
        f"{MATCH_ENTITY}-[f:next]->() SET f.split = f.saved",
    ),
}


@pytest.fixture
def encoded_workspace(workspace, ring_directory, tiny_encoders):
    workspace.load(ring_directory, **tiny_encoders)
    return workspace


def read_changes_in_new_workspace(path):
    with Workspace(path) as workspace:
        return workspace.info().changes


@pytest.mark.parametrize("summary", EDITS_BY_SUMMARY)
def test_info_reports_edit_until_it_is_undone(encoded_workspace, cypher, summary):
    edit, undo = EDITS_BY_SUMMARY[summary]
    cypher(f"{MATCH_ENTITY} {edit}")
    assert summary in str(encoded_workspace.info().changes)
    cypher(undo)
    assert encoded_workspace.info().changes == []


def test_writes_of_mmxgraph_cause_no_scan_and_use_only_declared_keys(encoded_workspace, cypher):
    workspace = encoded_workspace
    with record_logs(SCAN_MESSAGE) as scans:
        workspace.train(**QUICK_TRAINING)
        workspace.train("xai-cnn", epochs=1, rank=8)
        for mode in ("necessary", "sufficient", "why-not"):
            workspace.explain("n0", "next", "n9", settings=Settings(mode=mode))
        workspace.explain("n1", "next", name="complex")
        workspace.verify_stored(plan=Plan(("facts", "phrases"), seeds=1, controls=()), name="complex")
        workspace.review("n0", "next", "n9", "rejected")
        assert read_changes_in_new_workspace(workspace.path) == []
    assert scans == []
    rows = cypher(
        "MATCH (n:!MmxGraph) UNWIND reduce(k = keys(n), r IN [(n)-[r]->() | r] | k + keys(r)) AS key RETURN key"
    )
    assert {row["key"] for row in rows} - {"split"} <= set(PROPERTY_KEYS)


def test_user_annotation_causes_one_scan_and_is_no_change(encoded_workspace, cypher):
    cypher(f"{MATCH_ENTITY} SET e:Checked, e.comment = 'Seen.'")
    with record_logs(SCAN_MESSAGE) as scans:
        for _ in range(2):
            assert read_changes_in_new_workspace(encoded_workspace.path) == []
    assert len(scans) == 1


def test_predict_on_unchanged_graph_runs_one_query(trained_workspace):
    trained_workspace.predict("n0", "next")
    with record_logs(r"Running \w+ query") as queries:
        trained_workspace.predict("n1", "next")
    assert queries == ["Running read query metadata"]


def test_predict_after_training_fact_is_moved_raises(trained_workspace, cypher):
    cypher(MOVE_TRAINING_FACT)
    with pytest.warns(MmxWarning), pytest.raises(StaleModelError, match="have changed"):
        trained_workspace.predict("n0", "next")


def test_predict_after_snapshot_is_deleted_restores_it(trained_workspace):
    expected = trained_workspace.predict("n0", "next")
    (snapshot_path,) = trained_workspace.paths.snapshots.glob("*.npz")
    snapshot_path.unlink()
    with Workspace(trained_workspace.path) as workspace:
        assert workspace.predict("n0", "next") == expected
    assert snapshot_path.exists()


@pytest.mark.parametrize("cache", [True, False])
def test_train_after_edits_uses_the_graph_in_neo4j(workspace, cypher, ring_directory, cache):
    workspace.load(ring_directory, embeddings=False)
    with Workspace(workspace.path, cache=cache) as reopened:
        digest = reopened.train(**QUICK_TRAINING).model.digest
        cypher(MOVE_TRAINING_FACT)
        cypher("MATCH (e:Entity {id: 'n3'}) CREATE (:Entity:Visitor {id: 'guest'})-[:VISITS {since: 2020}]->(e)")
        assert reopened.train(**QUICK_TRAINING).model.digest != digest
        predictions = reopened.predict("guest", "VISITS", top=99)
        assert [prediction.tail for prediction in predictions if prediction.known] == ["n3"]
        assert reopened.search("guest")[0].types == ["Visitor"]
        assert reopened.info().facts == 91
    rows = cypher("MATCH ()-[f:VISITS]->() RETURN properties(f) AS properties")
    assert rows == [{"properties": {"since": 2020, "relation": "VISITS", "split": "train"}}]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ("CREATE (:Entity {name: 'No id'})", "needs a string"),
        ("MATCH ()-[f:next]->() WITH f LIMIT 1 SET f.relation = 'skips'", "has the `relation` 'skips'"),
        ("MATCH ()-[f:next]->() WITH f LIMIT 1 SET f.split = 'dev'", "has the `split` 'dev'"),
        (f"{MATCH_ENTITY} SET e.images = ['../private.png']", "`images` were edited"),
    ],
    ids=["id", "relation", "split", "images"],
)
def test_train_after_invalid_edit_raises(workspace, cypher, ring_directory, edit, message):
    write_image(ring_directory.parent / "private.png")
    workspace.load(ring_directory, embeddings=False)
    cypher(edit)
    with pytest.raises(DataFormatError, match=message):
        workspace.train(**QUICK_TRAINING)


def test_train_after_all_training_facts_are_deleted_raises(workspace, cypher, ring_directory):
    workspace.load(ring_directory, embeddings=False)
    cypher("MATCH ()-[f {split: 'train'}]->() DELETE f")
    with pytest.raises(WorkspaceStateError, match="no training facts"):
        workspace.train(**QUICK_TRAINING)


def test_train_without_cache_counts_repeated_relationship_once(trained_workspace, cypher):
    expected = trained_workspace.model().record.digest
    cypher("MATCH (h)-[f:next]->(t) CREATE (h)-[copy:next]->(t) SET copy = properties(f)")
    with Workspace(trained_workspace.path, cache=False) as workspace:
        assert workspace.info().facts == 90
        assert workspace.train(**QUICK_TRAINING).model.digest == expected


def test_deleted_test_facts_change_counts_but_not_metrics(trained_workspace, cypher):
    before = trained_workspace.info()
    cypher("MATCH ()-[f {split: 'test'}]->() WITH f LIMIT 3 DELETE f")
    assert trained_workspace.info().splits == before.splits | {"test": before.splits["test"] - 3}
    assert "87 facts" in str([check.detail for check in trained_workspace.doctor() if check.name == "graph"])
    with pytest.warns(MmxWarning, match="facts removed: 3"):
        evaluation = trained_workspace.evaluate()
    assert evaluation.metrics == before.models[0].test
    assert "facts removed: 3" in evaluation.warnings[-1]


def test_explanation_after_its_entity_is_deleted_is_stale(trained_workspace, cypher):
    explanation = trained_workspace.explain("n5", "next", "n6")
    cypher("MATCH (e:Entity {id: 'n5'}) DETACH DELETE e")
    with pytest.warns(MmxWarning):
        assert trained_workspace.explanation(explanation.id).stale


def test_load_of_same_files_keeps_edits_and_encodes_edited_text(encoded_workspace, cypher, ring_directory):
    read_embedding = f"{MATCH_ENTITY} RETURN e.text_embedding AS embedding"
    original_embedding = cypher(read_embedding)
    cypher(f"{MATCH_ENTITY} SET e.description = 'Corrected.'")
    cypher("MATCH (e:Entity {id: 'n5'}) DETACH DELETE e")
    info = encoded_workspace.load(ring_directory)
    assert (info.entities, info.facts, info.encoded) == (29, count_facts(cypher), {"text": 1})
    assert "edits in Neo4j, which are kept" in str(info.warnings)
    assert encoded_workspace.search("n0")[0].description == "Corrected."
    assert cypher(read_embedding) != original_embedding
    assert encoded_workspace.load(ring_directory) == info


def assert_interrupted_update_can_be_rerun(workspace, cypher, run_update):
    """`run_update` must add one fact, and one entity with a text."""
    with interrupt_at(WRITE_EMBEDDINGS):
        run_update()
    with pytest.raises(WorkspaceStateError, match="did not finish"):
        workspace.search("n0")
    run_update()
    info = workspace.info()
    assert (info.facts, info.embedded, info.reviews, info.changes) == (91, {"text": 3}, 1, [])
    assert count_facts(cypher) == 91


def test_train_after_interrupted_synchronization_completes_it(encoded_workspace, cypher):
    encoded_workspace.review("n0", "next", "n5", "rejected")
    cypher(f"{MATCH_ENTITY} CREATE (:Entity {{id: 'a', description: 'New.'}})-[:next]->(e)")
    assert_interrupted_update_can_be_rerun(
        encoded_workspace, cypher, lambda: encoded_workspace.train(modalities=["structure"], **QUICK_TRAINING)
    )


def test_replace_after_interruption_completes_it(encoded_workspace, cypher, ring_directory):
    encoded_workspace.review("n0", "next", "n5", "rejected")
    write_rows(ring_directory / "train.tsv", [*RING_FACTS, ("a", "next", "n0")])
    write_rows(ring_directory / "entity2text.txt", [("a", "New")])
    assert_interrupted_update_can_be_rerun(
        encoded_workspace, cypher, lambda: encoded_workspace.load(ring_directory, replace=True)
    )


def test_stale_explanation_is_marked_in_saved_queries_exports_and_browse(trained_workspace, cypher):
    workspace = trained_workspace
    explanation = workspace.explain("n0", "next", "n1")
    assert workspace.query("most-used")
    cypher(MOVE_TRAINING_FACT)
    workspace.train(**QUICK_TRAINING)
    for name in ("explanations", "evidence", "entity-explanations", "rests-on", "unverified", "compare-models"):
        assert {row["stale"] for row in workspace.query(name)} == {True}
    assert workspace.query("most-used") == []
    assert workspace.explanation(explanation.id).to_frame()["stale"].all()
    with pytest.warns(MmxWarning, match="is stale"):
        workspace.browse()
