"""One entity's embedding with spans of its description masked."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from itertools import batched
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import normalize

from mmxgraph.core.errors import StaleModelError
from mmxgraph.core.graph.triples import Entity
from mmxgraph.core.utils.tokenization import WORD_PATTERN, Span, hash_words
from mmxgraph.explain.entity_view import EntityView
from mmxgraph.explain.text.spans import Phrase, sum_token_effects

if TYPE_CHECKING:
    from mmxgraph.encoders.text import TextEncoder, TokenWindow

WORD_BATCH_SIZE = 64
EMBEDDING_TOLERANCE = 0.1  # relative to the embedding's norm; above the rounding error of bfloat16


class TextMasker(ABC):
    def __init__(self, view: EntityView, entity: Entity) -> None:
        self.description = entity.description or ""
        self._view = view
        self._prefix = entity.text_prefix
        self._unmasked_features = self._extract_features([[]])
        embedding = view.encode({"text": self._unmasked_features}, view.edges)
        if (embedding - view.embedding).norm() > EMBEDDING_TOLERANCE * view.embedding.norm():
            raise StaleModelError(
                f"The text of '{entity.id}', or the text encoder, has changed since the model was trained.",
                hint="Load the graph with --replace and train again, or leave phrases out of --levels.",
            )

    def encode_masked(self, perturbations: Sequence[Sequence[Phrase]]) -> Tensor:
        """Return the shape `(num_perturbations, embedding_dim)`, ignoring the phrases of other entities."""
        spans = [
            [phrase.get_span_after(self._prefix) for phrase in phrases if phrase.entity == self._view.entity]
            for phrases in perturbations
        ]
        return self._view.encode_perturbed("text", torch.cat([self._unmasked_features, self._extract_features(spans)]))

    def estimate_phrase_effects(self, gradient: Tensor) -> dict[Phrase, float]:
        """Estimate the first-order decrease in `gradient · embedding` by masking each phrase."""
        token_effects = defaultdict[int, float](float)
        for (_, end), effect in self._estimate_token_effects(gradient):
            if end > len(self._prefix):
                token_effects[end - len(self._prefix)] += effect
        return sum_token_effects(self._view.entity, self.description, token_effects)

    @abstractmethod
    def _extract_features(self, perturbations: Sequence[Sequence[Span]]) -> Tensor:
        """Return the features of the full text with each list of spans masked, `(num_perturbations, input_dim)`."""

    @abstractmethod
    def _estimate_token_effects(self, gradient: Tensor) -> list[tuple[Span, float]]:
        """Return each token's span in the full text, and the effect of masking it."""


class EncoderMasker(TextMasker):
    """Masks tokens in the frozen text encoder."""

    def __init__(self, view: EntityView, entity: Entity, encoder: TextEncoder) -> None:
        self._encoder = encoder
        self._windows = encoder.split_windows(entity.text)
        self._window_cache: dict[TokenWindow, Tensor] = {}
        super().__init__(view, entity)

    def _extract_features(self, perturbations: Sequence[Sequence[Span]]) -> Tensor:
        return normalize(self._sum_window_embeddings(perturbations), dim=1)

    def _estimate_token_effects(self, gradient: Tensor) -> list[tuple[Span, float]]:
        with torch.enable_grad():
            total = self._sum_window_embeddings([[]]).requires_grad_()
            embedding = self._view.encode({"text": normalize(total, dim=1)}, self._view.edges)
            (direction,) = torch.autograd.grad(embedding[0] @ gradient, total)
        window_effects = self._encoder.estimate_masking_effects(self._windows, direction[0])
        return [
            token_effect
            for window, effects in zip(self._windows, window_effects, strict=True)
            for token_effect in zip(window.offsets, effects, strict=True)
        ]

    def _sum_window_embeddings(self, perturbations: Sequence[Sequence[Span]]) -> Tensor:
        """Return the shape `(num_perturbations, input_dim)`, encoding each masked window only once."""
        cache = self._window_cache
        texts = [[window.mask_spans(spans) for window in self._windows] for spans in perturbations]
        missing = list(dict.fromkeys(window for windows in texts for window in windows if window not in cache))
        cache.update(zip(missing, self._encoder.encode_windows(missing), strict=True))
        return torch.stack([torch.stack([cache[window] for window in windows]).sum(0) for windows in texts])


class WordIdMasker(TextMasker):
    """Masks the input of a model that reads word ids, which is cheap enough to mask each word in turn."""

    def __init__(self, view: EntityView, entity: Entity) -> None:
        self._word_ids = hash_words(entity.text).to(view.embedding.device)
        self._word_spans = [match.span() for match in WORD_PATTERN.finditer(entity.text)]
        super().__init__(view, entity)

    def _extract_features(self, perturbations: Sequence[Sequence[Span]]) -> Tensor:
        word_starts, word_ends = torch.tensor(self._word_spans or [(0, 0)]).T
        features = self._word_ids.repeat(len(perturbations), 1)
        for word_ids, spans in zip(features, perturbations, strict=True):
            for start, end in spans:
                word_ids[(start < word_ends) & (word_starts < end)] = 0
        return features

    def _estimate_token_effects(self, gradient: Tensor) -> list[tuple[Span, float]]:
        effects = []
        for spans in batched(self._word_spans, WORD_BATCH_SIZE, strict=False):
            features = self._extract_features([[], *([span] for span in spans)])
            effects += ((self._view.embedding - self._view.encode_perturbed("text", features)) @ gradient).tolist()
        return list(zip(self._word_spans, effects, strict=True))
