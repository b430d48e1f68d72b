"""IMF (Li et al. 2023): a TuckER decoder for each modality, and one for their fusion."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from mmxgraph.core.graph.triples import Modality
from mmxgraph.data.edges import Edges
from mmxgraph.models.base import Hyperparameters, LinkPredictor, ModelConfig
from mmxgraph.models.losses import BCEWithLogitsLoss
from mmxgraph.models.nn.functional import compute_dot_products, concatenate_features
from mmxgraph.models.nn.projection import Projection
from mmxgraph.models.optimizers import create_fused_adam
from mmxgraph.models.scorer import EntityInputs, Scorer, TrainableScorer, TrainingSchedule

FUSION_RANK = 2
SMOOTHED_POSITIVE_LABEL = 0.9
LEARNING_RATE = 0.006
ENTITY_INIT_STD = 0.01
RELATION_INIT_STD = 0.3
CORE_INIT_STD = 0.1


class LowRankFusion(nn.Module):
    """`mean_k Π_m relu(W_mk · x_m + 1) - 1`, over the inputs `x_m` and the `FUSION_RANK` factors `k`."""

    def __init__(self, num_inputs: int, embedding_dim: int) -> None:
        super().__init__()
        self.factor_layers = nn.ModuleList(
            nn.Linear(embedding_dim, FUSION_RANK * embedding_dim) for _ in range(num_inputs)
        )

    def forward(self, inputs: list[Tensor]) -> Tensor:
        """Fuse tensors of the shape `(batch_size, embedding_dim)` into one of that shape."""
        with torch.autocast("cpu", enabled=False):  # the batch size varies, and bfloat16 is compiled per shape
            # Each factor starts near 1, since one zero would cancel the gradients of the others.
            factors = [(layer(x) + 1).relu() for layer, x in zip(self.factor_layers, inputs, strict=True)]
        product: Tensor = math.prod(factors[1:], start=factors[0])
        return product.view(len(product), FUSION_RANK, -1).mean(1) - 1


class TuckERDecoder(nn.Module):
    """Contracts a core tensor with an anchor and a relation, between layers of batch normalization and dropout.

    The query ends with the relation's logit offset, which binary cross-entropy needs since most entities are negatives.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        entity_dim = config.get_int("rank")
        relation_dim = config.get_int("relation_rank")
        dropout = config.get_float("dropout")
        self.core = nn.Parameter(torch.randn(entity_dim, relation_dim * entity_dim).mul_(CORE_INIT_STD))
        self.relation_offsets = nn.Parameter(torch.full([2 * config.num_relations, 1], -math.log(config.num_entities)))
        self.input_layers = nn.Sequential(nn.BatchNorm1d(entity_dim), nn.Dropout(dropout))
        self.output_layers = nn.Sequential(nn.BatchNorm1d(entity_dim), nn.Dropout(dropout))

    def forward(self, anchor_embeddings: Tensor, relations: Tensor, relation_table: Tensor) -> Tensor:
        """Encode `(..., entity_dim)` anchors and `(...)` indices of `relation_table` as `(..., entity_dim + 1)`."""
        anchor_matrices = _apply_to_rows(self.input_layers, anchor_embeddings) @ self.core
        anchor_matrices = anchor_matrices.unflatten(-1, (relation_table.shape[1], -1))
        queries = torch.einsum("...r,...rd->...d", embedding(relations, relation_table), anchor_matrices).float()
        offsets = embedding(relations, self.relation_offsets).expand(*queries.shape[:-1], 1)
        return torch.cat([_apply_to_rows(self.output_layers, queries), offsets], -1)


