"""Attaching a database in place, which must leave the user's nodes and relationships unchanged."""

import pytest

from mmxgraph import Plan
from mmxgraph.core.errors import DataFormatError, DependencyError, NotFoundError, WorkspaceStateError
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from tests.support.failpoints import interrupt_at
from tests.workspace.attach.helpers import read_database_state, train_small_model

ADD_TAGS = "MATCH (film:Film {id: 0}) CREATE (film)-[:HAS]->(:Tag {word: 'x'}), (film)-[:HAS]->(:Tag {word: 'y'})"
ADD_NEGATED_FACT = "MATCH (p:Person {id: 0}), (film:Film {id: 0}) CREATE (p)-[:ACTED_IN {negated: true}]->(film)"


def test_dry_run_infers_mappings_and_writes_nothing(workspace, films):
    state = read_database_state(films)
    info = workspace.attach(key="id", dry_run=True)
    assert [(mapping.label, mapping.key, mapping.name, mapping.text) for mapping in info.attachment.labels] == [
        ("Entity", "id", "name", None),
        ("Film", "id", "title", "plot"),
        ("Person", "id", "name", None),
    ]
    assert (info.entities, info.facts) == (48, 167)
    assert read_database_state(films) == state
    assert workspace.info().entities == 0


def test_dry_run_warns_of_skipped_labels_and_relationships(workspace, films):
    films(ADD_TAGS)
    films(ADD_NEGATED_FACT)
    messages = " ".join(workspace.attach(dry_run=True).warnings)
    for expected in ("--key 'Tag=PROPERTY'", "being negated: 1", "is not read: 2"):
        assert expected in messages


def test_attach_creates_only_announced_indexes_on_its_own_labels(workspace, films):
    announced = workspace.attach(embeddings=False).attachment.additions[-1]
    indexes = read_database_state(films).mmx_indexes
    assert indexes
    assert all(index["on"].lower().startswith("mmx") and index["name"] in announced for index in indexes)


def test_train_with_held_out_relation_predicts_missing_facts(workspace, films):
    info = workspace.attach(key="id", hold_out="ACTED_IN", embeddings=False)
    assert (info.entities, info.facts, info.descriptions, info.splits["test"]) == (48, 167, 24, 9)
    assert workspace.train().metrics.mrr > 0.5
    assert workspace.predict("Person 0", "acted in", new=True, among="Film")[0].tail == "Film::0"


def test_explain_returns_and_stores_selected_relationship_properties(workspace, films):
    workspace.attach(key="id", hold_out="ACTED_IN", fact_properties=["roles", "split"], embeddings=False)
    train_small_model(workspace)
    facts = workspace.explain("Person 0", "ACTED_IN", "Film 0").facts
    expected = {"ACTED_IN": (False, {"roles": "lead|extra", "split": "train"}), "KNOWS WELL": (True, {})}
    assert [(fact.mirrored, fact.source) for fact in facts] == [expected[fact.relation] for fact in facts]
    assert workspace.explanation().facts == facts != []
    assert "lead|extra" in workspace.report().html()


def test_entity_facts_query_reads_the_users_relationships(workspace, films):
    workspace.attach(embeddings=False)
    assert len(workspace.query("entity-facts", entity="Film 1")) == 4


def test_detach_after_explaining_and_verifying_restores_the_database(workspace, films):
    user_graph = read_database_state(films).user_graph
    workspace.attach(embeddings=False)
    train_small_model(workspace)
    workspace.explain("Person 0", "ACTED_IN", "Film 0")
    assert workspace.verify_stored(plan=Plan(seeds=1, controls=()))
    assert read_database_state(films).user_graph == user_graph
    workspace.detach()
    assert read_database_state(films) == (user_graph, 0, [])


def test_detach_with_user_relationship_to_proxy_node_raises(workspace, films):
    workspace.attach(embeddings=False)
    films("MATCH (e:MmxEntity {mmx_id: 'Film::1'}), (f:Film {id: 1}) CREATE (f)-[:CITES {split: 'train'}]->(e)")
    state = read_database_state(films)
    with pytest.raises(WorkspaceStateError, match=r"CITES.*would be lost"):
        workspace.detach()
    assert read_database_state(films) == state


