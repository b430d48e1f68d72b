"""One entity's inputs to one scorer, and its embedding when those inputs are perturbed."""

from collections.abc import Collection
from functools import cached_property, lru_cache

import torch
from torch import Tensor

from mmxgraph.core.graph.triples import Modality
from mmxgraph.data.edges import Edges
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.models.base import LinkPredictor
from mmxgraph.models.scorer import NEW_ENTITY, EntityInputs, Scorer

MAX_SAMPLED_EDGES = 64
VIEW_CACHE_SIZE = 64


def sample_evenly(count: int, max_count: int) -> Tensor:
    """Return at most `max_count` evenly spaced indices below `count`.

    Edges are sorted by relation, so such a sample of them is stratified by relation.
    """
    if count <= max_count:
        return torch.arange(count)
    return ((torch.arange(max_count) + 0.5) * count / max_count).long()


class EntityView:
    """An entity as one scorer encodes it. For `NEW_ENTITY`, `inputs` must have the text and image features."""

    def __init__(
        self,
        scorer: Scorer,
        entity: int,
        triple_store: TripleStore,
        embedding_store: EmbeddingStore,
        inputs: EntityInputs,
    ) -> None:
        self.scorer = scorer
        self.entity = entity
        self._triple_store = triple_store
        self._embedding_store = embedding_store
        self._inputs = dict(inputs)
        self._device = scorer.entity_embeddings.device

    @cached_property
    def edges(self) -> Edges | None:
        """The entity's training edges, if the scorer reads them."""
        if not self.scorer.uses_edges or self.entity == NEW_ENTITY:
            return None
        return self._triple_store.get_incident_edges(torch.tensor([self.entity])).to(self._device)

    @cached_property
    def embedding(self) -> Tensor:
        """The unperturbed embedding, shape `(1, embedding_dim)`."""
        if self.entity == NEW_ENTITY:
            return self.encode({}, None)
        return self.scorer.entity_embeddings[self.entity, None]

    def get_input(self, modality: Modality) -> Tensor:
        """Return the entity's features, or its parameters for structure, shape `(1, input_dim)`."""
        if modality not in self._inputs:
            self._inputs[modality] = self._load_input(modality)
        return self._inputs[modality]

    def encode(self, overrides: EntityInputs, edges: Edges | None) -> Tensor:
        """Encode the entity with some inputs replaced, to the shape `(num_perturbations, embedding_dim)`.

        Args:
            overrides: Each has the shape `(num_perturbations, input_dim)`.
            edges: The edges of all perturbations.
        """
        inputs = {
            modality: overrides[modality] if modality in overrides else self.get_input(modality)
            for modality in self.scorer.modalities
        }
        entities = torch.full([max(map(len, inputs.values()))], self.entity, device=self._device)
        return self.scorer.encode_entities(entities, inputs, edges)

    def encode_perturbed(self, modality: Modality, features: Tensor) -> Tensor:
        """Encode perturbed features to the shape `(num_perturbations, embedding_dim)`.

        The difference from the unperturbed features' encoding is added to the trained embedding, so that the errors of
        edge sampling and of reduced precision cancel.

        Args:
            features: Shape `(1 + num_perturbations, input_dim)`; the first row is unperturbed.
        """
        edges = self.edges
        if edges is not None:
            edges = edges.select(sample_evenly(len(edges.neighbors), MAX_SAMPLED_EDGES))
            edges = edges.replicate(edges.weights.expand(len(features), -1))
        embeddings = self.encode({modality: features}, edges)
        return self.embedding + (embeddings[1:] - embeddings[0])

    def encode_ablated(self, modalities: Collection[Modality], baseline: EntityView | None = None) -> Tensor:
        """Encode the entity as if it lacked `modalities`, to the shape `(1, embedding_dim)`.

        Ablated structure is replaced by that of `baseline`, or by the scorer's baseline parameters.
        """
        inputs: dict[Modality, Tensor] = {
            modality: self._embedding_store.get_missing_features(modality).to(self._device)
            for modality in modalities
            if modality != "structure"
        }
        if "structure" not in modalities:
            return self.encode(inputs, self.edges)
        if baseline is None:
            return self.encode(inputs | {"structure": self.scorer.get_baseline_parameters()}, None)
        return self.encode(inputs | {"structure": baseline.get_input("structure")}, baseline.edges)

    def _load_input(self, modality: Modality) -> Tensor:
        if modality != "structure":
            return self._embedding_store.get_features(modality, torch.tensor([self.entity])).to(self._device)
        if self.entity == NEW_ENTITY:
            return self.scorer.get_baseline_parameters()
        return self.scorer.entity_parameters[self.entity, None]


class EntityViewCache:
    """The entity views of one model on one graph."""

    def __init__(self, model: LinkPredictor, triple_store: TripleStore) -> None:
        self.model = model
        self.triple_store = triple_store
        self._embedding_store = EmbeddingStore(
            triple_store.graph, model.modalities, cache=False, use_word_ids=model.uses_word_ids
        )
        self.get_view = lru_cache(VIEW_CACHE_SIZE)(lambda scorer_key, entity: self.create_view(scorer_key, entity, {}))

    def create_view(self, scorer_key: Modality, entity: int, inputs: EntityInputs) -> EntityView:
        return EntityView(self.model.scorers[scorer_key], entity, self.triple_store, self._embedding_store, inputs)
