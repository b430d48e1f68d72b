"""The public methods that work on any graph backend.

Modules that import torch are imported inside the methods, after the arguments are validated and the facts are being
read, so that an invalid argument is reported at once.
"""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from mmxgraph.core.errors import BatchError, InvalidArgumentError, NotFoundError
from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.triples import Split
from mmxgraph.core.graph.validation import describe_twins
from mmxgraph.core.paths import WorkspacePaths
from mmxgraph.core.types.model import IMPORTED_MODEL_TYPE, ModelRecord, TrainingSettings, check_model_name
from mmxgraph.core.types.prediction import ChangedPrediction, NewEntity, Prediction
from mmxgraph.core.types.repository import ExplanationRepository
from mmxgraph.core.types.results import Evaluation, Match
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.types.settings import Selection, Settings
from mmxgraph.core.types.verification import DEFAULT_SAMPLE_SIZE, Plan, Verdict
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.inference.entity_search import SearchMode
from mmxgraph.reporting.explanation import Explanation
from mmxgraph.workspace.arguments import (
    TripleSource,
    check_count,
    check_report_size,
    check_seed,
    check_split,
    resolve_modalities,
    resolve_query,
    resolve_triples,
)
from mmxgraph.workspace.session import GraphSession, is_model_compatible

if TYPE_CHECKING:
    import torch
    from torch import nn

    from mmxgraph.core.utils.distributed import ProcessGroup
    from mmxgraph.reporting.html.report import Report
    from mmxgraph.workspace.explanation import ExplanationService
    from mmxgraph.workspace.model_session import ModelSession
    from mmxgraph.workspace.prediction import PredictionService
    from mmxgraph.workspace.verification import VerificationService

DEFAULT_SETTINGS = Settings()
DEFAULT_PLAN = Plan()
ALL_EXPLANATIONS = Selection()


