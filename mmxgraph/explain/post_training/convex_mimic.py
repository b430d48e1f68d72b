"""Fast post-training for a bilinear scorer, whose loss is convex in one embedding and has analytic derivatives.

With the embedding x, the baseline embedding b and the regularizer R, the loss is

    L(x) = Σ_r n_r logsumexp_j(a_rj · x + c_rj)     the entity's queries, with n_r answers and the negatives a_rj
         + Σ_q m_q log(exp(q · x) + Z_q)            other queries, with m_q answers and the frozen partition Z_q
         + Σ_e (2 R(x) - p_e · x)                   the edges, with the gradient p_e of their two scores
         + DAMPING / 2 ‖x - b‖².

A neighbor with few other facts was fitted to this entity, so when frozen it would restore the removed facts. Each
training edge therefore adds -2 c_e (R(x) - ∇R(x*) · x), which removes curvature as if the neighbor moved too. Here x*
is the trained embedding, and the coupling c_e is NEIGHBOR_COUPLING times the fraction of the neighbor's facts that it
shares with this entity.
"""

from functools import partial

import torch
from torch import Tensor

from mmxgraph.data.neighbor_loader import Neighborhood
from mmxgraph.explain.entity_view import EntityView
from mmxgraph.explain.post_training.frozen_loss import ROW_CHUNK_SIZE, FrozenLoss, apply_in_chunks
from mmxgraph.explain.post_training.mimic import Mimic, MimicFactory, SolverConfig, minimize_batch

DAMPING = 0.1  # models the early stopping of a training that starts at zero, and makes the loss strictly convex
NEIGHBOR_COUPLING = 0.9
MAX_LOG_PROBABILITY = -1e-4  # keeps the other entities' part of a partition positive


class ConvexMimicFactory(MimicFactory):
    def __init__(self, frozen_loss: FrozenLoss, neighbor_coupling: float = NEIGHBOR_COUPLING) -> None:
        self.frozen_loss = frozen_loss
        self._neighbor_coupling = neighbor_coupling

    def create_mimic(
        self, view: EntityView, neighborhood: Neighborhood, proposed_count: int, config: SolverConfig
    ) -> Mimic:
        _, inverse, edge_counts = neighborhood.neighbors.unique(return_inverse=True, return_counts=True)
        degrees = self.frozen_loss.triple_store.degrees[neighborhood.neighbors]
        couplings = self._neighbor_coupling * (edge_counts[inverse] / degrees).clamp_(max=1)
        return ConvexMimic(view, neighborhood, proposed_count, config, loss=self.frozen_loss, couplings=couplings)