class IMFScorer(TrainableScorer):
    """`score = log mean_d sigmoid(query_d · t_d + offset_d)`, over the decoders `d`.

    An embedding has one part per modality, followed by their fusion. The part of a missing text or image is zero.
    """

    uses_sparse_gradients = False
    schedule = TrainingSchedule(num_epochs=10, batch_size=1000, num_negatives=1024)
    loss = BCEWithLogitsLoss(SMOOTHED_POSITIVE_LABEL)

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.modalities = tuple(config.feature_dims)
        self._dim = config.get_int("rank")  # of each part
        num_modalities = len(self.modalities)
        relation_dim = config.get_int("relation_rank")
        structure_dim = self._dim if "structure" in self.modalities else 0
        self.base_embeddings = nn.Parameter(torch.randn(config.num_entities, structure_dim).mul_(ENTITY_INIT_STD))
        self.relation_tables = nn.Parameter(
            torch.randn(num_modalities, 2 * config.num_relations, relation_dim).mul_(RELATION_INIT_STD)
        )
        self._projection_by_modality = {
            modality: Projection(modality, feature_dim, self._dim)
            for modality, feature_dim in config.feature_dims.items()
            if modality != "structure"
        }
        self.projections = nn.ModuleList(self._projection_by_modality.values())
        self.fusions = nn.ModuleList()  # of the entities, then of the relations
        if num_modalities > 1:
            self.fusions.extend(LowRankFusion(num_modalities, dim) for dim in (self._dim, relation_dim))
        num_decoders = num_modalities + 1 if self.fusions else 1
        self.decoders = nn.ModuleList(TuckERDecoder(config) for _ in range(num_decoders))
        self.register_buffer("entity_embeddings", torch.empty(0))

    @property
    def component_weights(self) -> list[float]:
        return [1.0] * len(self.decoders)

    def encode_entities(self, indices: Tensor, inputs: EntityInputs, edges: Edges | None = None) -> Tensor:
        projections = self._projection_by_modality
        parts = [
            projections[modality](inputs[modality]) / 2 if modality in projections else inputs[modality]
            for modality in self.modalities
        ]
        if self.fusions:
            parts.append(self.fusions[0](parts))
        return concatenate_features(parts, len(indices))

    def encode_queries(self, anchor_embeddings: Tensor, relations: Tensor) -> Tensor:
        relation_tables = list(self.relation_tables)
        if self.fusions:
            relation_tables.append(self.fusions[1](relation_tables))
        decoder_inputs = zip(self.decoders, anchor_embeddings.split(self._dim, -1), relation_tables, strict=True)
        return torch.cat([decoder(anchors, relations, table) for decoder, anchors, table in decoder_inputs], -1)

    def score_components(self, queries: Tensor, candidates: Tensor) -> list[Tensor]:
        parts = zip(queries.split(self._dim + 1, -1), candidates.split(self._dim, -1), strict=True)
        return [compute_dot_products(query[..., :-1], candidate) + query[..., -1:] for query, candidate in parts]

    def score_candidates(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """Return the log of the mean probability; the log keeps small probabilities distinguishable."""
        probabilities = [logits.sigmoid_() for logits in self.score_components(queries, candidates)]
        return (sum(probabilities[1:], probabilities[0] + 1e-30) / len(self.decoders)).log()

    def create_optimizer(self) -> torch.optim.Optimizer:
        other_parameters = [
            self.base_embeddings,
            self.relation_tables,
            *self.fusions.parameters(),
            *self.decoders.parameters(),
        ]
        return create_fused_adam((LEARNING_RATE / 3, self.projections.parameters()), (LEARNING_RATE, other_parameters))


class IMF(LinkPredictor):
    default_hyperparameters: ClassVar[Hyperparameters] = {"rank": 96, "relation_rank": 32, "dropout": 0.1}
    max_hyperparameters: ClassVar[dict[str, float]] = {"rank": 512, "relation_rank": 256, "dropout": 0.9}

    def build_scorers(self) -> dict[Modality, Scorer]:
        return {self.modalities[0]: IMFScorer(self.config)}


def _apply_to_rows(layers: nn.Module, embeddings: Tensor) -> Tensor:
    """Apply `layers`, which take a matrix, to embeddings of the shape `(..., dim)`."""
    rows = embeddings.flatten(0, -2)
    outputs: Tensor = layers(rows.expand(2, -1))[:1] if len(rows) == 1 else layers(rows)  # batch norm needs two rows
    return outputs.view_as(embeddings)
