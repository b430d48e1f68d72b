"""A workspace that needs no Neo4j."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.knowledge_graph import Embeddings, KnowledgeGraph
from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.types.repository import ExplanationRepository
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.utils.device import resolve_device
from mmxgraph.encoders.options import EncoderOptions
from mmxgraph.readers.dataset import ReadOptions, read_graph
from mmxgraph.testing.backend import InMemoryExplanationRepository, InMemoryGraphBackend
from mmxgraph.workspace.base import BaseWorkspace
from mmxgraph.workspace.embeddings import compute_embeddings


class InMemoryWorkspace(BaseWorkspace):
    """Holds the graph and its explanations in memory. Models are stored in `path`, as in a `Workspace`."""

    def __init__(
        self,
        path: Path,
        graph: KnowledgeGraph,
        embeddings: Mapping[Modality, Embeddings] = {},
        *,
        cache: bool | None = None,
        device: str | None = None,
        scaling: ScalingConfig | None = None,
    ) -> None:
        super().__init__(path, cache=cache, device=device, scaling=scaling)
        self.graph = graph
        self.embeddings = embeddings
        self._backend = InMemoryGraphBackend(graph, embeddings, self.scaling)
        self._repository = InMemoryExplanationRepository(self._backend)

    @classmethod
    def from_files(
        cls,
        path: Path,
        data_path: Path,
        *,
        loader: str | None = None,
        hold_out: Sequence[str] = (),
        seed: int = 0,
        embeddings: bool = True,
        text_encoder: str | None = None,
        image_encoder: str | None = None,
        image_size: int | None = None,
        device: str | None = None,
        **options: Any,
    ) -> Self:
        """Read and encode `data_path` as `Workspace.load` does. `options` are passed to the constructor."""
        graph = read_graph(data_path, ReadOptions(loader=loader, seed=seed, hold_out=hold_out))
        encoders = EncoderOptions(text_encoder, image_encoder, image_size)
        encoded = compute_embeddings(graph, encoders, resolve_device(device)) if embeddings else {}
        return cls(path, graph, encoded, device=device, **options)

    def clone(self, path: Path, *, with_models: bool = False, **options: Any) -> Self:
        """Return a workspace in `path` on the same graph, without explanations. `options` go to the constructor."""
        workspace = type(self)(path, self.graph, self.embeddings, **options)
        if with_models:
            shutil.copytree(self.paths.models, workspace.paths.models, dirs_exist_ok=True)
            workspace.imported_modules.update(self.imported_modules)
        return workspace

    def _open_graph(self) -> tuple[GraphBackend, ExplanationRepository]:
        return self._backend, self._repository

    def _synchronize_graph(self) -> None:
        """Do nothing, since the graph never changes."""
