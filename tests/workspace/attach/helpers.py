from typing import NamedTuple

USER_GRAPH = """
MATCH (n) WHERE none(label IN labels(n) WHERE label STARTS WITH 'Mmx') OPTIONAL MATCH (n)-[r]-()
RETURN elementId(n) AS node, labels(n) AS labels, properties(n) AS values, elementId(r) AS id, properties(r) AS fact
ORDER BY node, id
"""
MMX_NODE_COUNT = "MATCH (n) WHERE any(label IN labels(n) WHERE label STARTS WITH 'Mmx') RETURN count(n) AS count"
MMX_INDEXES = "SHOW INDEXES YIELD name, labelsOrTypes WHERE name STARTS WITH 'mmx' RETURN name, labelsOrTypes[0] AS on"


class DatabaseState(NamedTuple):
    user_graph: list[dict]
    num_mmx_nodes: int
    mmx_indexes: list[dict]


def read_database_state(cypher):
    return DatabaseState(cypher(USER_GRAPH), cypher(MMX_NODE_COUNT)[0]["count"], cypher(MMX_INDEXES))


def train_small_model(workspace):
    return workspace.train(epochs=3, rank=8)
