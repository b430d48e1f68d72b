"""The encoders that a user requests, and their comparison with the stored ones."""

from dataclasses import dataclass, replace
from pathlib import Path

from mmxgraph.core.errors import InvalidArgumentError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.triples import Modality
from mmxgraph.encoders.defaults import MAX_IMAGE_SIZE, MIN_IMAGE_SIZE
from mmxgraph.encoders.directories import compute_directory_digest


@dataclass(frozen=True)
class EncoderOptions:
    """The encoder options of `load` and `attach`. None selects the stored graph's value, or else the default."""

    text_encoder: str | None = None
    image_encoder: str | None = None
    image_size: int | None = None

    def __post_init__(self) -> None:
        if self.image_size is not None and not MIN_IMAGE_SIZE <= self.image_size <= MAX_IMAGE_SIZE:
            raise InvalidArgumentError(
                f"The image size must be between {MIN_IMAGE_SIZE} and {MAX_IMAGE_SIZE} pixels, not {self.image_size}."
            )

    def is_specified(self, modality: Modality) -> bool:
        return bool(self.text_encoder if modality == "text" else self.image_encoder or self.image_size)

    def reconcile(self, modality: Modality, stored: EncoderSpec) -> EncoderSpec | None:
        """Return `stored`, with the new path if its directory has moved; None if the options select another encoder."""
        name = self.text_encoder if modality == "text" else self.image_encoder
        if modality == "image" and not stored.is_precomputed and self.image_size not in (None, stored.size):
            return None
        if not name:
            return stored
        if not stored.revision:
            return stored if name == stored.name else None
        path = Path(name).resolve()
        if path.is_dir():
            has_same_content = stored.is_pinned_directory and compute_directory_digest(path) == stored.revision
            return replace(stored, name=str(path)) if has_same_content else None
        return stored if stored.name in (name, str(path)) else None
