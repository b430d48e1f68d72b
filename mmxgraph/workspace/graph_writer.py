"""Making the stored graph and its embeddings equal to a `KnowledgeGraph`, by writing only the difference."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from mmxgraph.core.errors import InvalidArgumentError, WorkspaceStateError
from mmxgraph.core.graph.changes import GraphChanges
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.knowledge_graph import Embeddings, KnowledgeGraph
from mmxgraph.core.graph.metadata import GraphMetadata
from mmxgraph.core.graph.snapshot import Snapshot, get_snapshot_path
from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.paths import GRAPH_INDEX_FILE_PATTERN, SNAPSHOT_FILE_PATTERN, WorkspacePaths
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.utils.files import delete_generated_files
from mmxgraph.encoders.options import EncoderOptions
from mmxgraph.storage.graph.embeddings import read_embedding_checksum, read_embeddings, write_embeddings
from mmxgraph.storage.graph.entity_diff import EntityDiff
from mmxgraph.storage.graph.freshness import ChangeDetector, Comparison, read_revision
from mmxgraph.storage.graph.metadata import delete_metadata, write_metadata
from mmxgraph.storage.graph.update import GraphUpdate, create_graph, update_graph
from mmxgraph.storage.graph.writer import delete_graph
from mmxgraph.storage.schema import drop_schema, list_user_schema
from mmxgraph.workspace.connections import ConnectionManager

if TYPE_CHECKING:
    import torch

logger = logging.getLogger(__name__)

EncodedCounts = dict[Modality, int]  # the number of entities that a command has encoded

MIN_ENCODER_COSINE = 0.99  # between two encodings of one entity; the error of bfloat16 alone stays above it


class GraphWriter:
    """Writes and deletes the graph in the workspace database, together with its snapshot and indexes."""

    def __init__(
        self,
        paths: WorkspacePaths,
        connections: ConnectionManager,
        change_detector: ChangeDetector,
        scaling: ScalingConfig,
        get_device: Callable[[], torch.device],
    ) -> None:
        self._paths = paths
        self._connections = connections
        self._change_detector = change_detector
        self._scaling = scaling
        self._get_device = get_device

    def store(
        self,
        graph: KnowledgeGraph,
        metadata: GraphMetadata,
        options: EncoderOptions | None,
        *,
        update: GraphUpdate | None = None,
        source_revision: str = "",
    ) -> EncodedCounts:
        """Store `graph`, keeping those embeddings of `metadata.encoders` whose input is unchanged.

        Args:
            options: If None, only the modalities in `metadata.encoders` are encoded.
            update: If None, everything that mmxgraph has stored is deleted first.
            source_revision: The revision of the source database, if `graph` is a copy of it.
        """
        diff = diff_entities(graph, metadata, update)
        embeddings = self._encode_entities(graph, metadata, diff, options)  # can fail, so it precedes the first write
        snapshot = Snapshot.from_graph(graph)
        snapshot_path = get_snapshot_path(self._paths.snapshots, metadata.fingerprint)
        snapshot.write(snapshot_path)
        is_modified = self._write_contents(graph, metadata, diff, embeddings, update)

        client = self._connections.connect()
        encoders = metadata.encoders | {modality: computed.encoder for modality, computed in embeddings.items()}
        metadata = replace(metadata, encoders=encoders, snapshot_digest=snapshot.digest)
        metadata = replace(metadata, embedding_checksum=read_embedding_checksum(client, metadata))
        if is_modified:
            self._rebuild_indexes(metadata, {} if update else embeddings)
        previous = update.previous if update else None
        if not previous or is_modified or metadata != previous.metadata or previous.metadata.is_marked_changed:
            write_metadata(client, metadata)
        delete_generated_files(self._paths.snapshots, SNAPSHOT_FILE_PATTERN, keep=snapshot_path)

        # A user can write to an attached database at any time, but to a new graph of mmxgraph's only from now on.
        if previous or not metadata.origin.shares_database:
            revision = previous.revision if previous else read_revision(client, metadata.workspace_id)
            changes = GraphChanges(prevents_streaming=previous is not None and previous.contents.has_repeated_facts)
            self._change_detector.save(Comparison(metadata.fingerprint, revision, source_revision, changes))
        return {modality: len(computed.entity_indices) for modality, computed in embeddings.items()}

    def delete(self, metadata: GraphMetadata) -> None:
        """Delete the stored graph. Its metadata is deleted last, so that an interrupted deletion can be rerun."""
        client = self._connections.connect()
        write_metadata(client, replace(metadata, state="loading"))
        delete_graph(client, self._scaling)
        drop_schema(client, metadata.origin)
        self._change_detector.clear()
        delete_generated_files(self._paths.snapshots, SNAPSHOT_FILE_PATTERN)
        delete_generated_files(self._paths.indexes, GRAPH_INDEX_FILE_PATTERN)
        delete_metadata(client, metadata.workspace_id)

    def can_bulk_import(self, graph: KnowledgeGraph, metadata: GraphMetadata) -> bool:
        """Return whether to use Neo4j's importer, which would also erase a user's indexes and constraints."""
        is_small = len(graph.facts) < self._scaling.min_bulk_import_facts
        if is_small or metadata.origin.shares_database or self._connections.external_server:
            return False
        return self._connections.is_database_new or not list_user_schema(self._connections.connect())

    def _write_contents(
        self,
        graph: KnowledgeGraph,
        metadata: GraphMetadata,
        diff: EntityDiff,
        embeddings: dict[Modality, Embeddings],
        update: GraphUpdate | None,
    ) -> bool:
        """Write the entities, facts and embeddings, and return whether anything was written."""
        if not update and self.can_bulk_import(graph, metadata):
            from mmxgraph.storage.graph.bulk_import import finish_import, import_graph

            self._connections.close()
            import_graph(self._connections.managed_server, graph, metadata, diff, embeddings)
            finish_import(self._connections.connect(), graph, metadata, diff)
            return True

        client = self._connections.connect()
        is_modified = True
        if update:
            is_modified = update_graph(client, graph, metadata, update, diff, self._scaling)
        else:
            create_graph(client, graph, metadata, diff, self._scaling)
        for modality, computed in embeddings.items():
            write_embeddings(client, modality, computed.entity_indices, computed.vectors)
        return is_modified or bool(embeddings)

    def _encode_entities(
        self, graph: KnowledgeGraph, metadata: GraphMetadata, diff: EntityDiff, options: EncoderOptions | None
    ) -> dict[Modality, Embeddings]:
        """Compute the embeddings that are missing or outdated."""
        embeddings = {}
        for modality, indices in diff.find_unencoded().items():
            spec = metadata.encoders.get(modality)
            if not indices or not (options or spec):
                continue
            if features := graph.features.get(modality):
                embeddings[modality] = features
                continue
            if spec and not spec.revision:
                self._check_unpinned_encoder(graph, metadata, diff, modality)
            embeddings[modality] = self._embed_entities(graph, modality, indices, spec, options)
        return embeddings

    def _check_unpinned_encoder(
        self, graph: KnowledgeGraph, metadata: GraphMetadata, diff: EntityDiff, modality: Modality
    ) -> None:
        """Check that an encoder which an earlier release stored by name alone still reproduces a stored embedding."""
        if not (sample := diff.find_encoded_sample(modality)):
            return
        index, stored_index = sample
        spec = metadata.encoders[modality]
        expected = read_embeddings(self._connections.connect(), metadata, modality, [stored_index])[0]
        actual = self._embed_entities(graph, modality, [index], spec).vectors[0]
        if actual.shape != expected.shape or actual @ expected < MIN_ENCODER_COSINE:
            raise WorkspaceStateError(
                f"The {modality} encoder '{spec.name}' is no longer the one that this graph was encoded with.",
                hint="To encode all entities with it, name it in `load --replace`, or `detach` and attach again.",
            )

    def _embed_entities(
        self,
        graph: KnowledgeGraph,
        modality: Modality,
        indices: list[int],
        spec: EncoderSpec | None,
        options: EncoderOptions | None = None,
    ) -> Embeddings:
        from mmxgraph.encoders.embed import embed_entities

        options = options or EncoderOptions()
        return embed_entities(graph, modality, indices, options=options, stored=spec, device=self._get_device())

    def _rebuild_indexes(self, metadata: GraphMetadata, complete_embeddings: dict[Modality, Embeddings]) -> None:
        """Replace the embedding indexes. One that is not built here is built from Neo4j at first use."""
        logger.debug("Rebuilding the embedding indexes")
        delete_generated_files(self._paths.indexes, GRAPH_INDEX_FILE_PATTERN)
        for modality, computed in complete_embeddings.items():
            from mmxgraph.data.embedding_index import EmbeddingIndex

            EmbeddingIndex.build(self._paths.indexes, metadata, modality, computed.entity_indices, computed.vectors)


def diff_entities(graph: KnowledgeGraph, metadata: GraphMetadata, update: GraphUpdate | None) -> EntityDiff:
    """Compare the entities of `graph` with the stored ones of `update`, or with none."""
    if not update:
        return EntityDiff(graph, metadata)
    previous = update.previous
    return EntityDiff(graph, metadata, previous.contents.entity_records, update.stored_ids, previous.snapshot)


def reconcile_encoders(
    stored: dict[Modality, EncoderSpec], options: EncoderOptions | None
) -> dict[Modality, EncoderSpec]:
    """Return the stored encoders with their current paths; raise if `options` would mix two vector spaces."""
    encoders = {}
    for modality, spec in stored.items():
        reconciled = options.reconcile(modality, spec) if options else spec
        if reconciled is None:
            raise InvalidArgumentError(
                f"This graph is stored with other encoders: for {modality}, {spec.name}.",
                hint="Use another --workspace, or re-encode with `load --replace` (after `attach`: `detach`).",
            )
        encoders[modality] = reconciled
    return encoders
