"""Edits to an attached graph are detected, and the stored data follows them."""

import pytest

from mmxgraph import MmxWarning, Settings
from mmxgraph.core.errors import NotFoundError, StaleModelError
from mmxgraph.core.graph.snapshot import Snapshot
from mmxgraph.core.graph.triples import SPLITS
from tests.readers.helpers import write_image
from tests.support.failpoints import on_log
from tests.workspace.attach.helpers import train_small_model

CREATE_STORES = """
UNWIND range(0, 39) AS n CREATE (:Store {id: n, name: 'Store ' + n})
WITH count(*) AS count
MATCH (a:Store), (b:Store) WHERE (b.id - a.id + 40) % 40 IN [1, 3, 7] CREATE (a)-[:SUPPLIES]->(b)
"""
MOVE_RELATIONSHIP = """
MATCH (person:Person {id: 1})-[r:ACTED_IN]->({title: $title}), (film:Film {id: 2})
DELETE r CREATE (person)-[:ACTED_IN]->(film)
"""
SIBLINGS = Settings(method="siblings")

# Most tests call methods on a changed graph. Those that are about the warning assert it.
pytestmark = pytest.mark.filterwarnings("ignore:The graph has changed:mmxgraph.MmxWarning")


def read_splits(workspace):
    """Return the split of each fact by the names of head and tail, which a change of ids does not alter."""
    (path,) = workspace.paths.snapshots.glob("*.npz")
    snapshot = Snapshot.read(path)
    rows = workspace.query("MATCH (e:MmxEntity) RETURN e.mmx_id AS id, e.mmx_name AS name")
    names_by_id = {row["id"]: row["name"] for row in rows}
    names = [names_by_id[entity_id] for entity_id in snapshot.entity_ids]
    return {(names[head], names[tail]): SPLITS[split] for head, _, tail, split in snapshot.facts.tolist()}


@pytest.fixture
def trained(workspace, films):
    workspace.attach(embeddings=False)
    train_small_model(workspace)
    return workspace


@pytest.fixture
def moved_relationship(trained, films):
    """Explain a prediction, and then point one of its facts at Film 2. Return the explanation and the former film."""
    explanation = trained.explain("Person 1", "ACTED_IN", "Film 7", settings=SIBLINGS)
    title = next(explanation.names[fact.tail] for fact in explanation.facts if fact.tail != explanation.tail)
    films(MOVE_RELATIONSHIP, title=title)
    return explanation, title


@pytest.fixture
def poster_directory(films, tmp_path):
    """A directory with the images of two films, whose paths are relative to `tmp_path`."""
    for film_id in (0, 1):
        write_image(tmp_path / "posters" / f"{film_id}.png")
    films("MATCH (f:Film) WHERE f.id < 2 SET f.poster = 'posters/' + f.id + '.png'")
    return tmp_path / "posters"


def test_predict_after_relationship_moved_warns_and_uses_current_facts(trained, moved_relationship):
    _, former_title = moved_relationship
    with pytest.warns(MmxWarning, match="facts added: 1.*facts removed: 1"):
        predictions = trained.predict("Person 1", "ACTED_IN", top=24)
    is_known = {prediction.tail_name: prediction.known for prediction in predictions}
    assert (is_known[former_title], is_known["Film 2"], is_known["Film 7"]) == (False, True, True)


def test_explain_with_deleted_evidence_raises(trained, moved_relationship):
    with pytest.raises(StaleModelError, match="was deleted in Neo4j"):
        trained.explain("Person 1", "ACTED_IN", "Film 7", settings=SIBLINGS)


def test_explanations_after_relationship_moved_are_stale_until_retraining(trained, moved_relationship):
    stored, _ = moved_relationship
    assert "has changed since it was attached" in trained.info().warnings[-1]
    assert trained.explanation(stored.id).stale
    assert {row["stale"] for row in trained.query("evidence", id=stored.id)} == {True}
    unaffected = trained.explain("Person 3", "ACTED_IN", "Film 9")
    assert unaffected.stale
    assert any("has changed" in note for note in unaffected.notes)
    train_small_model(trained)
    assert not trained.explain("Person 1", "ACTED_IN", "Film 2").stale


def test_deleted_node_is_not_counted_predicted_or_found(trained, films):
    films("MATCH (f:Film {id: 5}) DETACH DELETE f")
    info = trained.info()
    assert (info.entities, info.facts, info.descriptions) == (47, 163, 23)
    assert len(trained.predict("Person 1", "ACTED_IN", top=50)) == 23
    assert "Film 5" not in {match.name for match in trained.search("Film", top=50)}
    with pytest.raises(StaleModelError, match="'Film::5' was deleted"):
        trained.predict("?", "ACTED_IN", "Film 5")


def test_attach_after_node_deleted_makes_models_stale_and_keeps_explanations(trained, films):
    explanation = trained.explain("Person 1", "ACTED_IN", "Film 7")
    trained.review("Person 1", "ACTED_IN", "Film 7", "accepted")
    films("MATCH (f:Film {id: 7}) DETACH DELETE f")
    assert "is stale" in trained.attach(embeddings=False).warnings[-1]
    with pytest.raises(StaleModelError, match="is stale"):
        trained.predict("Person 1", "ACTED_IN")
    stored = trained.explanation(explanation.id)
    assert stored.stale
    assert stored.name == "Person 1 ACTED IN Film::7"
    assert stored.facts == explanation.facts
    assert stored.review.status == "accepted"
    assert explanation.id in {row["id"] for row in trained.query("stale")}
    assert "Stale." in trained.report().html()


