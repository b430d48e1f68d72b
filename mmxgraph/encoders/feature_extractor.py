"""Model inputs for texts and images that have no stored embedding."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from mmxgraph.core.errors import InvalidArgumentError, UnsupportedOperationError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.images import open_image
from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.types.evidence import Box
from mmxgraph.core.utils.tokenization import Span, hash_words
from mmxgraph.encoders.image_ops import combine_image_embeddings

if TYPE_CHECKING:
    from mmxgraph.encoders.image import ImageEncoder
    from mmxgraph.encoders.text import TextEncoder

MAX_TEXT_LENGTH = 100_000  # characters


class FeatureExtractor:
    """Encodes with stored encoders. Each is imported and opened on first use, which takes seconds.

    Args:
        reads_words: Whether the model takes word ids in place of text embeddings.
    """

    def __init__(
        self, encoders: Mapping[Modality, EncoderSpec], *, device: torch.device, reads_words: bool = False
    ) -> None:
        self._specs = encoders
        self._device = device
        self._reads_words = reads_words

    @cached_property
    def text_encoder(self) -> TextEncoder:
        spec = self._get_usable_spec("text")
        from mmxgraph.encoders.text import TextEncoder

        return TextEncoder.open_stored(spec, self._device)

    @cached_property
    def image_encoder(self) -> ImageEncoder:
        spec = self._get_usable_spec("image")
        from mmxgraph.encoders.image import ImageEncoder

        return ImageEncoder.open_stored(spec, self._device)

    def encode_text(self, text: str, masked_spans: Sequence[Span] = ()) -> Tensor:
        """Return the word ids, or the embedding of shape `(dimensions,)`, which is zero for an empty text."""
        if len(text) > MAX_TEXT_LENGTH:
            raise InvalidArgumentError(
                f"A description has {len(text):,} characters, and is longer than the limit of {MAX_TEXT_LENGTH:,}."
            )
        if self._reads_words:
            return hash_words(text, masked_spans).to(self._device)
        if not text:
            return torch.zeros(self._specs["text"].dimensions, device=self._device)
        return self.text_encoder.encode_exact(text, masked_spans)

    def encode_images(
        self, paths: Sequence[Path], occluded_boxes: Mapping[Path, Sequence[Box]] | None = None
    ) -> Tensor:
        """Return the embedding of an entity with these images, shape `(dimensions,)`, which is zero for no images."""
        if not paths:
            return torch.zeros(self._specs["image"].dimensions, device=self._device)
        encoder = self.image_encoder
        boxes = occluded_boxes or {}
        pixels = (encoder.preprocess(open_image(path)).occlude(boxes.get(path, ())) for path in paths)
        return combine_image_embeddings(encoder.encode(pixels)).to(self._device)

    def _get_usable_spec(self, modality: Modality) -> EncoderSpec:
        spec = self._specs[modality]
        if spec.is_precomputed:
            raise UnsupportedOperationError(
                f"The {modality} features came from {spec.name}, so no new {modality} can be encoded."
            )
        return spec
