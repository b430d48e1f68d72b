"""Text embeddings: a frozen transformer's pooled token states, over windows that cover the full text.

A masked token is hidden from attention and from the pooling. That approximates deleting it, whereas a [MASK] token
shifts a sentence encoder's output regardless of the word that it replaces.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from typing import NamedTuple, Self

import torch
from tokenizers import Encoding, normalizers
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import normalize

from mmxgraph.core.errors import DependencyError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.utils.device import create_autocast_context
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.core.utils.tokenization import Span
from mmxgraph.encoders.defaults import TEXT_ENCODER
from mmxgraph.encoders.modules import CONFIGURATION_FILES, apply_configuration
from mmxgraph.encoders.pooling import Pooler
from mmxgraph.encoders.pretrained import check_dimensions, fetch_files, load_frozen_model, load_tokenizer, pin_revision

CPU_TOKENS_PER_BATCH = 1_024
GPU_TOKENS_PER_BATCH = 32_768
TOKENIZER_BATCH_SIZE = 8_192  # texts
RESERVED_POSITIONS = 2  # the RoBERTa family's position ids start at this offset

logger = logging.getLogger(__name__)


class TokenWindow(NamedTuple):
    """One model input: a section of a text, with the special tokens and the prefix."""

    token_ids: tuple[int, ...]
    offsets: tuple[Span, ...]  # in the text without the prefix; empty spans for special tokens and the prefix
    attention_mask: tuple[int, ...]  # 0 for a masked token, else 1
    first_pooled_index: int  # the pooling excludes the tokens before it

    def mask_spans(self, spans: Sequence[Span]) -> TokenWindow:
        """Return a copy in which exactly the tokens that overlap `spans` are masked."""
        attention_mask = tuple(
            int(all(end <= token_start or token_end <= start for start, end in spans))
            for token_start, token_end in self.offsets
        )
        return self._replace(attention_mask=attention_mask)


class _WindowBatch(NamedTuple):
    """Windows of equal length. The tensors have the shape `(num_windows, length)`."""

    window_indices: list[int]
    token_ids: Tensor
    attention_mask: Tensor
    pooling_weights: Tensor


class TextEncoder:
    """A frozen transformer with its tokenizer and pooling. Create it with `open_named` or `open_stored`."""

    def __init__(self, spec: EncoderSpec, device: torch.device) -> None:
        self.spec = spec
        self.device = device
        self._model = load_frozen_model(spec, "input_ids", device)
        self._tokenizer = load_tokenizer(spec, self._model.config.vocab_size)
        self._pooler = Pooler(spec, device)
        if not self._tokenizer.is_fast or not self._supports_attention_bias():
            raise DependencyError(f"The words of '{spec.name}' cannot be masked. Choose a text encoder such as BERT.")
        if spec.lowercase:  # in the tokenizer, which tracks the offsets where lowercasing changes a text's length
            backend = self._tokenizer.backend_tokenizer
            steps = [normalizers.Lowercase(), backend.normalizer]
            backend.normalizer = normalizers.Sequence([step for step in steps if step is not None])

    @classmethod
    def open_named(cls, name: str, max_window_size: int, device: torch.device) -> Self:
        """Open and pin the current revision of `name`, with the pooling and prefixes that the model prescribes."""
        spec = pin_revision(name, max_window_size)
        # The default model prescribes the default pooling, so a cache without its configuration suffices offline.
        if spec.name != TEXT_ENCODER:
            spec = apply_configuration(spec, fetch_files(spec, CONFIGURATION_FILES))
        encoder = cls(spec, device)
        size = min(spec.size, encoder._get_max_length())
        encoder.spec = replace(spec, size=size, dimensions=encoder._measure_dimensions())
        return encoder

    @classmethod
    def open_stored(cls, spec: EncoderSpec, device: torch.device) -> Self:
        encoder = cls(spec, device)
        check_dimensions(spec, encoder._measure_dimensions())
        return encoder

    def encode(self, texts: Sequence[str]) -> Tensor:
        """Return unit-length embeddings, computed in reduced precision, shape `(num_texts, dimensions)`, on the CPU."""
        totals = torch.zeros(len(texts), self.spec.dimensions)
        with track_progress("Encoding texts", len(texts)) as advance, create_autocast_context(self.device):
            for start in range(0, len(texts), TOKENIZER_BATCH_SIZE):
                windows_by_text = self._split_texts(texts[start : start + TOKENIZER_BATCH_SIZE], self.spec.prefix)
                text_indices = [index for index, windows in enumerate(windows_by_text, start) for _ in windows]
                reported_indices: set[int] = set()
                for batch in self._iter_batches([window for windows in windows_by_text for window in windows]):
                    logger.debug("Encoding a batch of %d text windows", len(batch.window_indices))
                    indices = [text_indices[index] for index in batch.window_indices]
                    pooled = self._pooler.pool(self._compute_states(batch.token_ids), batch.pooling_weights)
                    totals.index_add_(0, torch.tensor(indices), pooled.cpu())
                    advance(len(set(indices) - reported_indices))
                    reported_indices.update(indices)
        return normalize(totals, dim=1)

    def encode_exact(self, text: str, masked_spans: Sequence[Span] = ()) -> Tensor:
        """Return one text's embedding in full precision, shape `(dimensions,)`. It is zero for an empty text."""
        windows = [window.mask_spans(masked_spans) for window in self.split_windows(text)] if text else []
        return normalize(self.encode_windows(windows).sum(0), dim=0)

    def encode_query(self, query: str) -> Tensor:
        """Return a search query's embedding in full precision, for comparison with the results of `encode`."""
        (windows,) = self._split_texts([query], self.spec.query_prefix)
        return normalize(self.encode_windows(windows).sum(0), dim=0)

    def split_windows(self, text: str) -> list[TokenWindow]:
        (windows,) = self._split_texts([text], self.spec.prefix)
        return windows

    def encode_windows(self, windows: Sequence[TokenWindow]) -> Tensor:
        """Return each window's embedding times its token count, shape `(num_windows, dimensions)`.

        A text's embedding is the normalized sum of its rows.
        """
        totals = torch.zeros(len(windows), self.spec.dimensions, device=self.device)
        for batch in self._iter_batches(windows):
            states = self._compute_states(batch.token_ids, batch.attention_mask)
            totals[batch.window_indices] = self._pooler.pool(states, batch.pooling_weights)
        return totals

    def estimate_masking_effects(self, windows: Sequence[TokenWindow], direction: Tensor) -> list[list[float]]:
        """Estimate to first order how much masking each token lowers `encode_windows([window])[0] @ direction`.

        The estimate is the sum of the gradients with respect to the token's pooling weight and its attention bias.
        """
        estimates: list[list[float]] = [[] for _ in windows]
        for batch in self._iter_batches(windows):
            with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH):  # CUDA's fused kernels fail on a bias's gradient
                bias = _create_zero_bias(batch.token_ids).requires_grad_()
                weights = batch.pooling_weights.requires_grad_()
                scores = self._pooler.pool(self._compute_states(batch.token_ids, bias), weights) @ direction
                weight_gradient, bias_gradient = torch.autograd.grad(scores.sum(), [weights, bias])
            effects = weight_gradient * weights + bias_gradient[:, 0, 0]
            for index, token_effects in zip(batch.window_indices, effects.tolist(), strict=True):
                estimates[index] = token_effects
        return estimates

    def _split_texts(self, texts: Sequence[str], prefix: str) -> list[list[TokenWindow]]:
        # The prefix is tokenized with the text, since a token can include the space between them.
        # With split_special_tokens, "[SEP]" in a user's text is ordinary text.
        encodings = self._tokenizer([prefix + text for text in texts], split_special_tokens=True).encodings
        return [self._split_encoding(encoding, prefix) for encoding in encodings]

    def _split_encoding(self, encoding: Encoding, prefix: str) -> list[TokenWindow]:
        """Split one text's tokens into windows, each of which repeats the special tokens and the prefix."""
        token_ids = tuple(encoding.ids)
        prefix_length = len(prefix)
        offsets = tuple((max(0, start - prefix_length), max(0, end - prefix_length)) for start, end in encoding.offsets)
        content_indices = [index for index, is_special in enumerate(encoding.special_tokens_mask) if not is_special]
        text_end = content_indices[-1] + 1 if content_indices else len(token_ids)
        text_start = next((index for index in content_indices if not prefix or offsets[index][1] > 0), text_end)
        capacity = self.spec.size - text_start - (len(token_ids) - text_end)
        if capacity < 1:
            raise DependencyError(
                f"The prefix '{prefix}' of '{self.spec.name}' fills its window of {self.spec.size} tokens."
            )
        first_pooled_index = text_start if prefix and not self.spec.pools_prefix else 0
        windows = []
        for start in range(text_start, max(text_end, text_start + 1), capacity):
            end = min(start + capacity, text_end)
            window_ids = token_ids[:text_start] + token_ids[start:end] + token_ids[text_end:]
            window_offsets = offsets[:text_start] + offsets[start:end] + offsets[text_end:]
            windows.append(TokenWindow(window_ids, window_offsets, (1,) * len(window_ids), first_pooled_index))
        return windows

    def _iter_batches(self, windows: Sequence[TokenWindow]) -> Iterator[_WindowBatch]:
        """Group `windows` by length, so that no batch needs padding."""
        tokens_per_batch = CPU_TOKENS_PER_BATCH if self.device.type == "cpu" else GPU_TOKENS_PER_BATCH
        indices_by_length = defaultdict(list)
        for index, window in enumerate(windows):
            indices_by_length[len(window.token_ids)].append(index)
        for length, indices in indices_by_length.items():
            for batch_indices in batched(indices, max(1, tokens_per_batch // length), strict=False):
                batch = [windows[index] for index in batch_indices]
                inputs = [(window.token_ids, window.attention_mask) for window in batch]
                token_ids, attention_mask = torch.tensor(inputs, device=self.device).unbind(1)
                first_pooled = torch.tensor([[window.first_pooled_index] for window in batch], device=self.device)
                is_pooled = torch.arange(length, device=self.device) >= first_pooled
                pooling_weights = attention_mask.where(is_pooled, 0).float()
                yield _WindowBatch(list(batch_indices), token_ids, attention_mask, pooling_weights)

    def _compute_states(self, token_ids: Tensor, attention: Tensor | None = None) -> Tensor:
        """Run the model. `attention` is a mask `(num_windows, length)`, or a bias `(num_windows, 1, 1, length)`."""
        states: Tensor = self._model(input_ids=token_ids, attention_mask=attention).last_hidden_state
        return states.float()

    def _get_max_length(self) -> int:
        """Return the tokenizer's limit, unless that is unset or exceeds the model's position embeddings."""
        max_length: int = self._tokenizer.model_max_length
        position_count: int = getattr(self._model.config, "max_position_embeddings", max_length)
        return position_count - RESERVED_POSITIONS if 0 < position_count < max_length else max_length

    def _measure_dimensions(self) -> int:
        states = torch.zeros(1, 1, self._model.config.hidden_size, device=self.device)
        return self._pooler.pool(states, torch.ones(1, 1, device=self.device)).shape[1]

    def _supports_attention_bias(self) -> bool:
        token_ids = torch.tensor([self._tokenizer("a short text")["input_ids"]], device=self.device)
        try:
            states_with_bias = self._compute_states(token_ids, _create_zero_bias(token_ids))
            return torch.allclose(states_with_bias, self._compute_states(token_ids), atol=1e-3)
        except RuntimeError, ValueError:
            return False


def _create_zero_bias(token_ids: Tensor) -> Tensor:
    return torch.zeros_like(token_ids, dtype=torch.float32)[:, None, None]