class BaseWorkspace(ABC):
    """A directory of models, and the operations on them. A subclass supplies the graph and stores the explanations.

    Entities and relations are passed by id or by name. `name` is the name or id of a model, and defaults to the latest
    model. An error that the user can fix raises a subclass of `MmxError`.

    Args:
        path: The directory; defaults to MMXGRAPH_WORKSPACE, or else `.mmxgraph`. It is created at the first write.
        cache: Whether to read the graph into memory once, or to stream it; None decides by its size.
        device: "auto", "cpu", "cuda" or "cuda:NUMBER"; defaults to MMXGRAPH_DEVICE, or else "auto".
        scaling: The thresholds of the large-graph code paths; defaults to `ScalingConfig.from_environment()`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        cache: bool | None = None,
        device: str | None = None,
        scaling: ScalingConfig | None = None,
    ) -> None:
        self.path = Path(path or os.environ.get("MMXGRAPH_WORKSPACE") or ".mmxgraph").resolve()
        self.paths = WorkspacePaths(self.path)
        self.scaling = scaling or ScalingConfig.from_environment()
        self.imported_modules: dict[str, nn.Module] = {}  # by weights digest; their code is not stored
        self._cache = cache
        self._device_name = device or os.environ.get("MMXGRAPH_DEVICE")
        self._session: GraphSession | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the cached graph and model. The workspace stays usable."""
        self._session = None

    @cached_property
    def device(self) -> torch.device:
        """The device on which models and encoders run."""
        from mmxgraph.core.utils.device import resolve_device

        return resolve_device(self._device_name)

    def open_session(self) -> GraphSession:
        """Check the graph for changes, and return its session, which is reused while the graph is unchanged."""
        graph, explanations = self._open_graph()
        if not self._session or self._session.graph is not graph:
            self._session = GraphSession(
                graph,
                explanations,
                self.paths,
                cache=self._cache,
                get_device=lambda: self.device,
                imported_modules=self.imported_modules,
            )
        return self._session

    def open_model(self, name: str | None = None) -> "ModelSession":  # noqa: UP037 (for inspect.signature)
        """Load a model on the current graph; raise `StaleModelError` if it was trained on another one."""
        return self.open_session().open_model(name)

    def train(
        self,
        model: str = "complex",
        *,
        modalities: Sequence[str] | None = None,
        name: str | None = None,
        epochs: int | None = None,
        rank: int | None = None,
        seed: int = 0,
        design: Mapping[str, float | str] | None = None,
    ) -> Evaluation:
        """Train and store a model, and evaluate it on the test split. An interrupted training is resumed.

        Edits that were made in Neo4j are synchronized first, so that the model is not stale from its start.

        Args:
            model: The model type.
            modalities: Defaults to all that the graph has and the model type supports.
            name: Defaults to the model type.
            epochs: The maximum number of epochs.
            rank: The embedding dimension.
            design: Overrides of the model type's hyperparameters.
        """
        self._synchronize_graph()
        start_time = time.perf_counter()
        session = self.open_session()
        metadata = session.graph.metadata
        settings = TrainingSettings(
            kind=model,
            modalities=resolve_modalities(metadata, modalities),
            epochs=epochs,
            rank=rank,
            seed=seed,
            design=dict(design or {}),
        )
        if name:
            check_model_name(name)
        triple_store = session.triple_store

        from mmxgraph.training.pipeline import select_modalities, train_model

        supported = select_modalities(model, metadata, settings.modalities, is_explicit=modalities is not None)
        record = train_model(
            triple_store,
            replace(settings, modalities=supported),
            name=name or model,
            repository=session.models,
            checkpoint_root=self.paths.checkpoints,
            device=self.device,
        )
        return self._register_model(record, start_time)

    def import_model(
        self,
        source: "str | os.PathLike[str] | nn.Module",  # noqa: UP037 (for inspect.signature)
        *,
        name: str = IMPORTED_MODEL_TYPE,
        score: str | None = None,
        loss: str | None = None,
        margin: float | None = None,
        training: Mapping[str, float | str] | None = None,
        entity_ids: Sequence[str] | None = None,
        relation_ids: Sequence[str] | None = None,
    ) -> Evaluation:
        """Store a model that was trained elsewhere, and evaluate it on the test split.

        Args:
            source: The model's file or directory, or a torch module.
            score: The scoring function, if `source` does not determine it.
            loss: The loss that the model was trained with, with its `margin`.
            training: Overrides of the settings with which verification retrains the model.
            entity_ids: The entity id of each embedding row, if `source` has no id map; likewise `relation_ids`.
        """
        check_model_name(name)
        session = self.open_session()
        if session.graph.changes.invalidates_models:
            self._synchronize_graph()
            session = self.open_session()
        start_time = time.perf_counter()
        triple_store = session.triple_store

        from mmxgraph.importers.base import ImportOptions
        from mmxgraph.importers.importer import import_model, read_imported_weights

        options = ImportOptions(
            score=score and score.lower(),
            loss=loss and loss.lower(),
            margin=margin,
            training=training or {},
            entity_ids=entity_ids,
            relation_ids=relation_ids,
        )
        with track_progress("Reading the model"):
            weights = read_imported_weights(Path(source) if isinstance(source, str | os.PathLike) else source, options)
        record = import_model(weights, name, triple_store, session.models, self.device)
        if weights.is_custom_module:
            self.imported_modules[record.digest] = weights.module
        return self._register_model(record, start_time)

    def evaluate(
        self,
        *,
        name: str | None = None,
        split: Split = "test",
        relation: str | None = None,
        among: str | None = None,
        sample: int | None = None,
    ) -> Evaluation:
        """Compute the filtered ranking metrics of head and tail prediction.

        Args:
            relation: Rank only the facts of this relation.
            among: Rank only the answers of this entity type, among the entities of that type.
            sample: The maximum number of queries; defaults to all, unless the graph is very large.
        """
        check_split(split)
        if sample is not None:
            check_count("sample", sample)
        start_time = time.perf_counter()
        session = self.open_session()
        relations = session.graph.vocabulary.relations
        among = among and session.graph.resolve_type(among)
        relation_index = None if relation is None else relations.resolve(relation)
        model_session = session.open_model(name)
        service = _create_prediction_service(model_session)
        evaluation = Evaluation(
            model_session.record,
            split,
            service.evaluate(split, relation=relation_index, among=among, sample_size=sample),
            seconds=time.perf_counter() - start_time,
            relation=None if relation_index is None else relations.ids[relation_index],
            among=among,
        )
        return _add_split_warnings(evaluation, session.graph)

    def predict(
        self,
        head: str | NewEntity,
        relation: str,
        tail: str | NewEntity = "?",
        *,
        top: int = 10,
        among: str | None = None,
        new: bool = False,
        name: str | None = None,
    ) -> list[Prediction]:
        """Return the `top` entities for whichever of `head` and `tail` is "?", best first.

        Args:
            among: Rank only the entities of this type.
            new: Omit the predictions that are known facts.
        """
        if "?" not in (head, tail):
            raise InvalidArgumentError(
                "One of head and tail must be '?'. Pass HEAD RELATION, or '?' RELATION TAIL.",
                hint="To score a complete triple, use `explain`.",
            )
        check_count("top", top)
        session = self.open_session()
        query = resolve_query(session.graph, head, relation, tail, among=among, new=new)
        service = _create_prediction_service(session.open_model(name))
        anchor = tail if head == "?" else head
        if isinstance(anchor, NewEntity):
            return service.predict_inductively(anchor, query, top)
        return service.predict(query, top)

    def what_if(
        self,
        head: str,
        relation: str,
        tail: str = "?",
        *,
        remove: TripleSource = (),
        add: TripleSource = (),
        describe: Mapping[str, str] | None = None,
        top: int = 10,
        among: str | None = None,
        new: bool = False,
        name: str | None = None,
    ) -> list[ChangedPrediction]:
        """Estimate the result of `predict` on an edited graph, without storing anything.

        Args:
            tail: If neither `head` nor `tail` is "?", tails are ranked, and this one is listed whatever its rank.
            remove: The training facts to remove.
            add: The training facts to add.
            describe: New descriptions, by entity.
        """
        check_count("top", top)
        session = self.open_session()
        vocabulary = session.graph.vocabulary
        query = resolve_query(session.graph, head, relation, tail, among=among, new=new)
        pinned_entities = [] if "?" in (head, tail) else [vocabulary.entities.resolve(tail)]
        descriptions = {vocabulary.entities.resolve(entity): text for entity, text in (describe or {}).items()}
        removed = resolve_triples(vocabulary, remove)
        added = resolve_triples(vocabulary, add)
        return _create_prediction_service(session.open_model(name)).predict_with_edits(
            query, top, pinned_entities=pinned_entities, removed=removed, added=added, descriptions=descriptions
        )

    def explain(
        self,
        head: str,
        relation: str,
        tail: str | None = None,
        *,
        name: str | None = None,
        settings: Settings = DEFAULT_SETTINGS,
    ) -> Explanation:
        """Explain one triple, and store the explanation.

        A `head` or `tail` that is "?" or omitted is replaced by the top-ranked entity that makes no training fact.
        """
        session = self.open_session()
        if tail is not None and "?" not in (head, tail):
            triple = session.graph.vocabulary.resolve(head, relation, tail)
            model_session = session.open_model(name)
        else:
            query = resolve_query(session.graph, head, relation, tail or "?", among=settings.among)
            model_session = session.open_model(name)
            triple = _create_prediction_service(model_session).predict_new_triple(query)
            settings = replace(settings, side="head") if head == "?" else settings
        return _create_explanation_service(model_session, session.explanations).explain(triple, settings)

    def explain_many(
        self, triples: TripleSource, *, name: str | None = None, settings: Settings = DEFAULT_SETTINGS
    ) -> list[Explanation]:
        """Explain triples, or those of a file. Stored explanations are reused, and each new one is stored at once.

        Raises:
            BatchError: At the end, if some triples were invalid. It holds the explanations of the others.
        """
        session = self.open_session()
        errors: list[str] = []
        resolved = resolve_triples(session.graph.vocabulary, triples, errors)
        if errors and not resolved:
            raise BatchError(errors, [])
        service = _create_explanation_service(session.open_model(name), session.explanations)
        return service.explain_batch(resolved, settings, input_errors=errors, process_group=self._join_process_group())

    def explain_sample(
        self,
        count: int,
        *,
        seed: int = 0,
        split: Split = "test",
        name: str | None = None,
        settings: Settings = DEFAULT_SETTINGS,
    ) -> list[Explanation]:
        """Explain a random sample of up to `count` facts of `split` that the model ranks first."""
        _check_sample(count, seed, split)
        session = self.open_session()
        service = _create_explanation_service(session.open_model(name), session.explanations)
        return service.explain_sample(count, seed, split, settings, self._join_process_group())

    def verify(
        self,
        triples: TripleSource | None = None,
        *,
        sample: int = DEFAULT_SAMPLE_SIZE,
        seed: int = 0,
        split: Split = "test",
        settings: Sequence[Settings] = (DEFAULT_SETTINGS,),
        plan: Plan = DEFAULT_PLAN,
        name: str | None = None,
    ) -> list[Verdict]:
        """Explain `triples` with each of `settings`, and verify the explanations as `verify_stored` does.

        Without `triples`, up to `sample` facts of `split` are sampled as in `explain_sample`.
        """
        session = self.open_session()
        resolved = None if triples is None else resolve_triples(session.graph.vocabulary, triples)
        if resolved == [] or sample < 1 or not settings:
            raise InvalidArgumentError("There is nothing to verify. Pass at least one prediction and one method.")
        if resolved:
            return _create_verification_service(session, name, plan).verify_triples(resolved, settings)
        if any(variant.mode == "why-not" for variant in settings):
            raise InvalidArgumentError(
                "The mode why-not does not apply to a sample, whose facts all rank first.",
                hint="Pass the triples with --from.",
            )
        _check_sample(sample, seed, split)
        return _create_verification_service(session, name, plan).verify_sample(sample, seed, split, settings)

    def verify_stored(
        self, ids: Sequence[str] = (), *, plan: Plan = DEFAULT_PLAN, name: str | None = None
    ) -> list[Verdict]:
        """Retrain the model without the evidence of stored explanations, and store the results with them.

        Args:
            ids: Defaults to all explanations of the model.
            name: Defaults to the model of the first of `ids`, or else to the latest model.
        """
        session = self.open_session()
        if ids and not name:
            name = _load_explanation(session, ids[0]).model_id
        return _create_verification_service(session, name, plan).verify_stored(list(ids) or None)

    def search(
        self, text: str, *, by: SearchMode | None = None, among: str | None = None, top: int = 10
    ) -> list[Match]:
        """Find entities whose names contain `text`, or if there are none, whose text embeddings are nearest to it.

        Args:
            by: "name" or "meaning", to use only that search mode.
            among: Search only the entities of this type.
        """
        return self.open_session().searcher.search(text, by=by, among=among, top=top)

    def explanation_ids(self, selection: Selection = ALL_EXPLANATIONS) -> list[str]:
        """Return the ids of stored explanations, in the order of `selection.ids`, or else newest first."""
        return _select_ids(self.open_session(), selection)

    def explanations(self, selection: Selection = ALL_EXPLANATIONS) -> list[Explanation]:
        """Load stored explanations with their verifications and reviews, in the order of `explanation_ids`."""
        session = self.open_session()
        return _load_explanations(session, _select_ids(session, selection))

    def explanation(self, id_: str | None = None) -> Explanation:
        """Load the stored explanation with this id, or the newest one."""
        return _load_explanation(self.open_session(), id_)

    def report(self, selection: Selection = ALL_EXPLANATIONS) -> "Report":  # noqa: UP037 (for inspect.signature)
        """Build a report of stored explanations, which Jupyter displays and `save` writes as HTML or CSV."""
        from mmxgraph.reporting.html.report import Report

        session = self.open_session()
        ids = _select_ids(session, selection)
        check_report_size(len(ids))
        with track_progress("Reading explanations"):
            return Report.from_graph(_load_explanations(session, ids), session.graph)

    @abstractmethod
    def _open_graph(self) -> tuple[GraphBackend, ExplanationRepository]:
        """Return the current graph and its explanations. The backend must be the same object while it is unchanged."""

    @abstractmethod
    def _synchronize_graph(self) -> None:
        """Make the user's edits part of the graph that models are trained on."""

    def _register_model(self, record: ModelRecord, start_time: float) -> Evaluation:
        """Tell the explanation repository about a new model, and return its evaluation on the test split."""
        session = self.open_session()  # the graph may have changed during training
        records = session.models.list_records()
        metadata = session.graph.metadata
        session.explanations.save_models([other for other in records if is_model_compatible(other, metadata)])
        evaluation = Evaluation(record, "test", record.test, seconds=time.perf_counter() - start_time)
        return _add_split_warnings(evaluation, session.graph)

    def _join_process_group(self) -> ProcessGroup:
        from mmxgraph.core.utils.distributed import ProcessGroup

        return ProcessGroup.join(self.device)


