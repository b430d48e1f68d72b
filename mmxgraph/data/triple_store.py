"""The facts as a PyG `GraphStore`, either streamed from the backend or cached in memory.

Both stores return their results in the same order, so everything computed from them is identical.
"""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property

import torch
from torch import Tensor

from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.knowledge_graph import IntArray
from mmxgraph.core.graph.triples import SPLITS, Split, Triple, TripleCodec
from mmxgraph.data.candidates import CandidateFilter
from mmxgraph.data.edges import Edges
from mmxgraph.data.pyg import EdgeAttr, GraphStore
from mmxgraph.data.queries import Answers, AnswerTable, TrainingQueries

MAX_TO_ONE_MEAN_ANSWERS = 1.2  # per query
EDGE_COUNT_BATCH_SIZE = 5_000  # entities


class TripleStore(GraphStore):  # type: ignore[misc]
    """Reads from the backend what each call needs. PyG sees one edge type per relation, with its training facts."""

    is_cached = False

    def __init__(self, graph: GraphBackend) -> None:
        super().__init__()
        self.graph = graph
        self.num_entities = len(graph.vocabulary.entities)
        self.num_relations = len(graph.vocabulary.relations)
        self.codec = TripleCodec(self.num_entities, self.num_relations)
        self.candidates = CandidateFilter(self)
        self._get_held_out_triples = cache(self._read_triples)

    @cached_property
    def training_queries(self) -> TrainingQueries:
        rows = torch.from_numpy(self.graph.read_query_counts())
        order = (rows[:, 0] * 2 * self.num_relations + rows[:, 1]).argsort()
        return TrainingQueries(*rows[order].T.contiguous())

    @cached_property
    def degrees(self) -> Tensor:
        """The number of training facts of each entity, shape `(num_entities,)`."""
        queries = self.training_queries
        return torch.zeros(self.num_entities, dtype=torch.long).index_add_(0, queries.anchors, queries.answer_counts)

    @cached_property
    def trained_relation_mask(self) -> Tensor:
        """Whether each relation has a training fact, shape `(2 * num_relations,)`."""
        return self.training_queries.relations.bincount(minlength=2 * self.num_relations) > 0

    def get_triples(self, split: Split) -> Tensor:
        """Return the sorted triples of `split`, shape `(num_triples, 3)`."""
        return self._read_triples(split) if split == "train" else self._get_held_out_triples(split)

    def get_answers(self, anchors: Tensor, relations: Tensor, splits: Sequence[Split] = SPLITS) -> Answers:
        facts = self.graph.read_query_facts(torch.stack([anchors, relations], 1).tolist(), splits)
        return self._build_table(facts).get_answers(anchors, relations, splits)

    def get_query_answers(self, anchor: int, relation: int, splits: Sequence[Split] = SPLITS) -> Tensor:
        """Return the sorted entities that answer one query."""
        return self.get_answers(torch.tensor([anchor]), torch.tensor([relation]), splits).entities

    def prefetch_answers(self, anchors: Tensor) -> AnswerTable:
        """Return a table that has the training answers to all queries of `anchors`."""
        return self._build_table(self.graph.read_incident_facts(anchors.unique().tolist()))

    def get_incident_edges(self, entities: Tensor) -> Edges:
        """Return all training facts of `entities`, directed away from them."""
        sources, query_indices = self.training_queries.find_by_anchors(entities)
        relations = self.training_queries.relations[query_indices]
        edge_queries, neighbors, _ = self.get_answers(entities[sources], relations, ["train"])
        return Edges(sources[edge_queries], relations[edge_queries], neighbors, torch.ones(len(neighbors)))

    def count_edges_to(self, entity_mask: Tensor) -> Tensor:
        """Count each entity's training facts whose other endpoint is in `entity_mask`, shape `(num_entities,)`."""
        edge_counts = torch.zeros(self.num_entities, dtype=torch.long)
        for entities in entity_mask.nonzero()[:, 0].split(EDGE_COUNT_BATCH_SIZE):
            edge_counts += self.get_incident_edges(entities).neighbors.bincount(minlength=self.num_entities)
        return edge_counts

    def get_relation_edges(self, relation: int) -> tuple[Tensor, Tensor]:
        """Return the anchors and the answers of the training facts of `relation`, sorted in that order."""
        anchors = self.training_queries.get_anchors(relation)
        answers = self.get_answers(anchors, torch.full_like(anchors, relation), ["train"])
        return anchors[answers.query_indices], answers.entities

    def is_to_one(self, relation: int) -> bool:
        """Return whether the training queries of `relation` have about one answer each."""
        answer_counts = self.training_queries.answer_counts[self.training_queries.relations == relation]
        return bool(answer_counts.sum() <= MAX_TO_ONE_MEAN_ANSWERS * len(answer_counts))

    def has_symmetric_triple(self, triple: Triple) -> bool:
        """Return whether `(tail, relation, head)` is another training fact that counts as one with `triple`."""
        return (
            self.graph.metadata.merges_symmetric_facts
            and triple.head != triple.tail
            and triple.head in self.get_query_answers(triple.tail, triple.relation, ["train"])
        )

    def add_symmetric_triples(self, triples: Iterable[Triple]) -> list[Triple]:
        """Return the sorted union of `triples` and the symmetric triples that count as one with them."""
        distinct = set(triples)
        return sorted(distinct | {triple.symmetric_triple for triple in distinct if self.has_symmetric_triple(triple)})

    def _read_triples(self, split: Split) -> Tensor:
        return self._build_table(self.graph.read_facts([split])).get_triples(split)

    def _build_table(self, facts: IntArray) -> AnswerTable:
        return AnswerTable(facts, self.num_entities, self.num_relations)

    # PyG's GraphStore interface

    def get_all_edge_attrs(self) -> list[EdgeAttr]:
        size = (self.num_entities, self.num_entities)
        return [EdgeAttr(("entity", id_, "entity"), "coo", size=size) for id_ in self.graph.vocabulary.relations.ids]

    def _get_edge_index(self, edge_attr: EdgeAttr) -> tuple[Tensor, Tensor] | None:
        relation = self.graph.vocabulary.relations.index_by_id.get(edge_attr.edge_type[1])
        if relation is None or edge_attr.layout.value != "coo":
            return None
        return self.get_relation_edges(relation)

    def _put_edge_index(self, edge_index: object, edge_attr: EdgeAttr) -> bool:
        return False  # The store is read-only.

    def _remove_edge_index(self, edge_attr: EdgeAttr) -> bool:
        return False


class CachedTripleStore(TripleStore):
    """Serves all calls from `facts`, the fact array of all splits."""

    is_cached = True

    def __init__(self, graph: GraphBackend, facts: IntArray) -> None:
        super().__init__(graph)
        self._table = self._build_table(facts)

    @cached_property
    def training_queries(self) -> TrainingQueries:
        return self._table.count_training_answers()

    def get_answers(self, anchors: Tensor, relations: Tensor, splits: Sequence[Split] = SPLITS) -> Answers:
        return self._table.get_answers(anchors, relations, splits)

    def prefetch_answers(self, anchors: Tensor) -> AnswerTable:
        return self._table

    def _read_triples(self, split: Split) -> Tensor:
        return self._table.get_triples(split)
