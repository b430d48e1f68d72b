"""The specification of an encoder, as graphs and models store it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import msgspec

DIGEST_PREFIX = "sha256:"


@dataclass(frozen=True)
class EncoderSpec:
    """The frozen model and the options that produced a modality's embeddings. The field names are public JSON keys."""

    name: str  # a model on the Hugging Face hub, or a directory, which is absolute if pinned
    size: int  # tokens per text window, or pixels per image side; 0 for precomputed features
    dimensions: int
    revision: str = ""  # a hub commit hash, or DIGEST_PREFIX and a directory's content digest; empty if unpinned
    pooling: str = "mean"  # sentence-transformers' pooling modes, joined by "+" if their outputs are concatenated
    has_projection: bool = False  # whether the model's Dense modules follow the pooling
    prefix: str = ""  # precedes every window of an entity's text
    query_prefix: str = ""  # replaces `prefix` in a search query
    pools_prefix: bool = True  # whether the prefix's token states are pooled
    lowercase: bool = False  # whether text is lowercased before the tokenizer's normalization

    @property
    def is_precomputed(self) -> bool:
        """Whether the features came with the data. Then `name` is their file, and nothing new can be encoded."""
        return self.size == 0

    @property
    def is_pinned_directory(self) -> bool:
        return self.revision.startswith(DIGEST_PREFIX)

    @property
    def hub_revision(self) -> str | None:
        """The `revision` argument for the hub's clients."""
        return self.revision if self.revision and not self.is_pinned_directory else None

    @property
    def vector_space(self) -> Hashable:
        """A key that is equal exactly for interchangeable entity embeddings. Index file names contain its hash."""
        name = "" if self.is_pinned_directory else self.name
        return tuple(encode_encoder_spec(replace(self, name=name, query_prefix="")).values())

    def is_compatible_with(self, other: EncoderSpec) -> bool:
        """Return whether a model that was trained on this encoder's embeddings can read the embeddings of `other`.

        Unlike in `vector_space`, an unpinned specification matches any revision of its name.
        """
        if self.revision and other.revision:
            return self.vector_space == other.vector_space
        return replace(self, revision="").vector_space == replace(other, revision="").vector_space


class _StoredEncoderSpec(msgspec.Struct):
    """The stored keys. The defaults describe the encoders of formats that lack those keys."""

    name: str
    size: int
    dimensions: int
    revision: str = ""
    pooling: str = "mean"
    has_projection: bool = False
    prefix: str = ""
    query_prefix: str = ""
    pools_prefix: bool = True
    lowercase: bool = False


def encode_encoder_spec(spec: EncoderSpec) -> dict[str, Any]:
    """Return the stored form of `spec`. The names of cache files depend on the order of the keys."""
    return {
        "name": spec.name,
        "size": spec.size,
        "dimensions": spec.dimensions,
        "revision": spec.revision,
        "pooling": spec.pooling,
        "has_projection": spec.has_projection,
        "prefix": spec.prefix,
        "query_prefix": spec.query_prefix,
        "pools_prefix": spec.pools_prefix,
        "lowercase": spec.lowercase,
    }


def decode_encoder_spec(values: object) -> EncoderSpec:
    """Invert `encode_encoder_spec`; raise `msgspec.ValidationError` if `values` is malformed."""
    stored = msgspec.convert(values, _StoredEncoderSpec)
    return EncoderSpec(
        name=stored.name,
        size=stored.size,
        dimensions=stored.dimensions,
        revision=stored.revision,
        pooling=stored.pooling,
        has_projection=stored.has_projection,
        prefix=stored.prefix,
        query_prefix=stored.query_prefix,
        pools_prefix=stored.pools_prefix,
        lowercase=stored.lowercase,
    )
