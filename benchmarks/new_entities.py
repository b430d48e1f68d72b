"""Measures the filtered MRR of the facts of countries that are removed from the graph before training."""

import gzip
import random
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

from common import create_parser, save_result

from mmxgraph import NewEntity
from mmxgraph.testing.synthetic import write_rows
from mmxgraph.testing.workspace import InMemoryWorkspace

REMOVED_COUNT = 24
KNOWN_FACT_COUNT = 3


def read_rows(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [tuple(line.rstrip("\n").split("\t")) for line in file]


def copy_without_entities(source, target, entity_ids):
    image_names = {f"{entity_id}.jpg" for entity_id in entity_ids}
    shutil.copytree(source / "images", target / "images", ignore=lambda *_: image_names)
    for path in source.glob("*.gz"):
        write_rows(target / path.stem, [row for row in read_rows(path) if entity_ids.isdisjoint(row)])


def compute_reciprocal_ranks(ranking, answers, known_answers):
    """Rank each of `answers` with all other answers filtered out."""
    candidates = [entity for entity in ranking if entity not in known_answers]
    positions = sorted(candidates.index(answer) for answer in answers if answer in candidates)
    return [1 / (position - better_count + 1) for better_count, position in enumerate(positions)]


def measure_mrr(source, directory):
    rng = random.Random(0)
    descriptions = dict(read_rows(source / "entity2textlong.txt.gz"))
    names = dict(read_rows(source / "entity2text.txt.gz"))
    facts = [fact for split in ("train", "valid", "test") for fact in read_rows(source / f"{split}.tsv.gz")]
    removed = set(rng.sample(sorted(descriptions), REMOVED_COUNT))
    tail_counts = Counter((relation, tail) for head, relation, tail in facts if removed.isdisjoint([head, tail]))
    copy_without_entities(source, directory / "data", removed)
    workspace = InMemoryWorkspace.from_files(directory / "workspace", directory / "data")
    workspace.train()

    reciprocal_ranks = defaultdict(list)
    for country in sorted(removed):
        edges = [(relation, tail) for head, relation, tail in facts if head == country and tail not in removed]
        known_edges = rng.sample(edges, min(KNOWN_FACT_COUNT, len(edges)))
        inputs = {
            "description": descriptions[country],
            "pictures": [source / "images" / f"{country}.jpg"],
            "facts": [(names[country], *edge) for edge in known_edges],
        }
        entities = {key: NewEntity(names[country], **{key: value}) for key, value in inputs.items()}
        entities["all"] = NewEntity(names[country], **inputs)
        for relation in sorted(dict(edges)):
            known_answers = {tail for edge_relation, tail in known_edges if edge_relation == relation}
            answers = {tail for edge_relation, tail in edges if edge_relation == relation} - known_answers
            rankings = {"tail frequency": sorted(names, key=lambda tail: -tail_counts[relation, tail])}
            for key, entity in entities.items():
                rankings[key] = [item.tail for item in workspace.predict(entity, relation, top=len(names), among="any")]
            for key, ranking in rankings.items():
                reciprocal_ranks[key] += compute_reciprocal_ranks(ranking, answers, known_answers)
    return {key: fmean(values) for key, values in reciprocal_ranks.items()} | {"count": len(reciprocal_ranks["all"])}


def main():
    options = create_parser(__doc__, ["countries"]).parse_args()
    with tempfile.TemporaryDirectory() as directory:
        save_result(options.output, "countries: new entities", measure_mrr(options.data / "countries", Path(directory)))


if __name__ == "__main__":
    main()
