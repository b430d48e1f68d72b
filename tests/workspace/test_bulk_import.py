"""Operations that replace the whole database of a managed server."""

import csv
from typing import NamedTuple

import neo4j
import pytest

from mmxgraph import ScalingConfig, Workspace, WorkspaceStateError
from mmxgraph.core.types.results import Info
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from tests.support.failpoints import record_logs
from tests.workspace.helpers import MANAGED_BACKUP, RING_FACTS

DUMP_FACTS = """MATCH (h)-[f]->(t) WITH h, f, t ORDER BY h.row, f.relation, t.row
    RETURN properties(h) AS h, COLLECT { UNWIND labels(h) AS l RETURN l ORDER BY l } AS labels, f, t.id AS t"""
CREATE_CONSTRAINT = "CREATE CONSTRAINT unique_title FOR (n:Note) REQUIRE n.title IS UNIQUE"


class LoadResult(NamedTuple):
    info: Info
    facts: list[dict]
    is_bulk_import: bool


def load_and_dump(workspace, path, **options):
    with record_logs("Running write query create_facts") as writes:
        info = workspace.load(path, **options)
    return LoadResult(info, workspace.query(DUMP_FACTS), is_bulk_import=not writes)


@pytest.fixture(scope="module")
def csv_directory(tmp_path_factory):
    """Tables whose names and cells need escaping in the importer's CSV files."""
    directory = tmp_path_factory.mktemp("data")
    quoted_id = 'a "b", c\\'
    tables = {
        "edges": [
            ("head", "relation", "tail", "a:int", "explanation"),
            *((*fact, "", "seen") for fact in RING_FACTS),
            (quoted_id, "MMX_x y", "n0", "two\nlines", ""),
        ],
        "nodes": [
            ("id", "type", "description"),
            (quoted_id, "One; two|Entity", " Three\nlines,\n"),
            ("n5", "", "Five."),
        ],
    }
    for name, rows in tables.items():
        with (directory / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return directory


@pytest.fixture(scope="module")
def managed_workspace(server_stack, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("managed"), scaling=ScalingConfig(min_bulk_import_facts=1))
    yield workspace
    workspace.db_stop()


@pytest.fixture(scope="module")
def bulk_loads(managed_workspace, csv_directory, tiny_encoders, tmp_path_factory):
    """The results of loading into a new server, and of replacing that graph."""
    replacement_path = write_rows(tmp_path_factory.mktemp("replacement") / "facts.tsv", generate_ring_facts(20))
    return {
        "new": load_and_dump(managed_workspace, csv_directory, **tiny_encoders),
        "replace": load_and_dump(managed_workspace, replacement_path, replace=True),
    }


@pytest.fixture
def managed_driver(managed_workspace, bulk_loads):
    """A driver for the emptied managed database. It depends on `bulk_loads`, which needs the server first."""
    status = managed_workspace.db_start(show_password=True)
    with neo4j.GraphDatabase.driver(status.uri, auth=(status.username, status.password)) as driver:
        driver.execute_query("MATCH (n) DETACH DELETE n")
        driver.execute_query("DROP CONSTRAINT unique_title IF EXISTS")
        yield driver


def test_bulk_import_stores_the_same_graph_as_cypher(bulk_loads, workspace, csv_directory, tiny_encoders):
    expected = load_and_dump(workspace, csv_directory, **tiny_encoders)
    assert not expected.is_bulk_import
    assert expected.facts[0]["f"]["a_int"] == "two\nlines"
    assert expected.facts[0]["h"]["text_embedding"]
    assert bulk_loads["new"] == expected._replace(is_bulk_import=True)


def test_replace_with_nothing_to_keep_uses_bulk_import(bulk_loads):
    result = bulk_loads["replace"]
    assert (result.is_bulk_import, result.info.entities, len(result.facts)) == (True, 20, 60)


def test_load_with_user_constraint_avoids_bulk_import(managed_workspace, managed_driver, tmp_path):
    managed_driver.execute_query(CREATE_CONSTRAINT)
    assert managed_workspace.load(write_rows(tmp_path / "facts.tsv", RING_FACTS)).facts == 90
    assert managed_driver.execute_query("SHOW CONSTRAINTS WHERE name = 'unique_title'").records


@pytest.mark.parametrize(
    ("statement", "message"), [("CREATE (:Note)", "holds nodes"), (CREATE_CONSTRAINT, "unique_title")]
)
def test_restore_into_database_with_user_data_raises(managed_workspace, managed_driver, statement, message):
    managed_driver.execute_query(statement)
    with pytest.raises(WorkspaceStateError, match=message):
        managed_workspace.restore(MANAGED_BACKUP)
