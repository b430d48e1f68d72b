from itertools import combinations, pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmxgraph import Settings
from mmxgraph.core.graph.triples import Entity, Triple
from mmxgraph.data.transforms import apply_edits
from mmxgraph.explain.image.grid import Region, compute_area, intersect_boxes
from mmxgraph.explain.text.spans import Phrase
from mmxgraph.verification.cases import VerificationCase
from mmxgraph.verification.interventions import randomize_phrases, randomize_regions, transfer_facts


def build_case(triple, **evidence):
    return VerificationCase(explanation_ids=["id"], triple=triple, settings=Settings(), **evidence)


def read_training_triples(triple_store):
    return set(map(Triple._make, triple_store.get_triples("train").tolist()))


@given(st.lists(st.integers(1, 4), min_size=1, max_size=5), st.integers(0, 9), st.integers(0, 99))
def test_randomize_phrases_keeps_word_counts_without_overlap(word_counts, extra_word_count, head):
    description = " ".join("word" for _ in range(sum(word_counts) + extra_word_count))
    graph = SimpleNamespace(read_entities=lambda indices: [Entity("id", "name", description) for _ in indices])
    case = build_case(Triple(head, 0, 1), phrases=[Phrase(7, 0, 0, word_count) for word_count in word_counts])
    phrases = randomize_phrases(case, graph).phrases
    assert sorted(len(description[phrase.start : phrase.end].split()) for phrase in phrases) == sorted(word_counts)
    assert all(first.end < second.start for first, second in pairwise(phrases))


@pytest.mark.parametrize("head", range(5))
def test_randomize_regions_keeps_boxes_inside_the_image_without_overlap(head):
    boxes = [(0, 0, 40, 30), (40, 0, 80, 20), (0, 30, 20, 60)]
    case = build_case(Triple(head, 0, 1), regions=[Region(1, "a.png", box, (100, 80)) for box in boxes])
    random_boxes = [region.box for region in randomize_regions(case).regions]
    visible_areas = [compute_area(intersect_boxes(box, (0, 0, 100, 80))) for box in random_boxes]
    assert random_boxes != boxes
    assert visible_areas == [compute_area(box) for box in boxes]
    assert not any(compute_area(intersect_boxes(*pair)) for pair in combinations(random_boxes, 2))


def test_transfer_facts_of_to_one_relation_replaces_the_conflicting_fact(tiny_workspace):
    workspace, _ = tiny_workspace()
    triple_store = workspace.open_session().triple_store
    vocabulary = triple_store.graph.vocabulary
    # p4 attended school0 already, and p1 attended school1.
    case = build_case(
        vocabulary.resolve("p0", "joins", "g0"),
        facts=[vocabulary.resolve("p0", "attended", "school0")],
        conversion_ranks={vocabulary.entities.resolve(person): 1 for person in ("p1", "p4")},
    )
    intervention = transfer_facts([case], triple_store)
    original = read_training_triples(triple_store)
    edited = read_training_triples(apply_edits(triple_store, intervention.removed, intervention.added))
    assert intervention.removed == (vocabulary.resolve("p1", "attended", "school1"),)
    assert original - edited == set(intervention.removed)
    assert edited - original == {vocabulary.resolve("p1", "attended", "school0")}
