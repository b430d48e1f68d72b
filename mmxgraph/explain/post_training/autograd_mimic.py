"""Post-training for any scorer and loss, by autograd on a subsampled copy of the loss.

Each query has its top negatives, and a few at geometrically spaced ranks that represent the rest. An entity with many
edges has the edited ones and an even sample of the others. With the entity's parameters x and the baseline parameters
b, the loss is

    L(x) = Σ_e w_e (loss of e as anchor + loss of e as answer) + regularization + damping / 2 ‖x - b‖².
"""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from mmxgraph.core.graph.triples import invert_relation
from mmxgraph.core.utils.device import get_query_chunk_size
from mmxgraph.data.edges import Edges
from mmxgraph.data.neighbor_loader import Neighborhood
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.explain.entity_view import EntityView, sample_evenly
from mmxgraph.explain.post_training.mimic import Mimic, MimicFactory, SolverConfig, minimize_batch
from mmxgraph.models.base import LinkPredictor
from mmxgraph.models.losses import MASKED_LOG_WEIGHT, CrossEntropyLoss, LossInput
from mmxgraph.models.scorer import NEW_ENTITY

# Damping models the early stopping of a training that starts at the baseline. It is this factor, times the median loss
# of an unlearned edge, times the square root of the edge count, over the squared median distance from the baseline.
RELATIVE_DAMPING = 0.3
SAMPLED_EDGES_PER_NEGATIVE = 2
NUM_EXTRA_NEGATIVES = 8
PERTURBATION_CHUNK_SIZE = 256
EXPECTED_ADDITION_COUNT = 4  # of the proposed edges, for the Hessian
INFLUENCE_STEPS_PER_RADIUS = 20


class Negatives(NamedTuple):
    entities: Tensor  # (num_queries, num_negatives)
    log_weights: Tensor  # (num_queries, num_negatives): the log of the number of entities that each represents