def test_attach_after_interruption_finishes_and_keeps_reviews(workspace, films):
    workspace.attach(embeddings=False)
    workspace.review("Person 1", "ACTED_IN", "Film 7", "accepted")
    films("MATCH (f:Film {id: 2}) CREATE (:Film {id: -1, title: 'First'})-[:REMAKES]->(f)")
    with interrupt_at("Running write query merge_relations"):
        workspace.attach(embeddings=False)
    with pytest.raises(WorkspaceStateError, match="did not finish"):
        workspace.train()
    info = workspace.attach(embeddings=False)
    assert (info.entities, info.reviews) == (49, 1)


def test_attach_without_options_reuses_the_previous_mapping(workspace, films):
    films(ADD_TAGS)
    films(ADD_NEGATED_FACT)
    workspace.attach(
        key={"Person": "name", "Tag": "word"},
        text="",
        labels=["person", "Film", "Tag"],
        relationships=["ACTED_IN", "HAS"],
        embeddings=False,
    )
    info = workspace.attach(embeddings=False)
    assert (info.entities, info.facts, info.descriptions) == (50, 97, 0)
    assert info.attachment.relationships == ["ACTED_IN", "HAS"]


def test_link_option_adds_and_removes_proxy_links_without_changing_the_graph(workspace, films):
    query = "MATCH (:MmxEntity {mmx_name: 'Person 3'})-[:MMX_STANDS_FOR]->(person) RETURN person.born AS born"
    workspace.attach(link=True, embeddings=False)
    assert films(query) == [{"born": 1953}]
    assert workspace.info().changes == []
    workspace.attach(link=False, embeddings=False)
    assert films("MATCH ()-[link:MMX_STANDS_FOR]->() RETURN link") == []


@pytest.mark.parametrize(
    ("edit", "options", "error_class", "message"),
    [
        ("RETURN 1", {"key": "ID"}, NotFoundError, "no property 'ID'. They have: born, hash, id"),
        ("RETURN 1", {"key": {"Movie": "id"}}, NotFoundError, "no label 'Movie'"),
        ("RETURN 1", {"fact_properties": "role"}, NotFoundError, "No relationship has the property 'role'"),
        ("MATCH (f:Film {id: 1}) SET f.id = '0'", {"key": "id"}, DataFormatError, "Two nodes of Film have the key '0'"),
        ("MATCH ()-[r]->() DELETE r", {}, DataFormatError, "No relationship joins"),
        ("MATCH (n) DETACH DELETE n", {}, WorkspaceStateError, "no labeled nodes"),
        ("MATCH (n) SET n = {}", {}, NotFoundError, "No label has a key"),
        ("CREATE (:MmxModel)", {}, WorkspaceStateError, "MmxModel, a name that mmxgraph needs"),
        ("RETURN 1", {"text_encoder": "."}, DependencyError, "could not be opened"),
    ],
)
def test_attach_when_refused_leaves_nothing_behind(workspace, films, edit, options, error_class, message):
    films(edit)
    state = read_database_state(films)
    with pytest.raises(error_class, match=message):
        workspace.attach(**options)
    assert read_database_state(films) == state
    with pytest.raises(WorkspaceStateError, match="not attached"):
        workspace.detach()


def test_load_into_attached_workspace_raises(workspace, films, tmp_path):
    workspace.attach(embeddings=False)
    with pytest.raises(WorkspaceStateError, match="is attached"):
        workspace.load(write_rows(tmp_path / "facts.tsv", generate_ring_facts()), replace=True)


@pytest.mark.parametrize(("method", "options"), [("attach", {}), ("attach", {"read_only": True}), ("detach", {})])
def test_attach_or_detach_with_loaded_graph_raises(workspace, tmp_path, method, options):
    info = workspace.load(write_rows(tmp_path / "facts.tsv", generate_ring_facts()), embeddings=False)
    with pytest.raises(WorkspaceStateError, match="loaded from files"):
        getattr(workspace, method)(**options)
    assert workspace.info() == info
