"""Attaching a user's database, synchronizing with its changes, and detaching without a trace."""

from dataclasses import replace
from pathlib import Path

from mmxgraph.core.errors import InvalidArgumentError, MmxError, NotFoundError, WorkspaceStateError
from mmxgraph.core.graph.changes import GraphCounts, compare_graphs
from mmxgraph.core.graph.knowledge_graph import IntArray, KnowledgeGraph, SplitConfig
from mmxgraph.core.graph.metadata import GraphOrigin, build_graph_metadata, format_split_settings
from mmxgraph.core.graph.snapshot import Snapshot, get_snapshot_path
from mmxgraph.core.graph.splitting import split_graph
from mmxgraph.core.graph.triples import SPLITS
from mmxgraph.core.graph.validation import find_data_warnings
from mmxgraph.core.paths import WorkspacePaths
from mmxgraph.core.types.results import Attachment, Info
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.utils.files import file_lock
from mmxgraph.encoders.options import EncoderOptions
from mmxgraph.storage.attach.config import AttachConfig, AttachOverrides, read_attach_config, write_attach_config
from mmxgraph.storage.attach.entity_matching import match_proxies, resolve_images
from mmxgraph.storage.attach.reader import read_source_graph
from mmxgraph.storage.client import Neo4jClient
from mmxgraph.storage.graph.freshness import read_source_revision
from mmxgraph.storage.graph.inspection import (
    check_no_foreign_data,
    find_missing_relationship_keys,
    find_reserved_name,
    find_user_relationship,
)
from mmxgraph.storage.graph.metadata import read_database_owners
from mmxgraph.storage.graph.update import GraphUpdate, PreviousGraph, read_previous_graph
from mmxgraph.storage.graph.writer import write_proxy_links
from mmxgraph.storage.model_repository import ModelRepository
from mmxgraph.storage.schema import get_schema_names
from mmxgraph.workspace.catalog import describe_workspace
from mmxgraph.workspace.connections import ConnectionManager
from mmxgraph.workspace.graph_reader import GraphReader
from mmxgraph.workspace.graph_writer import EncodedCounts, GraphWriter, reconcile_encoders
from mmxgraph.workspace.settings import create_workspace