class AutogradMimicFactory(MimicFactory):
    def __init__(self, model: LinkPredictor, triple_store: TripleStore) -> None:
        self.scorer = model.scorers["structure"]
        self.triple_store = triple_store
        self.loss = self.scorer.loss or CrossEntropyLoss(model.inverse_temperature)
        self.baseline = self.scorer.get_baseline_parameters()
        self._entity_mask = model.get_entity_mask()
        distances = (self.scorer.entity_parameters[self._entity_mask] - self.baseline).norm(dim=1)
        self.radius: Tensor = distances.median().clamp(min=1e-6)

    def create_mimic(
        self, view: EntityView, neighborhood: Neighborhood, proposed_count: int, config: SolverConfig
    ) -> Mimic:
        return AutogradMimic(view, neighborhood, proposed_count, config, factory=self)

    def select_negatives(self, queries: Tensor, filter_indices: tuple[Tensor, Tensor], max_count: int) -> Negatives:
        """Select the top `max_count // 2` entities, and the middles of geometrically growing rank intervals.

        Args:
            filter_indices: The query indices and the entities of the pairs that are not negatives.
        """
        table = self.scorer.entity_embeddings
        exact_count = min(max_count // 2, len(table))
        factors = torch.logspace(0, 1, max_count - exact_count + 1, len(table) / exact_count, dtype=torch.float64)
        boundaries = torch.cat([torch.arange(exact_count), (factors * exact_count).round().long()])
        boundaries = boundaries.unique().to(table.device)
        ranks = (boundaries[:-1] + boundaries[1:]) // 2
        filtered_queries, filtered_entities = filter_indices
        chunk_size = get_query_chunk_size(len(table), table.device)
        chunks = []
        for start in range(0, len(queries), chunk_size):
            scores = self.scorer.score_candidates(queries[start : start + chunk_size], table)
            scores.masked_fill_(~self._entity_mask, -torch.inf)
            is_in_chunk = (start <= filtered_queries) & (filtered_queries < start + chunk_size)
            scores[filtered_queries[is_in_chunk] - start, filtered_entities[is_in_chunk]] = -torch.inf
            scores, entities = scores.sort(descending=True)
            log_weights = boundaries.diff().log().where(scores[:, ranks].isfinite(), MASKED_LOG_WEIGHT)
            chunks.append((entities[:, ranks], log_weights))
        return Negatives(*map(torch.cat, zip(*chunks, strict=True)))


class SampledLoss(NamedTuple):
    """The frozen terms of the loss of some of an entity's edges."""

    edge_indices: Tensor  # (num_sampled_edges,), sorted
    sample_weights: Tensor  # (num_sampled_edges,)
    embedding_offset: Tensor  # (1, embedding_dim): restores the trained embedding, which edge sampling shifts

    # The entity's queries:
    relation_indices: Tensor  # (num_queries,): indices into the entity's distinct relations
    query_indices: Tensor  # (num_sampled_edges,)
    negatives: Tensor  # (num_queries, num_negatives, embedding_dim)

    # The neighbors' queries, which the entity answers:
    neighbor_queries: Tensor  # (num_sampled_edges, query_dim)
    neighbor_negative_scores: list[Tensor]  # per score component, (num_sampled_edges, 1, num_negatives)
    neighbor_log_weights: Tensor  # (num_sampled_edges, 1, num_negatives)


class AutogradMimic(Mimic):
    def __init__(
        self,
        view: EntityView,
        neighborhood: Neighborhood,
        proposed_count: int,
        config: SolverConfig,
        *,
        factory: AutogradMimicFactory,
    ) -> None:
        super().__init__(view, neighborhood, proposed_count, config._replace(max_steps=config.max_steps // 2))
        self._factory = factory
        self._scorer = view.scorer
        self._trained = view.get_input("structure")
        self._num_negatives = config.num_negatives + NUM_EXTRA_NEGATIVES
        self._distinct_relations, self._relation_indices = self._relations.unique(return_inverse=True)
        queries = self._scorer.encode_queries(view.embedding, self._distinct_relations)
        filter_indices = (self._relation_indices, self._neighbors)
        self._negatives = factory.select_negatives(queries, filter_indices, self._num_negatives)
        self._neighbor_negatives: dict[int, tuple[Tensor, Tensor]] = {}  # by edge index

        loss = self._sample_loss([])
        self._base_loss = loss
        addition_probability = min(1, EXPECTED_ADDITION_COUNT / max(proposed_count, 1))
        expected_weights = self._edge_weights + (1 - self._edge_weights) * addition_probability
        weights = (expected_weights[loss.edge_indices] * loss.sample_weights)[None]
        baseline_embedding = self._encode_parameters(loss, factory.baseline, torch.zeros_like(weights))
        edge_loss = self._compute_edge_losses(loss, baseline_embedding).median().clamp(min=1e-6)
        self._damping: Tensor = RELATIVE_DAMPING * edge_loss * weights.sum().clamp(min=1).sqrt() / factory.radius**2
        self._inverse_hessian = self._compute_inverse_hessian(weights)

    def compute_influence(self, direction: Tensor) -> Tensor:
        """Estimate the influence by a central difference of each edge's loss as anchor, which counts for both."""
        loss = self._base_loss
        weights = self._get_training_weights(loss)
        with torch.enable_grad():
            parameters = self._trained.clone().requires_grad_()
            embedding = self._encode_parameters(loss, parameters, weights)[0]
            (gradient,) = torch.autograd.grad(embedding @ direction, parameters)
        response = gradient @ self._inverse_hessian
        step_size: Tensor = self._factory.radius / INFLUENCE_STEPS_PER_RADIUS / response.norm().clamp(min=1e-12)
        points = self._trained + step_size * torch.cat([-response, response])
        all_edges = loss._replace(
            edge_indices=torch.arange(len(self._neighbors)).to(self._neighbors),
            sample_weights=torch.ones_like(self._edge_weights),
            relation_indices=torch.arange(len(self._distinct_relations)).to(self._neighbors),
            query_indices=self._relation_indices,
            negatives=self._scorer.entity_embeddings[self._negatives.entities],
        )
        losses = self._compute_anchor_losses(all_edges, self._encode_parameters(loss, points, weights.repeat(2, 1)))
        residual_slope = self._compute_residual_gradient(loss)[0] @ response[0]
        residual = 2 * self._edge_weights * residual_slope / self._edge_weights.sum().clamp(min=1)
        return ((losses[:, 0] - losses[:, 1]) / step_size + residual) * (2 * self._edge_weights - 1)

    def _solve(self, perturbation_indices: Tensor, edge_indices: Tensor, retained_fractions: Tensor) -> Tensor:
        loss = self._sample_loss(edge_indices.unique().tolist())
        baseline = self._factory.baseline
        weights = self._get_training_weights(loss).repeat(len(retained_fractions), 1)
        columns = torch.searchsorted(loss.edge_indices, edge_indices)
        weights[perturbation_indices, columns] = 1 - self._edge_weights[edge_indices]
        gradient_offset = self._compute_residual_gradient(loss) * retained_fractions.square()

        def compute_gradient(parameters: Tensor) -> Tensor:
            gradient = self._compute_gradient(loss, weights, parameters)
            return gradient + self._damping * (parameters - baseline) - gradient_offset

        solution = minimize_batch(
            compute_gradient,
            baseline.lerp(self._trained, retained_fractions),
            trained_point=self._trained,
            inverse_hessian=self._inverse_hessian,
            max_step_length=self._factory.radius / 2,
            config=self._config,
        )
        return self._encode_parameters(loss, solution, weights)

    def _sample_loss(self, edited_indices: list[int]) -> SampledLoss:
        """Freeze the edited edges and a sample of the other training edges; with no edits, a sample of all edges."""
        table = self._scorer.entity_embeddings
        sample_weights = torch.zeros_like(self._edge_weights)
        sample_weights[edited_indices] = 1
        is_eligible = self._edge_weights.clone() if edited_indices else torch.ones_like(self._edge_weights)
        is_eligible[edited_indices] = 0
        if len(eligible := is_eligible.nonzero()[:, 0]):
            sample = eligible[sample_evenly(len(eligible), SAMPLED_EDGES_PER_NEGATIVE * self._config.num_negatives)]
            sample_weights[sample] = len(eligible) / len(sample)
        edge_indices = sample_weights.nonzero()[:, 0]
        relation_indices, query_indices = self._relation_indices[edge_indices].unique(return_inverse=True)

        reciprocals = invert_relation(self._relations[edge_indices], self._factory.triple_store.num_relations)
        queries = self._scorer.encode_queries(table[self._neighbors[edge_indices]], reciprocals)
        negatives = self._get_neighbor_negatives(edge_indices, reciprocals, queries)
        loss = SampledLoss(
            edge_indices=edge_indices,
            sample_weights=sample_weights[edge_indices],
            embedding_offset=torch.zeros_like(self._view.embedding),
            relation_indices=relation_indices,
            query_indices=query_indices,
            negatives=table[self._negatives.entities[relation_indices]],
            neighbor_queries=queries,
            neighbor_negative_scores=self._scorer.score_components(queries[:, None], table[negatives.entities]),
            neighbor_log_weights=negatives.log_weights[:, None],
        )
        sampled_embedding = self._encode_parameters(loss, self._trained, self._get_training_weights(loss))
        return loss._replace(embedding_offset=self._view.embedding - sampled_embedding)

    def _get_neighbor_negatives(self, edge_indices: Tensor, reciprocals: Tensor, queries: Tensor) -> Negatives:
        """Return the negatives of the neighbors' `queries`, cached since each costs a ranking of all entities."""
        cache = self._neighbor_negatives
        if missing := [position for position, index in enumerate(edge_indices.tolist()) if index not in cache]:
            filtered_queries = torch.arange(0 if self._view.entity == NEW_ENTITY else len(missing))
            filtered_entities = torch.full_like(filtered_queries, self._view.entity)
            if not self._factory.loss.normalizes_over_answers:
                anchors = self._neighbors[edge_indices[missing]].cpu()
                answers = self._factory.triple_store.get_answers(anchors, reciprocals[missing].cpu(), ["train"])
                filtered_queries = torch.cat([filtered_queries, answers.query_indices])
                filtered_entities = torch.cat([filtered_entities, answers.entities])
            filter_indices = (filtered_queries.to(edge_indices), filtered_entities.to(edge_indices))
            negatives = self._factory.select_negatives(queries[missing], filter_indices, self._num_negatives)
            cache.update(zip(edge_indices[missing].tolist(), zip(*negatives, strict=True), strict=True))
        return Negatives(*map(torch.stack, zip(*(cache[index] for index in edge_indices.tolist()), strict=True)))

    def _get_training_weights(self, loss: SampledLoss) -> Tensor:
        """Return w_e of the homologous mimic, shape `(1, num_sampled_edges)`."""
        return (self._edge_weights[loss.edge_indices] * loss.sample_weights)[None]

    def _compute_residual_gradient(self, loss: SampledLoss) -> Tensor:
        gradient = self._compute_gradient(loss, self._get_training_weights(loss), self._trained)
        return gradient + self._damping * (self._trained - self._factory.baseline)

    def _compute_inverse_hessian(self, weights: Tensor) -> Tensor:
        """Invert a finite-difference Hessian, with absolute eigenvalues and damping.

        The step is the size of a typical parameter, which also smooths hinges and absolute values.
        """
        dim = self._trained.shape[1]
        step = self._factory.radius / dim**0.5
        points = self._trained + pad(torch.eye(dim).to(step) * step, (0, 0, 1, 0))
        gradients = self._compute_gradient(self._base_loss, weights.expand(dim + 1, -1), points)
        hessian = (gradients[1:] - gradients[0]) / step
        eigenvalues, eigenvectors = torch.linalg.eigh((hessian + hessian.T) / 2)
        inverse: Tensor = eigenvectors / (eigenvalues.abs() + self._damping) @ eigenvectors.T
        return inverse

    def _compute_gradient(self, loss: SampledLoss, weights: Tensor, parameters: Tensor) -> Tensor:
        """Compute ∇L without damping at `parameters`, shape `(batch_size, dim)`.

        Args:
            weights: w_e, shape `(batch_size, num_sampled_edges)`.
        """
        chunks = weights.split(PERTURBATION_CHUNK_SIZE), parameters.split(PERTURBATION_CHUNK_SIZE)
        return torch.cat([*map(partial(self._compute_chunk_gradient, loss), *chunks, strict=True)])

    @torch.enable_grad()
    def _compute_chunk_gradient(self, loss: SampledLoss, weights: Tensor, parameters: Tensor) -> Tensor:
        parameters = parameters.clone().requires_grad_()
        embeddings = self._encode_parameters(loss, parameters, weights)
        relation_counts = weights.new_zeros(2 * self._factory.triple_store.num_relations)
        edge_loss = (self._compute_edge_losses(loss, embeddings) * weights.T).sum()
        regularization = self._scorer.compute_regularization(embeddings, 2 * weights.sum(1), relation_counts)
        return torch.autograd.grad(edge_loss + regularization, parameters)[0]

    def _encode_parameters(self, loss: SampledLoss, parameters: Tensor, weights: Tensor) -> Tensor:
        """Return the shape `(batch_size, embedding_dim)`. An edge of weight 0 is also absent from graph attention."""
        edges = None
        if self._scorer.uses_edges:
            indices = loss.edge_indices
            edges = Edges(indices, self._relations[indices], self._neighbors[indices], weights[0]).replicate(weights)
        return self._view.encode({"structure": parameters}, edges) + loss.embedding_offset

    def _compute_edge_losses(self, loss: SampledLoss, embeddings: Tensor) -> Tensor:
        """Compute each edge's loss in both directions, shape `(num_sampled_edges, batch_size)`."""
        total = self._compute_anchor_losses(loss, embeddings)
        query_indices = torch.arange(len(loss.edge_indices)).to(loss.edge_indices)
        sample_weights = torch.ones_like(loss.sample_weights)
        components = self._scorer.score_components(loss.neighbor_queries, embeddings)
        for weight, positive_scores, negative_scores in zip(
            self._scorer.component_weights, components, loss.neighbor_negative_scores, strict=True
        ):
            loss_input = LossInput(
                positive_scores=positive_scores,
                negative_scores=negative_scores.expand(-1, len(embeddings), -1),
                negative_log_weights=loss.neighbor_log_weights,
                query_indices=query_indices,
                sample_weights=sample_weights,
            )
            total = total + weight * self._factory.loss(loss_input)
        return total

    def _compute_anchor_losses(self, loss: SampledLoss, embeddings: Tensor) -> Tensor:
        """Compute each edge's loss with the entity as anchor, shape `(num_sampled_edges, batch_size)`."""
        scorer = self._scorer
        queries = scorer.encode_queries(embeddings, self._distinct_relations[loss.relation_indices, None])
        log_weights = self._negatives.log_weights[loss.relation_indices, None]
        answers = scorer.entity_embeddings[self._neighbors[loss.edge_indices], None]
        positive_components = scorer.score_components(queries.index_select(0, loss.query_indices), answers)
        negative_components = scorer.score_components(queries, loss.negatives)
        total = embeddings.new_zeros(())
        for weight, positive_scores, negative_scores in zip(
            scorer.component_weights, positive_components, negative_components, strict=True
        ):
            loss_input = LossInput(
                positive_scores=positive_scores[..., 0],
                negative_scores=negative_scores,
                negative_log_weights=log_weights,
                query_indices=loss.query_indices,
                sample_weights=loss.sample_weights,
            )
            total = total + weight * self._factory.loss(loss_input)
        return total
