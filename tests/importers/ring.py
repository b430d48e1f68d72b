"""The ring graph that the import tests share."""

import pytest

from mmxgraph.testing.synthetic import generate_ring_facts, write_rows

# A reader that infers types or quoting would corrupt these ids.
RENAMED_IDS = {"n7": "007", "n8": "NA", "n9": 'say "hi"'}
FACTS = [tuple(RENAMED_IDS.get(cell, cell) for cell in fact) for fact in generate_ring_facts(12)]
TRAIN_FACTS = FACTS[8:] + FACTS[:2]
VALID_FACTS = FACTS[2:5]
TEST_FACTS = FACTS[5:8]
# An external model's index order, which differs from the graph's.
ENTITY_IDS = sorted({head for head, _, _ in FACTS}, reverse=True)
RELATION_IDS = ["skips", "faces", "next"]


def write_graph(directory):
    for split, facts in {"train": TRAIN_FACTS, "valid": VALID_FACTS, "test": TEST_FACTS}.items():
        write_rows(directory / f"{split}.tsv", facts)
    return directory


def write_id_maps(directory, entity_ids=ENTITY_IDS):
    write_rows(directory / "entity_ids.tsv", [(str(index), id_) for index, id_ in enumerate(entity_ids)])
    write_rows(directory / "relation2id.txt", [("3",), *((id_, str(index)) for index, id_ in enumerate(RELATION_IDS))])


def assert_scores(workspace, entity_ids, *, tail_scores, head_scores):
    """Assert the scores of `entity_ids` as the tails of `(007, next, ?)` and as the heads of `(?, next, NA)`."""
    tails = {item.tail: item.score for item in workspace.predict("007", "next", top=99, among="any")}
    heads = {item.head: item.score for item in workspace.predict("?", "next", "NA", top=99, among="any")}
    for scores, expected in ((tails, tail_scores), (heads, head_scores)):
        assert [scores[id_] for id_ in entity_ids] == pytest.approx(expected.flatten().tolist(), rel=1e-4, abs=1e-4)
