"""Parsing of Bolt bookmarks, the only place where Neo4j Community reports a database's last committed transaction."""

import base64
import re
from collections.abc import Collection
from typing import NamedTuple

SYSTEM_DATABASE_ID = (1).to_bytes(16)
# In PackStream: the 16 bytes of a database id, then a transaction id of 1 to 8 bytes.
ENTRY_PATTERN = re.compile(rb"\xcc\x10(.{16})(?:([\x00-\x7f])|\xc8(.)|\xc9(.{2})|\xca(.{4})|\xcb(.{8}))", re.DOTALL)


class TransactionId(NamedTuple):
    database_id: str
    number: int


def parse_bookmarks(bookmarks: Collection[str]) -> TransactionId:
    """Return the latest transaction in `bookmarks`.

    Bookmarks of an unknown format become the `database_id`, so that every commit still changes the result.
    """
    transactions = [
        TransactionId(database_id.hex(), int.from_bytes(b"".join(number_bytes)))
        for bookmark in bookmarks
        if re.fullmatch(r"FB:[\w+/]+=*", bookmark)
        for database_id, *number_bytes in ENTRY_PATTERN.findall(base64.b64decode(bookmark.removeprefix("FB:") + "=="))
        if database_id != SYSTEM_DATABASE_ID
    ]
    if len({transaction.database_id for transaction in transactions}) != 1:
        return TransactionId(" ".join(sorted(bookmarks)), 0)
    return max(transactions)
