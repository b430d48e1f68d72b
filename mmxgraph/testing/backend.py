"""In-memory implementations of `GraphBackend` and `ExplanationRepository`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
from numpy.typing import NDArray

from mmxgraph.core.errors import NotFoundError
from mmxgraph.core.graph.changes import GraphChanges
from mmxgraph.core.graph.fact_arrays import add_symmetric_facts, select_incident_facts, select_splits
from mmxgraph.core.graph.knowledge_graph import Embeddings, IntArray, KnowledgeGraph
from mmxgraph.core.graph.metadata import GraphOrigin, build_graph_metadata
from mmxgraph.core.graph.triples import Entity, Fact, Modality, Split, invert_relation
from mmxgraph.core.graph.vocabulary import LabelIndex, Vocabulary, resolve_type_name
from mmxgraph.core.types.explanation import ExplanationRecord, Verification
from mmxgraph.core.types.model import ModelRecord
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.types.settings import Selection


class InMemoryGraphBackend:
    """A `KnowledgeGraph` with its embeddings. It never changes, and its facts have no further properties."""

    can_stream = True

    def __init__(
        self,
        graph: KnowledgeGraph,
        embeddings: Mapping[Modality, Embeddings] = {},
        scaling: ScalingConfig | None = None,
    ) -> None:
        encoders = {modality: encoded.encoder for modality, encoded in embeddings.items()}
        self.metadata = replace(build_graph_metadata("memory", graph, GraphOrigin.LOADED), encoders=encoders)
        self.changes = GraphChanges()
        self.scaling = scaling or ScalingConfig()
        self.vocabulary = Vocabulary(
            LabelIndex("entity", [entity.id for entity in graph.entities], [entity.name for entity in graph.entities]),
            LabelIndex("relation", [item.id for item in graph.relations], [item.name for item in graph.relations]),
        )
        self._entities = graph.entities
        self._facts = add_symmetric_facts(graph.facts, self.metadata.undirected_relations)

        self._type_members: dict[str, list[int]] = defaultdict(list)
        for index, entity in enumerate(graph.entities):
            for type_name in entity.types:
                self._type_members[type_name].append(index)

        self._embeddings = {}
        for modality, (encoder, entity_indices, vectors) in embeddings.items():
            self._embeddings[modality] = np.zeros((len(graph.entities), encoder.dimensions), np.float32)
            self._embeddings[modality][entity_indices] = vectors

    def get_warnings(self) -> list[str]:
        return []

    def read_entities(self, indices: Sequence[int]) -> list[Entity]:
        return [self._entities[index] for index in indices]

    def resolve_type(self, name: str) -> str:
        types = sorted(self._type_members)
        return resolve_type_name(LabelIndex("type", types, types), name)

    def read_type_members(self, type_name: str | None = None) -> dict[str, list[int]]:
        return {name: members for name, members in self._type_members.items() if type_name in (None, name)}

    def read_facts(self, splits: Sequence[Split]) -> IntArray:
        return select_splits(self._facts, splits)

    def read_incident_facts(self, entities: Sequence[int]) -> IntArray:
        return select_incident_facts(self.read_facts(["train"]), entities)

    def read_query_facts(self, queries: Iterable[Sequence[int]], splits: Sequence[Split]) -> IntArray:
        facts = self.read_facts(splits)
        requested_keys = [self._encode_query(anchor, relation) for anchor, relation in queries]
        return facts[np.isin(self._encode_fact_queries(facts), requested_keys).any(axis=0)]

    def read_query_counts(self) -> IntArray:
        keys, counts = np.unique(self._encode_fact_queries(self.read_facts(["train"])), return_counts=True)
        anchors, relations = np.divmod(keys, 2 * len(self.vocabulary.relations))
        return np.stack([anchors, relations, counts], axis=1)

    def read_embeddings(self, modality: Modality, indices: Sequence[int]) -> NDArray[np.float32]:
        return self._embeddings[modality][list(indices)]

    def read_fact_properties(self, facts: Sequence[Fact]) -> list[dict[str, str]]:
        return [{} for _ in facts]

    def _encode_query[Index: (int, IntArray)](self, anchor: Index, relation: Index) -> Index:
        return anchor * 2 * len(self.vocabulary.relations) + relation

    def _encode_fact_queries(self, facts: IntArray) -> IntArray:
        """Return the keys of each fact's tail query and head query, shape `(2, num_facts)`."""
        heads, relations, tails, _ = facts.T
        reciprocals = invert_relation(relations, len(self.vocabulary.relations))
        return np.stack([self._encode_query(heads, relations), self._encode_query(tails, reciprocals)])


class InMemoryExplanationRepository:
    """Explanations in a dictionary, in the order of their creation. It stores no reviews."""

    def __init__(self, graph: InMemoryGraphBackend) -> None:
        self._vocabulary = graph.vocabulary
        self._explanations: dict[str, ExplanationRecord] = {}

    def save(self, explanation: ExplanationRecord, model: ModelRecord) -> None:
        self._explanations.setdefault(explanation.id, explanation)

    def save_models(self, models: Sequence[ModelRecord]) -> None:
        """Do nothing, since only Cypher queries read the registered models."""

    def save_verifications(self, verifications: Mapping[str, Verification]) -> None:
        for explanation_id, update in verifications.items():
            explanation = self._explanations[explanation_id]
            values = {name: value for name, value in asdict(update).items() if value is not None}
            verification = replace(explanation.verification or update, **values)
            self._explanations[explanation_id] = replace(explanation, verification=verification)

    def find_existing_ids(self, ids: Sequence[str]) -> set[str]:
        return self._explanations.keys() & ids

    def select_ids(self, selection: Selection) -> list[str]:
        if missing_ids := set(selection.ids) - self._explanations.keys():
            raise NotFoundError(f"There is no explanation '{min(missing_ids)}'.")
        entity = _resolve_id(self._vocabulary.entities, selection.entity)
        relation = _resolve_id(self._vocabulary.relations, selection.relation)
        newest_ids = [
            explanation.id
            for explanation in reversed(self._explanations.values())
            if (not selection.ids or explanation.id in selection.ids)
            and selection.model in (None, explanation.model, explanation.model_id)
            and entity in (None, explanation.head, explanation.tail)
            and relation in (None, explanation.relation)
            and selection.review is None
        ][: selection.last]
        return [id_ for id_ in dict.fromkeys(selection.ids) if id_ in newest_ids] or newest_ids

    def load(self, ids: Sequence[str]) -> list[ExplanationRecord]:
        return [self._explanations[id_] for id_ in ids if id_ in self._explanations]


def _resolve_id(labels: LabelIndex, name: str | None) -> str | None:
    return None if name is None else labels.ids[labels.resolve(name)]
