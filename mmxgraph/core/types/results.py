"""The results of `Workspace` methods, except predictions and explanations. All field names are public JSON keys."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from mmxgraph.core.graph.triples import Modality, Split
from mmxgraph.core.types.model import Metrics, ModelRecord

Health = Literal["ok", "note", "problem"]


@dataclass(frozen=True)
class LabelMapping:
    """The properties from which the nodes of one label are read."""

    label: str
    nodes: int
    key: str
    name: str | None
    text: str | None
    picture: str | None


@dataclass(frozen=True)
class Attachment:
    """The mapping from a user's database to the graph."""

    labels: list[LabelMapping]
    relationships: list[str]
    read_only: bool
    additions: list[str]  # what mmxgraph adds to the user's database
    fact_properties: list[str] = field(default_factory=list)  # the only relationship properties that are read


@dataclass(frozen=True)
class Info:
    """A summary of the workspace's graph, models and explanations."""

    entities: int = 0
    relations: int = 0
    facts: int = 0
    splits: dict[Split, int] = field(default_factory=dict)
    descriptions: int = 0  # the number of entities with a description
    images: int = 0  # the number of entities with an image
    encoders: dict[str, str] = field(default_factory=dict)
    explanations: int = 0
    reviews: int = 0
    models: list[ModelRecord] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    origin: str | None = None  # "loaded", "attached", or "copied" in read-only mode
    layout: str = ""  # the recipe that read the files
    sample: str = ""  # one fact, with names in place of ids
    embedded: dict[Modality, int] = field(default_factory=dict)  # the number of entities with an embedding
    precomputed: list[Modality] = field(default_factory=list)
    encoded: dict[Modality, int] = field(default_factory=dict, compare=False)  # embeddings computed by this command
    attachment: Attachment | None = None  # only from `attach`
    columns: dict[str, dict[str, str]] = field(default_factory=dict)  # fact file name -> role -> column name
    twin_shares: dict[Split, float] = field(default_factory=dict)  # the share of facts with a twin in training
    changes: list[str] = field(default_factory=list)  # made in Neo4j since the last load, attach or training

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Evaluation:
    """A model's ranking metrics on one split."""

    model: ModelRecord
    split: Split
    metrics: Metrics
    seconds: float
    relation: str | None = None
    among: str | None = None
    twin_share: float | None = None  # the share of the split's facts with a twin in training
    warnings: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return asdict(self.metrics) | {
            "relation": self.relation,
            "among": self.among,
            "twin_share": self.twin_share,
            "warnings": self.warnings,
            "seconds": self.seconds,
            "split": self.split,
            "name": self.model.name,
            "id": self.model.id,
            "model_modalities": self.model.model_modalities,
            "best_epochs": self.model.best_epochs,
            "origin": self.model.origin and asdict(self.model.origin),
        }


@dataclass(frozen=True)
class ServerStatus:
    """The state and address of the Neo4j server."""

    running: bool
    managed: bool  # false if NEO4J_URI names the server
    uri: str | None = None
    browser_url: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)  # only on request

    def to_json(self) -> dict[str, Any]:
        return _omit_empty_password(asdict(self))


@dataclass(frozen=True)
class Match:
    """An entity in the results of `search`."""

    id: str
    name: str
    types: list[str]
    description: str | None
    by: str  # "name" or "meaning"
    similarity: float | None  # the cosine similarity of the text embeddings, for a match by meaning


@dataclass(frozen=True)
class StoredModel:
    """A model and its status in the workspace."""

    record: ModelRecord
    explanations: int
    default: bool  # whether commands use this model if no name is passed
    superseded: bool  # whether its name now selects a newer model
    usable: bool  # false if it was trained on another graph, or with other encoders

    def to_json(self) -> dict[str, Any]:
        values = asdict(self)
        return {**values.pop("record"), **values}


@dataclass(frozen=True)
class BrowserLink:
    """A URL that shows an explanation in Neo4j Browser."""

    explanation: str  # the explanation's id
    prediction: str
    url: str
    query: str
    managed: bool
    username: str
    style: str  # the path of the style sheet, which a managed server applies automatically
    password: str | None = field(default=None, repr=False)  # only on request

    def to_json(self) -> dict[str, Any]:
        return _omit_empty_password(asdict(self))


@dataclass(frozen=True)
class Check:
    """The result of one diagnostic of `doctor`."""

    name: str
    health: Health
    detail: str


@dataclass(frozen=True)
class Backup:
    """An archive that `backup` has written."""

    path: str
    bytes: int
    with_database: bool  # false if NEO4J_URI names the server


def _omit_empty_password(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key != "password" or value}
