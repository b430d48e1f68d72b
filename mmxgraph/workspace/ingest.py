"""Loading files into Neo4j, and synchronizing the edits that were made there since, without losing any."""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from mmxgraph.core.errors import DataFormatError, UnsupportedOperationError, WorkspaceStateError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.entity_matching import match_entities
from mmxgraph.core.graph.images import drop_unusable_images
from mmxgraph.core.graph.knowledge_graph import TRAIN, KnowledgeGraph, SplitConfig
from mmxgraph.core.graph.merge import merge_graphs
from mmxgraph.core.graph.metadata import GraphMetadata, GraphOrigin, build_graph_metadata, format_split_settings
from mmxgraph.core.graph.snapshot import Snapshot, get_snapshot_path
from mmxgraph.core.graph.splitting import split_graph
from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.paths import WorkspacePaths
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.utils.files import file_lock
from mmxgraph.encoders.options import EncoderOptions
from mmxgraph.readers.dataset import ReadOptions, read_graph
from mmxgraph.storage.explanations.catalog import find_explanation_annotations
from mmxgraph.storage.graph.embeddings import read_embedding_checksum
from mmxgraph.storage.graph.entity_diff import EntityDiff
from mmxgraph.storage.graph.fact_diff import FactDiff, compute_property_checksums
from mmxgraph.storage.graph.freshness import EMBEDDINGS_EDITED, compare_loaded_graph, restore_snapshot
from mmxgraph.storage.graph.inspection import check_no_foreign_data, has_user_data
from mmxgraph.storage.graph.update import GraphUpdate, PreviousGraph, read_previous_graph
from mmxgraph.workspace.connections import ConnectionManager
from mmxgraph.workspace.graph_reader import GraphReader, build_interruption_error
from mmxgraph.workspace.graph_writer import EncodedCounts, GraphWriter, diff_entities, reconcile_encoders
from mmxgraph.workspace.settings import create_workspace

Confirmation = bool | Callable[[str], bool]  # whether to discard edits, or a function of their description

MAX_LISTED_EDITS = 12


