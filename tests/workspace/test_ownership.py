"""mmxgraph deletes or overwrites only what it has created."""

import pytest

from mmxgraph import DataFormatError, FormatVersionError, MmxError, Workspace, WorkspaceStateError
from mmxgraph.core.utils.files import temporary_directory
from mmxgraph.storage.server.process import ManagedServer
from mmxgraph.testing.synthetic import write_rows
from tests.readers.layouts import FILMS_CYPHER
from tests.workspace.helpers import MANAGED_BACKUP, QUICK_TRAINING, RING_FACTS, read_splits, write_dataset


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["models/user.pt", "indexes/user.faiss", "Facts/2020.csv", "neo4j/conf/a", ".lock"])
def test_directory_with_reserved_name_is_not_adopted(tmp_path, name):
    facts_path = write_rows(tmp_path / "facts.tsv", RING_FACTS)
    write_rows(tmp_path / name, [("content",)])
    before = read_files(tmp_path)
    workspace = Workspace(tmp_path)
    for operation in (
        lambda: workspace.load(facts_path),
        lambda: workspace.restore(MANAGED_BACKUP),
        workspace.attach,
        workspace.db_start,
    ):
        with pytest.raises(WorkspaceStateError, match=f"is not a workspace.*{name.split('/')[0]}"):
            operation()
    assert read_files(tmp_path) == before


