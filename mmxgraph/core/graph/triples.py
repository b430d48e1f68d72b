"""Entities, relations and triples."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)

Modality = Literal["structure", "text", "image"]
MODALITIES: tuple[Modality, ...] = get_args(Modality)

ANY_TYPE = "any"  # the value of `among` that removes all constraints on candidates


@dataclass(frozen=True)
class Entity:
    id: str
    name: str
    description: str | None = None
    types: tuple[str, ...] = ()
    images: tuple[str, ...] = ()  # paths relative to the graph's image directory

    @property
    def text_prefix(self) -> str:
        """The part of `text` before the description. A name that only repeats the id is omitted."""
        if self.name == self.id:
            return ""
        return f"{self.name}: " if self.description else self.name

    @property
    def text(self) -> str:
        """The input of the text encoder."""
        return self.text_prefix + (self.description or "")

    def has_modality(self, modality: Modality) -> bool:
        """Return whether the entity has an input for the encoder of `modality`. Structure needs none."""
        if modality == "structure":
            return True
        return bool(self.text if modality == "text" else self.images)


@dataclass(frozen=True)
class Relation:
    id: str
    name: str
    undirected: bool = False  # each of its facts is stored once, and represents both directions


class Fact(NamedTuple):
    """A triple of ids."""

    head: str
    relation: str
    tail: str


class Triple(NamedTuple):
    """A triple of indices."""

    head: int
    relation: int
    tail: int

    @property
    def symmetric_triple(self) -> Triple:
        return Triple(self.tail, self.relation, self.head)

    def invert(self, num_relations: int) -> Triple:
        """Return the same fact as (tail, reciprocal relation, head)."""
        return Triple(self.tail, invert_relation(self.relation, num_relations), self.head)

    def to_forward(self, num_relations: int) -> Triple:
        """Return the same fact in the direction in which the graph stores it."""
        return self if self.relation < num_relations else self.invert(num_relations)


class TripleCodec(NamedTuple):
    """Encodes a triple as one integer key, which is much faster to sort, hash and look up. Also accepts arrays."""

    num_entities: int
    num_relations: int

    def encode(self, head: Any, relation: Any, tail: Any) -> Any:
        return (head * self.num_relations + relation) * self.num_entities + tail

    def decode(self, key: Any) -> tuple[Any, Any, Any]:
        query_key = key // self.num_entities
        return query_key // self.num_relations, query_key % self.num_relations, key % self.num_entities


def invert_relation[Index](relation: Index, num_relations: int) -> Index:
    """Map `r` to its reciprocal `r + num_relations`, and back. `relation` is an integer, an array or a tensor."""
    return (relation + num_relations) % (2 * num_relations)  # type: ignore[operator, return-value]
