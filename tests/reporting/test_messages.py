from dataclasses import replace

import pytest

from mmxgraph import Settings
from mmxgraph.core.types.evidence import PhraseEvidence
from mmxgraph.core.types.explanation import Verification
from mmxgraph.reporting import messages
from tests.reporting.examples import NECESSARY, SUFFICIENT, WHY_NOT


@pytest.mark.parametrize(
    ("explanation", "expected_text", "is_effective"),
    [
        (NECESSARY, "Without these 2 facts, it falls from rank 1 to 7", True),
        (replace(NECESSARY, rank_without=1), "the rank does not fall", False),
        (replace(NECESSARY, facts=[]), "No fact was found that supports", False),
        (SUFFICIENT, "in the place of Ada, 1 of 2 other entities would rank Britain first", True),
        (replace(SUFFICIENT, side="head"), "in the place of Britain, 1 of 2 other entities would rank Ada", True),
        (replace(SUFFICIENT, facts=[]), "No fact was found that would carry", False),
        (WHY_NOT, "Without these 2 facts, it rises from rank 5 to 2", True),
        (replace(WHY_NOT, rank_without=5), "it does not rise", False),
        (replace(WHY_NOT, facts=[]), "No such fact was found", False),
        (replace(WHY_NOT, why_not=None), "Nothing was found", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_fact_sections_state_the_effect_in_terms_of_the_mode(explanation, expected_text, is_effective):
    effect = messages.build_fact_sections(explanation)[0].effect
    assert expected_text in effect.text
    assert effect.is_effective == is_effective


@pytest.mark.parametrize(
    ("among", "side", "expected"),
    [
        (None, "tail", ""),
        (None, "head", " among heads"),
        ("city", "head", " among city"),
        ("any", "tail", " among all entities"),
        ("any", "head", " among all entities as heads"),
    ],
)
def test_describe_candidates_names_all_but_the_default(among, side, expected):
    assert messages.describe_candidates(replace(NECESSARY, side=side, settings=Settings(among=among))) == expected


def test_describe_provenance_with_long_property_truncates_it():
    fact = replace(NECESSARY.facts[0], mirrored=True, source={"note": "x" * 121})
    assert messages.describe_provenance(fact) == f"in both directions; note: {'x' * 120}…"


def test_describe_verification_of_sufficient_facts_counts_converted_entities():
    text = messages.describe_verification(Verification(seeds=[1], together=3, carrier_ranks=[1.0, 2.5]))
    assert text.startswith("Given the facts, 1 of 2 other entities rank it first.")
    assert text.endswith("with 1 seed, with the evidence of 3 explanations changed at once.")


def test_split_description_with_long_context_elides_it_at_word_boundaries():
    description = "one two three four five KEY six seven eight nine ten"
    phrase = PhraseEvidence("ada", "KEY", start=24, end=27, relevance=1, rank_without=2)
    explanation = replace(NECESSARY, descriptions={"ada": description}, phrases=[phrase])
    segments = list(messages.split_description(explanation, "ada", 8))
    assert segments == [("… five ", None), ("KEY", phrase), (" six …", None)]


@pytest.mark.parametrize(
    ("probability", "expected"), [(None, ""), (0.0009, "<0.1%"), (0.052, "5.2%"), (0.99, "99%"), (0.991, ">99%")]
)
def test_format_probability_never_shows_certainty(probability, expected):
    assert messages.format_probability(probability) == expected
