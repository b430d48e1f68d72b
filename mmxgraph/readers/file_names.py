"""Classification of files by name: whether a file is data, and which split or part of a data set it contains."""

import re
from collections.abc import Sequence
from pathlib import Path

from mmxgraph.core.graph.triples import Split

SPLIT_WORDS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "valid": "valid",
    "validation": "valid",
    "val": "valid",
    "dev": "valid",
    "eval": "valid",
    "holdout": "test",
    "heldout": "test",
    "test": "test",
    "testing": "test",
}
PART_WORDS = {"part", "chunk", "shard", "of", "header", "headers"}
GENERIC_WORDS = {"edges", "rels", "relationships", "triples", "facts", "links", "data", "graph", "set", "split"}

WORD = re.compile(r"(?i:train|valid|dev|test)(?=set|data|triples|edges|facts)|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
EXTENSIONS = re.compile(r"(?:\.(?!(?:train|valid|val|dev|test|part)\b)[a-z]\w*)+$", re.IGNORECASE)
NON_DATA_NAME = re.compile(
    r"\..*|~\$.*|.*~|__\w+|thumbs\.db|desktop\.ini|makefile|dockerfile|requirements\.txt"
    r"|(?:.*[-_.])?(?:read_?me|(?-i:LICEN[CS]E))(?:[-_.](?!.*\b(?:csv|tsv|nt|ttl|parquet)\b).*)?"
    r"|(?:licen[cs]e|copying|notices?|citation|changelog|(?-i:AUTHORS))(?:\.(?:txt|cff))?"
    r"|.*\.(?:md|rst|pdf|html?|bib|py|pyc|ipynb|r|sh|bat|toml|lock|log|md5|sha256)",
    re.IGNORECASE,
)


def is_data_file_name(name: str) -> bool:
    """Return False for hidden files, documentation, licenses, scripts and recipes."""
    return not NON_DATA_NAME.fullmatch(name)


def strip_extensions(path: Path) -> str:
    """Return the file name up to its first dot."""
    return path.name.partition(".")[0]


def infer_split(path: Path) -> Split | None:
    """Return the split that the file name mentions, or None if it mentions none or several."""
    splits = {SPLIT_WORDS[word] for word in _tokenize_name(path) if word in SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None


def get_base_words(path: Path) -> list[str]:
    """Return the words of the file name that all splits and parts of one table share."""
    words = _tokenize_name(path)
    return [word for word in words if not (word in SPLIT_WORDS or word in PART_WORDS or word.isdecimal())]


def group_by_split(files: Sequence[Path]) -> dict[Split, list[Path]]:
    """Assign the files that one pattern matched to splits.

    A split word can also describe the content, as in `lab_test_edges.tsv`. It sets the split only if another file is
    named `train` or has the same name without the word, or if the rest of the name is generic. If no file is left for
    training, all files are training data.
    """
    inferred_splits = {file: infer_split(file) for file in files}
    training_names = [get_base_words(file) for file, split in inferred_splits.items() if split in (None, "train")]
    has_train_file = "train" in inferred_splits.values()
    groups: dict[Split, list[Path]] = {}
    for file, split in inferred_splits.items():
        words = get_base_words(file)
        is_split = has_train_file or words in training_names or GENERIC_WORDS.issuperset(words)
        groups.setdefault(split if split and is_split else "train", []).append(file)
    return groups if "train" in groups or not groups else {"train": list(files)}


def is_split_or_part(sibling: Path, file: Path) -> bool:
    """Return whether `sibling` is named like another split or part of the table in `file`."""
    if _tokenize_name(sibling) == _tokenize_name(file):
        return False
    words = get_base_words(sibling)
    return words == get_base_words(file) or (infer_split(sibling) is not None and GENERIC_WORDS.issuperset(words))


def _tokenize_name(path: Path) -> list[str]:
    """Return the lower-case words and numbers of the file name, without its extensions."""
    return [word.casefold() for word in WORD.findall(EXTENSIONS.sub("", path.name))]
