"""Post-trained embeddings and rankings after training facts are removed or added."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from mmxgraph.core.graph.triples import Triple
from mmxgraph.core.utils.tensors import add_inverse_triples
from mmxgraph.data.neighbor_loader import Neighborhood
from mmxgraph.data.transforms import stack_triples
from mmxgraph.explain.entity_view import EntityViewCache
from mmxgraph.explain.post_training.mimic import Mimic, MimicFactory, SolverConfig
from mmxgraph.explain.ranking_context import PerturbedEmbeddings, RankingContext, RankingScores

TripleKeys = tuple[int, ...]  # forward triples, each encoded as one integer

MIMIC_CACHE_SIZE = 16  # in a batch of explanations, the same few hubs recur as tails
PADDING_KEY = -1


class KeyedMimic(NamedTuple):
    edge_keys: Tensor  # (num_edges,): the key that edits each edge
    mimic: Mimic


class PostTrainer:
    """Creates mimics for the structure scorer of a model, and encodes its training facts as keys."""

    def __init__(
        self,
        entity_views: EntityViewCache,
        get_neighborhood: Callable[[int], Neighborhood],
        create_mimic_factory: Callable[[], MimicFactory],
    ) -> None:
        self.entity_views = entity_views
        self.scorer = entity_views.model.scorers["structure"]
        self.triple_store = entity_views.triple_store
        self.get_neighborhood = get_neighborhood
        self.get_mimic = lru_cache(MIMIC_CACHE_SIZE)(self._create_mimic)
        self._create_mimic_factory = create_mimic_factory
        self._codec = self.triple_store.codec
        self._num_relations = self.triple_store.num_relations

    @cached_property
    def mimic_factory(self) -> MimicFactory:
        return self._create_mimic_factory()

    def encode_triple(self, triple: Triple) -> int:
        return int(self._codec.encode(*triple.to_forward(self._num_relations)))

    def decode_triple(self, key: int) -> Triple:
        return Triple(*self._codec.decode(key))

    def encode_edges(self, neighborhood: Neighborhood) -> Tensor:
        """Return the key of each edge's forward triple, shape `(num_edges,)`."""
        entity, relations, neighbors = neighborhood
        is_outgoing = relations < self._num_relations
        heads = neighbors.masked_fill(is_outgoing, entity)
        tails = neighbors.masked_fill(~is_outgoing, entity)
        keys: Tensor = self._codec.encode(heads, relations % self._num_relations, tails)
        return keys

    def get_incident_keys(self, entity: int) -> Tensor:
        """Return the keys of the entity's training facts, shape `(num_edges,)`."""
        return self.encode_edges(self.get_neighborhood(entity))

    def get_removal_key(self, fact: Triple) -> int:
        """Return the key that removes a training fact: the smaller of its key and that of its symmetric triple."""
        return self.encode_triple(min(self.triple_store.add_symmetric_triples([fact.to_forward(self._num_relations)])))

    def get_removal_keys(self, entity: int) -> Tensor:
        """Return `get_removal_key` of each edge in the entity's neighborhood, shape `(num_edges,)`."""
        keys = self.get_incident_keys(entity)
        if not self.triple_store.graph.metadata.merges_symmetric_facts:
            return keys
        heads, relations, tails = self._codec.decode(keys)
        symmetric_keys = self._codec.encode(tails, relations, heads)
        return keys.minimum(symmetric_keys).where(torch.isin(symmetric_keys, keys), keys)

    def _create_mimic(self, entity: int, proposed: tuple[Triple, ...], config: SolverConfig) -> KeyedMimic | None:
        """Create a mimic of the entity's training facts and the `proposed` facts, or None if there are neither."""
        trained = self.get_neighborhood(entity)
        triples = add_inverse_triples(stack_triples(proposed), self._num_relations)
        _, relations, neighbors = triples[triples[:, 0] == entity].T
        keys = torch.cat([self.get_removal_keys(entity), self.encode_edges(Neighborhood(entity, relations, neighbors))])
        if not len(keys):
            return None
        neighborhood = Neighborhood(
            entity, torch.cat([trained.relations, relations]), torch.cat([trained.neighbors, neighbors])
        )
        view = self.entity_views.get_view("structure", entity)
        mimic = self.mimic_factory.create_mimic(view, neighborhood, len(neighbors), config)
        return KeyedMimic(keys.to(self.scorer.entity_embeddings.device), mimic)


