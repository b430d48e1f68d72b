"""Validating the arguments of the public methods, and resolving their names to indices."""

import os
from collections.abc import Iterable, Sequence
from numbers import Integral
from pathlib import Path

from mmxgraph.core.errors import InvalidArgumentError, NotFoundError, collect_errors
from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.metadata import GraphMetadata
from mmxgraph.core.graph.triples import MODALITIES, SPLITS, Modality, Split, Triple, invert_relation
from mmxgraph.core.graph.vocabulary import Vocabulary
from mmxgraph.core.types.model import MAX_SEED
from mmxgraph.core.types.prediction import NewEntity, Query

TripleSource = Iterable[tuple[str, str, str]] | str | os.PathLike[str]  # ids or names, or the path of a file of them

MAX_REPORT_EXPLANATIONS = 10_000


def check_count(name: str, value: int) -> None:
    if not isinstance(value, Integral) or value < 1:
        raise InvalidArgumentError(f"The value of {name} must be an integer of at least 1, not {value!r}.")


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or not 0 <= seed <= MAX_SEED:
        raise InvalidArgumentError(f"The seed must be an integer between 0 and {MAX_SEED:,}, not {seed!r}.")


def check_split(split: Split) -> None:
    if split not in SPLITS:
        raise InvalidArgumentError(f"There is no split '{split}'. Choose one of: {', '.join(SPLITS)}.")


def check_report_size(explanation_count: int) -> None:
    if not explanation_count:
        raise NotFoundError(
            "There is no such explanation to report.", hint="See `mmxgraph explanations list`, or run `explain`."
        )
    if explanation_count > MAX_REPORT_EXPLANATIONS:
        raise InvalidArgumentError(
            f"A report holds at most {MAX_REPORT_EXPLANATIONS:,} explanations, not {explanation_count:,}.",
            hint="Select fewer, such as with --last, --name or --relation.",
        )


def resolve_modalities(metadata: GraphMetadata, requested: Sequence[str] | None) -> list[Modality]:
    """Return the `requested` modalities, or all that the graph has, in the order of `MODALITIES`."""
    available = [modality for modality in MODALITIES if modality == "structure" or modality in metadata.encoders]
    if requested is None:
        return available
    if not requested or not set(requested) <= set(available):
        raise InvalidArgumentError(
            f"The modalities must be some of those this graph has ({', '.join(available)}), "
            f"not '{','.join(requested)}'."
        )
    return [modality for modality in available if modality in requested]


def resolve_query(
    graph: GraphBackend,
    head: str | NewEntity,
    relation: str,
    tail: str | NewEntity,
    *,
    among: str | None,
    new: bool = False,
) -> Query:
    """Build the query for the head if that is "?", and otherwise for the tail. A `NewEntity` gets the anchor 0."""
    if head == tail == "?":
        raise InvalidArgumentError("Only one of head and tail can be '?'. Pass HEAD RELATION, or '?' RELATION TAIL.")
    vocabulary = graph.vocabulary
    anchor = tail if head == "?" else head
    anchor_index = 0 if isinstance(anchor, NewEntity) else vocabulary.entities.resolve(anchor)
    relation_index = vocabulary.relations.resolve(relation)
    if head == "?":
        relation_index = invert_relation(relation_index, len(vocabulary.relations))
    return Query(anchor_index, relation_index, among=among and graph.resolve_type(among), new=new)


def resolve_triples(vocabulary: Vocabulary, source: TripleSource, errors: list[str] | None = None) -> list[Triple]:
    """Resolve the triples of `source`. If `errors` is a list, append each invalid triple's error, and skip it."""
    if isinstance(source, str | os.PathLike):
        from mmxgraph.readers.dataset import read_triples

        return read_triples(Path(source), vocabulary, errors)
    triples = []
    for labels in source:
        with collect_errors(errors):
            triples.append(vocabulary.resolve(*labels))
    return triples
