"""The DistMult and ComplEx scorers with N3 regularization (Lacroix et al. 2018), which several models share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding

from mmxgraph.core.graph.triples import Modality
from mmxgraph.data.edges import Edges
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.models.base import ModelConfig
from mmxgraph.models.nn.functional import as_complex, as_real, compute_complex_moduli, scatter_rows
from mmxgraph.models.nn.projection import Projection
from mmxgraph.models.optimizers import RowAdagrad, create_fused_adam
from mmxgraph.models.scorer import NEW_ENTITY, BilinearScorer, DotProductScorer, EntityInputs, TrainingSchedule

LEARNING_RATE = 0.3
INIT_STD = 1e-3
RELATION_LOSS_SAMPLE_SIZE = 2_048  # triples per batch; constant, since a bfloat16 product is compiled per shape

FEATURE_LEARNING_RATE = 0.03
PROJECTION_LEARNING_RATE = 0.006
FEATURE_RELATION_INIT_STD = 0.3
# With fewer edges, a prototype would memorize its entity's triples, and the text or image would get the credit.
MIN_PROTOTYPE_EDGES = 5


class DistMultScorer(BilinearScorer):
    """`score = Σ h · r · t`, over real vectors."""

    def __init__(self, config: ModelConfig, embedding_dim: int, schedule: TrainingSchedule) -> None:
        super().__init__()
        self.schedule = schedule
        self._n3_weight = config.get_float("n3")
        self._relation_loss_weight = config.get_float("relation_loss")
        self.entity_embeddings = nn.Parameter(torch.randn(config.num_entities, embedding_dim).mul_(INIT_STD))
        self.relation_embeddings = nn.Parameter(torch.randn(2 * config.num_relations, embedding_dim).mul_(INIT_STD))

    def multiply_embeddings(self, left: Tensor, right: Tensor, *, conjugate_right: bool = False) -> Tensor:
        """Return the elementwise product."""
        return left * right

    def compute_moduli(self, embeddings: Tensor) -> Tensor:
        """Return the absolute values that N3 cubes, in the shape of `embeddings`."""
        return embeddings.abs()

    def encode_queries(self, anchor_embeddings: Tensor, relations: Tensor) -> Tensor:
        return self.multiply_embeddings(anchor_embeddings, embedding(relations, self.relation_embeddings))

    def apply_adjoint(self, target_embeddings: Tensor, relations: Tensor) -> Tensor:
        return self.multiply_embeddings(target_embeddings, self.relation_embeddings[relations], conjugate_right=True)

    def compute_regularization(self, embeddings: Tensor, entity_counts: Tensor, relation_counts: Tensor) -> Tensor:
        entity_term = compute_n3(embeddings, self.compute_moduli, self._n3_weight * entity_counts)
        relation_term = compute_n3(self.relation_embeddings, self.compute_moduli, self._n3_weight * relation_counts)
        return entity_term + relation_term

    def compute_regularization_gradient(self, embeddings: Tensor) -> Tensor:
        return 3 * self._n3_weight * embeddings * self.compute_moduli(embeddings)

    def compute_regularization_curvature(self, embedding: Tensor) -> Tensor:
        # The mean of the tangential curvature 3|z| and the radial curvature 6|z|.
        return 4.5 * self._n3_weight * self.compute_moduli(embedding)

    def compute_relation_loss(
        self, embeddings: Tensor, anchor_indices: Tensor, relations: Tensor, answer_indices: Tensor
    ) -> Tensor | float:
        """Estimate the relation prediction loss (Chen et al. 2021) from a sample of the triples."""
        if not self._relation_loss_weight or not len(relations):
            return 0.0
        sample_size = min(RELATION_LOSS_SAMPLE_SIZE, len(self.entity_embeddings))
        sample = torch.randint(len(relations), [sample_size], device=relations.device)
        answers = embeddings.index_select(0, answer_indices[sample])
        anchors = embeddings.index_select(0, anchor_indices[sample])
        logits = self.multiply_embeddings(answers, anchors, conjugate_right=True) @ self.relation_embeddings.T
        return self._relation_loss_weight * len(relations) * cross_entropy(logits.float(), relations[sample])

    def create_optimizer(self) -> torch.optim.Optimizer:
        return RowAdagrad((LEARNING_RATE, self.parameters()))


class ComplExScorer(DistMultScorer):
    """`score = Re Σ h · r · conj(t)`, over vectors of `rank` complex numbers."""

    def __init__(self, config: ModelConfig, schedule: TrainingSchedule) -> None:
        super().__init__(config, 2 * config.get_int("rank"), schedule)

    def multiply_embeddings(self, left: Tensor, right: Tensor, *, conjugate_right: bool = False) -> Tensor:
        return as_real(as_complex(left) * (as_complex(right).conj() if conjugate_right else as_complex(right)))

    def compute_moduli(self, embeddings: Tensor) -> Tensor:
        return compute_complex_moduli(embeddings)


class FeatureComplExScorer(DotProductScorer):
    """ComplEx over a `Projection` of one modality's features. An entity without the modality projects to zero.

    With `use_prototypes`, such an entity learns a prototype if enough of its neighbors have the modality: the flags of
    countries can then be evidence for a continent that has no image. An embedding is then the projection `f` followed
    by the prototype `p`, and `score = Re Σ r · (f_h · conj(f_t) + p_h · conj(f_t) + f_h · conj(p_t))`. No term has two
    prototypes, so the score is exactly 0 if neither entity has the modality.
    """

    modality_mask: Tensor  # (num_entities,)
    prototype_mask: Tensor  # (num_entities,); `prototypes` has a row for each true entry

    def __init__(
        self, config: ModelConfig, modality: Modality, schedule: TrainingSchedule, *, use_prototypes: bool = False
    ) -> None:
        super().__init__()
        self.modalities = (modality,)
        self.schedule = schedule
        self._n3_weight = config.get_float("embedding_n3")
        self._use_prototypes = use_prototypes
        embedding_dim = 2 * config.get_int(f"{modality}_rank")
        hidden_dim = int(config.hyperparameters.get(f"{modality}_hidden", 0))
        self.projection = Projection(modality, config.feature_dims[modality], embedding_dim, hidden_dim)
        self.relation_embeddings = nn.Parameter(
            torch.randn(2 * config.num_relations, embedding_dim).mul_(FEATURE_RELATION_INIT_STD)
        )
        self.prototypes = nn.Parameter(torch.empty(0, embedding_dim))
        self.register_buffer("entity_embeddings", torch.empty(0))
        self.register_buffer("modality_mask", torch.zeros(config.num_entities, dtype=torch.bool))
        self.register_buffer("prototype_mask", torch.zeros(config.num_entities, dtype=torch.bool))

    def prepare_training(self, triple_store: TripleStore, embedding_store: EmbeddingStore) -> Tensor:
        self.modality_mask = self.projection.fit_standardization(embedding_store)
        if self._use_prototypes and not self.modality_mask.all():
            edge_counts = triple_store.count_edges_to(self.modality_mask)
            self.prototype_mask = ~self.modality_mask & (edge_counts >= MIN_PROTOTYPE_EDGES)
            self.prototypes = nn.Parameter(torch.zeros(int(self.prototype_mask.sum()), self.prototypes.shape[1]))
        return self.modality_mask | self.prototype_mask

    def encode_entities(self, indices: Tensor, inputs: EntityInputs, edges: Edges | None = None) -> Tensor:
        projections: Tensor = self.projection(inputs[self.modalities[0]])
        if not len(self.prototypes):
            return projections
        has_prototype = self.prototype_mask[indices] & (indices != NEW_ENTITY)
        prototype_indices = self.prototype_mask.cumsum(0)[indices[has_prototype]] - 1
        return torch.cat([projections, scatter_rows(embedding(prototype_indices, self.prototypes), has_prototype)], 1)

    def encode_queries(self, anchor_embeddings: Tensor, relations: Tensor) -> Tensor:
        relation_embeddings = as_complex(embedding(relations, self.relation_embeddings))
        if not len(self.prototypes):
            return as_real(as_complex(anchor_embeddings) * relation_embeddings)
        projections, prototypes = as_complex(anchor_embeddings).chunk(2, -1)
        halves = [(projections + prototypes) * relation_embeddings, projections * relation_embeddings]
        return as_real(torch.cat(halves, -1))

    def compute_regularization(self, embeddings: Tensor, entity_counts: Tensor, relation_counts: Tensor) -> Tensor:
        entity_term = compute_n3(embeddings, compute_complex_moduli, self._n3_weight * entity_counts)
        relation_term = compute_n3(self.relation_embeddings, compute_complex_moduli, self._n3_weight * relation_counts)
        return entity_term + relation_term

    def create_optimizer(self) -> torch.optim.Optimizer:
        return create_fused_adam(
            (PROJECTION_LEARNING_RATE, self.projection.parameters()),
            (FEATURE_LEARNING_RATE, [self.relation_embeddings, self.prototypes]),
        )


def compute_n3(embeddings: Tensor, compute_moduli: Callable[[Tensor], Tensor], row_weights: Tensor) -> Tensor:
    """Return `Σ row_weight · |z|³` over the numbers `z` of `(row_count, dim)` embeddings.

    Autograd's gradient of a modulus is NaN at zero, so the result is built to have the gradient
    `3 · row_weight · |z| · z` directly.
    """
    gradient = compute_moduli(embeddings.detach()).mul_(embeddings.detach()).mul_(3 * row_weights[:, None])
    tripled_value = torch.dot(gradient.flatten(), embeddings.flatten())
    return tripled_value - tripled_value.detach() * 2 / 3