class GraphAttacher:
    """Attaches a database, in place or as a read-only copy, and detaches it."""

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

    def attach(self, overrides: AttachOverrides, encoder_options: EncoderOptions | None, *, dry_run: bool) -> Info:
        """Read the source database with the stored configuration and `overrides`, and store what has changed."""
        workspace_id = create_workspace(self._paths)
        with file_lock(self._paths.root):
            return self._attach(workspace_id, overrides, encoder_options, dry_run=dry_run)

    def detach(self) -> None:
        """Delete all that mmxgraph has stored for the attachment, and then its configuration."""
        metadata = self._reader.read_metadata()
        if metadata:
            if not metadata.origin.has_source_database:
                raise WorkspaceStateError(
                    "This graph was loaded from files, so there is nothing to detach. Nothing was changed."
                )
            if relationship_type := find_user_relationship(self._connections.connect(), metadata.origin):
                raise WorkspaceStateError(
                    f"Your relationship {relationship_type} is connected to a node of mmxgraph's, and would be lost. "
                    "Nothing was changed.",
                    hint="Move or delete it, and detach again.",
                )
            self._writer.delete(metadata)
        elif not read_attach_config(self._paths.attachment_file):
            raise WorkspaceStateError("This workspace is not attached to a database. Nothing was changed.")
        elif any(self._paths.snapshots.glob("*.np[yz]")):
            raise WorkspaceStateError(
                "This database holds nothing of the attachment.", hint="Set NEO4J_URI as it was for `attach`."
            )
        self._delete_config()

    def _attach(
        self, workspace_id: str, overrides: AttachOverrides, encoder_options: EncoderOptions | None, *, dry_run: bool
    ) -> Info:
        config_path = self._paths.attachment_file
        read_metadata = self._reader.read_metadata if dry_run else self._reader.migrate_and_read_metadata
        if config_path.exists():
            read_metadata()  # a migration also rewrites the configuration
        previous_config = read_attach_config(config_path)
        config = (previous_config or AttachConfig()).merge(overrides)
        source = self._connections.connect_source(read_only=config.read_only)
        _check_mode(config, previous_config)
        _check_ownership(source, workspace_id, read_only=config.read_only)
        _check_overrides(source, config, overrides)

        # The revisions are read before the graph, so that a concurrent change is detected later.
        source_revision = read_source_revision(source) if config.read_only else ""
        stored = read_metadata() if previous_config or not config.read_only else None  # a new copy has no database yet
        previous = None
        if stored and stored.state != "loading":
            previous = read_previous_graph(self._connections.connect(), stored, self._paths.snapshots, self._scaling)
        source_graph = read_source_graph(source, config, overrides)
        graph, update = self._match_previous_graph(source, source_graph.graph, config, previous)
        attachment = Attachment(
            labels=source_graph.label_mappings,
            relationships=[relation.id for relation in graph.relations],
            read_only=config.read_only,
            additions=_describe_additions(graph, config),
            fact_properties=list(config.fact_properties),
        )
        if dry_run:
            return replace(_build_preview(graph, update), attachment=attachment)

        # Inferred properties are pinned, so that ids do not change when another property starts to look like a key.
        write_attach_config(config_path, config.pin(source_graph.label_mappings, self._connections.source_address))
        try:
            encoded = self._store_graph(workspace_id, graph, config, encoder_options, update, source_revision)
        except MmxError:
            self._roll_back_config(previous_config)
            raise
        if not config.read_only and (config.link or (previous_config and previous_config.link)):
            write_proxy_links(self._connections.connect(), len(graph.entities), link=config.link)
        info = describe_workspace(self._reader, ModelRepository(self._paths.models))
        return replace(info, attachment=attachment, encoded=encoded)

    def _match_previous_graph(
        self, source: Neo4jClient, graph: KnowledgeGraph, config: AttachConfig, previous: PreviousGraph | None
    ) -> tuple[KnowledgeGraph, GraphUpdate | None]:
        """Resolve the images of `graph` and split it, keeping what still holds of `previous`."""
        records = previous.contents.entity_records if previous else []
        stored_ids = match_proxies(source, graph, records)
        graph = resolve_images(graph, records, stored_ids, read_files=True)
        update = GraphUpdate(previous, stored_ids, "updating") if previous else None
        split_config = config.split_config
        previous_splits = self._find_previous_splits(graph, update, split_config) if update else None
        splits = split_graph(graph, split_config, previous_splits)
        return replace(graph, split_config=split_config).with_splits(splits), update

    def _find_previous_splits(
        self, graph: KnowledgeGraph, update: GraphUpdate, split_config: SplitConfig
    ) -> IntArray | None:
        stored = update.previous.metadata
        if stored.split_settings != format_split_settings(split_config):
            return None
        if stored.state != "ready":  # some proxy nodes may have their new ids already
            pending = Snapshot.read(get_snapshot_path(self._paths.snapshots, stored.pending_fingerprint))
            return pending.find_splits(graph, None) if pending else None
        snapshot = update.previous.snapshot
        return snapshot.find_splits(graph, update.stored_ids) if snapshot else None

    def _store_graph(
        self,
        workspace_id: str,
        graph: KnowledgeGraph,
        config: AttachConfig,
        encoder_options: EncoderOptions | None,
        update: GraphUpdate | None,
        source_revision: str,
    ) -> EncodedCounts:
        if config.read_only and not update:
            self._connections.close()  # from here on, the workspace database is that of the managed server
            self._check_copy_target()
        origin = GraphOrigin.COPIED if config.read_only else GraphOrigin.ATTACHED
        metadata = build_graph_metadata(workspace_id, graph, origin, update.previous.metadata if update else None)
        encoders = reconcile_encoders(metadata.encoders, encoder_options)
        metadata = replace(metadata, encoders=encoders, visible_fact_properties=list(config.fact_properties))
        return self._writer.store(graph, metadata, encoder_options, update=update, source_revision=source_revision)

    def _check_copy_target(self) -> None:
        """Check that the first copy of a source database overwrites nothing in the workspace database."""
        stored = self._reader.read_metadata()
        if stored and not stored.origin.has_source_database:
            raise _build_loaded_graph_error()
        if stored and stored.state != "loading":
            raise WorkspaceStateError(
                f"{self._paths.attachment_file} was missing.", hint="Run `mmxgraph attach --read-only` again."
            )
        if not self._connections.is_database_new:
            check_no_foreign_data(self._connections.connect(), is_owned=stored is not None)

    def _roll_back_config(self, previous_config: AttachConfig | None) -> None:
        """Undo the change of the configuration after a failure, unless the stored graph has changed as well."""
        stored = self._reader.read_metadata()
        if previous_config and stored and stored.state == "ready":
            write_attach_config(self._paths.attachment_file, previous_config)
        elif not previous_config and not (stored and stored.origin.has_source_database):
            self._delete_config()

    def _delete_config(self) -> None:
        self._paths.attachment_file.unlink(missing_ok=True)
        self._connections.close()  # the configuration selects the workspace database