def test_train_after_edits_attaches_them_first(workspace, films):
    workspace.attach(embeddings=False)
    films("MATCH (f:Film {id: 3}) SET f.title = 'Renamed' CREATE (:Film {id: 100, title: 'New'})-[:REMAKES]->(f)")
    films("MATCH (f:Film {id: 7}) DETACH DELETE f")
    train_small_model(workspace)
    names = {prediction.tail_name for prediction in workspace.predict("Renamed", "REMAKES", among="any", top=100)}
    assert "New" in names
    assert "Film 7" not in names


def test_attach_encodes_only_new_and_edited_entities(workspace, films, poster_directory, tiny_encoders):
    assert workspace.attach(pictures=poster_directory.parent, **tiny_encoders).encoded == {"text": 48, "image": 2}
    train_small_model(workspace)
    unchanged = workspace.attach()
    assert unchanged.encoded == {}
    assert "stale" not in str(unchanged.warnings)

    write_image(poster_directory / "1.png", "blue")
    films("MATCH (f:Film {id: 2}) SET f.plot = 'Edited.' CREATE (:Film {id: 100, title: 'New'})-[:REMAKES]->(f)")
    films("MATCH (f:Film) WHERE f.id IN [7, 23] DETACH DELETE f")
    changed = workspace.attach()
    assert (changed.entities, changed.encoded) == (47, {"text": 2, "image": 1})


def test_train_with_missing_image_directory_raises(workspace, poster_directory, tiny_encoders):
    workspace.attach(pictures=poster_directory.parent, name="", text="", **tiny_encoders)
    poster_directory.rename(poster_directory.with_name("renamed"))
    with pytest.raises(NotFoundError, match=r"directory .*posters does not exist"):
        train_small_model(workspace)


def test_train_with_missing_image_file_warns_and_keeps_its_embedding(workspace, poster_directory, tiny_encoders):
    workspace.attach(pictures=poster_directory.parent, name="", text="", **tiny_encoders)
    (poster_directory / "0.png").unlink()
    with pytest.warns(MmxWarning, match="missing: 1"):
        train_small_model(workspace)
    assert workspace.info().embedded == {"image": 2}


@pytest.mark.parametrize(
    ("edit", "options", "expected_id"),
    [
        ("MATCH (s:Store {id: 0}) CREATE (s)-[:SUPPLIES]->(:Depot {id: 5, name: 'Depot'})", {}, "Store::5"),
        ("MATCH (s:Store) SET s.id = 39 - s.id", {}, "34"),
        ("RETURN 1", {"key": "name"}, "Store 5"),
    ],
    ids=["key shared by a new label", "keys swapped", "another key property"],
)
def test_attach_after_id_change_keeps_reviews_explanations_and_splits(workspace, cypher, edit, options, expected_id):
    cypher(CREATE_STORES)
    workspace.attach(embeddings=False)
    train_small_model(workspace)
    explanation = workspace.explain("Store 5", "SUPPLIES", "Store 9")
    workspace.review("Store 5", "SUPPLIES", "Store 9", "rejected")
    splits = read_splits(workspace)
    cypher(edit)
    workspace.attach(embeddings=False, **options)
    stored = workspace.explanation(explanation.id)
    assert (stored.head, stored.name, stored.review.status) == (expected_id, explanation.name, "rejected")
    assert read_splits(workspace).items() >= splits.items()
    assert cypher("MATCH (e:MmxEntity) WHERE e.mmx_row IS NULL RETURN e") == []


def test_attach_when_another_node_takes_the_key_does_not_move_the_review(workspace, cypher):
    cypher(CREATE_STORES)
    workspace.attach(embeddings=False)
    workspace.review("5", "SUPPLIES", "9", "rejected")
    cypher("MATCH (old:Store {id: 5}), (s:Store {id: 6}) DETACH DELETE old CREATE (:Depot {id: 5})-[:SUPPLIES]->(s)")
    workspace.attach(embeddings=False)
    reviewed = cypher("MATCH (e)-[:MMX_REVIEW]->() RETURN e.mmx_id AS id, e.mmx_types AS types")
    assert reviewed == [{"id": "5 (removed)", "types": ["Store"]}]


@pytest.mark.parametrize(
    ("edit", "expected_heads"),
    [("SET s.id = 99, s.name = 'Store 99'", {"Store 99"}), ("DETACH DELETE s", set())],
    ids=["internal id reused", "deleted"],
)
def test_attach_when_node_is_replaced_during_reading_assigns_it_no_facts(workspace, cypher, edit, expected_heads):
    cypher(CREATE_STORES)
    with on_log("Running source query relationships$", lambda: cypher(f"MATCH (s:Store {{id: 5}}) {edit}")):
        assert workspace.attach(embeddings=False).changes == []
    assert {head for head, _ in read_splits(workspace)} & {"Store 5", "Store 99"} == expected_heads
