"""Adapts a module with `entities` and `score` to the model interface and to the graph's indices.

An index is "external" if it is in the numbering of that module. Besides the members in docs/import.md, the module may
have `predict_with_sigmoid`, and `activation_factor`: how many embeddings' worth of memory it needs per scored pair.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor

from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.utils.device import use_seed
from mmxgraph.data.edges import Edges
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.models.base import Hyperparameters, LinkPredictor, ModelConfig
from mmxgraph.models.losses import Loss
from mmxgraph.models.nn.functional import concatenate_features
from mmxgraph.models.scorer import NEW_ENTITY, EntityInputs, Scorer

MISSING_INDEX = -1  # the external index of an entity or relation that the module lacks
UNSUPPORTED_SCORE = -1e30  # of a triple with a missing index; lower than real scores of any scale
MAX_CHUNK_ELEMENTS = 2**23  # a score function may allocate the shape (num_pairs, embedding_dim)


class ImportedScorer(Scorer):
    """Scores by the module's own function.

    An embedding is the module's entity vector followed by a flag, which is 0 if the module lacks the entity. A query
    is the anchor's embedding followed by the relation index.
    """

    entity_map: Tensor  # (num_entities,): external indices
    relation_map: Tensor  # (num_relations,): external indices

    def __init__(self, module: Any, entity_map: Tensor, relation_map: Tensor, loss: Loss | None) -> None:
        super().__init__()
        self.module = module.eval().requires_grad_(False)
        self.loss = loss
        external_vectors = module.entities.detach().float()
        self.register_buffer("entity_map", entity_map.to(external_vectors.device))
        self.register_buffer("relation_map", relation_map.to(external_vectors.device))
        is_supported = (self.entity_map != MISSING_INDEX)[:, None]
        vectors = external_vectors[self.entity_map].where(is_supported, external_vectors.mean(0))
        self.register_buffer("entity_embeddings", torch.cat([vectors, is_supported], 1))

    @property
    def entity_parameters(self) -> Tensor:
        return self.entity_embeddings[:, :-1]

    def encode_entities(self, indices: Tensor, inputs: EntityInputs, edges: Edges | None = None) -> Tensor:
        flags = self.entity_embeddings[indices, -1:].masked_fill(indices[:, None] == NEW_ENTITY, 1)
        return concatenate_features([inputs["structure"], flags], len(indices))

    def encode_queries(self, anchor_embeddings: Tensor, relations: Tensor) -> Tensor:
        anchor_embeddings, expanded_relations = torch.broadcast_tensors(anchor_embeddings, relations[..., None])
        return torch.cat([anchor_embeddings, expanded_relations[..., :1]], -1)

    def score_components(self, queries: Tensor, candidates: Tensor) -> list[Tensor]:
        if queries.dim() == 2:
            return [self._score_groups(queries[:, None], candidates[None])[:, 0]]
        return [self._score_groups(queries.expand(max(len(queries), len(candidates)), -1, -1), candidates)]

    def score_candidates(self, queries: Tensor, candidates: Tensor) -> Tensor:
        (scores,) = self.score_components(queries, candidates)
        if getattr(self.module, "predict_with_sigmoid", None) is True:
            return scores.sigmoid().where(scores > UNSUPPORTED_SCORE, UNSUPPORTED_SCORE)
        return scores

    def _score_groups(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """Score groups of queries, in chunks. All queries of a group have the same relation.

        Args:
            queries: Shape `(num_groups, num_queries, query_dim)`.
            candidates: Shape `(num_groups, num_candidates, embedding_dim)`, or one group that all share.

        Returns:
            Shape `(num_groups, num_queries, num_candidates)`.
        """
        num_groups, num_queries, _ = queries.shape
        _, num_candidates, embedding_dim = candidates.shape
        elements_per_candidate = num_queries * embedding_dim * getattr(self.module, "activation_factor", 1)
        candidates_per_chunk = max(1, MAX_CHUNK_ELEMENTS // elements_per_candidate)
        groups_per_chunk = max(1, candidates_per_chunk // num_candidates)

        relations = queries[:, 0, -1].long()
        is_reciprocal = relations >= len(self.relation_map)
        external_relations = self.relation_map[relations % len(self.relation_map)]
        scores = queries.new_empty(num_groups, num_queries, num_candidates)
        for group_mask, score in ((~is_reciprocal, self.module.score), (is_reciprocal, self._score_heads)):
            group_indices = group_mask.nonzero()[:, 0]
            for groups in group_indices.split(groups_per_chunk) if len(group_indices) else ():
                anchors = queries[groups, :, None, :-2]
                group_relations = external_relations[groups, None, None].clamp(min=0)
                group_candidates = candidates[groups] if len(candidates) > 1 else candidates
                chunks = group_candidates[:, None, :, :-1].split(candidates_per_chunk, 2)
                scores[groups] = torch.cat([score(anchors, group_relations, chunk) for chunk in chunks], 2).float()

        supports_relation = (external_relations != MISSING_INDEX)[:, None, None]
        supports_anchor = queries[..., -2, None] > 0
        supports_candidate = candidates[:, None, :, -1] > 0
        return scores.where(supports_relation & supports_anchor & supports_candidate, UNSUPPORTED_SCORE)

    def _score_heads(self, tails: Tensor, relations: Tensor, heads: Tensor) -> Tensor:
        """Score a reciprocal query, whose anchor is the tail."""
        scores: Tensor = getattr(self.module, "score_heads", self.module.score)(heads, relations, tails)
        return scores


class ImportedModel(LinkPredictor):
    default_hyperparameters: ClassVar[Hyperparameters] = {}
    supported_modalities = ("structure",)
    tie_tolerance = 0.0  # other libraries compare exactly, and a sigmoid leaves scores one float32 step apart

    structure: ImportedScorer  # `LinkPredictor` registers each scorer under its key

    def __init__(self, module: Any, entity_map: Tensor, relation_map: Tensor, loss: Loss | None) -> None:
        self.scorers = {"structure": ImportedScorer(module, entity_map, relation_map, loss)}
        super().__init__(ModelConfig(len(entity_map), len(relation_map), {"structure": 0}, hyperparameters={}))

    def build_scorers(self) -> dict[Modality, Scorer]:
        return dict(self.scorers)

    def supports_entities(self, indices: Tensor) -> Tensor:
        return self.structure.entity_map[indices] != MISSING_INDEX

    def supports_relations(self, indices: Tensor) -> Tensor:
        return self.structure.relation_map[indices % self.config.num_relations] != MISSING_INDEX

    def convert_to_external(self, triples: Tensor) -> Tensor:
        """Return the supported ones of `(num_triples, 3)` triples, in external indices and on the CPU."""
        triples = triples.to(self.device)
        heads, relations, tails = triples[self.supports_triples(triples)].T
        entity_map = self.structure.entity_map
        return torch.stack([entity_map[heads], self.structure.relation_map[relations], entity_map[tails]], 1).cpu()

    def retrain(
        self, triple_store: TripleStore, seed: int, default_trainer: Callable[[], LinkPredictor]
    ) -> ImportedModel:
        """Retrain by the module's `retrained` method."""
        scorer = self.structure
        with use_seed(seed, self.device):
            module = scorer.module.retrained(self.convert_to_external(triple_store.get_triples("train")), seed)
        return ImportedModel(module, scorer.entity_map, scorer.relation_map, scorer.loss).to(self.device)