def test_read_only_methods_create_no_workspace(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    assert (workspace.info().facts, workspace.models(), workspace.db_status().running) == (0, [], False)
    with pytest.raises(WorkspaceStateError, match="holds no graph"):
        workspace.open_session()
    assert not workspace.path.exists()


@pytest.mark.parametrize(
    ("content", "error_type", "message"),
    [
        ('{"theme": "dark"}', DataFormatError, "not written by mmxgraph"),
        ("[]", DataFormatError, "not written by mmxgraph"),
        ('{"id": "a", "format_version": 99}', FormatVersionError, "format version 99"),
    ],
)
def test_unusable_settings_file_raises(tmp_path, content, error_type, message):
    (tmp_path / "settings.json").write_text(content)
    with pytest.raises(error_type, match=message):
        Workspace(tmp_path).info()


@pytest.mark.parametrize("content", ["{}", "[]", '{"format_version": 1, "seed": "x"}'])
def test_malformed_attachment_file_raises(tmp_path, content):
    (tmp_path / "attachment.json").write_text(content)
    with pytest.raises(DataFormatError, match=r"attachment\.json is"):
        Workspace(tmp_path).db_status()


def test_managed_server_in_user_directory_changes_nothing(tmp_path):
    write_rows(tmp_path / "conf" / "neo4j.conf", [("content",)])
    with pytest.raises(MmxError, match="did not write"):
        ManagedServer(tmp_path).start()
    assert list(read_files(tmp_path).values()) == [b"content\n"]


def test_temporary_directory_deletes_only_those_of_dead_processes(tmp_path):
    write_rows(tmp_path / ".staged-dead.mmxgraph" / "part", [("content",)])
    with temporary_directory(tmp_path) as directory, temporary_directory(tmp_path):
        assert directory.exists()
    assert list(tmp_path.iterdir()) == []


def test_deleting_operations_keep_user_files_in_the_workspace(workspace, cypher):
    cypher(FILMS_CYPHER)
    workspace.attach(embeddings=False)
    model = workspace.train(**QUICK_TRAINING).model
    names = ["facts/user.npy", "facts/user.npz", "indexes/user.faiss", "indexes/user.npy", f"models/{model.id}/notes"]
    expected = {write_rows(workspace.path / name, [("content",)]) for name in names}
    cypher("MATCH (f:Film {id: 1}) DETACH DELETE f")
    workspace.attach(embeddings=False)
    workspace.delete_model(model.id)
    workspace.detach()
    assert {path for path in workspace.path.glob("*/**/*") if path.is_file() and path.suffix != ".lock"} == expected


def test_replace_keeps_reviews_embeddings_splits_and_user_annotations(workspace, cypher, ring_directory, tiny_encoders):
    workspace.load(ring_directory, **tiny_encoders)
    workspace.review("n0", "next", "n5", "rejected")
    workspace.review("n0", "next", "n7", "accepted")
    cypher("MATCH (e:Entity) WHERE e.id IN ['n0', 'n8'] SET e:Checked, e.comment = 'Seen.'")
    cypher("MATCH (e:Entity {id: 'n1'})-[f:next]->() SET f.weight = 2 CREATE (:Note)-[:ABOUT]->(e)")
    splits = read_splits(cypher)
    facts = [fact for fact in RING_FACTS if {"n7", "n8", "n9"}.isdisjoint(fact)]

    info = workspace.load(write_dataset(ring_directory, facts), replace=True)

    assert (info.entities, info.facts, info.reviews) == (27, len(facts), 2)
    assert (info.encoded, info.embedded, info.changes) == ({}, {"text": 2}, [])
    assert read_splits(cypher) == {fact: splits[fact] for fact in facts}
    checked = cypher("MATCH (e:Checked) RETURN e.id AS id, e.comment AS comment, e:Entity AS is_entity ORDER BY id")
    assert [tuple(row.values()) for row in checked] == [("n0", "Seen.", True), ("n8", "Seen.", False)]
    assert cypher("MATCH (:Note)-[:ABOUT]->()-[f:next]->() RETURN f.weight AS weight") == [{"weight": 2}]
    assert cypher("MATCH (e {id: 'n9'}) RETURN e") == []
    assert workspace.load(ring_directory) == info


@pytest.mark.parametrize(
    ("edit", "summary"),
    [
        ("MATCH (e:Entity {id: 'n1'}) SET e.description = 'Corrected.'", "edited text: 1, such as 'n1'"),
        ("MATCH ({id: 'n1'})-[f:next]->() DELETE f", "facts removed: 1"),
        ("MATCH ({id: 'n0'})-[f:next]->() SET f.weight = 2", "properties of facts: weight"),
        ("MATCH ({id: 'n1'})-[f:next]->() SET f.origin = 'corrected'", "properties of facts: origin"),
    ],
    ids=["text", "deleted fact", "new property", "loaded property"],
)
def test_replace_discards_edits_only_after_confirmation(workspace, cypher, tmp_path, edit, summary):
    rows = [("head", "relation", "tail", "origin"), *((*fact, "survey") for fact in RING_FACTS)]
    path = write_rows(tmp_path / "facts.tsv", rows)
    workspace.load(path)
    cypher(edit)
    workspace.load(path, embeddings=False)  # synchronizes the edit, which must still count as one
    del rows[1]
    rows[-1] = (*RING_FACTS[-1], "census")
    write_rows(path, rows)

    with pytest.raises(WorkspaceStateError, match=f"(?s){summary}.*--discard-edits"):
        workspace.load(path, replace=True)
    info = workspace.load(path, replace=True, discard_edits=lambda description: summary in description)

    assert (info.facts, info.descriptions, info.warnings) == (89, 0, [])
    origins = cypher("MATCH ()-[f]->() RETURN f.origin AS origin, count(*) AS count ORDER BY origin")
    assert origins == [{"origin": "census", "count": 1}, {"origin": "survey", "count": 88}]
    assert workspace.load(path, replace=True).facts == 89


def test_replace_that_prefixes_entity_ids_with_types_keeps_reviews(workspace, tmp_path):
    rows = [("head", "head_type", "relation", "tail", "tail_type"), ("1", "Gene", "binds", "2", "Gene")]
    workspace.load(write_rows(tmp_path / "facts.tsv", rows))
    workspace.review("2", "binds", "1", "rejected")
    workspace.load(write_rows(tmp_path / "facts.tsv", [*rows, ("2", "Gene", "causes", "1", "Disease")]), replace=True)
    reviews = workspace.query("MATCH (h:Entity:Gene)-[:MMX_REVIEW]->(t:Entity) RETURN h.id AS head, t.id AS tail")
    assert reviews == [{"head": "Gene::2", "tail": "Gene::1"}]


def test_explanation_with_user_relationship_is_never_deleted(trained_workspace, cypher, ring_directory):
    explanation = trained_workspace.explain("n0", "next")
    cypher("MATCH (x:MmxExplanation) CREATE (:Ticket)-[:DISCUSSES]->(x)")
    for operation in (
        lambda: trained_workspace.delete_explanations([explanation.id]),
        lambda: trained_workspace.delete_model("complex"),
        lambda: trained_workspace.load(ring_directory, replace=True),
    ):
        with pytest.raises(WorkspaceStateError, match="DISCUSSES"):
            operation()
    assert trained_workspace.explanation_ids() == [explanation.id]


def test_load_with_user_index_on_entity_ids_succeeds(workspace, cypher, ring_directory):
    cypher("DROP CONSTRAINT mmx_entity_label_id IF EXISTS")
    cypher("CREATE INDEX by_id FOR (e:Entity) ON (e.id)")
    try:
        assert workspace.load(ring_directory, embeddings=False).facts == 90
    finally:
        cypher("DROP INDEX by_id")
