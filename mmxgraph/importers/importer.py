"""Reads an external model from files or from a module, and stores it as a model of the workspace."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from mmxgraph.core.errors import InvalidArgumentError, NotFoundError
from mmxgraph.core.types.model import IMPORTED_MODEL_TYPE, ModelOrigin, ModelRecord, TrainingSettings
from mmxgraph.core.utils.files import compute_file_digest, temporary_directory
from mmxgraph.core.utils.formatting import get_timestamp
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.importers.adapter import ImportedModel
from mmxgraph.importers.arrays import read_arrays
from mmxgraph.importers.base import ImportedWeights, ImportOptions
from mmxgraph.importers.id_maps import find_single_file, read_ids
from mmxgraph.importers.pyg import convert_pyg_model, is_pyg_model
from mmxgraph.importers.pykeen import MODEL_FILE, read_pykeen
from mmxgraph.importers.restricted_pickle import deserialize_objects, read_pickle
from mmxgraph.importers.serialization import encode_loss, write_imported_model
from mmxgraph.importers.torch_module import convert_custom_module
from mmxgraph.importers.validation import check_scoring, check_weights, iter_graph_differences, map_indices
from mmxgraph.storage.model_repository import WEIGHTS_FILE, ModelRepository
from mmxgraph.training.pipeline import register_model

UNKNOWN_TRIPLES_REMARK = (
    "It does not say which facts it was trained on, so they are taken to be the stored training facts."
)


def read_imported_weights(source: Path | nn.Module, options: ImportOptions) -> ImportedWeights:
    """Detect the format of `source`, which is a directory, one of its weights files, or a module, and read it."""
    if isinstance(source, Path) and (source.name == MODEL_FILE or (source / MODEL_FILE).exists()):
        return read_pykeen(source if source.is_dir() else source.parent, options)
    if options.training:
        raise InvalidArgumentError(
            f"The training settings ({', '.join(options.training)}) apply only to a PyKEEN result.", hint="Omit --set."
        )
    return _read_files(source, options) if isinstance(source, Path) else _convert_module(source, options)


def import_model(
    weights: ImportedWeights, name: str, triple_store: TripleStore, models: ModelRepository, device: torch.device
) -> ModelRecord:
    """Validate `weights` against the stored graph, then calibrate, evaluate and store the model under `name`."""
    graph = triple_store.graph
    check_weights(weights)
    entity_map = map_indices(graph.vocabulary.entities, weights.entity_ids)
    relation_map = map_indices(graph.vocabulary.relations, weights.relation_ids)
    model = ImportedModel(weights.module, entity_map, relation_map, weights.loss).to(device)
    with track_progress("Checking the model"):
        check_scoring(model)
    origin = _describe_origin(model, weights, triple_store)

    with temporary_directory(models.directory) as directory:
        weights_path = directory / WEIGHTS_FILE
        write_imported_model(weights_path, model, weights, triple_store.training_queries)
        # Each process imports a custom module again, which needs no new evaluation.
        identity = (name, compute_file_digest(weights_path), origin, graph.metadata.fingerprint)
        for existing in models.list_records():
            if (existing.name, existing.digest, existing.origin, existing.graph) == identity:
                record = replace(existing, created=get_timestamp())
                models.save(record, weights_path)
                return record
        return register_model(
            model,
            weights_path,
            name=name,
            settings=TrainingSettings(IMPORTED_MODEL_TYPE, ["structure"], epochs=None, rank=None, seed=0),
            triple_store=triple_store,
            embedding_store=EmbeddingStore(graph, (), cache=False),
            repository=models,
            origin=origin,
        )


def _read_files(path: Path, options: ImportOptions) -> ImportedWeights:
    if not path.exists():
        raise NotFoundError(f"{path} does not exist. Pass the model's directory.")
    directory = path if path.is_dir() else path.parent
    files = path.iterdir() if path.is_dir() else [path]
    if any(file.suffix.lower() == ".npy" for file in files):
        return read_arrays(directory, options)
    if path.is_dir():
        description = f"weights: PyKEEN's {MODEL_FILE}, PyG's .pt, or entities.npy"
        path = find_single_file(directory, r".*\.(pt|pth|pkl)", description)
    model = deserialize_objects(read_pickle(path))
    return convert_pyg_model(model, read_ids(directory, "entity"), read_ids(directory, "relation"), options)


def _convert_module(module: nn.Module, options: ImportOptions) -> ImportedWeights:
    if options.entity_ids is None or options.relation_ids is None:
        raise InvalidArgumentError(
            "A module needs entity_ids and relation_ids: the graph's ids, in the order of the module's indices."
        )
    convert = convert_pyg_model if is_pyg_model(module) and not hasattr(module, "entities") else convert_custom_module
    return convert(module, options.entity_ids, options.relation_ids, options)


def _describe_origin(model: ImportedModel, weights: ImportedWeights, triple_store: TripleStore) -> ModelOrigin:
    remarks = list(weights.remarks)
    if weights.training_triples is None:
        remarks.append(UNKNOWN_TRIPLES_REMARK)
    return ModelOrigin(
        source=weights.label,
        loss=encode_loss(weights.loss)["name"] if weights.loss else None,
        no_retraining=weights.no_retraining_reason,
        warnings=list(iter_graph_differences(model, weights, triple_store)),
        remarks=remarks,
    )
