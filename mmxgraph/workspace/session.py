"""One version of the graph, with everything that is cached for it."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING

from mmxgraph.core.errors import StaleModelError
from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.metadata import GraphMetadata
from mmxgraph.core.graph.triples import SPLITS
from mmxgraph.core.paths import WorkspacePaths
from mmxgraph.core.types.model import ModelRecord
from mmxgraph.core.types.repository import ExplanationRepository
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.inference.entity_search import EntitySearcher
from mmxgraph.storage.model_repository import ModelRepository

if TYPE_CHECKING:
    import torch
    from torch import nn

    from mmxgraph.data.triple_store import TripleStore
    from mmxgraph.workspace.model_session import ModelSession

RETRAIN_HINT = "Run `mmxgraph train`."


class GraphSession:
    """Caches the triple store, the search index and the last model of a graph. Each is loaded at first use.

    Args:
        cache: Whether to read all facts into memory, or to stream them; None decides by their number.
        get_device: Called only when a model or an encoder is loaded, since it imports torch.
        imported_modules: The modules of the models that this process has imported, by weights digest.
    """

    def __init__(
        self,
        graph: GraphBackend,
        explanations: ExplanationRepository,
        paths: WorkspacePaths,
        *,
        cache: bool | None,
        get_device: Callable[[], torch.device],
        imported_modules: Mapping[str, nn.Module],
    ) -> None:
        self.graph = graph
        self.explanations = explanations
        self.models = ModelRepository(paths.models)
        self.searcher = EntitySearcher(graph, paths.indexes, get_device)
        self._paths = paths
        self._cache = cache
        self._get_device = get_device
        self._imported_modules = imported_modules
        self._model_session: ModelSession | None = None

    @cached_property
    def triple_store(self) -> TripleStore:
        graph = self.graph
        is_cached = graph.metadata.num_facts <= graph.scaling.max_cached_facts if self._cache is None else self._cache
        with track_progress("Opening the graph"), ThreadPoolExecutor(1) as executor:
            # The facts are read while the import below loads torch.
            facts = executor.submit(graph.read_facts, SPLITS) if is_cached or not graph.can_stream else None

            from mmxgraph.data.triple_store import CachedTripleStore, TripleStore

            return CachedTripleStore(graph, facts.result()) if facts else TripleStore(graph)

    def open_model(self, name: str | None = None) -> ModelSession:
        """Load the latest model with this name or id, or the latest of all; raise if it does not fit the graph."""
        record = self.models.find(name)
        if not is_model_compatible(record, self.graph.metadata):
            raise build_stale_model_error(record)
        if self.graph.changes.invalidates_models:
            raise StaleModelError(
                f"The entities or facts in Neo4j have changed since '{record.name}' was trained "
                f"({'; '.join(self.graph.changes.summary)}).",
                hint=RETRAIN_HINT,
            )
        if not self._model_session or self._model_session.record != record:
            self._model_session = self._load_model(record)
        return self._model_session

    def _load_model(self, record: ModelRecord) -> ModelSession:
        triple_store = self.triple_store  # first, so that reading the facts overlaps with the import of torch

        from mmxgraph.models.serialization import read_model
        from mmxgraph.workspace.model_session import ModelSession

        weights_path = self.models.get_weights_path(record)
        if record.origin:
            from mmxgraph.importers.serialization import read_imported_model

            module = self._imported_modules.get(record.digest)
            saved_model = read_imported_model(weights_path, record.name, module, self._get_device())
        else:
            saved_model = read_model(weights_path, record.settings.kind, self._get_device())
        saved_model.model.apply_calibration(record.calibration)
        if not saved_model.training_queries.is_equal_to(triple_store.training_queries):
            raise StaleModelError(
                f"The training facts in Neo4j have changed since '{record.name}' was trained.", hint=RETRAIN_HINT
            )
        return ModelSession(record, saved_model, triple_store, self._paths)


def is_model_compatible(record: ModelRecord, metadata: GraphMetadata) -> bool:
    """Return whether the model was trained on this version of the graph, and with its encoders."""
    return record.graph == metadata.fingerprint and all(
        modality in metadata.encoders and spec.is_compatible_with(metadata.encoders[modality])
        for modality, spec in record.encoders.items()
    )


def build_stale_model_error(record: ModelRecord) -> StaleModelError:
    return StaleModelError(
        f"The model {record.id} is stale: it was trained on another graph, or with other encoders.", hint=RETRAIN_HINT
    )