class GraphLoader:
    """Loads graphs from files, doing only the work that is left.

    Wherever `encoder_options` is None, only the modalities that have embeddings already are encoded.
    """

    def __init__(
        self,
        paths: WorkspacePaths,
        connections: ConnectionManager,
        reader: GraphReader,
        writer: GraphWriter,
        scaling: ScalingConfig,
    ) -> None:
        self._paths = paths
        self._connections = connections
        self._reader = reader
        self._writer = writer
        self._scaling = scaling

    def load(
        self,
        path: Path,
        read_options: ReadOptions,
        encoder_options: EncoderOptions | None,
        *,
        is_addition: bool,
        is_replacement: bool,
        discard_edits: Confirmation,
    ) -> EncodedCounts:
        """Store the graph at `path`. If a graph is stored already, add to it, replace it or bring it up to date."""
        stored = self._reader.read_metadata() if is_addition else None
        graph = read_graph(path, read_options, assign_splits=not stored or stored.state == "loading")
        workspace_id = create_workspace(self._paths)
        with file_lock(self._paths.root):
            stored = self._reader.read_metadata()
            if self._paths.attachment_file.exists() or (stored and stored.origin.has_source_database):
                raise WorkspaceStateError(
                    "This workspace is attached to a database.",
                    hint="Load into another --workspace, or `detach` first.",
                )
            stored = self._reader.migrate_and_read_metadata()
            if not stored or stored.state == "loading":
                if not self._connections.is_database_new:
                    check_no_foreign_data(self._connections.connect(), is_owned=stored is not None)
                metadata = _build_file_metadata(workspace_id, graph, graph.fingerprint, None)
                return self._writer.store(graph, metadata, encoder_options)
            if is_replacement:
                return self._replace_graph(graph, encoder_options, stored, discard_edits)
            if is_addition:
                return self._add_graph(graph, encoder_options, stored)
            return self._reload_graph(graph, encoder_options, stored)

    def synchronize(self) -> None:
        """Turn the nodes and relationships that a user has created into entities and facts, and encode edited texts."""
        with file_lock(self._paths.root):
            if not (stored := self._reader.migrate_and_read_metadata()):
                raise WorkspaceStateError(f"The workspace {self._paths.root} holds no graph any more.")
            _check_state(stored, "ready", "synchronizing")
            previous, edits = self._read_previous_graph(stored)
            self._store_superset(self._build_current_graph(previous, edits), None, previous, edits, "synchronizing")

    def _reload_graph(
        self, graph: KnowledgeGraph, encoder_options: EncoderOptions | None, stored: GraphMetadata
    ) -> EncodedCounts:
        """Load the files of the stored graph again, keeping the edits that were made in Neo4j."""
        _check_state(stored, "ready", "synchronizing")
        if graph.fingerprint != stored.source_fingerprint:
            raise WorkspaceStateError(
                "This workspace holds a different graph, or the same graph with other splits.",
                hint="Use another --workspace, or --add to merge the two, or --replace to replace that graph and "
                "delete its explanations.",
            )
        if self._is_up_to_date(graph, encoder_options, stored):
            return {}
        previous, edits = self._read_previous_graph(stored)
        if edits or graph.fingerprint != stored.fingerprint:
            current = self._build_current_graph(previous, edits, graph.image_directory)
            graph = replace(current, warnings=graph.warnings, columns=graph.columns)
        return self._store_superset(graph, encoder_options, previous, edits, "synchronizing")

    def _is_up_to_date(
        self, graph: KnowledgeGraph, encoder_options: EncoderOptions | None, stored: GraphMetadata
    ) -> bool:
        """Decide this without scanning the stored graph, unless a user has committed since the last check."""
        unencoded = EntityDiff(graph, stored).find_unencoded() if encoder_options else {}
        return (
            stored.state == "ready"
            and stored.image_directory == str(graph.image_directory)
            and stored.columns == graph.columns
            and reconcile_encoders(stored.encoders, encoder_options) == stored.encoders
            and all(modality in stored.encoders for modality, indices in unencoded.items() if indices)
            and not self._reader.check_graph().changes
        )

    def _add_graph(
        self, graph: KnowledgeGraph, encoder_options: EncoderOptions | None, stored: GraphMetadata
    ) -> EncodedCounts:
        _check_state(stored, "ready", "synchronizing", "updating")
        if graph.features or any(spec.is_precomputed for spec in stored.encoders.values()):
            raise UnsupportedOperationError(
                "The precomputed features of one data set do not fit another data set.", hint="Use another --workspace."
            )
        previous, edits = self._read_previous_graph(stored)
        current = self._build_current_graph(previous, edits)
        merged = merge_graphs(current, graph)
        if merged.fingerprint != replace(current, stored_fingerprint="").fingerprint or stored.state != "ready":
            return self._store_superset(merged, encoder_options, previous, edits, "updating")
        reconcile_encoders(stored.encoders, encoder_options)  # a conflict is an error even if nothing is new
        return self._store_superset(current, None, previous, edits, "synchronizing") if edits else {}

    def _store_superset(
        self,
        graph: KnowledgeGraph,
        encoder_options: EncoderOptions | None,
        previous: PreviousGraph,
        edits: list[str],
        state: Literal["updating", "synchronizing"],
    ) -> EncodedCounts:
        """Store a `graph` that contains all that Neo4j holds, so that nothing is deleted."""
        stored = previous.metadata
        is_addition = state == "updating"
        checksums = Counter(stored.property_checksums)
        if is_addition or not checksums:
            checksums.update(compute_property_checksums(graph))
        metadata = build_graph_metadata(stored.workspace_id, graph, GraphOrigin.LOADED, stored)
        metadata = replace(
            metadata,
            encoders=reconcile_encoders(metadata.encoders, encoder_options),
            has_fact_properties=metadata.has_fact_properties or stored.has_fact_properties,
            source_fingerprint="" if is_addition else stored.source_fingerprint,
            property_checksums=dict(checksums),
            split_settings=stored.split_settings,
            edits=[*stored.edits, *edits][-MAX_LISTED_EDITS:],
        )
        existing_ids = previous.contents.entity_ids
        stored_ids = {entity.id: entity.id for entity in graph.entities if entity.id in existing_ids}
        return self._writer.store(graph, metadata, encoder_options, update=GraphUpdate(previous, stored_ids, state))

    def _replace_graph(
        self,
        file_graph: KnowledgeGraph,
        encoder_options: EncoderOptions | None,
        stored: GraphMetadata,
        discard_edits: Confirmation,
    ) -> EncodedCounts:
        previous, edits = self._read_previous_graph(stored)
        stored_ids = _match_stored_entities(file_graph, previous)
        graph = _keep_previous_splits(file_graph, previous, stored_ids)
        metadata = _build_file_metadata(stored.workspace_id, graph, file_graph.fingerprint, stored)
        lost_edits = [*stored.edits, *edits]
        encoders = {}
        if encoder_options and EMBEDDINGS_EDITED not in lost_edits:
            encoders = _select_reusable_encoders(graph, metadata, stored, encoder_options)
        metadata = replace(metadata, encoders=encoders)

        client = self._connections.connect()
        fact_diff = FactDiff(graph, previous.contents, stored_ids, self._scaling)
        lost_keys, has_user_properties = fact_diff.find_user_properties(client, stored.property_checksums)
        if lost_keys:
            lost_edits.append(f"properties of facts: {', '.join(lost_keys)}")
        if annotations := find_explanation_annotations(client):
            lost_edits.append(f"labels, properties or relationships of explanations: {', '.join(annotations)}")
        if lost_edits and stored.state != "replacing":  # in that state, the user has confirmed already
            _confirm_discard(lost_edits, discard_edits)

        update = GraphUpdate(previous, stored_ids, "replacing")
        # The importer starts from an empty database, so it is used only if nothing in the database is to be kept.
        is_bulk_import = (
            self._writer.can_bulk_import(graph, metadata)
            and not has_user_properties
            and not diff_entities(graph, metadata, update).keeps_any_embedding
            and not has_user_data(client)
        )
        return self._writer.store(graph, metadata, encoder_options, update=None if is_bulk_import else update)

    def _read_previous_graph(self, stored: GraphMetadata) -> tuple[PreviousGraph, list[str]]:
        """Return the stored graph, and a summary of the edits that its metadata does not list yet."""
        client = self._connections.connect()
        previous = read_previous_graph(client, stored, self._paths.snapshots, self._scaling)
        if errors := previous.contents.errors:
            raise DataFormatError(
                f"The graph was edited in Neo4j, and {errors[0]}. Nothing was changed.", hint="Fix that in Cypher."
            )
        if stored.state != "ready":  # the differences then come from the interrupted command
            return previous, []
        if not previous.snapshot:
            snapshot_path = get_snapshot_path(self._paths.snapshots, stored.fingerprint)
            previous = replace(previous, snapshot=restore_snapshot(stored, previous.contents, snapshot_path))
        return previous, compare_loaded_graph(client, stored, previous.snapshot, previous.contents).summary

    def _build_current_graph(
        self, previous: PreviousGraph, edits: list[str], image_directory: Path | None = None
    ) -> KnowledgeGraph:
        """Return the graph as it is in Neo4j, after validating any edits."""
        stored = previous.metadata
        graph = replace(previous.contents.graph, image_directory=image_directory or Path(stored.image_directory))
        if not edits and stored.state == "ready":
            return replace(graph, stored_fingerprint=stored.fingerprint)
        if not graph.split_sizes[TRAIN]:
            raise WorkspaceStateError(
                "Neo4j holds no training facts any more.", hint="Run `mmxgraph load PATH --replace --discard-edits`."
            )
        graph = drop_unusable_images(graph)
        if graph.warnings:
            raise DataFormatError(
                f"An entity's `images` were edited in Neo4j. {graph.warnings[0]}", hint="Fix them in Cypher."
            )
        if EMBEDDINGS_EDITED in edits:  # the fingerprint does not cover embeddings
            content = f"{graph.fingerprint} {read_embedding_checksum(self._connections.connect(), stored)}"
            graph = replace(graph, stored_fingerprint=hashlib.sha256(content.encode()).hexdigest())
        return graph