def _create_prediction_service(model_session: ModelSession) -> PredictionService:
    from mmxgraph.workspace.prediction import PredictionService

    return PredictionService(model_session)


def _create_explanation_service(model_session: ModelSession, repository: ExplanationRepository) -> ExplanationService:
    from mmxgraph.workspace.explanation import ExplanationService

    return ExplanationService(model_session, repository)


def _create_verification_service(session: GraphSession, name: str | None, plan: Plan) -> VerificationService:
    model_session = session.open_model(name)

    from mmxgraph.workspace.verification import VerificationService

    return VerificationService(model_session, session.explanations, plan)


def _check_sample(count: int, seed: int, split: Split) -> None:
    check_count("sample", count)
    check_seed(seed)
    check_split(split)


def _select_ids(session: GraphSession, selection: Selection) -> list[str]:
    ids = session.explanations.select_ids(selection)
    if not ids and selection.model is not None:
        session.models.find(selection.model)  # raises for a misspelled name, but not for a model without explanations
    return ids


def _load_explanations(session: GraphSession, ids: Sequence[str]) -> list[Explanation]:
    return [Explanation.from_record(record) for record in session.explanations.load(ids)]


def _load_explanation(session: GraphSession, explanation_id: str | None) -> Explanation:
    selection = Selection(ids=() if explanation_id is None else [explanation_id], last=1)
    if not (explanations := _load_explanations(session, session.explanations.select_ids(selection))):
        raise NotFoundError("This workspace has no explanation yet.", hint="Run `mmxgraph explain`.")
    return explanations[0]


def _add_split_warnings(evaluation: Evaluation, graph: GraphBackend) -> Evaluation:
    metadata = graph.metadata
    warnings = [*describe_twins(evaluation.split, metadata.twin_counts, metadata.split_sizes), *graph.get_warnings()]
    return replace(evaluation, twin_share=metadata.get_twin_share(evaluation.split), warnings=warnings)
