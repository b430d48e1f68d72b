from pathlib import Path

from mmxgraph.testing.synthetic import generate_ring_facts, write_rows

RING_FACTS = generate_ring_facts()
QUICK_TRAINING = {"epochs": 3, "rank": 8}
MANAGED_BACKUP = Path(__file__).parents[1] / "stored" / "3" / "backup.zip"
WRITE_EMBEDDINGS = "Running write query set_embeddings"


def write_dataset(directory, facts=RING_FACTS, descriptions=(("n0", "The first."), ("n1", "The second."))):
    write_rows(directory / "entity2textlong.txt", descriptions)
    write_rows(directory / "train.tsv", facts)
    return directory


def count_facts(cypher):
    query = "MATCH (:Entity)-[f]->(:Entity) WHERE NOT type(f) STARTS WITH 'MMX_' RETURN count(f) AS count"
    return cypher(query)[0]["count"]


def read_splits(cypher):
    """Return the split of each stored fact, by its ids."""
    query = """MATCH (h)-[f]->(t) WHERE f.split IS NOT NULL
        RETURN h.id AS head, f.relation AS relation, t.id AS tail, f.split AS split"""
    return {(row["head"], row["relation"], row["tail"]): row["split"] for row in cypher(query)}
