"""Opening and validation of entities' image files."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, SAMPLEFORMAT

from mmxgraph.core.errors import DataFormatError
from mmxgraph.core.graph.builder import GraphBuilder
from mmxgraph.core.graph.knowledge_graph import KnowledgeGraph
from mmxgraph.core.utils.files import check_path_within_root
from mmxgraph.core.utils.progress import track_progress

IMAGE_FORMATS = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".png": "PNG",
    ".webp": "WEBP",
    ".gif": "GIF",
    ".bmp": "BMP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
}
MAX_PIXELS = 80_000_000
MAX_IMAGES_PER_ENTITY = 200
MAX_LISTED_WARNINGS = 20
WHITE_LEVELS = (1, 2**8 - 1, 2**12 - 1, 2**16 - 1)  # the conventional maxima of grayscale samples
TIFF_WHITE_IS_ZERO = 0


def open_image(path: Path, min_size: int | None = None) -> Image.Image:
    """Open an image in RGB, with its EXIF orientation applied and a white background. Use an animation's first frame.

    Args:
        min_size: If set, a large JPEG is decoded at a reduced scale of at least this side length, which is much faster.
    """
    try:
        if not path.is_file():  # reading a named pipe would block
            raise ValueError("there is no such file")
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=sorted(set(IMAGE_FORMATS.values()))) as file,
        ):
            if file.width * file.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            if min_size:
                file.draft(None, (min_size, min_size))
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith(("I", "F")):  # Pillow would clip these modes to 8 bits
                image = _scale_to_8_bits(image, getattr(file, "tag_v2", {}))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise DataFormatError(f"{path} is not a usable image: {error}.") from error
    if image.mode == "RGB" and not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def filter_usable_images(builder: GraphBuilder, image_directory: Path) -> None:
    """Make the builder's image paths relative to the absolute `image_directory`, and drop unusable ones with a warning.

    No image is downloaded, or read from outside `image_directory`.
    """
    entity_ids = list(builder.entities)
    errors = []
    external_names = []
    with track_progress("Checking images", sum(map(len, builder.images.values()))) as advance:
        for index, names in builder.images.items():
            if len(names) > MAX_IMAGES_PER_ENTITY:
                raise DataFormatError(
                    f"{image_directory} has more than the limit of {MAX_IMAGES_PER_ENTITY} images for "
                    f"'{entity_ids[index]}'."
                )
            usable_names = []
            for name in names:
                advance(1)
                path = Path(os.path.normpath(image_directory / name))
                if "://" in name or not path.is_relative_to(image_directory):
                    external_names.append(name)
                    continue
                check_path_within_root(path, image_directory)
                try:
                    open_image(path, min_size=1)
                    usable_names.append(path.relative_to(image_directory).as_posix())
                except DataFormatError as error:
                    errors.append(f"{error.full_message} Its entity is loaded without it.")
            builder.images[index] = list(dict.fromkeys(usable_names))
    builder.warnings += errors[:MAX_LISTED_WARNINGS]
    if len(errors) > MAX_LISTED_WARNINGS:
        builder.warnings.append(f"Further images that are not usable: {len(errors) - MAX_LISTED_WARNINGS:,}.")
    if external_names:
        builder.warnings.append(
            f"Images left out for being on the web or outside {image_directory}: {len(external_names):,}, "
            f"such as {external_names[0][:200]}."
        )


def drop_unusable_images(graph: KnowledgeGraph) -> KnowledgeGraph:
    """Apply `filter_usable_images` to the entities of `graph` that have no stored image digest."""
    builder = GraphBuilder()
    builder.add_entities(
        entity for entity in graph.entities if entity.images and entity.id not in graph.stored_image_digests
    )
    filter_usable_images(builder, graph.image_directory)
    images = {entity_id: tuple(builder.images[index]) for entity_id, index in builder.entities.items()}
    entities = [
        replace(entity, images=images[entity.id]) if entity.id in images else entity for entity in graph.entities
    ]
    return replace(graph, entities=entities, warnings=graph.warnings + builder.warnings)


def _scale_to_8_bits(image: Image.Image, tiff_tags: Mapping[int, Any]) -> Image.Image:
    """Scale by the white level whose range the samples fill, or else from their minimum to their maximum."""
    samples = np.asarray(image)
    if image.mode == "I" and tiff_tags.get(BITSPERSAMPLE) == (32,) and tiff_tags.get(SAMPLEFORMAT, (1,)) == (1,):
        samples = samples.view(np.uint32)  # Pillow reads unsigned samples as signed
    is_visible = np.isfinite(samples) & (samples != image.info.get("transparency"))
    values = samples[is_visible].astype(np.float64)
    minimum = values.min() if values.size else 0
    maximum = values.max() if values.size else 0
    white_level = next((level for level in WHITE_LEVELS if minimum >= 0 and level / 16 < maximum <= level), None)
    if white_level:
        values *= 255 if white_level == 1 else 256 / (white_level + 1)
    elif maximum > minimum:
        values = (values - minimum) / (maximum - minimum) * 255
    values = values.clip(0, 255)
    pixels = np.full(samples.shape, 255, np.uint8)
    pixels[is_visible] = 255 - values if tiff_tags.get(PHOTOMETRIC_INTERPRETATION) == TIFF_WHITE_IS_ZERO else values
    return Image.fromarray(pixels)
