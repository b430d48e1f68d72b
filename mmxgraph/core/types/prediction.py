"""The inputs and results of `predict` and `what_if`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Query(NamedTuple):
    """A request to rank the targets of `(anchor, relation, ?)`, in indices. A reciprocal relation ranks heads."""

    anchor: int
    relation: int
    among: str | None = None  # the type of the candidates, or ANY_TYPE; None infers them from training facts
    new: bool = False  # whether known answers are excluded


@dataclass(frozen=True)
class NewEntity:
    """An entity that is not in the graph. Each of its `facts` has its `name` as the head or the tail."""

    name: str
    description: str | None = None
    pictures: Sequence[str | os.PathLike[str]] = ()
    facts: Sequence[tuple[str, str, str]] = ()


@dataclass(frozen=True)
class Prediction:
    """One entry of a ranked list of answers."""

    head: str
    relation: str
    tail: str
    score: float
    rank: int  # the position in the list, from 1
    known: bool  # whether the triple is a fact of any split
    filtered_rank: float  # among the candidates that are not known; explanations report this rank
    head_name: str
    relation_name: str
    tail_name: str
    probability: float | None  # that it is the query's missing answer; None if the model is not calibrated for it


@dataclass(frozen=True)
class ChangedPrediction(Prediction):
    """A prediction as estimated after hypothetical edits, with its values before them."""

    score_before: float
    rank_before: int
    filtered_rank_before: float