class ConvexMimic(Mimic):
    """`couplings` is c_e, shape `(num_edges,)`."""

    def __init__(
        self,
        view: EntityView,
        neighborhood: Neighborhood,
        proposed_count: int,
        config: SolverConfig,
        *,
        loss: FrozenLoss,
        couplings: Tensor,
    ) -> None:
        super().__init__(view, neighborhood, proposed_count, config)
        self._scorer = loss.scorer
        self._trained = view.embedding
        self._baseline = view.encode_ablated(["structure"])
        self._freeze_anchor_queries(loss)
        self._freeze_neighbor_queries(loss)

        # (num_edges,): the weight of R(x), and (num_edges, embedding_dim): the linear terms, both with the coupling
        self._regularization_weights = 2 - 2 * couplings.to(self._neighbors.device) * self._edge_weights
        self._positive_gradients = apply_in_chunks(
            self._compute_positive_gradients, self._neighbors, self._relations, self._query_indices
        )
        self._regularization_gradient = self._scorer.compute_regularization_gradient(self._trained[0])
        self._positive_gradients.addr_(self._regularization_weights - 2, self._regularization_gradient)

        self._fact_count = self._edge_weights.sum()
        self._relation_counts = self._biases.new_zeros(len(self._biases))
        self._relation_counts.index_add_(0, self._relation_indices, self._edge_weights)
        self._total_positive_gradient = self._edge_weights @ self._positive_gradients
        self._total_regularization_weight = self._edge_weights @ self._regularization_weights
        (self._negative_probabilities,), (self._answer_probabilities,) = self._compute_probabilities(self._trained)
        self._residual_gradient = self._compute_gradient(
            self._trained,
            relation_counts=self._relation_counts,
            answer_counts=self._answer_counts,
            linear_terms=self._total_positive_gradient,
            regularization_weights=self._total_regularization_weight,
        )
        self._inverse_hessian = torch.cholesky_inverse(torch.linalg.cholesky(self._compute_hessian()))

    def compute_influence(self, direction: Tensor) -> Tensor:
        response = self._inverse_hessian @ direction
        as_anchor = (self._negative_probabilities * (self._negatives @ response)).sum(1)[self._relation_indices]
        as_answer = (self._answer_probabilities * (self._queries @ response))[self._query_indices]
        regularization = self._regularization_weights * (self._regularization_gradient @ response)
        residual = 2 * self._edge_weights * (self._residual_gradient[0] @ response) / self._fact_count.clamp(min=1)
        influence: Tensor = self._positive_gradients @ response - as_anchor - as_answer - regularization + residual
        return influence * (2 * self._edge_weights - 1)

    def _compute_positive_gradients(self, neighbors: Tensor, relations: Tensor, query_indices: Tensor) -> Tensor:
        """Compute p_e, which is constant since an edge's score in each direction is linear in the embedding."""
        adjoints = self._scorer.apply_adjoint(self._scorer.entity_embeddings[neighbors], relations)
        return adjoints + self._queries[query_indices]

    def _freeze_anchor_queries(self, loss: FrozenLoss) -> None:
        """Set a_rj and c_rj. The edges of one relation share one softmax."""
        relations, self._relation_indices = self._relations.unique(return_inverse=True)
        queries = self._scorer.encode_queries(self._trained, relations)
        negatives, self._biases = loss.select_negatives(queries, self._neighbors, self._config.num_negatives)
        # (num_distinct_relations, num_negatives + 1, embedding_dim)
        self._negatives = self._scorer.apply_adjoint(negatives, relations[:, None])

    def _freeze_neighbor_queries(self, loss: FrozenLoss) -> None:
        """Set q, m_q and log Z_q for the queries that the entity answers or contests."""
        answered_keys = loss.get_reciprocal_keys(self._neighbors, self._relations)
        contested_keys = loss.find_contested_keys(self._view.entity, self._config.num_contested_queries)
        keys, inverse = torch.cat([answered_keys, contested_keys]).unique(return_inverse=True)
        self._query_indices = inverse[: len(answered_keys)]
        self._queries, log_partitions, self._answer_counts = loss.encode_queries(keys)
        log_probabilities = (self._queries @ self._trained[0] - log_partitions).clamp_(max=MAX_LOG_PROBABILITY)
        self._frozen_log_partitions = log_partitions + (-log_probabilities.expm1()).log()

    def _compute_probabilities(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """Compute the probabilities of the negatives in the entity's queries, and of the entity in the other queries.

        Returns:
            The shapes `(batch_size, num_distinct_relations, num_negatives + 1)` and `(batch_size, num_queries)`.
        """
        negative_scores = (embeddings @ self._negatives.flatten(0, 1).T).view(-1, *self._biases.shape)
        answer_log_odds = torch.addmm(self._frozen_log_partitions, embeddings, self._queries.T, beta=-1)
        return negative_scores.add_(self._biases).softmax(2), answer_log_odds.sigmoid_()

    def _compute_gradient(
        self,
        embeddings: Tensor,
        *,
        relation_counts: Tensor,
        answer_counts: Tensor,
        linear_terms: Tensor,
        regularization_weights: Tensor,
    ) -> Tensor:
        """Compute ∇L at `embeddings`, shape `(batch_size, embedding_dim)`, given n_r, m_q and the sums over edges."""
        negative_probabilities, answer_probabilities = self._compute_probabilities(embeddings)
        negative_weights = negative_probabilities.mul_(relation_counts[..., None]).flatten(1)
        gradient = torch.addmm(linear_terms, negative_weights, self._negatives.flatten(0, 1), beta=-1)
        gradient.addmm_(answer_probabilities.mul_(answer_counts), self._queries)
        gradient.addcmul_(regularization_weights, self._scorer.compute_regularization_gradient(embeddings))
        return gradient.add_(embeddings - self._baseline, alpha=DAMPING)

    def _compute_hessian(self) -> Tensor:
        """Compute the Hessian of L at the trained embedding, with a diagonal approximation for the regularizer."""
        centered = self._negatives - self._negative_probabilities[:, None] @ self._negatives
        negative_scales = (self._relation_counts[:, None] * self._negative_probabilities).sqrt()[..., None]
        factors = centered.mul_(negative_scales).flatten(0, 1)
        curvature = self._total_regularization_weight * self._scorer.compute_regularization_curvature(self._trained[0])
        hessian = torch.diag(curvature + DAMPING).addmm_(factors.T, factors)
        scales = (self._answer_counts * self._answer_probabilities * (1 - self._answer_probabilities)).sqrt()[:, None]
        for factors in map(torch.mul, self._queries.split(ROW_CHUNK_SIZE), scales.split(ROW_CHUNK_SIZE), strict=True):
            hessian.addmm_(factors.T, factors)
        return hessian

    def _solve(self, perturbation_indices: Tensor, edge_indices: Tensor, retained_fractions: Tensor) -> Tensor:
        batch_size = len(retained_fractions)
        signs = 1 - 2 * self._edge_weights[edge_indices]  # -1 removes an edge, and 1 adds it
        relation_counts = self._relation_counts.repeat(batch_size, 1)
        relation_counts.index_put_((perturbation_indices, self._relation_indices[edge_indices]), signs, accumulate=True)
        answer_counts = self._answer_counts.repeat(batch_size, 1)
        answer_counts.index_put_((perturbation_indices, self._query_indices[edge_indices]), signs, accumulate=True)
        linear_terms = self._total_positive_gradient + self._residual_gradient * retained_fractions.square()
        linear_terms.index_add_(0, perturbation_indices, signs[:, None] * self._positive_gradients[edge_indices])
        weights = self._total_regularization_weight.repeat(batch_size, 1)
        weights.index_add_(0, perturbation_indices, (signs * self._regularization_weights[edge_indices])[:, None])
        compute_gradient = partial(
            self._compute_gradient,
            relation_counts=relation_counts,
            answer_counts=answer_counts,
            linear_terms=linear_terms,
            regularization_weights=weights,
        )
        return minimize_batch(
            compute_gradient,
            self._baseline + (self._trained - self._baseline) * retained_fractions,
            trained_point=self._trained,
            inverse_hessian=self._inverse_hessian,
            max_step_length=self._trained.norm().clamp(min=1) / 2,
            config=self._config,
        )
