"""Word tokenization for models with their own word embeddings. Word ids are hashes, so no word is unknown."""

import zlib
from collections.abc import Sequence

import regex
import torch
from torch import Tensor

from mmxgraph.core.errors import UnsupportedOperationError

Span = tuple[int, int]  # start and end, in characters

# In scripts written without spaces, each letter with its marks counts as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTERS = rf"[\w--{_UNSPACED}]+"
WORD_PATTERN = regex.compile(
    rf"(?={_UNSPACED})\X|{_LETTERS}(?:(?:['\u2019.-]|(?<=\d),(?=\d)){_LETTERS})*", flags=regex.V1
)

PADDING_ID = 0  # also replaces a masked word
VOCABULARY_SIZE = 2**15  # including PADDING_ID
MAX_WORD_COUNT = 2_000


def hash_words(text: str, masked_spans: Sequence[Span] = ()) -> Tensor:
    """Return the word ids, shape `(max(word_count, 1),)`, with `PADDING_ID` for words that overlap `masked_spans`."""
    word_ids = [
        PADDING_ID
        if any(start < word.end() and word.start() < end for start, end in masked_spans)
        else 1 + zlib.crc32(word[0].casefold().encode()) % (VOCABULARY_SIZE - 1)
        for word in WORD_PATTERN.finditer(text)
    ]
    if len(word_ids) > MAX_WORD_COUNT:
        raise UnsupportedOperationError(
            f"The text '{text[:40]}…' has {len(word_ids):,} words, and this model type reads at most "
            f"{MAX_WORD_COUNT:,}. Shorten the text, or choose another model type."
        )
    return torch.tensor(word_ids or [PADDING_ID], dtype=torch.int32)