def _check_state(stored: GraphMetadata, *resumable_states: str) -> None:
    if stored.state not in resumable_states:
        raise build_interruption_error(stored)


def _build_file_metadata(
    workspace_id: str, graph: KnowledgeGraph, source_fingerprint: str, stored: GraphMetadata | None
) -> GraphMetadata:
    metadata = build_graph_metadata(workspace_id, graph, GraphOrigin.LOADED, stored)
    checksums = compute_property_checksums(graph)
    return replace(metadata, source_fingerprint=source_fingerprint, property_checksums=checksums)


def _match_stored_entities(graph: KnowledgeGraph, previous: PreviousGraph) -> dict[str, str]:
    """Map the entity ids of `graph` to the ids of the same entities in `previous`."""
    stored_entities = previous.contents.get_entities_by_id()
    stored_ids = match_entities(graph.entities, stored_entities, {})
    unmatched_stored_ids = stored_entities.keys() - set(stored_ids.values())
    unmatched_new_ids = {entity.id for entity in graph.entities} - stored_ids.keys()
    return stored_ids | {entity_id: entity_id for entity_id in unmatched_stored_ids & unmatched_new_ids}


def _keep_previous_splits(graph: KnowledgeGraph, previous: PreviousGraph, stored_ids: dict[str, str]) -> KnowledgeGraph:
    """Leave each stored fact in its split, if `graph` was split with the same settings as `previous`."""
    # An earlier release did not store the split settings, so they are assumed to be the defaults.
    stored_settings = previous.metadata.split_settings or format_split_settings(SplitConfig())
    if not graph.split_config or stored_settings != format_split_settings(graph.split_config):
        return graph
    previous_splits = Snapshot.from_graph(previous.contents.graph).find_splits(graph, stored_ids)
    return graph.with_splits(split_graph(graph, graph.split_config, previous_splits))


def _select_reusable_encoders(
    graph: KnowledgeGraph, metadata: GraphMetadata, stored: GraphMetadata, options: EncoderOptions
) -> dict[Modality, EncoderSpec]:
    """Return the encoders whose embeddings can stay. An unpinned one that `options` names is left out, to be pinned."""
    encoders = {}
    for modality, spec in metadata.encoders.items():
        if spec.is_precomputed or modality in graph.features:
            is_reusable = stored.fingerprint == graph.fingerprint and modality in graph.features
        else:
            is_reusable = bool(spec.revision) or not options.is_specified(modality)
        if is_reusable and (reconciled := options.reconcile(modality, spec)):
            encoders[modality] = reconciled
    return encoders


def _confirm_discard(lost_edits: list[str], discard_edits: Confirmation) -> None:
    description = f"Replacing the graph would discard edits that mmxgraph did not write ({'; '.join(lost_edits)})."
    if not (discard_edits(description) if callable(discard_edits) else discard_edits):
        raise WorkspaceStateError(
            f"{description} Nothing was changed.", hint="Add --discard-edits to confirm, or use --add."
        )
