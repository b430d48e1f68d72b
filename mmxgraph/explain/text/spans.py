"""The spans of a description that can be masked: words, and short runs of words."""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import NamedTuple

from mmxgraph.core.utils.tokenization import WORD_PATTERN, Span

MAX_PHRASE_WORDS = 4


class Phrase(NamedTuple):
    """A span of one entity's description, in characters."""

    entity: int
    start: int
    end: int
    word_count: int

    @property
    def size(self) -> int:
        return self.word_count

    def compute_iou(self, other: Phrase) -> float:
        intersection = min(self.end, other.end) - max(self.start, other.start)
        if self.entity != other.entity or intersection <= 0:
            return 0.0
        return intersection / (max(self.end, other.end) - min(self.start, other.start))

    def get_span_after(self, prefix: str) -> Span:
        """Return the span in the text `prefix + description`."""
        return self.start + len(prefix), self.end + len(prefix)


def sum_token_effects(entity: int, description: str, token_effects: Mapping[int, float]) -> dict[Phrase, float]:
    """Return each word and each run that crosses no punctuation, with the sum of its tokens' effects.

    In a script without spaces, the letters of one token form one word, since they can only be masked together.

    Args:
        token_effects: By the end offset of each token in `description`.
    """
    cumulative_effects = list(accumulate(token_effects.get(offset, 0.0) for offset in range(len(description) + 1)))
    starts: list[int] = []
    ends: list[int] = []
    for match in WORD_PATTERN.finditer(description):
        if ends and ends[-1] == match.start() and match.start() not in token_effects:  # inside a token
            ends[-1] = match.end()
        else:
            starts.append(match.start())
            ends.append(match.end())
    effects = {}
    for first, start in enumerate(starts):
        for last in range(first, min(first + MAX_PHRASE_WORDS, len(starts))):
            if last > first and not _is_adjacent(description, ends[last - 1], starts[last]):
                break
            phrase = Phrase(entity, start, ends[last], last - first + 1)
            effects[phrase] = cumulative_effects[phrase.end] - cumulative_effects[phrase.start]
    return effects


def merge_adjacent_phrases(phrases: Iterable[Phrase], descriptions: Mapping[int, str]) -> list[Phrase]:
    """Sort `phrases` by position, and join those that only spaces separate."""
    merged: list[Phrase] = []
    for phrase in sorted(phrases):
        last = merged[-1] if merged else None
        if last and last.entity == phrase.entity and _is_adjacent(descriptions[phrase.entity], last.end, phrase.start):
            merged[-1] = last._replace(end=phrase.end, word_count=last.word_count + phrase.word_count)
        else:
            merged.append(phrase)
    return merged


def _is_adjacent(description: str, previous_end: int, next_start: int) -> bool:
    return not description[previous_end:next_start].strip(" ")
