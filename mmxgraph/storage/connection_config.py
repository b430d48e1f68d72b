"""The address and credentials of a Neo4j server."""

import os
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ConnectionConfig:
    uri: str
    username: str = "neo4j"
    password: str | None = field(default=None, repr=False)
    database: str | None = None
    browser_url: str | None = None
    public_uri: str | None = None  # replaces `uri` in links, if a web browser reaches the server at another address

    @classmethod
    def from_environment(cls) -> ConnectionConfig | None:
        """Return the configuration of the user's server, or None if `NEO4J_URI` is not set."""
        if not (uri := os.environ.get("NEO4J_URI")):
            return None
        return cls(
            uri,
            username=os.environ.get("NEO4J_USERNAME") or "neo4j",
            password=os.environ.get("NEO4J_PASSWORD"),
            database=os.environ.get("NEO4J_DATABASE") or None,
            public_uri=os.environ.get("MMXGRAPH_PUBLIC_URI") or None,
        )
