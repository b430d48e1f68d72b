"""The parts of an explanation. Entities and relations are ids, and all field names are public JSON keys."""

from dataclasses import dataclass, field

Box = tuple[int, int, int, int]  # left, top, right, bottom


@dataclass(frozen=True)
class Link:
    """A triple of ids; the base of the records that describe one."""

    head: str
    relation: str
    tail: str


@dataclass(frozen=True)
class FactEvidence(Link):
    """A training fact that explains the prediction."""

    relevance: float  # the effect of this fact alone on the log-odds, signed according to the mode
    rank_without: float  # the prediction's rank with only this fact removed
    mirrored: bool = False  # whether (tail, relation, head) is a fact too, and was removed with this one
    source: dict[str, str] = field(default_factory=dict, hash=False)  # its further columns or properties


@dataclass(frozen=True)
class Addition(Link):
    """A fact that the graph lacks, and that would improve the prediction's rank."""

    relevance: float  # the increase in the prediction's log-odds with only this fact added
    rank_with: float


@dataclass(frozen=True)
class AttendedFact(Link):
    """A fact with its weight in a graph attention layer."""

    entity: str  # the endpoint that attends to the fact
    weight: float  # the fact's share of that endpoint's attention


@dataclass(frozen=True)
class Gate:
    """The mixture of structure and text in an entity's embedding."""

    entity: str
    structure: float  # the mean share of structure; the remainder is text


@dataclass(frozen=True)
class PathEvidence:
    """Training facts that lead from the head to the tail, and the rule of which they are an instance."""

    facts: list[Link]
    rule: str
    groundings: int  # instances of the rule's body in the training graph
    support: int  # groundings whose endpoints are also connected by the predicted relation
    exact: bool  # otherwise both counts are estimated from a sample


@dataclass(frozen=True)
class ConversionEntity:
    """An entity to which the explaining facts are added, and the target's rank for it before and after."""

    entity: str
    rank: float
    rank_with: float


@dataclass(frozen=True)
class WhyNot:
    """The reasons why the top-ranked entity, `winner`, outranks the target."""

    winner: str
    winner_score: float
    favouring: list[FactEvidence]  # the facts that support the winner
    rank_without_favouring: float
    additions: list[Addition]
    rank_with_additions: float


@dataclass(frozen=True)
class PhraseEvidence:
    """A span of an entity's description."""

    entity: str
    text: str
    start: int  # in characters of the stored description
    end: int
    relevance: float  # the decrease in the prediction's log-odds with only this phrase masked
    rank_without: float


@dataclass(frozen=True)
class ImageEvidence:
    """One of an entity's images."""

    entity: str
    image: str  # relative to the explanation's `picture_folder`
    relevance: float  # the decrease in the prediction's log-odds with only this evidence removed
    rank_without: float


@dataclass(frozen=True)
class RegionEvidence(ImageEvidence):
    """A rectangle in one of an entity's images."""

    box: Box  # in pixels, after the EXIF orientation is applied
    size: tuple[int, int]  # the image's width and height


@dataclass(frozen=True)
class Competitor:
    """A high-scoring candidate that is ranked against the target."""

    entity: str
    score: float
    score_without: float  # with all the explanation's facts removed
