"""The images of a report, downscaled and embedded once each."""

import base64
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

from mmxgraph.core.errors import MmxError
from mmxgraph.core.graph.images import open_image
from mmxgraph.core.types.explanation import ExplanationRecord

# The longer side, in pixels.
THUMBNAIL_SIZE = 96
EVIDENCE_IMAGE_SIZE = 384


class ThumbnailCache:
    """Encodes each image as an element of `data_urls`. An image that cannot be read has the index None."""

    def __init__(self, explanations: Sequence[ExplanationRecord], first_images: Mapping[str, str]) -> None:
        evidence = [image for explanation in explanations for image in explanation.pictures]
        self._image_by_entity = {image.entity: image.image for image in evidence} | dict(first_images)
        sizes = dict.fromkeys(self._image_by_entity.values(), THUMBNAIL_SIZE)
        sizes |= {image.image: EVIDENCE_IMAGE_SIZE for image in evidence}
        directory = Path(explanations[0].picture_folder)
        with ThreadPoolExecutor() as executor:
            urls = executor.map(_encode_data_url, (directory / image for image in sizes), sizes.values())
            url_by_image = {image: url for image, url in zip(sizes, urls, strict=True) if url}
        self.data_urls = list(url_by_image.values())
        self._index_by_image = {image: index for index, image in enumerate(url_by_image)}

    def get_image_index(self, image: str) -> int | None:
        return self._index_by_image.get(image)

    def get_entity_image_index(self, entity: str) -> int | None:
        return self.get_image_index(self._image_by_entity.get(entity, ""))


def _encode_data_url(path: Path, max_size: int) -> str | None:
    try:
        image = open_image(path, max_size)
    except MmxError:
        return None
    image.thumbnail((max_size, max_size))
    image.info.clear()  # EXIF data can reveal the location and the camera
    buffer = BytesIO()
    image.save(buffer, "WEBP", quality=88, method=1)
    return "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()
