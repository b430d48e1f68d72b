"""`Workspace.query` with a user's Cypher, and with invalid input."""

import pytest

from mmxgraph.core.errors import InvalidArgumentError, NotFoundError, StorageError


@pytest.mark.parametrize(
    "query",
    [
        "CREATE (:Written)",
        "MATCH (n) DETACH DELETE n",
        "CALL () { CREATE (:Written) } IN TRANSACTIONS",
        "CREATE INDEX written FOR (n:Written) ON (n.x)",
        "CALL db.createLabel('Written')",
        "CREATE USER written SET PASSWORD 'long enough'",
    ],
)
def test_query_that_writes_raises_and_changes_nothing(workspace, cypher, query):
    cypher("CREATE (:Existing)")
    with pytest.raises(StorageError):
        workspace.query(query)
    assert cypher("MATCH (n) RETURN labels(n) AS labels") == [{"labels": ["Existing"]}]
    assert "written" not in str(cypher("SHOW USERS") + cypher("SHOW INDEXES"))


def test_query_with_graph_values_returns_json_without_embeddings(workspace, cypher):
    cypher("CREATE (:A {name: $name, text_embedding: [1.0]})-[:R {on: date('2020-01-02')}]->(:B)", name="'})//")
    assert workspace.query("MATCH p = ({name: $name})-->() RETURN p", name="'})//") == [
        {"p": [{"name": "'})//"}, {"type": "R", "on": "2020-01-02"}, {}]}
    ]


@pytest.mark.parametrize(
    ("query", "parameters", "error_class", "message"),
    [
        ("explanation", {}, NotFoundError, "no saved query.*explanations"),
        ("entity-facts", {"limit": "ten"}, InvalidArgumentError, "takes a number such as 100, not 'ten'"),
        ("explanations", {"limt": 1}, InvalidArgumentError, "no parameter 'limt'"),
        ("MATCH (n RETURN n", {}, StorageError, "Invalid input"),
    ],
)
def test_query_with_invalid_input_names_the_cause(workspace, query, parameters, error_class, message):
    with pytest.raises(error_class, match=message):
        workspace.query(query, **parameters)
