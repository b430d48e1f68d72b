import pytest

from tests.readers.layouts import FILMS_CYPHER


@pytest.fixture
def films(cypher):
    """The `cypher` function, on a database with the user's graph of films and people."""
    cypher("DROP CONSTRAINT mmx_entity_label_id IF EXISTS")  # left by a `load` in an earlier test
    cypher(FILMS_CYPHER)
    return cypher
