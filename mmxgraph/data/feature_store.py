"""The text and image features of entities, as a PyG `FeatureStore`."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.utils.tokenization import hash_words
from mmxgraph.data.pyg import FeatureStore, TensorAttr

ENTITY_CHUNK_SIZE = 2_048


class EmbeddingStore(FeatureStore):  # type: ignore[misc]
    """Serves one attribute per modality other than structure. An entity that lacks the modality has zeros.

    Args:
        cache: Read all features of a modality on first use and retain them, instead of reading them per call.
        use_word_ids: Serve each text as its word ids, padded with zeros, instead of its embedding.
    """

    def __init__(
        self, graph: GraphBackend, modalities: Collection[Modality], *, cache: bool, use_word_ids: bool = False
    ) -> None:
        super().__init__()
        self._graph = graph
        self._modalities: list[Modality] = [modality for modality in modalities if modality != "structure"]
        self._is_cached = cache
        self._uses_word_ids = use_word_ids
        self._cache: dict[Modality, Tensor] = {}

    def select_modalities(self, modalities: Collection[Modality]) -> EmbeddingStore:
        """Return a view that serves only `modalities` and shares this store's cache."""
        view = copy(self)
        view._modalities = [modality for modality in self._modalities if modality in modalities]
        return view

    def get_features(self, modality: Modality, entities: Tensor) -> Tensor:
        """Return the features of `entities`, shape `(len(entities), feature_dim)`."""
        if self._is_cached or modality in self._cache:
            return self._get_all_features(modality).index_select(0, entities)
        distinct_entities, inverse = entities.unique(return_inverse=True)
        return self._read_features(modality, distinct_entities.tolist())[inverse]

    def get_missing_features(self, modality: Modality) -> Tensor:
        """Return the features of an entity that lacks `modality`, shape `(1, feature_dim)`."""
        if modality == "text" and self._uses_word_ids:
            return hash_words("")[None]
        return torch.zeros(1, self._graph.metadata.encoders[modality].dimensions)

    def iter_chunks(self) -> Iterator[tuple[Tensor, dict[Modality, Tensor]]]:
        """Yield the indices and features of all entities, in chunks."""
        for entities in torch.arange(self._graph.metadata.num_entities).split(ENTITY_CHUNK_SIZE):
            yield entities, {modality: self.get_features(modality, entities) for modality in self._modalities}

    def add_offsets(self, modality: Modality, entities: Tensor, offsets: Sequence[Tensor]) -> EmbeddingStore:
        """Return an in-memory copy in which each of `offsets` is added to the features of its entity."""
        features = self._get_all_features(modality)
        padded_offsets = pad_sequence([features[0], *offsets], batch_first=True)[1:]  # to the width of the features
        edited_store = copy(self)
        edited_store._cache = self._cache | {modality: features.index_add(0, entities, padded_offsets)}
        return edited_store

    def _get_all_features(self, modality: Modality) -> Tensor:
        if modality not in self._cache:
            self._cache[modality] = self._read_features(modality, range(self._graph.metadata.num_entities))
        return self._cache[modality]

    def _read_features(self, modality: Modality, indices: Sequence[int]) -> Tensor:
        if modality == "text" and self._uses_word_ids:
            word_ids = [hash_words(entity.text) for entity in self._graph.read_entities(indices)]
            return pad_sequence(word_ids, batch_first=True)
        return torch.from_numpy(self._graph.read_embeddings(modality, indices))

    # PyG's FeatureStore interface

    def get_all_tensor_attrs(self) -> list[TensorAttr]:
        return [TensorAttr(None, modality) for modality in self._modalities]

    def _get_tensor(self, attr: TensorAttr) -> Tensor | None:
        if attr.attr_name not in self._modalities:
            return None
        index = attr.index
        if not (isinstance(index, Tensor) and index.dtype == torch.long):
            index = torch.arange(self._graph.metadata.num_entities)[slice(None) if index is None else index]
        return self.get_features(attr.attr_name, index.view(-1))

    def _get_tensor_size(self, attr: TensorAttr) -> tuple[int, ...] | None:
        features = self._get_tensor(attr)
        return None if features is None else tuple(features.shape)

    def _put_tensor(self, tensor: Tensor, attr: TensorAttr) -> bool:
        return False  # The store is read-only.

    def _remove_tensor(self, attr: TensorAttr) -> bool:
        return False
