"""Loads, attaches, trains and explains a generated graph with Hetionet's size and degree skew."""

import gzip

import neo4j
import numpy as np
from common import create_parser, run_command, save_result, time_call

from mmxgraph import Settings, Workspace

# The node and edge counts of Hetionet 1.0 (Himmelstein et al. 2017).
NODE_TYPES = {
    "A": ("Anatomy", 402),
    "BP": ("Biological Process", 11_381),
    "CC": ("Cellular Component", 1_391),
    "C": ("Compound", 1_552),
    "D": ("Disease", 137),
    "G": ("Gene", 20_945),
    "MF": ("Molecular Function", 2_884),
    "PW": ("Pathway", 1_822),
    "PC": ("Pharmacologic Class", 345),
    "SE": ("Side Effect", 5_734),
    "S": ("Symptom", 438),
}
EDGE_TYPES = """A d G 102240, A e G 526407, A u G 97848, C b G 11571, C c SE 138944, C d G 21102, C p D 390, C r C 6486,
C t D 755, C u G 18756, D a G 12623, D d G 7623, D l A 3602, D p S 3357, D r D 543, D u G 7731, G c G 61690,
G i G 147164, G p BP 559504, G p CC 73566, G p MF 97222, G p PW 84372, G r> G 265672, PC i C 1029"""
CLUSTER_COUNT = 40
IN_CLUSTER_SHARE = 0.6  # of edges, so that there is something to learn
ZIPF_EXPONENT = 0.85
SYLLABLES = [consonant + vowel for consonant in "bcdfglmnprstv" for vowel in "aeiou"]
DEGREE_QUERY = "MATCH (e:Entity {id: $id})-[{split: 'train'}]-() RETURN count(*) AS degree"


def sample_zipf(rng, size, count):
    weights = np.arange(1, size + 1) ** -ZIPF_EXPONENT
    return rng.choice(size, count, p=weights / weights.sum())


def sample_edges(rng, head_count, tail_count, edge_count, *, is_undirected):
    """Return the heads and tails of `edge_count` distinct edges."""
    keys = np.empty(0, np.int64)
    while len(keys) < edge_count:
        heads = sample_zipf(rng, head_count, edge_count)
        tails = sample_zipf(rng, tail_count, edge_count)
        cluster_tails = tails - tails % CLUSTER_COUNT + heads % CLUSTER_COUNT
        tails = np.where(rng.random(edge_count) < IN_CLUSTER_SHARE, cluster_tails, tails) % tail_count
        if is_undirected:
            heads, tails = np.sort([heads, tails], axis=0)[:, heads != tails]
        new_keys = rng.permutation(np.setdiff1d(heads * tail_count + tails, keys))
        keys = np.concatenate([keys, new_keys[: edge_count - len(keys)]])
    return np.divmod(keys, tail_count)


def generate_name(rng):
    return " ".join("".join(rng.choice(SYLLABLES, 2)) for _ in range(rng.integers(1, 5)))


def write_graph(directory):
    rng = np.random.default_rng(0)
    directory.mkdir(parents=True)
    with gzip.open(directory / "hetionet-v1.0-edges.sif.gz", "wt", compresslevel=1) as file:
        file.write("source\tmetaedge\ttarget\n")
        for head_code, verb, tail_code, edge_count in map(str.split, EDGE_TYPES.split(",")):
            head_type, head_count = NODE_TYPES[head_code]
            tail_type, tail_count = NODE_TYPES[tail_code]
            is_undirected = head_code == tail_code and ">" not in verb
            heads, tails = sample_edges(rng, head_count, tail_count, int(edge_count), is_undirected=is_undirected)
            for head, tail in zip(heads.tolist(), tails.tolist(), strict=True):
                file.write(f"{head_type}::{head}\t{head_code}{verb}{tail_code}\t{tail_type}::{tail}\n")
    with (directory / "hetionet-v1.0-nodes.tsv").open("w") as file:
        file.write("id\tname\tkind\n")
        for node_type, node_count in NODE_TYPES.values():
            file.writelines(f"{node_type}::{index}\t{generate_name(rng)}\t{node_type}\n" for index in range(node_count))


def measure_load(directory):
    arguments = ["load", directory / "data", "--hold-out", "treats", "--replace", "--yes"]
    info, cost = run_command(directory / "loaded", *arguments)
    return cost | {key: info[key] for key in ("entities", "facts")}


def measure_training(directory):
    _, cost = run_command(directory / "loaded", "train")
    evaluation, _ = run_command(directory / "loaded", "evaluate", "--among", "Compound")
    return cost | {"mrr": evaluation["mrr"]}


def measure_hub_explanations(directory):
    """Explain links between the anatomies and genes of the highest degrees, after a warm-up explanation."""
    triples = [(f"Anatomy::{index}", "AeG", f"Gene::{index}") for index in range(4)]
    with Workspace(directory / "loaded") as workspace:
        workspace.explain("?", "treats", "Disease::5", settings=Settings(among="Compound"))
        return [
            {
                "seconds": time_call(workspace.explain, head, relation, tail),
                "degrees": [workspace.query(DEGREE_QUERY, id=entity)[0]["degree"] for entity in (head, tail)],
            }
            for head, relation, tail in triples
        ]


def measure_attach(directory):
    """Turn a loaded copy into a plain user graph, restart its server, and attach to it."""
    with Workspace(directory / "source") as source:
        source.load(directory / "data", embeddings=False)
        server = source.db_status(show_password=True)
        with neo4j.GraphDatabase.driver(server.uri, auth=(server.username, server.password)) as driver:
            driver.execute_query("MATCH (n:MmxGraph|MmxRelation) DELETE n")
            driver.execute_query("MATCH (n:MmxEntity) REMOVE n:MmxEntity:Entity, n.row, n.types")
        source.db_stop()
        environment = {"NEO4J_URI": source.db_start().uri, "NEO4J_PASSWORD": server.password}
        commands = {"dry run": "attach --dry-run", "first": "attach", "unchanged": "attach", "detach": "detach --yes"}
        costs = {
            name: run_command(directory / "attached", *line.split(), environment=environment)[1]
            for name, line in commands.items()
        }
        source.db_stop()
    return costs


STEPS = {"load": measure_load, "train": measure_training, "explain": measure_hub_explanations, "attach": measure_attach}


def main():
    options = create_parser(__doc__, list(STEPS), needs_data=False).parse_args()
    directory = options.output / "hetionet"
    if not (directory / "data").exists():
        write_graph(directory / "data")
    for step in options.only:
        save_result(options.output, f"hetionet: {step}", STEPS[step](directory))
    run_command(directory / "loaded", "db", "stop")


if __name__ == "__main__":
    main()
