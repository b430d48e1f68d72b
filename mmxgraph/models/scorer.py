"""A scorer embeds entities, encodes an anchor and a relation as a query, and scores the query against candidates."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from mmxgraph.core.graph.triples import Modality
from mmxgraph.data.batch_loader import Batch
from mmxgraph.data.edges import Edges
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.models.losses import CrossEntropyLoss, Loss
from mmxgraph.models.nn.functional import compute_dot_products
from mmxgraph.models.nn.projection import Projection
from mmxgraph.models.sampled_loss import SampledSoftmax, iter_loss_inputs

# Each tensor has the shape `(batch_size, dim)`, or `(1, dim)` to broadcast. The input of "structure" is the entity's
# row of `Scorer.entity_parameters`; a missing text or image is all zeros.
type EntityInputs = Mapping[Modality, Tensor]

NEW_ENTITY = -1  # the index of an entity that is not in the graph


@dataclass(frozen=True)
class TrainingSchedule:
    """Training parameters for a large graph. For a small one, the trainer shrinks the batches and adds epochs."""

    num_epochs: int
    batch_size: int  # in queries
    num_negatives: int
    min_steps: int = 320  # on a small graph


class Inspection(NamedTuple):
    """A scorer's internal weights for one entity."""

    gate: float | None  # the weight of structure; text has the remainder
    attention: Tensor | None  # (num_edges,), summing to 1


