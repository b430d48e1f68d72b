"""Image embeddings: the mean of a frozen vision model's last hidden states."""

import inspect
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import batched
from typing import Self

import torch
from PIL.Image import Image, Resampling, radial_gradient
from torch import Tensor
from transformers import AutoImageProcessor

from mmxgraph.core.errors import DependencyError, InvalidArgumentError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.utils.device import create_autocast_context
from mmxgraph.encoders.defaults import IMAGE_SIZE, MAX_IMAGE_SIZE, MIN_IMAGE_SIZE
from mmxgraph.encoders.image_ops import PreprocessedImage, pool_patch_states
from mmxgraph.encoders.pretrained import check_dimensions, load_frozen_model, load_pretrained, pin_revision

BATCH_SIZE = 16
TOTAL_STRIDE = 32  # of most hierarchical models, whose configurations state only the stride of the first stage

UNSUPPORTED_MODEL_TYPES = {
    "vit_mae": "it encodes a random subset of an image's patches",
    "timm_wrapper": "timm's preprocessing crops images",
}


class ImageEncoder:
    """A frozen vision model with its preprocessing. Create it with `open_named` or `open_stored`."""

    def __init__(self, spec: EncoderSpec, device: torch.device) -> None:
        self.spec = spec
        self._device = device
        self._model = load_frozen_model(spec, "pixel_values", device)
        if reason := UNSUPPORTED_MODEL_TYPES.get(self._model.config.model_type):
            raise _create_unsupported_error(spec.name, reason)
        self._processor = load_pretrained(AutoImageProcessor.from_pretrained, spec, backend="pil")
        can_interpolate = "interpolate_pos_encoding" in inspect.signature(self._model.forward).parameters
        self._forward_options = {"interpolate_pos_encoding": True} if can_interpolate else {}
        self._convolutions = [module for module in self._model.modules() if isinstance(module, torch.nn.Conv2d)]
        # In bfloat16, the first layer would add more error to a uniform image's embedding than all others together.
        for layer in self._convolutions[:1]:
            layer.forward = torch.autocast(device.type, enabled=False)(layer.forward)  # type: ignore[method-assign]

    @classmethod
    def open_named(cls, name: str, size: int | None, device: torch.device) -> Self:
        """Open and pin the current revision of `name`. `size` defaults to the next one that covers a full image."""
        encoder = cls(pin_revision(name, size or IMAGE_SIZE), device)
        if not encoder._covers_image():
            # Each size gets a new instance, since a model such as Swin keeps the window size of an earlier input.
            candidates = (cls(replace(encoder.spec, size=side), device) for side in encoder._list_alternative_sizes())
            alternative = next(filter(cls._covers_image, candidates), None)
            if alternative is None:
                raise _create_unsupported_error(name, "no size was found at which it encodes a full RGB image")
            if size:
                raise InvalidArgumentError(
                    f"The image encoder '{name}' cannot encode a full image of {size} pixels per side.",
                    hint=f"Use --image-size {alternative.spec.size}.",
                )
            encoder = alternative
        states = encoder._encode_probe()
        if not torch.allclose(states, encoder._encode_probe(), atol=1e-3):
            raise _create_unsupported_error(name, "its output for one image is not reproducible")
        encoder.spec = replace(encoder.spec, dimensions=states.shape[2])
        return encoder

    @classmethod
    def open_stored(cls, spec: EncoderSpec, device: torch.device) -> Self:
        encoder = cls(spec, device)
        check_dimensions(spec, encoder._encode_probe().shape[2])
        return encoder

    def preprocess(self, image: Image) -> PreprocessedImage:
        resized = image.resize((self.spec.size, self.spec.size), Resampling.BICUBIC)
        inputs = self._processor([resized], do_resize=False, do_center_crop=False, return_tensors="pt")
        return PreprocessedImage(inputs["pixel_values"][0], image.size)

    def encode(self, pixels: Iterable[Tensor]) -> Tensor:
        """Return the unit-length embeddings of preprocessed images, shape `(num_images, dimensions)`, on the CPU."""
        batches = batched(pixels, BATCH_SIZE, strict=False)
        return torch.cat([pool_patch_states(self._compute_states(torch.stack(batch))).cpu() for batch in batches])

    def compute_fast_states(self, pixels: Sequence[Tensor]) -> Tensor:
        """Return hidden states in reduced precision, which are comparable only with each other.

        Returns:
            Shape `(num_images, num_tokens, dimensions)`. The last tokens are the patches that tile the image.
        """
        with create_autocast_context(self._device):
            batches = torch.stack(list(pixels)).split(BATCH_SIZE)
            return torch.cat([self._compute_states(batch) for batch in batches]).float()

    def _compute_states(self, pixels: Tensor) -> Tensor:
        states: Tensor = self._model(pixel_values=pixels.to(self._device), **self._forward_options).last_hidden_state
        is_feature_map = states.dim() == 4
        return states.flatten(2).mT if is_feature_map else states

    def _encode_probe(self) -> Tensor:
        return self._compute_states(self.preprocess(radial_gradient("L").convert("RGB")).pixels[None])

    def _list_alternative_sizes(self) -> list[int]:
        """Return the sizes above `spec.size` in ascending order, and then the sizes below it in descending order."""
        size = self.spec.size
        strides = {TOTAL_STRIDE, *(layer.stride[0] for layer in self._convolutions[:1])}
        sizes = {(size // stride + step) * stride for stride in strides for step in (0, 1)}
        if isinstance(training_size := getattr(self._model.config, "image_size", None), int):
            sizes.add(training_size)
        allowed_sizes = [side for side in sizes - {size} if MIN_IMAGE_SIZE <= side <= MAX_IMAGE_SIZE]
        return sorted(allowed_sizes, key=lambda side: (side < size, abs(side - size)))

    def _covers_image(self) -> bool:
        """Return whether the model accepts `spec.size`, and no layer that extracts patches leaves a remainder."""
        remainders: list[int] = []

        def record_remainder(layer: torch.nn.Conv2d, inputs: tuple[Tensor, ...]) -> None:
            if layer.kernel_size == layer.stride and layer.padding in ((0, 0), "valid"):
                remainders.extend(side % stride for side, stride in zip(inputs[0].shape[2:], layer.stride, strict=True))

        with ExitStack() as hooks:
            for layer in self._convolutions:
                hooks.enter_context(layer.register_forward_pre_hook(record_remainder))
            try:
                self._encode_probe()
            except torch.OutOfMemoryError:
                raise
            except AssertionError, AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError:
                return False  # each architecture rejects an input with a different exception
        return not any(remainders)


def _create_unsupported_error(name: str, reason: str) -> DependencyError:
    return DependencyError(
        f"'{name}' cannot serve as an image encoder: {reason}. Choose a model such as ViT, DINOv2 or ResNet."
    )
