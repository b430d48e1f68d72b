"""The steps from a stored graph to a stored model: training, fusion, calibration and evaluation."""

import shutil
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import torch

from mmxgraph.core.errors import UnsupportedOperationError
from mmxgraph.core.graph.metadata import GraphMetadata
from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.types.model import ModelOrigin, ModelRecord, TrainingSettings
from mmxgraph.core.utils.device import use_seed
from mmxgraph.core.utils.distributed import ProcessGroup
from mmxgraph.core.utils.files import compute_file_digest, file_lock
from mmxgraph.core.utils.formatting import get_timestamp
from mmxgraph.core.utils.tensors import add_inverse_triples, sample_rows
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.evaluation.evaluator import evaluate_model, get_max_evaluation_queries
from mmxgraph.models.base import LinkPredictor, ModelConfig
from mmxgraph.models.registry import get_model_class, resolve_hyperparameters
from mmxgraph.models.scorer import Scorer
from mmxgraph.models.serialization import SavedModel, write_model
from mmxgraph.storage.model_repository import WEIGHTS_FILE, ModelRepository
from mmxgraph.training.calibration import fit_calibration
from mmxgraph.training.checkpointing import CheckpointManager, compute_run_id
from mmxgraph.training.hard_negatives import mine_candidates
from mmxgraph.training.log_partition import compute_log_partition
from mmxgraph.training.meta_learner import compute_modality_importance
from mmxgraph.training.training_loop import TRAINER_VERSION, TrainingContext, fit_scorer

MAX_FUSION_TRIPLES = 40_000


class FitResult(NamedTuple):
    model: LinkPredictor
    best_epochs: dict[Modality, int]  # by scorer key


def select_modalities(
    model_type: str, metadata: GraphMetadata, modalities: list[Modality], *, is_explicit: bool
) -> list[Modality]:
    """Return the `modalities` that the model supports. If the user listed them explicitly, all must be supported."""
    model_class = get_model_class(model_type)
    supported = model_class.supported_modalities
    if model_class.uses_word_ids and "text" in modalities and metadata.encoders["text"].is_precomputed:
        raise UnsupportedOperationError(
            f"The model {model_type} reads words, and this graph has only precomputed text features.",
            hint="Add --modalities structure.",
        )
    if is_explicit and (unsupported := [modality for modality in modalities if modality not in supported]):
        raise UnsupportedOperationError(
            f"The model {model_type} cannot use {unsupported[0]}. It takes: {', '.join(supported)}."
        )
    return [modality for modality in modalities if modality in supported]


def train_model(
    triple_store: TripleStore,
    settings: TrainingSettings,
    *,
    name: str,
    repository: ModelRepository,
    checkpoint_root: Path,
    device: torch.device,
) -> ModelRecord:
    """Train and register a model. An interrupted run with the same settings resumes from `checkpoint_root`."""
    process_group = ProcessGroup.join(device)
    config = _build_model_config(triple_store, settings)
    embedding_store = EmbeddingStore(
        triple_store.graph,
        settings.modalities,
        cache=triple_store.is_cached,
        use_word_ids=get_model_class(settings.kind).uses_word_ids,
    )
    run_directory = checkpoint_root / compute_run_id(TRAINER_VERSION, triple_store, settings, config)

    def save_result(result: FitResult) -> ModelRecord:
        weights_path = run_directory / WEIGHTS_FILE
        log_partition = compute_log_partition(result.model, triple_store)
        write_model(weights_path, SavedModel(result.model, triple_store.training_queries, log_partition))
        record = register_model(
            result.model,
            weights_path,
            name=name,
            settings=settings,
            triple_store=triple_store,
            embedding_store=embedding_store,
            repository=repository,
            best_epochs=result.best_epochs,
        )
        shutil.rmtree(run_directory)
        return record

    with file_lock(checkpoint_root, run_directory.name) if process_group.is_main_process else nullcontext():
        process_group.barrier()  # The other processes wait until the main process has the lock.
        context = TrainingContext(device, process_group, CheckpointManager(run_directory, triple_store.graph.scaling))
        result = fit_model(config, settings, triple_store, embedding_store, context)
        return process_group.run_on_main(lambda: save_result(result))


def fit_model(
    config: ModelConfig,
    settings: TrainingSettings,
    triple_store: TripleStore,
    embedding_store: EmbeddingStore,
    context: TrainingContext,
    *,
    trained_scorers: Mapping[Modality, Scorer] = {},
) -> FitResult:
    """Build a model, train its scorers, and fit their fusion. Only the main process fits the fusion.

    Args:
        trained_scorers: Scorers whose weights are copied instead of trained.
    """
    with use_seed(settings.seed, context.device):
        model = get_model_class(settings.kind)(config)
        best_epochs = {}
        for key, scorer in model.scorers.items():
            if key in trained_scorers:
                scorer.load_state_dict(trained_scorers[key].state_dict())
            else:
                best_epochs[key] = fit_scorer(
                    scorer, triple_store, embedding_store, context, num_epochs=settings.epochs, seed=settings.seed
                )
        model.to(context.device).eval().requires_grad_(False)
        if len(model.scorers) > 1 and context.process_group.is_main_process:
            _fit_fusion(model, triple_store, settings.seed)
    return FitResult(model, best_epochs)


def register_model(
    model: LinkPredictor,
    weights_path: Path,
    *,
    name: str,
    settings: TrainingSettings,
    triple_store: TripleStore,
    embedding_store: EmbeddingStore,
    repository: ModelRepository,
    best_epochs: Mapping[Modality, int] = {},
    origin: ModelOrigin | None = None,
) -> ModelRecord:
    """Calibrate and evaluate a trained model, and move `weights_path` into `repository` with the model's record."""
    digest = compute_file_digest(weights_path)
    metadata = triple_store.graph.metadata
    calibration = fit_calibration(model, triple_store)
    model.apply_calibration(calibration)
    record = ModelRecord(
        id=f"{name}-{digest[:8]}",
        name=name,
        digest=digest,
        settings=settings,
        graph=metadata.fingerprint,
        encoders={modality: spec for modality, spec in metadata.encoders.items() if modality in model.modalities},
        best_epochs=dict(best_epochs),
        model_modalities=compute_modality_importance(model, triple_store, embedding_store, settings.seed),
        test=evaluate_model(model, triple_store, "test"),
        created=get_timestamp(),
        calibration=calibration,
        origin=origin,
    )
    repository.save(record, weights_path)
    return record


def _build_model_config(triple_store: TripleStore, settings: TrainingSettings) -> ModelConfig:
    overrides = dict(settings.design)
    if settings.rank:
        overrides["rank"] = settings.rank
    encoders = triple_store.graph.metadata.encoders
    return ModelConfig(
        num_entities=triple_store.num_entities,
        num_relations=triple_store.num_relations,
        feature_dims={
            modality: 0 if modality == "structure" else encoders[modality].dimensions
            for modality in settings.modalities
        },
        hyperparameters=resolve_hyperparameters(settings.kind, overrides),
    )


def _fit_fusion(model: LinkPredictor, triple_store: TripleStore, seed: int) -> None:
    """Fit the fusion on validation facts. Without any, the model retains its prior weights."""
    triples = add_inverse_triples(triple_store.get_triples("valid"), triple_store.num_relations)
    if len(triples):
        triples = sample_rows(triples, min(MAX_FUSION_TRIPLES, get_max_evaluation_queries(triple_store)), seed)
        model.fit_fusion(
            mine_candidates(model, triple_store, triples, num_random_negatives=model.num_sampled_fusion_candidates)
        )
