from itertools import combinations

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from mmxgraph import Settings
from mmxgraph.core.utils.tokenization import WORD_PATTERN
from mmxgraph.explain.nms import rank_segments, select_non_overlapping
from mmxgraph.explain.text.spans import Phrase, merge_adjacent_phrases, sum_token_effects
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from mmxgraph.testing.workspace import InMemoryWorkspace

PHRASES = Settings(levels=("phrases",))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("O'Neil's well-known 1,000 U.S. cafés.", ["O'Neil's", "well-known", "1,000", "U.S", "cafés"]),
        ("cafe\u0301 (नमस्ते)", ["cafe\u0301", "नमस्ते"]),
        ("東京 is 🗼", ["東", "京", "is"]),
    ],
)
def test_word_pattern_keeps_inner_punctuation_and_combining_marks(text, expected):
    assert WORD_PATTERN.findall(text) == expected


@given(st.text("ab é東.,-", max_size=30), st.integers(0, 6))
def test_selected_phrases_are_disjoint_and_end_at_word_boundaries(text, max_count):
    effects = sum_token_effects(0, text, {end: ord(character) % 5 for end, character in enumerate(text, 1)})
    selected = select_non_overlapping(rank_segments(effects), max_count)
    words = list(WORD_PATTERN.finditer(text))
    assert len(selected) <= max_count
    assert all(first.end <= second.start for first, second in combinations(sorted(selected), 2))
    for phrase in selected + merge_adjacent_phrases(selected, {0: text}):
        assert phrase.start in {word.start() for word in words}
        assert phrase.end in {word.end() for word in words}


@pytest.mark.parametrize(("run_effect", "is_run_first"), [(1.9, False), (2.1, True)])
def test_rank_segments_needs_twice_the_effect_for_four_words(run_effect, is_run_first):
    word = Phrase(0, 0, 1, word_count=1)
    run = Phrase(0, 0, 7, word_count=4)
    assert rank_segments({word: 1.0, run: run_effect}) == ([run, word] if is_run_first else [word, run])


def test_sum_token_effects_never_splits_a_token():
    effects = sum_token_effects(0, "谈论小提琴。", {2: 1.0, 5: 4.0, 6: 0.0})
    assert effects == {Phrase(0, 0, 2, 1): 1, Phrase(0, 0, 5, 2): 5, Phrase(0, 2, 5, 1): 4}


def test_merge_adjacent_phrases_stops_at_punctuation():
    description = "South America, Peru"
    words = [Phrase(0, *match.span(), 1) for match in WORD_PATTERN.finditer(description)]
    assert merge_adjacent_phrases(words, {0: description}) == [Phrase(0, 0, 13, 2), Phrase(0, 15, 19, 1)]


def test_explain_when_text_is_causal_finds_the_planted_word(text_workspace):
    workspace, ground_truth = text_workspace
    for explanation in workspace.explain_many(ground_truth.test_facts[:12], settings=PHRASES):
        best, *others = explanation.phrases
        assert ground_truth.keywords[explanation.head] in best.text.split()
        assert all(best.relevance >= other.relevance > 0 for other in others)
        for phrase in explanation.phrases:
            assert explanation.descriptions[phrase.entity][phrase.start : phrase.end] == phrase.text


def test_mmexplainer_finds_the_planted_word_in_the_head(text_workspace):
    workspace, ground_truth = text_workspace
    settings = Settings(levels=("phrases",), method="mmexplainer", phrases=1)
    person, relation, guild = ground_truth.test_facts[0]
    (phrase,) = workspace.explain(person, relation, guild, settings=settings).phrases
    assert (phrase.entity, phrase.text) == (person, ground_truth.keywords[person])


@pytest.mark.parametrize("settings", [{"phrases": 0}, {"method": "mmexplainer", "side": "head"}], ids=str)
def test_explain_without_a_word_to_mask_returns_no_phrases(text_workspace, settings):
    workspace, ground_truth = text_workspace
    explanation = workspace.explain(*ground_truth.test_facts[0], settings=Settings(levels=("phrases",), **settings))
    assert explanation.phrases == []
    assert explanation.score_without_phrases == explanation.score


def test_phrases_in_other_scripts_have_exact_offsets_and_split_no_word(tmp_path):
    texts = [
        "🌋 火山が多い島国です。",
        "Übergrößenträger spielt Geige",
        "ดนตรีไทยเป็นที่นิยม",
        "कृषि प्रधान देश है",
        "𠮷野家在东京",
    ]
    facts = generate_ring_facts()
    descriptions = [(f"n{index}", f"{texts[index % 5]} {texts[index // 6]}") for index in range(30)]
    write_rows(tmp_path / "data" / "train.tsv", facts)
    write_rows(tmp_path / "data" / "entity2textlong.txt", descriptions)
    workspace = InMemoryWorkspace.from_files(tmp_path / "workspace", tmp_path / "data")
    workspace.train(modalities=["text"], epochs=10, rank=16)
    phrases = [
        (phrase, explanation.descriptions[phrase.entity])
        for explanation in workspace.explain_many(facts[:15:2], settings=PHRASES)
        for phrase in explanation.phrases
    ]
    assert len(phrases) > 10
    for phrase, description in phrases:
        assert description[phrase.start : phrase.end] == phrase.text
        assert not regex.match(r"\p{M}", description[phrase.end :])
        assert not regex.search(r"[\p{Latin}\p{Devanagari}]{2}", description[phrase.end - 1 : phrase.end + 1])
