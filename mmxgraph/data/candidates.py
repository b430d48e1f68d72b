"""The candidate answers of a query. Every list, rank and sample that restricts its candidates uses `get_mask`."""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.triples import ANY_TYPE, Split, Triple, invert_relation
from mmxgraph.data.entity_types import TypeIndex
from mmxgraph.data.queries import Answers, TrainingQueries

MASK_CACHE_BYTES = 2**28  # A mask takes one byte per entity.


class CandidateRule(NamedTuple):
    type_name: str | None = None  # in its stored spelling
    # Whether training facts restrict the candidates: self-loops always, and types unless `type_name` is set.
    is_constrained: bool = True

    @staticmethod
    def from_among(among: str | None) -> CandidateRule:
        return ALL_ENTITIES if among == ANY_TYPE else CandidateRule(among)

    def without_type(self) -> CandidateRule:
        """Return the rule for queries other than the one whose answer type the user selected."""
        return self._replace(type_name=None)


DEFAULT_RULE = CandidateRule()
ALL_ENTITIES = CandidateRule(is_constrained=False)


class AnswerSource(Protocol):
    """The part of `TripleStore` from which candidates are inferred."""

    graph: GraphBackend
    num_entities: int
    num_relations: int

    @property
    def training_queries(self) -> TrainingQueries: ...

    def get_answers(self, anchors: Tensor, relations: Tensor, splits: Sequence[Split]) -> Answers: ...


class CandidateFilter:
    """Applies a `CandidateRule` to queries. All masks are on the CPU, with the shape `(num_entities,)`."""

    def __init__(self, source: AnswerSource) -> None:
        self._source = source
        cache_masks = lru_cache(max(2, MASK_CACHE_BYTES // max(source.num_entities, 1)))
        self._get_member_mask = cache_masks(self._compute_member_mask)
        self._get_answer_type_mask = cache_masks(self._compute_answer_type_mask)
        self._has_self_loop = cache(self._detect_self_loop)

    def get_mask(self, anchor: int | None, relation: int, rule: CandidateRule, exempt: Tensor | None = None) -> Tensor:
        """Return a new mask of the candidates for `(anchor, relation, ?)`.

        Args:
            anchor: None for an entity that is not in the graph.
            exempt: Entities that are subject only to `rule.type_name`, not to the constraints from training facts.
        """
        mask = torch.ones(self._source.num_entities, dtype=torch.bool)
        if rule.is_constrained:
            if rule.type_name is None:
                mask &= self._get_answer_type_mask(relation)
            if anchor is not None and mask[anchor] and not self._has_self_loop(relation % self._source.num_relations):
                mask[anchor] = False
            if exempt is not None:
                mask[exempt] = True
        if rule.type_name is not None:
            mask &= self.get_member_mask(rule.type_name)
        return mask.index_fill_(0, self._removed_entities, False)

    def is_candidate(self, triple: Triple, rule: CandidateRule) -> bool:
        """Return whether the tail is a candidate for `(head, relation, ?)`."""
        return bool(self.get_mask(triple.head, triple.relation, rule)[triple.tail])

    def get_member_mask(self, type_name: str) -> Tensor:
        """Return the cached mask of the entities that have the type. The caller must not modify the mask."""
        return self._get_member_mask(type_name)

    @cached_property
    def _removed_entities(self) -> Tensor:
        return torch.tensor(self._source.graph.changes.removed_entities, dtype=torch.long)

    @cached_property
    def _type_index(self) -> TypeIndex:
        return TypeIndex(self._source.graph.read_type_members(), self._source.num_entities)

    def _compute_member_mask(self, type_name: str) -> Tensor:
        return self._type_index.get_member_mask(type_name)

    def _compute_answer_type_mask(self, relation: int) -> Tensor:
        return self._type_index.get_compatible_mask(self._get_training_answers(relation))

    def _detect_self_loop(self, relation: int) -> bool:
        """Return whether `relation` has a training self-loop. Only entities that occur on both sides are read."""
        heads = self._source.training_queries.get_anchors(relation)
        entities = heads[torch.isin(heads, self._get_training_answers(relation), assume_unique=True)]
        batch_size = self._source.graph.scaling.self_loop_batch_size
        for start in range(0, len(entities), batch_size):
            anchors = entities[start : start + batch_size]
            answers = self._source.get_answers(anchors, torch.full_like(anchors, relation), ["train"])
            if (anchors[answers.query_indices] == answers.entities).any():
                return True
        return False

    def _get_training_answers(self, relation: int) -> Tensor:
        # A relation's answers are the anchors of its reciprocal, so no fact has to be read.
        return self._source.training_queries.get_anchors(invert_relation(relation, self._source.num_relations))
