"""Operations on the inputs and outputs of an image encoder, which need no import of transformers."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor
from torch.nn.functional import normalize

from mmxgraph.core.types.evidence import Box


class PreprocessedImage(NamedTuple):
    """An encoder input: the full image, resized to a square without cropping."""

    pixels: Tensor  # shape: (3, size, size)
    original_size: tuple[int, int]  # width and height

    @property
    def contrast(self) -> Tensor:
        """The squared change of each pixel if it is occluded, shape `(size, size)`."""
        return (self.pixels - self._fill_color).square().sum(0)

    def occlude(self, boxes: Sequence[Box]) -> Tensor:
        """Return a copy of `pixels` in which `boxes`, in the coordinates of the original image, are filled."""
        pixels = self.pixels.clone()
        size = pixels.shape[1]
        width, height = self.original_size
        for left, top, right, bottom in boxes:
            rows = slice(round(top * size / height), round(bottom * size / height))
            columns = slice(round(left * size / width), round(right * size / width))
            pixels[:, rows, columns] = self._fill_color
        return pixels

    @property
    def _fill_color(self) -> Tensor:
        """The median color, which introduces less new content than gray or the mean."""
        return self.pixels.flatten(1).median(1).values[:, None, None]


def pool_patch_states(states: Tensor) -> Tensor:
    """Average `(num_images, num_tokens, dimensions)` over the tokens, and normalize each row."""
    return normalize(states.mean(1), dim=1)


def combine_image_embeddings(embeddings: Tensor) -> Tensor:
    """Reduce `(..., num_images, dimensions)` to their entity's normalized embedding. A zero row is an absent image."""
    return normalize(embeddings.sum(-2), dim=-1)
