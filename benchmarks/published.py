"""Compares the facts that the baseline methods select with the published explanations of Rossi et al. (2022).

Each data set's directory needs a published_explanations.tsv.gz.
"""

import csv
import gzip
from collections import defaultdict
from statistics import fmean

from common import create_parser, get_triple, save_result
from in_memory import ensure_model, open_data_set

from mmxgraph import Settings

DATA_SETS = ["FB15k-237", "WN18RR", "FB15k", "WN18"]


def read_published_facts(path):
    """Return the explaining facts by method and prediction."""
    facts = defaultdict(lambda: defaultdict(set))
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            prediction = (row["head"], row["relation"], row["tail"])
            facts[row["method"]][prediction].add((row["fact_head"], row["fact_relation"], row["fact_tail"]))
    return facts


def compute_recall(workspace, model_id, method, published_facts):
    """Return the mean share of a prediction's published facts that `method` selects too."""
    settings = Settings(levels=("facts",), method=method, facts=max(map(len, published_facts.values())))
    explanations = workspace.explain_many(list(published_facts), name=model_id, settings=settings)
    return fmean(
        len(expected.intersection(map(get_triple, explanation.facts))) / len(expected)
        for explanation, expected in zip(explanations, published_facts.values(), strict=True)
    )


def main():
    options = create_parser(__doc__, DATA_SETS).parse_args()
    for data_set in options.only:
        workspace = open_data_set(options, data_set)
        model_id = ensure_model(workspace, "complex").id
        for method, facts in read_published_facts(options.data / data_set / "published_explanations.tsv.gz").items():
            recalls = {name: compute_recall(workspace, model_id, name, facts) for name in (method, "random")}
            save_result(options.output, f"{data_set}: agreement {method}", recalls)


if __name__ == "__main__":
    main()
