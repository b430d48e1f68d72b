"""The interface through which numerical code reads a graph."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from mmxgraph.core.graph.changes import GraphChanges
from mmxgraph.core.graph.knowledge_graph import IntArray
from mmxgraph.core.graph.metadata import GraphMetadata
from mmxgraph.core.graph.triples import Entity, Fact, Modality, Split
from mmxgraph.core.graph.vocabulary import Vocabulary
from mmxgraph.core.types.scaling import ScalingConfig


class GraphBackend(Protocol):
    """Read access to one version of a graph, by entity and relation indices.

    With R relations, index `r + R` is the reciprocal of relation `r`. A fact array has the shape `(num_facts, 4)`, in
    no particular order, with the columns head, relation, tail and index in `SPLITS`. It holds both directions of the
    facts of an undirected relation.
    """

    metadata: GraphMetadata
    changes: GraphChanges  # made in the database since this version
    scaling: ScalingConfig

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def can_stream(self) -> bool:
        """Whether facts can be read per query; otherwise the caller must cache the result of `read_facts`."""

    def get_warnings(self) -> list[str]:
        """Return the conditions that limit results on this graph, such as edits since the last training."""

    def read_entities(self, indices: Sequence[int]) -> list[Entity]:
        """Return the entities in the order of `indices`."""

    def resolve_type(self, name: str) -> str:
        """Return the stored spelling of an entity type, or `ANY_TYPE`; raise `NotFoundError` for an unknown name."""

    def read_type_members(self, type_name: str | None = None) -> dict[str, list[int]]:
        """Return the entity indices of each type, or only of `type_name`, which is a stored spelling."""

    def read_facts(self, splits: Sequence[Split]) -> IntArray:
        """Return the fact array of `splits`."""

    def read_incident_facts(self, entities: Sequence[int]) -> IntArray:
        """Return the fact array of the training facts whose head or tail is in `entities`."""

    def read_query_facts(self, queries: Iterable[Sequence[int]], splits: Sequence[Split]) -> IntArray:
        """Return a fact array that has every answer in `splits` to the `(anchor, relation)` queries."""

    def read_query_counts(self) -> IntArray:
        """Return anchor, relation and answer count of each training query, shape `(num_queries, 3)`, unordered."""

    def read_embeddings(self, modality: Modality, indices: Sequence[int]) -> NDArray[np.float32]:
        """Return the shape `(len(indices), dim)`, with zeros for an entity without one. `indices` are distinct."""

    def read_fact_properties(self, facts: Sequence[Fact]) -> list[dict[str, str]]:
        """Return the further columns or relationship properties of each fact."""
