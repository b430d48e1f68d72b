"""The trainable map from frozen text or image features to entity embeddings."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mmxgraph.core.graph.triples import Modality
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.models.nn.functional import scatter_rows

OUTPUT_SCALE = 0.25  # keeps the initial scores small, and the initial softmax nearly uniform
ROW_COUNT_MULTIPLE = 256  # a bfloat16 product is compiled and cached per shape, so batches are padded to few shapes


class Projection(nn.Module):
    """`OUTPUT_SCALE · (linear(z) + mlp(z))` of the standardized features `z`; without `hidden_dim`, there is no MLP.

    A row of zeros marks a missing modality, and maps to zeros.
    """

    feature_mean: Tensor  # (feature_dim,)
    feature_std: Tensor  # a scalar, shared by all dimensions

    def __init__(self, modality: Modality, feature_dim: int, embedding_dim: int, hidden_dim: int = 0) -> None:
        super().__init__()
        self._modality = modality
        self.register_buffer("feature_mean", torch.zeros(feature_dim))
        self.register_buffer("feature_std", torch.ones(()))
        self.linear = nn.Linear(feature_dim, embedding_dim)
        self.mlp: nn.Module | None = None
        if hidden_dim:
            self.mlp = nn.Sequential(
                nn.Linear(feature_dim, hidden_dim), nn.ReLU(), nn.Linear(hidden_dim, embedding_dim, bias=False)
            )

    def fit_standardization(self, embedding_store: EmbeddingStore) -> Tensor:
        """Set the mean and the standard deviation from the entities that have the modality.

        Returns:
            A mask of these entities, shape `(num_entities,)`.
        """
        mask_chunks = []
        feature_sum = torch.zeros_like(self.feature_mean).double()
        square_sum = 0.0
        for _, features_by_modality in embedding_store.select_modalities([self._modality]).iter_chunks():
            features = features_by_modality[self._modality].double()
            mask_chunks.append(features.any(1))
            feature_sum += features.sum(0)
            square_sum += float(features.square().sum())
        modality_mask = torch.cat(mask_chunks)
        entity_count = max(1, int(modality_mask.sum()))
        mean = feature_sum / entity_count
        variance = (square_sum / entity_count - mean.square().sum()) / len(mean)
        self.feature_mean = mean.float()
        self.feature_std = variance.clamp(min=1e-6).sqrt().float()
        return modality_mask

    def forward(self, features: Tensor) -> Tensor:
        """Map `(batch_size, feature_dim)` to `(batch_size, embedding_dim)`."""
        modality_mask = features.any(1)
        if modality_mask.all():
            return self._project_features(features)
        return scatter_rows(self._project_features(features[modality_mask]), modality_mask)

    def _project_features(self, features: Tensor) -> Tensor:
        standardized = (features - self.feature_mean).div_(self.feature_std)
        if torch.is_autocast_enabled("cpu"):
            standardized = pad(standardized.bfloat16(), (0, 0, 0, -len(standardized) % ROW_COUNT_MULTIPLE))
        embeddings: Tensor = self.linear(standardized)
        if self.mlp:
            embeddings = embeddings + self.mlp(standardized)
        return embeddings[: len(features)].float() * OUTPUT_SCALE
