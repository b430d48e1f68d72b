import base64
from contextlib import closing

import pytest

from mmxgraph.storage.bookmarks import SYSTEM_DATABASE_ID, parse_bookmarks
from mmxgraph.storage.client import Neo4jClient

DATABASE_ID = bytes(range(200, 216))


def encode_bookmark(packed_number):
    content = b"\x92\xcc\x10" + SYSTEM_DATABASE_ID + b"\x29\xcc\x10" + DATABASE_ID + packed_number + b"\x90"
    return "FB:" + base64.b64encode(content).decode()


@pytest.mark.parametrize(
    ("packed_number", "expected"),
    [(b"\x0a", 10), (b"\xc9\x01\x00", 256), (b"\xca\x00\x01\x00\x00", 2**16), (b"\xcb" + (2**40).to_bytes(8), 2**40)],
)
def test_parse_bookmarks_with_any_integer_width_returns_latest_transaction(packed_number, expected):
    assert parse_bookmarks([encode_bookmark(b"\x01"), encode_bookmark(packed_number)]) == (DATABASE_ID.hex(), expected)


def test_parse_bookmarks_with_unknown_format_still_distinguishes_commits():
    assert parse_bookmarks(["v9:41"]) != parse_bookmarks(["v9:42"])


def test_last_transaction_after_commit_by_another_client_advances_by_one(neo4j_server, cypher):
    cypher("CREATE (:Note)")  # creating the label is a separate transaction
    with closing(Neo4jClient(neo4j_server)) as client:
        before = client.last_transaction
        cypher("CREATE (:Note)")
        client.read_server_version()
        assert client.last_transaction == (before.database_id, before.number + 1)
