"""An attachment copies only what the user selects, erases what they delete, and stays out of their queries."""

import pytest

from mmxgraph import Settings
from mmxgraph.core.errors import InvalidArgumentError
from mmxgraph.storage.queries import get_saved_queries
from tests.readers.helpers import write_image
from tests.workspace.attach.helpers import train_small_model

MMX_PROPERTIES = """
MATCH (n:MmxEntity|MmxRelation|MmxGraph|MmxModel|MmxExplanation)
RETURN properties(n) AS node, [(n)-[r]->() | properties(r)] AS relationships
"""
ADD_PHRASE = """
MATCH (x:MmxExplanation), (e:MmxEntity {mmx_id: 'Film::7'})
CREATE (x)-[:MMX_PHRASE {mmx_text: 'Quokkas', mmx_start: 0, mmx_end: 7}]->(e)
"""


@pytest.fixture
def explanation(workspace, films):
    """A reviewed explanation in a database that is attached with proxy links."""
    workspace.attach(key="name", link=True, embeddings=False)
    train_small_model(workspace)
    workspace.review("Person 1", "ACTED_IN", "Film 7", "accepted")
    return workspace.explain("Person 1", "ACTED_IN", "Film 7")


@pytest.mark.parametrize(("keys", "expected"), [(None, {}), (["roles"], {"roles": "lead|extra"})])
def test_explain_copies_only_selected_relationship_properties(workspace, films, keys, expected):
    films("MATCH ()-[r:ACTED_IN]->() SET r.salary = 987654")
    assert workspace.attach(fact_properties=keys, embeddings=False).attachment.fact_properties == list(expected)
    train_small_model(workspace)
    explanation = workspace.explain("Person 1", "ACTED_IN", "Film 7", settings=Settings(method="siblings"))
    assert explanation.facts[0].source == expected
    assert "987654" not in workspace.report().html() + str(films(MMX_PROPERTIES))


def test_stored_explanation_hides_properties_that_are_no_longer_selected(workspace, films):
    workspace.attach(fact_properties="roles", embeddings=False)
    train_small_model(workspace)
    workspace.explain("Person 1", "ACTED_IN", "Film 7", settings=Settings(method="siblings"))
    assert workspace.explanation().facts[0].source == {"roles": "lead|extra"}
    workspace.attach(fact_properties="", embeddings=False)
    assert workspace.explanation().facts[0].source == {}


def test_attach_after_node_deleted_erases_its_copied_data(workspace, films, tmp_path, tiny_encoders):
    write_image(tmp_path / "portrait.png")
    films("MATCH (f:Film {id: 7}) SET f.title = 'Zanzibar', f.plot = 'Quokkas quarrel.', f.poster = 'portrait.png'")
    workspace.attach(pictures=tmp_path, **tiny_encoders)
    train_small_model(workspace)
    explanation = workspace.explain("Person 1", "ACTED_IN", "Zanzibar")
    films(ADD_PHRASE)
    films("MATCH (f:Film {id: 7}) DETACH DELETE f")
    workspace.attach()
    stored_text = str(films(MMX_PROPERTIES))
    assert [word for word in ("Zanzibar", "Quokkas", "portrait") if word in stored_text] == []
    (row,) = films("MATCH (e:MmxEntity {mmx_id: 'Film::7'}) RETURN properties(e) AS properties")
    assert row["properties"] == {"mmx_id": "Film::7", "mmx_name": "Film::7", "mmx_types": ["Film"]}
    assert workspace.explanation(explanation.id).stale


def test_attach_prefixes_every_property_key(workspace, films, tiny_encoders):
    workspace.attach(key="name", link=True, **tiny_encoders)
    train_small_model(workspace)
    workspace.explain("Person 1", "ACTED_IN", "Film 7")
    workspace.review("Person 1", "ACTED_IN", "Film 7", "accepted")
    keys = {key for row in films(MMX_PROPERTIES) for values in (row["node"], *row["relationships"]) for key in values}
    assert "mmx_text_embedding" in keys
    assert [key for key in keys if not key.startswith("mmx_")] == []
    assert films("MATCH (n {name: 'Person 3'}) RETURN count(n) AS count") == [{"count": 1}]


def test_saved_queries_with_prefixed_keys_return_rows(workspace, explanation):
    assert workspace.explanation().facts == explanation.facts
    assert {name for name in get_saved_queries() if not workspace.query(name)} <= {"stale", "leans-on"}
    assert workspace.query("leans-on", share=0)


def test_browse_with_prefixed_keys_returns_runnable_query(workspace, films, explanation):
    assert films(workspace.browse().query)


def test_attach_reads_images_only_from_a_named_directory(workspace, films, tmp_path, monkeypatch):
    write_image(tmp_path / "private.png")
    monkeypatch.chdir(tmp_path)
    films("MATCH (f:Film {id: 1}) SET f.poster = 'private.png'")
    preview = workspace.attach(dry_run=True)
    assert preview.images == 0
    assert "--pictures" in str(preview.warnings)
    assert workspace.attach(pictures=".", dry_run=True).images == 1


def test_attach_with_image_property_and_no_directory_raises(workspace, films):
    with pytest.raises(InvalidArgumentError, match="needs --pictures"):
        workspace.attach(picture="plot")
