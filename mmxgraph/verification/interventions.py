"""Changes to the training data. One intervention covers the evidence of many cases, so that they share a retraining."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import prod
from typing import NamedTuple

from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.triples import Modality, Triple
from mmxgraph.core.types.settings import Level
from mmxgraph.core.utils.tokenization import WORD_PATTERN
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.explain.facts.context import replace_entity
from mmxgraph.explain.image.grid import Region, compute_area, intersect_boxes
from mmxgraph.explain.text.spans import Phrase
from mmxgraph.verification.cases import VerificationCase

NUM_REGION_SAMPLES = 200


@dataclass(frozen=True)
class Intervention:
    removed: tuple[Triple, ...] = ()
    added: tuple[Triple, ...] = ()
    masked: tuple[Phrase, ...] = ()
    dropped: Modality | None = None
    occluded: tuple[Region, ...] = ()
    after_training: bool = False  # apply `masked` or `occluded` at inference only

    @property
    def masked_modality(self) -> Modality | None:
        """The modality whose features must be encoded again."""
        if self.masked:
            return "text"
        return "image" if self.occluded else None


NO_INTERVENTION = Intervention()


def remove_facts(cases: Sequence[VerificationCase], triple_store: TripleStore) -> Intervention:
    facts = (fact for case in cases for fact in case.facts)
    return Intervention(removed=tuple(triple_store.add_symmetric_triples(facts)))


def transfer_facts(cases: Sequence[VerificationCase], triple_store: TripleStore) -> Intervention:
    """Copy the facts of each case to its conversion entities.

    As in Kelpie, a copied fact of a to-one relation replaces the training facts that conflict with it.
    """
    added = {
        replace_entity(fact, case.triple.head, entity)
        for case in cases
        for fact in case.facts
        for entity in case.conversion_ranks
    }
    to_one_relations = set(filter(triple_store.is_to_one, {fact.relation for fact in added}))
    conflicting = {
        Triple(head, relation, tail)
        for head, relation, _ in added
        if relation in to_one_relations
        for tail in triple_store.get_query_answers(head, relation, ["train"]).tolist()
    }
    return Intervention(removed=tuple(sorted(conflicting - added)), added=tuple(sorted(added)))


def mask_phrases(cases: Sequence[VerificationCase]) -> Intervention:
    return Intervention(masked=tuple(sorted({phrase for case in cases for phrase in case.phrases})))


def occlude_regions(cases: Sequence[VerificationCase]) -> Intervention:
    return Intervention(occluded=tuple(sorted({region for case in cases for region in case.regions})))


def randomize_phrases(case: VerificationCase, graph: GraphBackend) -> VerificationCase:
    """Move each phrase to a uniformly random position in its description, with its word count and without overlap."""
    generator = _create_generator(case)
    word_counts_by_entity = defaultdict(list)
    for phrase in case.phrases:
        word_counts_by_entity[phrase.entity].append(phrase.word_count)
    entities = graph.read_entities(list(word_counts_by_entity))
    phrases = []
    for (entity_index, word_counts), entity in zip(word_counts_by_entity.items(), entities, strict=True):
        words = list(WORD_PATTERN.finditer(entity.description or ""))
        generator.shuffle(word_counts)
        # Sample as if each phrase had one word, then shift each by the further words of the phrases before it.
        slot_count = len(words) - sum(word_counts) + len(word_counts)
        slots = sorted(generator.sample(range(slot_count), len(word_counts)))
        offset = 0
        for slot, word_count in zip(slots, word_counts, strict=True):
            first_word = words[slot + offset]
            last_word = words[slot + offset + word_count - 1]
            phrases.append(Phrase(entity_index, first_word.start(), last_word.end(), word_count))
            offset += word_count - 1
    return replace(case, phrases=phrases)


def randomize_regions(case: VerificationCase) -> VerificationCase:
    """Move each box to a random position in its image, and return the first sample with the smallest overlap."""
    generator = _create_generator(case)

    def translate_region(region: Region) -> Region:
        left, top, right, bottom = region.box
        width, height = region.size
        dx = generator.randint(-left, width - right)
        dy = generator.randint(-top, height - bottom)
        return region._replace(box=(left + dx, top + dy, right + dx, bottom + dy))

    samples = ([translate_region(region) for region in case.regions] for _ in range(NUM_REGION_SAMPLES))
    return replace(case, regions=min(samples, key=_compute_overlap))


def _create_generator(case: VerificationCase) -> random.Random:
    """Seed by the prediction, so that a rerun draws the same control and finds its retraining in the cache."""
    return random.Random(f"({case.triple.head}, {case.triple.relation}, {case.triple.tail})")


def _compute_overlap(regions: list[Region]) -> int:
    return sum(
        compute_area(intersect_boxes(first.box, second.box))
        for first, second in combinations(regions, 2)
        if (first.entity, first.image) == (second.entity, second.image)
    )


class MaskingStrategy(NamedTuple):
    """The operations of a level whose evidence is masked in an encoder's input."""

    build_intervention: Callable[[Sequence[VerificationCase]], Intervention]
    randomize_evidence: Callable[[VerificationCase, GraphBackend], VerificationCase]
    measure_size: Callable[[VerificationCase], float]  # in words, or as a share of the image area


MASKING_STRATEGIES: dict[Level, MaskingStrategy] = {
    "phrases": MaskingStrategy(
        build_intervention=mask_phrases,
        randomize_evidence=randomize_phrases,
        measure_size=lambda case: sum(phrase.word_count for phrase in case.phrases),
    ),
    "regions": MaskingStrategy(
        build_intervention=occlude_regions,
        randomize_evidence=lambda case, _graph: randomize_regions(case),
        measure_size=lambda case: sum(compute_area(region.box) / prod(region.size) for region in case.regions),
    ),
}