class PerturbationEvaluator:
    """Post-trains `entities` under perturbations.

    A perturbation is a tuple of keys: that of a training fact removes it, and that of a `proposed` fact adds it.
    """

    def __init__(
        self, post_trainer: PostTrainer, entities: Iterable[int], config: SolverConfig, proposed: Sequence[Triple] = ()
    ) -> None:
        self._triple_store = post_trainer.triple_store
        self._device = post_trainer.scorer.entity_embeddings.device
        self._mimics: dict[int, KeyedMimic] = {}
        for entity in entities:
            incident = tuple(fact for fact in proposed if entity in (fact.head, fact.tail))
            if keyed_mimic := post_trainer.get_mimic(entity, incident, config):
                self._mimics[entity] = keyed_mimic

    def compute_embeddings(self, perturbations: Sequence[TripleKeys]) -> PerturbedEmbeddings:
        keys = self._pad_keys(perturbations)
        embeddings = {}
        for entity, (edge_keys, mimic) in self._mimics.items():
            # Perturbations that differ only in the facts of other entities are solved once.
            incident_keys = keys.where(torch.isin(keys, edge_keys), PADDING_KEY).sort().values
            distinct, inverse = incident_keys.unique(dim=0, return_inverse=True)
            perturbation_indices, _, edge_indices = (distinct[..., None] == edge_keys).nonzero().T
            embeddings[entity] = mimic.post_train(len(distinct), perturbation_indices, edge_indices)[inverse]
        return embeddings

    def evaluate(
        self, ranking: RankingContext, perturbations: Sequence[TripleKeys], *, unfilter_removed: bool = False
    ) -> RankingScores:
        """Rank under each perturbation.

        Args:
            unfilter_removed: Whether known answers compete once their facts are removed, as in the published protocol.
        """
        unfiltered = self._find_answers(ranking.triple, self._pad_keys(perturbations)) if unfilter_removed else None
        return ranking.evaluate_embeddings("structure", self.compute_embeddings(perturbations), unfiltered)

    def compute_influence(self, ranking: RankingContext) -> tuple[Tensor, Tensor]:
        """Return the sorted keys of all edits, and the first-order decrease in log-odds by each, on the CPU."""
        if not self._mimics:
            return torch.empty(0, dtype=torch.long), torch.empty(0)
        gradients = ranking.compute_gradients("structure", self._mimics)
        keys, inverse = torch.cat([edge_keys for edge_keys, _ in self._mimics.values()]).unique(return_inverse=True)
        terms = torch.cat([mimic.compute_influence(gradients[entity]) for entity, (_, mimic) in self._mimics.items()])
        return keys.cpu(), terms.new_zeros(len(keys)).index_add_(0, inverse, terms).cpu()

    def _find_answers(self, query: Triple, keys: Tensor) -> Tensor:
        """Return the answer that each fact in `keys` gives to `query`, or `PADDING_KEY` if it gives none."""
        num_relations = self._triple_store.num_relations
        heads, relations, tails = self._triple_store.codec.decode(keys)
        anchors, answers = (heads, tails) if query.relation < num_relations else (tails, heads)
        has_anchor = anchors == query.head
        if (
            self._triple_store.graph.metadata.merges_symmetric_facts
        ):  # without a symmetric triple, that entity competes anyway
            is_reversed = answers == query.head
            answers = answers.where(has_anchor, anchors)
            has_anchor |= is_reversed
        result: Tensor = answers.where(has_anchor & (relations == query.relation % num_relations), PADDING_KEY)
        return result

    def _pad_keys(self, perturbations: Sequence[TripleKeys]) -> Tensor:
        """Return the shape `(num_perturbations, max_length)`."""
        max_length = max(1, *map(len, perturbations))
        rows = [[*keys, *[PADDING_KEY] * (max_length - len(keys))] for keys in perturbations]
        return torch.tensor(rows, device=self._device)
