"""An explanation with its verification and review. All field names are public JSON keys."""

from dataclasses import asdict, dataclass
from typing import Any

from mmxgraph.core.graph.triples import Fact, Modality, Split
from mmxgraph.core.types.evidence import (
    AttendedFact,
    Competitor,
    ConversionEntity,
    FactEvidence,
    Gate,
    ImageEvidence,
    Link,
    PathEvidence,
    PhraseEvidence,
    RegionEvidence,
    WhyNot,
)
from mmxgraph.core.types.settings import METHOD_VERSION, Method, Mode, ReviewStatus, Settings, Side


@dataclass(frozen=True)
class Verification:
    """Mean strict ranks after retraining without each level's evidence; None for a level that was not verified."""

    seeds: list[int]
    together: int  # the number of explanations whose evidence was removed in the same retraining
    control_rank: float | None = None  # with nothing removed
    rank: float | None = None  # without the facts
    rank_phrases: float | None = None
    rank_regions: float | None = None
    carrier_ranks: list[float] | None = None  # for each conversion entity


@dataclass(frozen=True)
class Review(Link):
    """An analyst's assessment of a predicted triple, independent of any model."""

    status: ReviewStatus
    note: str
    reviewed: str  # ISO 8601, in UTC


@dataclass(frozen=True)
class ExplanationRecord:
    """A prediction and the evidence for it at each requested level."""

    id: str
    head: str
    relation: str
    tail: str
    score: float
    rank: float  # filtered; tied scores get their mean rank
    known: Split | None  # the split that contains this triple, if any
    model: str
    modalities: dict[Modality, float] | None  # shares that sum to 1; None if that level was not requested
    contributions: dict[Modality, float] | None  # signed Shapley values
    rival_contributions: dict[Modality, float]  # of the modalities that neither endpoint has
    model_modalities: dict[Modality, float]
    facts: list[FactEvidence]
    phrases: list[PhraseEvidence]
    rank_without: float  # with all `facts` removed
    score_without: float
    decisive: bool
    rank_without_phrases: float
    score_without_phrases: float
    notes: list[str]
    names: dict[str, str]  # by id, of all entities that the explanation mentions
    relation_names: dict[str, str]
    descriptions: dict[str, str]  # of the entities with phrases
    settings: Settings
    seconds: float
    method: Method
    mode: Mode
    side: Side
    paths: list[PathEvidence]
    carriers: list[ConversionEntity]  # in the mode "sufficient"
    why_not: WhyNot | None  # in the mode "why-not", unless the triple ranks first
    probability: float | None  # that the target is the query's missing answer
    gates: list[Gate]  # if the model has gates
    attention: list[AttendedFact]
    model_id: str
    rivals: list[Competitor]  # the highest score first
    rank_curve: list[float]  # element k is the rank with the first k facts removed
    lead_curve: list[float]  # likewise, the margin of the score over the best competitor's
    pictures: list[ImageEvidence]
    regions: list[RegionEvidence]
    rank_without_regions: float
    score_without_regions: float
    picture_folder: str
    method_version: int = METHOD_VERSION

    # Set only when the explanation is read from storage.
    verification: Verification | None = None
    review: Review | None = None
    stale: bool = False  # whether the graph has changed since the explanation was computed

    @property
    def name(self) -> str:
        return " ".join(self.wording(self))

    @property
    def prediction_and_facts(self) -> list[Link]:
        return [Link(self.head, self.relation, self.tail), *self.facts]

    @property
    def cited_facts(self) -> list[Link]:
        """All facts of the graph that appear as evidence at any level."""
        path_facts = [fact for path in self.paths for fact in path.facts]
        winner_facts = self.why_not.favouring if self.why_not else []
        return [*self.facts, *path_facts, *self.attention, *winner_facts]

    def wording(self, triple: ExplanationRecord | Link) -> Fact:
        """Return the prediction, or one of its facts, with names in place of ids."""
        return Fact(self.names[triple.head], self.relation_names[triple.relation], self.names[triple.tail])

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"name": self.name}