class Scorer(nn.Module, ABC):
    """The inference interface, which is all that explanation needs."""

    is_bilinear: ClassVar[bool] = False  # see `BilinearScorer`
    supports_inspection: ClassVar[bool] = False  # whether `inspect_entity` returns any weights
    modalities: tuple[Modality, ...] = ("structure",)
    uses_edges = False  # whether `encode_entities` reads the entity's incident edges
    loss: Loss | None = CrossEntropyLoss()  # None if the training loss is unknown

    # (num_entities, embedding_dim): a parameter, or a buffer with the results of `encode_entities`
    entity_embeddings: Tensor
    base_embeddings: Tensor  # the per-entity parameters, if `entity_embeddings` is a buffer

    def __init__(self) -> None:
        super().__init__()
        self.register_load_state_dict_pre_hook(_resize_to_state_dict)  # type: ignore[no-untyped-call]

    @property
    def entity_parameters(self) -> Tensor:
        """The parameters that each entity learns from its triples, shape `(num_entities, parameter_dim)`."""
        return self.entity_embeddings if isinstance(self.entity_embeddings, nn.Parameter) else self.base_embeddings

    @property
    def component_weights(self) -> list[float]:
        """The weight in the loss of each result of `score_components`."""
        return [1.0]

    def as_bilinear(self) -> BilinearScorer | None:
        """Return this scorer if it supports convex post-training."""
        return None

    def get_baseline_parameters(self) -> Tensor:
        """Return the parameters of an entity without any known triple, shape `(1, parameter_dim)`."""
        return self.entity_parameters.mean(0, keepdim=True)

    def encode_entities(self, indices: Tensor, inputs: EntityInputs, edges: Edges | None = None) -> Tensor:
        """Differentiably embed `(batch_size,)` entities from their inputs, shape `(batch_size, embedding_dim)`."""
        return inputs["structure"]

    @abstractmethod
    def encode_queries(self, anchor_embeddings: Tensor, relations: Tensor) -> Tensor:
        """Encode `(..., embedding_dim)` anchors and `(...)` relations, which broadcast, as `(..., query_dim)`."""

    @abstractmethod
    def score_components(self, queries: Tensor, candidates: Tensor) -> list[Tensor]:
        """Score every pair of a query and a candidate, once for each term of the loss.

        Args:
            queries: Shape `(..., num_queries, query_dim)`.
            candidates: Shape `(..., num_candidates, embedding_dim)`.

        Returns:
            One tensor per component, shape `(..., num_queries, num_candidates)`.
        """

    def score_candidates(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """Combine the results of `score_components` into the scores that rank the candidates."""
        first_component, *other_components = self.score_components(queries, candidates)
        return sum(other_components, first_component)

    def score_pairs(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """Score each query against the candidate in the same row, shape `(batch_size,)`."""
        return self.score_candidates(queries[:, None], candidates[:, None])[:, 0, 0]

    def score_all_entities(self, anchors: Tensor, relations: Tensor) -> Tensor:
        """Score all entities for `(batch_size,)` anchors and relations, shape `(batch_size, num_entities)`."""
        queries = self.encode_queries(self.entity_embeddings[anchors], relations)
        return self.score_candidates(queries, self.entity_embeddings)

    def inspect_entity(self, inputs: EntityInputs, edges: Edges | None) -> Inspection:
        """Return the gate and the attention weights with which one entity is encoded."""
        return Inspection(gate=None, attention=None)

    def compute_regularization(
        self, embeddings: Tensor, entity_counts: Tensor, relation_counts: Tensor
    ) -> Tensor | float:
        """Return the regularization term of the loss of some triples.

        Args:
            embeddings: The embeddings of their entities, shape `(batch_size, embedding_dim)`.
            entity_counts: How often each of these entities occurs in the triples, shape `(batch_size,)`.
            relation_counts: How often each relation occurs, shape `(2 * num_relations,)`.
        """
        return 0.0

    def iter_training_stages(
        self, triple_store: TripleStore, embedding_store: EmbeddingStore
    ) -> Iterator[TrainableScorer]:
        """Yield the scorers that the trainer fits by gradient descent, in order, and do all other fitting between."""
        yield from ()

    @torch.no_grad()
    def refresh_entity_embeddings(self, triple_store: TripleStore, embedding_store: EmbeddingStore) -> None:
        """Recompute `entity_embeddings`, unless it is a parameter."""
        if not isinstance(self.entity_embeddings, nn.Parameter):
            chunks = self.iter_entity_inputs(triple_store, embedding_store)
            self.entity_embeddings = torch.cat([self.encode_entities(*chunk) for chunk in chunks])

    def iter_entity_inputs(
        self, triple_store: TripleStore, embedding_store: EmbeddingStore, ablated_modalities: Collection[Modality] = ()
    ) -> Iterator[tuple[Tensor, EntityInputs, Edges | None]]:
        """Yield the arguments of `encode_entities` for all entities, in chunks, as if without `ablated_modalities`."""
        device = self.entity_embeddings.device
        has_structure = "structure" not in ablated_modalities
        for indices, features_by_modality in embedding_store.select_modalities(self.modalities).iter_chunks():
            inputs = {
                modality: (torch.zeros_like(features) if modality in ablated_modalities else features).to(device)
                for modality, features in features_by_modality.items()
            }
            if "structure" in self.modalities:
                inputs["structure"] = (
                    self.entity_parameters[indices] if has_structure else self.get_baseline_parameters()
                )
            edges = triple_store.get_incident_edges(indices).to(device) if self.uses_edges and has_structure else None
            yield indices.to(device), inputs, edges


class TrainableScorer(Scorer):
    """A scorer that the trainer fits by gradient descent, as one stage of training."""

    uses_sparse_gradients: ClassVar[bool] = True  # for `entity_parameters`; the optimizer must support them
    supports_bfloat16: ClassVar[bool] = True
    schedule: TrainingSchedule
    loss: Loss

    @abstractmethod
    def create_optimizer(self) -> torch.optim.Optimizer:
        """Return an optimizer of all parameters. Checkpoints store its state by the order of the parameters."""

    def iter_training_stages(
        self, triple_store: TripleStore, embedding_store: EmbeddingStore
    ) -> Iterator[TrainableScorer]:
        yield self

    def prepare_training(self, triple_store: TripleStore, embedding_store: EmbeddingStore) -> Tensor:
        """Initialize the state that depends on the graph.

        Returns:
            A mask of the anchors whose queries the scorer trains on, shape `(num_entities,)`.
        """
        for module in self.modules():
            if isinstance(module, Projection):
                module.fit_standardization(embedding_store)
        return torch.ones(triple_store.num_entities, dtype=torch.bool)

    def compute_ranking_loss(self, query_embeddings: Tensor, entity_embeddings: Tensor, batch: Batch) -> Tensor:
        """Estimate `loss` over all entities from the negatives of `batch`, and sum it over the batch's triples.

        Args:
            query_embeddings: The encoded queries of `batch`, shape `(num_queries, query_dim)`.
            entity_embeddings: The embeddings of `batch.entities`, shape `(len(batch.entities), embedding_dim)`.
        """
        total = entity_embeddings.new_zeros(())
        loss_inputs = iter_loss_inputs(self.score_components, query_embeddings, entity_embeddings, batch)
        for weight, loss_input in zip(self.component_weights, loss_inputs, strict=True):
            total = total + weight * self.loss(loss_input).sum()
        return total

    def compute_relation_loss(
        self, embeddings: Tensor, anchor_indices: Tensor, relations: Tensor, answer_indices: Tensor
    ) -> Tensor | float:
        """Return an auxiliary loss for predicting the relations of `(num_triples,)` triples.

        `anchor_indices` and `answer_indices` select rows of `embeddings`.
        """
        return 0.0


class DotProductScorer(TrainableScorer):
    """`score = query · candidate`, with a cross-entropy loss. A fused implementation halves the training time."""

    def score_components(self, queries: Tensor, candidates: Tensor) -> list[Tensor]:
        return [compute_dot_products(queries, candidates)]

    def compute_ranking_loss(self, query_embeddings: Tensor, entity_embeddings: Tensor, batch: Batch) -> Tensor:
        loss: Tensor = SampledSoftmax.apply(query_embeddings, entity_embeddings, batch)
        return loss


class BilinearScorer(DotProductScorer):
    """The query is linear in the anchor's embedding, and the entity's parameters can give that embedding any value.

    With all other parameters frozen, the loss is then convex in one entity's embedding, which makes post-training fast.
    """

    is_bilinear = True
    relation_embeddings: Tensor  # (2 * num_relations, embedding_dim)

    def as_bilinear(self) -> Self:
        return self

    def get_baseline_parameters(self) -> Tensor:
        return torch.zeros_like(self.entity_parameters[:1])

    @abstractmethod
    def apply_adjoint(self, target_embeddings: Tensor, relations: Tensor) -> Tensor:
        """Return the vectors `a` for which `a · x = encode_queries(x, relations) · target_embeddings` for all `x`."""

    @abstractmethod
    def compute_regularization_gradient(self, embeddings: Tensor) -> Tensor:
        """Return the gradient of the regularization for one occurrence of each of `embeddings`, in their shape."""

    @abstractmethod
    def compute_regularization_curvature(self, embedding: Tensor) -> Tensor:
        """Return a diagonal approximation of the Hessian of that regularization, shape `(embedding_dim,)`."""


def _resize_to_state_dict(scorer: Scorer, state_dict: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Give each tensor its shape in `state_dict`. Some shapes depend on the graph, and not only on the config."""
    for name, tensor in scorer.state_dict(keep_vars=True).items():
        if tensor.shape != state_dict[prefix + name].shape:
            tensor.data = torch.empty_like(state_dict[prefix + name])
