"""One entity's image features with boxes occluded or whole images removed."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from mmxgraph.core.errors import StaleModelError
from mmxgraph.core.graph.images import open_image
from mmxgraph.core.graph.triples import Entity
from mmxgraph.encoders.image_ops import combine_image_embeddings, pool_patch_states
from mmxgraph.explain.image.grid import GridBox, Region

if TYPE_CHECKING:
    from mmxgraph.encoders.image import ImageEncoder

FEATURE_TOLERANCE = 0.05  # a distance between unit vectors, which the rounding error of bfloat16 seldom reaches


def check_images_unchanged(entity: Entity, directory: Path, features: Tensor, stored_features: Tensor) -> None:
    if (features.cpu() - stored_features.cpu()).norm() > FEATURE_TOLERANCE:
        raise StaleModelError(f"The pictures of '{entity.id}' in {directory} have changed since they were loaded.")


class ImageOccluder:
    """Perturbs one entity's images. Features have the shape `(1 + num_perturbations, input_dim)`.

    The first row of the features is unperturbed.
    """

    def __init__(
        self, entity_index: int, entity: Entity, *, directory: Path, stored_features: Tensor, encoder: ImageEncoder
    ) -> None:
        self.image_names = entity.images
        self._entity_index = entity_index
        self._encoder = encoder
        self._images = [encoder.preprocess(open_image(directory / name)) for name in entity.images]
        pixels = [image.pixels for image in self._images]
        self.states = encoder.compute_fast_states(pixels)  # (num_images, num_tokens, input_dim)
        self._embeddings = pool_patch_states(self.states)  # (num_images, input_dim)
        if (combine_image_embeddings(self._embeddings) - stored_features).norm() > FEATURE_TOLERANCE:
            # The difference may be a rounding error, so the check is repeated in full precision.
            check_images_unchanged(entity, directory, combine_image_embeddings(encoder.encode(pixels)), stored_features)

    def get_region(self, box: GridBox) -> Region:
        size = self._images[box.image_index].original_size
        return Region(self._entity_index, self.image_names[box.image_index], box.to_pixels(size), size)

    def get_contrast_maps(self) -> Tensor:
        """Return the shape `(num_images, side, side)`."""
        return torch.stack([image.contrast for image in self._images])

    def remove_each_image(self) -> Tensor:
        """Return the features of one perturbation per image, which removes that image."""
        weights = 1 - torch.eye(1 + len(self._embeddings), device=self._embeddings.device)[:, 1:]
        return combine_image_embeddings(weights[..., None] * self._embeddings)

    def occlude_boxes(self, perturbations: Sequence[Sequence[GridBox]]) -> Tensor:
        """Return the features with each list of boxes occluded, ignoring the boxes of other entities."""
        pixel_boxes = defaultdict(list)
        for row_index, boxes in enumerate(perturbations, 1):
            for box in boxes:
                if box.entity == self._entity_index:
                    pixel_boxes[row_index, box.image_index].append(self.get_region(box).box)
        embeddings = self._embeddings.repeat(1 + len(perturbations), 1, 1)
        if pixel_boxes:
            pixels = [self._images[image_index].occlude(boxes) for (_, image_index), boxes in pixel_boxes.items()]
            row_indices, image_indices = torch.tensor(list(pixel_boxes)).T
            embeddings[row_indices, image_indices] = pool_patch_states(self._encoder.compute_fast_states(pixels))
        return combine_image_embeddings(embeddings)
