"""Entity search by name or by text embedding. A search by name does not import torch."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from mmxgraph.core.errors import InvalidArgumentError, UnsupportedOperationError
from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.staleness import get_removed_entities
from mmxgraph.core.graph.triples import ANY_TYPE
from mmxgraph.core.types.results import Match
from mmxgraph.core.utils.progress import track_progress

if TYPE_CHECKING:
    import torch

    from mmxgraph.data.embedding_index import EmbeddingIndex
    from mmxgraph.encoders.text import TextEncoder

SearchMode = Literal["name", "meaning"]

MAX_QUERY_LENGTH = 10_000  # characters
MIN_NAME_SIMILARITY = 0.85  # for a fuzzy match


class EntitySearcher:
    def __init__(self, graph: GraphBackend, index_directory: Path, get_device: Callable[[], torch.device]) -> None:
        self._graph = graph
        self._index_directory = index_directory
        self._get_device = get_device

    def search(self, text: str, *, by: SearchMode | None, among: str | None, top: int) -> list[Match]:
        """Return up to `top` matches of the type `among`.

        With `by=None`, the slower search by meaning runs only if no name contains or resembles `text`.
        """
        _check_arguments(text, by, top)
        encoder_spec = self._graph.metadata.encoders.get("text")
        has_text_encoder = encoder_spec is not None and not encoder_spec.is_precomputed
        if by == "meaning" and not has_text_encoder:
            raise UnsupportedOperationError("This graph has no text encoder, so it can be searched by name only.")
        candidates = self._select_candidates(among)
        cosines: dict[int, float | None] = {}
        if by != "meaning":
            cosines |= dict.fromkeys(self._search_names(text, candidates)[:top])
        if not cosines and by != "name" and has_text_encoder:
            encoder, index = self._encoder_and_index
            cosines |= index.search(encoder.encode_query(text).cpu().numpy(), candidates, top)
        return [
            Match(
                id=entity.id,
                name=entity.name,
                types=list(entity.types),
                description=entity.description,
                by="name" if cosine is None else "meaning",
                similarity=cosine,
            )
            for entity, cosine in zip(self._graph.read_entities(list(cosines)), cosines.values(), strict=True)
        ]

    def _select_candidates(self, among: str | None) -> list[int] | None:
        """Return the existing entities of the type `among`, or None for all entities."""
        members = None
        if among and (type_name := self._graph.resolve_type(among)) != ANY_TYPE:
            members = self._graph.read_type_members(type_name)[type_name]
        if not (removed_entities := get_removed_entities(self._graph)):
            return members
        return sorted(set(range(self._graph.metadata.num_entities) if members is None else members) - removed_entities)

    def _search_names(self, text: str, candidates: list[int] | None) -> list[int]:
        """Return the candidates whose names contain `text`, or else the candidates with similar names."""
        labels = self._graph.vocabulary.entities
        allowed = range(len(labels)) if candidates is None else set(candidates)
        for find_entities in (labels.find_containing, partial(labels.find_similar, cutoff=MIN_NAME_SIMILARITY)):
            if matches := [entity for entity in find_entities(text) if entity in allowed]:
                return matches
        return []

    @cached_property
    def _encoder_and_index(self) -> tuple[TextEncoder, EmbeddingIndex]:
        with track_progress("Opening the text encoder"):
            from mmxgraph.data.embedding_index import EmbeddingIndex
            from mmxgraph.encoders.text import TextEncoder

            encoder = TextEncoder.open_stored(self._graph.metadata.encoders["text"], self._get_device())
        return encoder, EmbeddingIndex.open(self._index_directory, self._graph, "text")


def _check_arguments(text: str, by: str | None, top: int) -> None:
    if not text.strip():
        raise InvalidArgumentError("The search text is empty.")
    if len(text) > MAX_QUERY_LENGTH:
        raise InvalidArgumentError(f"The search text has {len(text):,} characters; the limit is {MAX_QUERY_LENGTH:,}.")
    if top < 1:
        raise InvalidArgumentError(f"The value of top must be at least 1, not {top}.")
    if by is not None and by not in get_args(SearchMode):
        raise InvalidArgumentError(f"The value of by must be 'name' or 'meaning', not {by!r}.")
