"""Small data sets in the AdaMF layout, in the Hetionet layout, and as a Cypher script."""

import gzip
import random

from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from tests.readers.helpers import write_files

GENE_COUNT = 6

# People and films share ids. `Entity`, `split` and `name` collide with names that mmxgraph uses.
FILMS_CYPHER = """
UNWIND range(0, 23) AS n
CREATE (:Person:Entity {id: n, name: 'Person ' + n, born: 1950 + n, hash: reduce(s = '', i IN range(1, 70) | s + 'a')})
CREATE (:Film {id: n, title: 'Film ' + n, plot: 'A story about ' + ['a war', 'a wedding', 'a robot'][n % 3] + '.'})
WITH count(*) AS done
MATCH (p:Person), (f:Film) WHERE p.id % 6 = f.id % 6 AND p.id + f.id > 0
CREATE (p)-[:ACTED_IN {roles: ['lead', 'extra'], split: 'train'}]->(f)
WITH count(*) AS done
MATCH (a:Person), (b:Person) WHERE a.id % 6 = b.id % 6 AND a <> b
CREATE (a)-[:`KNOWS WELL`]->(b)
"""


def write_adamf(root, name="ring"):
    """Write the ring graph with its entities indexed in descending id order. Entity n0 has no image features."""
    import torch

    entities = [f"n{index}" for index in reversed(range(30))]
    relations = ["skips", "next", "faces"]
    facts = generate_ring_facts()
    splits = {"train": [fact for fact in facts if fact not in facts[::8]], "valid": facts[::16], "test": facts[8::16]}
    lines_by_file = {
        f"{split}2id.txt": [
            f"{entities.index(head)} {entities.index(tail)} {relations.index(relation)}"
            for head, relation, tail in split_facts
        ]
        for split, split_facts in splits.items()
    }
    for file, ids in (("entity2id.txt", entities), ("relation2id.txt", relations)):
        lines_by_file[file] = [f"{id_}\t{index}" for index, id_ in enumerate(ids)]
    files = {file: "\n".join([str(len(lines)), *lines]) for file, lines in lines_by_file.items()}
    directory = write_files(root / "benchmarks" / name, files)
    (root / "embeddings").mkdir()
    torch.save(torch.eye(30).flip(0) * 3, root / "embeddings" / f"{name}-textual.pth")
    torch.save(torch.eye(30)[:, :29], root / "embeddings" / f"{name}-visual.pth")
    return directory


def write_hetionet(directory, size=24):
    """Write a graph in which a compound treats the diseases, and resembles the compounds, that share its gene."""
    rng = random.Random(0)
    names = {
        f"{entity_type}::{index}": f"{noun} {index}"
        for entity_type, noun, count in (
            ("Compound", "drug", size),
            ("Disease", "illness", size),
            ("Gene", "gene", GENE_COUNT),
        )
        for index in range(count)
    }
    names |= {"Disease::0": "hypertension", "Compound::0": "Captopril", "Side Effect::C00 1": "dizziness"}
    edges = [
        (f"{entity_type}::{index}", relation, f"Gene::{index % GENE_COUNT}")
        for entity_type, relation in (("Compound", "CbG"), ("Disease", "DaG"))
        for index in range(size)
    ]
    pairs = [(head, tail) for head in range(size) for tail in range(size) if head % GENE_COUNT == tail % GENE_COUNT]
    edges += [
        (f"Compound::{head}", "CtD", f"Disease::{tail}")
        for head, tail in pairs
        if (head, tail) != (0, 0) and rng.random() < 0.8
    ]
    edges += [(f"Compound::{head}", "CrC", f"Compound::{tail}") for head, tail in pairs if head < tail]
    nodes = [(id_, name, id_.partition("::")[0]) for id_, name in names.items()]
    write_rows(directory / "hetionet-v1.0-nodes.tsv", [("id", "name", "kind"), *nodes])
    text = "".join("\t".join(row) + "\n" for row in [("source", "metaedge", "target"), *edges])
    return write_files(directory, {"hetionet-v1.0-edges.sif.gz": gzip.compress(text.encode())})
