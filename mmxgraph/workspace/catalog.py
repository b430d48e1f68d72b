"""Describing the stored graph, and listing and deleting models."""

import glob

from mmxgraph.core.errors import InvalidArgumentError, NotFoundError
from mmxgraph.core.graph.triples import SPLITS
from mmxgraph.core.paths import MODEL_INDEX_FILE_PATTERN, RETRAINING_FILE_PATTERN, WorkspacePaths
from mmxgraph.core.types.model import ModelRecord
from mmxgraph.core.types.results import Info, StoredModel
from mmxgraph.core.utils.files import delete_generated_files
from mmxgraph.storage.explanations.catalog import count_explanations_by_model
from mmxgraph.storage.graph.inspection import read_counts
from mmxgraph.storage.model_repository import ModelRepository
from mmxgraph.workspace.connections import ConnectionManager
from mmxgraph.workspace.graph_reader import GraphReader, build_interruption_error
from mmxgraph.workspace.session import build_stale_model_error, is_model_compatible


def describe_workspace(reader: GraphReader, models: ModelRepository) -> Info:
    """Count what is stored. Conditions that other operations raise or warn about are listed in `Info.warnings`."""
    if not (metadata := reader.read_metadata()):
        return Info()
    if metadata.state != "ready":
        return Info(warnings=[build_interruption_error(metadata).full_message], origin=metadata.origin.value)
    graph = reader.check_graph(mark_changes=True)
    metadata = graph.metadata
    records = models.list_records()
    edited_counts = graph.changes.counts
    if graph.changes and not edited_counts:  # the graph cannot be read any more
        return Info(models=records, warnings=graph.get_warnings(), origin=metadata.origin.value)

    stored_counts = read_counts(graph.client)
    counts = edited_counts or stored_counts
    split_sizes = edited_counts.split_sizes if edited_counts else metadata.split_sizes
    warnings = list(metadata.warnings)
    if metadata.edits:
        edits = "; ".join(metadata.edits)
        warnings.append(f"The graph differs from the loaded files by edits in Neo4j, which are kept ({edits}).")
    warnings += graph.get_warnings()
    stale_records = [record for record in records if not is_model_compatible(record, metadata)]
    warnings += [build_stale_model_error(record).full_message for record in stale_records]
    warnings += models.list_errors()
    twin_shares = {split: metadata.get_twin_share(split) for split in SPLITS if split != "train"}
    return Info(
        entities=counts.num_entities,
        relations=counts.num_relations,
        facts=sum(split_sizes),
        splits=dict(zip(SPLITS, split_sizes, strict=True)),
        descriptions=counts.num_descriptions,
        images=counts.num_images,
        encoders={modality: spec.name for modality, spec in metadata.encoders.items()},
        explanations=stored_counts.num_explanations,
        reviews=stored_counts.num_reviews,
        models=records,
        warnings=warnings,
        origin=metadata.origin.value,
        layout=metadata.layout,
        sample=metadata.sample_fact,
        embedded={modality: stored_counts.num_embeddings[modality] for modality in metadata.encoders},
        precomputed=[modality for modality, spec in metadata.encoders.items() if spec.is_precomputed],
        columns=metadata.columns,
        twin_shares={split: share for split, share in twin_shares.items() if share is not None},
        changes=graph.changes.summary,
    )


def list_stored_models(
    connections: ConnectionManager, reader: GraphReader, models: ModelRepository
) -> list[StoredModel]:
    """Return each model with its status and its number of explanations, oldest first."""
    if not (records := models.list_records()):
        return []
    metadata = reader.read_metadata()
    is_invalidated = metadata and metadata.state == "ready" and reader.open_graph().changes.invalidates_models
    explanation_counts = count_explanations_by_model(connections.connect())
    latest_by_name = {record.name: record for record in records}
    return [
        StoredModel(
            record,
            explanations=explanation_counts.get(record.id, 0),
            default=record is records[-1],
            superseded=record is not latest_by_name[record.name],
            usable=metadata is not None and not is_invalidated and is_model_compatible(record, metadata),
        )
        for record in records
    ]


def select_model(models: list[StoredModel], name: str) -> StoredModel:
    """Return the model whose id is `name`, or else the only one with that name."""
    matches = [model for model in models if model.record.id == name]
    matches = matches or [model for model in models if model.record.name == name]
    if len(matches) > 1:
        ids = ", ".join(model.record.id for model in matches)
        raise InvalidArgumentError(f"Several models are named '{name}'.", hint=f"Pass an id: {ids}.")
    if not matches:
        raise NotFoundError(f"There is no model '{name}'.", hint="See `mmxgraph models list`.")
    return matches[0]


def delete_model_files(paths: WorkspacePaths, record: ModelRecord) -> None:
    """Delete a model's retrainings, indexes and weights. The record goes last, so that this can be rerun."""
    prefix = f"{record.id}-v"
    for directory in paths.retrainings.glob(f"{glob.escape(prefix)}*"):
        if directory.name.removeprefix(prefix).isdigit():
            delete_generated_files(directory, RETRAINING_FILE_PATTERN)
    delete_generated_files(paths.indexes, MODEL_INDEX_FILE_PATTERN.format(digest=record.digest[:16]))
    ModelRepository(paths.models).delete(record.id)
