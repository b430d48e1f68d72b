"""The description of a stored graph: its owner, origin, state, sizes and encoders."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.knowledge_graph import KnowledgeGraph, SplitConfig
from mmxgraph.core.graph.triples import SPLITS, Modality, Split
from mmxgraph.core.graph.validation import find_data_warnings

GRAPH_FORMAT = 3
SUPPLIED_SPLIT = "supplied"

# An interrupted "loading" restarts. The next three states change a stored graph in place, and can be resumed.
GraphState = Literal["loading", "updating", "replacing", "synchronizing", "ready"]


class GraphOrigin(StrEnum):
    """How a graph entered the workspace. The values are stored."""

    LOADED = "loaded"  # from files
    ATTACHED = "attached"  # in place
    COPIED = "copied"  # from a database that is attached read-only

    @property
    def has_source_database(self) -> bool:
        """Whether the entity nodes are proxies for the nodes of the user's database."""
        return self is not GraphOrigin.LOADED

    @property
    def is_editable(self) -> bool:
        """Whether the user edits the entity nodes and their facts directly, in Cypher."""
        return self is GraphOrigin.LOADED

    @property
    def shares_database(self) -> bool:
        """Whether mmxgraph's nodes are stored beside the user's, with prefixed property keys and no further labels."""
        return self is GraphOrigin.ATTACHED

    @property
    def is_copy(self) -> bool:
        """Whether the source database is separate from the one that stores the graph."""
        return self is GraphOrigin.COPIED

    @property
    def stores_facts(self) -> bool:
        """Whether the facts are stored as relationships between the entity nodes."""
        return not self.shares_database


@dataclass(frozen=True, kw_only=True)
class GraphMetadata:
    workspace_id: str  # of the workspace that owns the database
    fingerprint: str
    state: GraphState
    origin: GraphOrigin = GraphOrigin.LOADED
    format_version: int = GRAPH_FORMAT

    # Contents
    num_entities: int = 0
    num_facts: int = 0
    split_sizes: list[int] = field(default_factory=list)
    split_settings: str = ""  # from `format_split_settings`; empty if unknown
    twin_counts: list[int] = field(default_factory=list)  # per split: the facts with a twin in training
    undirected_relations: list[int] = field(default_factory=list)
    merges_symmetric_facts: bool = False  # whether (h, r, t) and (t, r, h) always share a split, and count as one fact
    has_fact_properties: bool = False
    visible_fact_properties: list[str] = field(default_factory=list)  # of an attached graph: the keys that may be shown
    encoders: dict[Modality, EncoderSpec] = field(default_factory=dict)  # only of completely stored embeddings
    image_directory: str = ""

    # Reading
    layout: str = ""
    columns: dict[str, dict[str, str]] = field(default_factory=dict)  # fact file name -> role -> column name
    sample_fact: str = ""
    warnings: list[str] = field(default_factory=list)

    # Change detection
    source_fingerprint: str = ""  # of the loaded files; edits in Cypher do not alter it
    pending_fingerprint: str = ""  # of the graph that an unfinished update writes
    snapshot_digest: str = ""
    embedding_checksum: int = 0
    property_checksums: dict[str, int] = field(default_factory=dict)  # per fact property of the loaded files
    edits: list[str] = field(default_factory=list)  # made in Cypher since the files were loaded
    is_marked_changed: bool = field(default=False, compare=False)  # whether the last check found edits
    write_count: int = field(default=0, compare=False)  # mmxgraph's write transactions

    def get_twin_share(self, split: Split) -> float | None:
        """Return the share of the facts of `split` that have a twin in training, or None if it is undefined."""
        index = SPLITS.index(split)
        if not self.twin_counts or not self.split_sizes[index]:
            return None
        return self.twin_counts[index] / self.split_sizes[index]


def format_split_settings(config: SplitConfig | None) -> str:
    """Return the stored form of the seed and held-out relations; None stands for splits that the data supplied."""
    return json.dumps([config.seed, sorted(config.hold_out)]) if config else SUPPLIED_SPLIT


def build_graph_metadata(
    workspace_id: str, graph: KnowledgeGraph, origin: GraphOrigin, previous: GraphMetadata | None = None
) -> GraphMetadata:
    """Describe `graph`, keeping the encoders of `previous` for which it still has input."""
    encoders = {
        modality: spec
        for modality, spec in (previous.encoders if previous else {}).items()
        if spec.is_precomputed or any(entity.has_modality(modality) for entity in graph.entities)
    }
    if previous and previous.fingerprint == graph.fingerprint:
        merges_symmetric_facts = previous.merges_symmetric_facts  # keeps stored explanations reproducible
    else:
        merges_symmetric_facts = not graph.cross_split_symmetric_count
    return GraphMetadata(
        workspace_id=workspace_id,
        fingerprint=graph.fingerprint,
        state="ready",
        origin=origin,
        num_entities=len(graph.entities),
        num_facts=len(graph.facts),
        split_sizes=graph.split_sizes,
        split_settings=format_split_settings(graph.split_config),
        twin_counts=graph.twin_counts,
        undirected_relations=[index for index, relation in enumerate(graph.relations) if relation.undirected],
        merges_symmetric_facts=merges_symmetric_facts,
        has_fact_properties=bool(graph.fact_properties),
        encoders=encoders,
        image_directory=str(graph.image_directory),
        layout=graph.layout,
        columns=graph.columns,
        sample_fact=graph.sample_fact,
        warnings=[*graph.warnings, *find_data_warnings(graph)],
    )
