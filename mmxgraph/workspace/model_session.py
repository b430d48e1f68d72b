"""A loaded model, with the components that are built on it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import torch

from mmxgraph.core.errors import UnsupportedOperationError
from mmxgraph.core.graph.staleness import check_entities_exist
from mmxgraph.core.graph.triples import Triple
from mmxgraph.core.paths import WorkspacePaths
from mmxgraph.core.types.model import Calibration, ModelRecord
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.explain.explainer import Explainer
from mmxgraph.models.serialization import SavedModel
from mmxgraph.training.calibration import fit_calibration
from mmxgraph.verification.retrainer import Retrainer


class ModelSession:
    """A model on the graph that it was trained on. Its explainer and retrainer are built at first use."""

    def __init__(
        self, record: ModelRecord, saved_model: SavedModel, triple_store: TripleStore, paths: WorkspacePaths
    ) -> None:
        self.record = record
        self.saved_model = saved_model
        self.model = saved_model.model
        self.triple_store = triple_store
        self.graph = triple_store.graph
        self._paths = paths

    @cached_property
    def calibration(self) -> Calibration | None:
        """The stored calibration. Format 1 has none, and its codec lacks the graph to fit one, so it is fitted here."""
        if self.record.format_version == 1:
            return fit_calibration(self.model, self.triple_store)
        return self.record.calibration

    @cached_property
    def explainer(self) -> Explainer:
        record = replace(self.record, calibration=self.calibration)
        return Explainer(self.saved_model, record, self.triple_store, self._paths.indexes)

    @cached_property
    def retrainer(self) -> Retrainer:
        feature_extractor = self.explainer.feature_extractor
        return Retrainer(self.model, self.record, self.triple_store, self._paths.retrainings, feature_extractor)

    def check_triples(self, triples: Sequence[Triple]) -> None:
        """Apply `check_indices` to the entities and relations of `triples`."""
        entities = [entity for triple in triples for entity in (triple.head, triple.tail)]
        self.check_indices(entities, [triple.relation for triple in triples])

    def check_indices(self, entities: list[int], relations: list[int]) -> None:
        """Raise if an entity was deleted in Neo4j, or if the model was trained without an entity or a relation."""
        check_entities_exist(self.graph, entities)
        vocabulary = self.graph.vocabulary
        for labels, indices, get_supported_mask in (
            (vocabulary.entities, entities, self.model.supports_entities),
            (vocabulary.relations, relations, self.model.supports_relations),
        ):
            # The modulo maps a reciprocal relation to its forward relation.
            index_tensor = torch.tensor(indices, dtype=torch.long, device=self.model.device) % len(labels)
            if unsupported := index_tensor[~get_supported_mask(index_tensor)].tolist():
                raise UnsupportedOperationError(
                    f"The model '{self.record.name}' was trained without the {labels.noun} "
                    f"'{labels.ids[unsupported[0]]}'."
                )