def _build_loaded_graph_error() -> WorkspaceStateError:
    return WorkspaceStateError(
        "This workspace holds a graph that was loaded from files.", hint="Attach with another --workspace."
    )


def _check_mode(config: AttachConfig, previous_config: AttachConfig | None) -> None:
    if previous_config and previous_config.read_only != config.read_only:
        mode = "read-only" if previous_config.read_only else "in place"
        raise WorkspaceStateError(f"This workspace is attached {mode}.", hint="Detach it first.")
    if config.read_only and config.link:
        raise InvalidArgumentError("--link writes to the database, and --read-only does not.", hint="Pass only one.")


def _check_ownership(source: Neo4jClient, workspace_id: str, *, read_only: bool) -> None:
    """Check that the attachment conflicts with nothing in the source database."""
    owners = read_database_owners(source, read_only=read_only)
    matching_owners = [owner for owner in owners if owner.workspace_id == workspace_id]
    if not all(owner.shares_database for owner in matching_owners):
        raise _build_loaded_graph_error()
    if matching_owners and read_only:
        raise WorkspaceStateError("This workspace is attached in place.", hint="Detach it first.")
    if not matching_owners and not read_only and (name := find_reserved_name(source)):
        conflict = "the nodes of another mmxgraph workspace" if owners else f"{name}, a name that mmxgraph needs"
        raise WorkspaceStateError(
            f"The database holds {conflict}.", hint="Attach with --read-only, which adds nothing to it."
        )


def _check_overrides(source: Neo4jClient, config: AttachConfig, overrides: AttachOverrides) -> None:
    if any(overrides.properties_by_label.get("picture", {}).values()) and not config.image_directory:
        raise InvalidArgumentError("--picture-property needs --pictures, the directory that its paths are relative to.")
    if overrides.image_directory and not Path(overrides.image_directory).is_dir():
        raise NotFoundError(f"The image directory {overrides.image_directory} does not exist. Nothing was changed.")
    if overrides.fact_properties and (missing := find_missing_relationship_keys(source, overrides.fact_properties)):
        raise NotFoundError(f"No relationship has the property '{missing[0]}'.", hint="Check --fact-property.")


def _describe_additions(graph: KnowledgeGraph, config: AttachConfig) -> list[str]:
    """List what the attachment adds to the source database."""
    if config.read_only:
        return []
    additions = [
        f"{len(graph.entities):,} proxy nodes :MmxEntity for your nodes, with their names, texts and embeddings",
        f"{len(graph.relations):,} nodes :MmxRelation, and one :MmxGraph",
    ]
    if config.link:
        additions.append("a relationship MMX_STANDS_FOR from each proxy node to your node")
    return [
        *additions,
        "later, nodes :MmxModel and :MmxExplanation, and relationships MMX_… among mmxgraph's own nodes",
        "all their property keys start with mmx_, so that no query on your own properties matches them",
        "indexes and constraints on those alone: " + ", ".join(get_schema_names(GraphOrigin.ATTACHED)),
    ]


def _build_preview(graph: KnowledgeGraph, update: GraphUpdate | None) -> Info:
    counts = GraphCounts.from_graph(graph)
    warnings = [*graph.warnings, *find_data_warnings(graph)]
    if update and update.previous.metadata.fingerprint != graph.fingerprint:
        snapshot = update.previous.snapshot
        summary = compare_graphs(snapshot, graph, update.stored_ids).summary if snapshot else []
        details = f" ({'; '.join(summary)})" if summary else ""
        warnings.append(f"The graph has changed since it was attached{details}, so models and explanations are stale.")
    return Info(
        entities=counts.num_entities,
        relations=counts.num_relations,
        facts=len(graph.facts),
        splits=dict(zip(SPLITS, counts.split_sizes, strict=True)),
        descriptions=counts.num_descriptions,
        images=counts.num_images,
        warnings=warnings,
        sample=graph.sample_fact,
    )
