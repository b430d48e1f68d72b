"""Detection of changes that were made to the graph in Cypher.

Neo4j numbers its transactions, and mmxgraph counts its own in the metadata node. The difference, the revision, grows
only when another client commits. The graph is compared with its snapshot only if the revision has changed.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mmxgraph.core.errors import DataFormatError, MmxError, StorageError
from mmxgraph.core.graph.changes import (
    GraphChanges,
    GraphCounts,
    compare_graphs,
    decode_graph_changes,
    encode_graph_changes,
)
from mmxgraph.core.graph.knowledge_graph import UNASSIGNED
from mmxgraph.core.graph.metadata import GraphMetadata
from mmxgraph.core.graph.snapshot import Snapshot, get_snapshot_path
from mmxgraph.core.graph.splitting import split_graph
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.utils.files import read_json, write_json
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.storage.attach.config import AttachConfig, AttachOverrides
from mmxgraph.storage.bookmarks import TransactionId
from mmxgraph.storage.client import Neo4jClient, Record
from mmxgraph.storage.graph.codec import EntityRecord
from mmxgraph.storage.graph.contents import StoredContents, read_contents, read_entity_records
from mmxgraph.storage.graph.embeddings import read_embedding_checksum
from mmxgraph.storage.graph.metadata import read_metadata

MAX_REVISION_READS = 20
MAX_LISTED_ERRORS = 3
EMBEDDINGS_EDITED = "embeddings edited or removed"


@dataclass(frozen=True)
class Comparison:
    """The result of comparing the graph with its snapshot, which is valid as long as `key` is unchanged."""

    fingerprint: str
    revision: str
    source_revision: str  # of the user's database, if the graph is a copy of it
    changes: GraphChanges

    @property
    def key(self) -> tuple[str, str, str]:
        return self.fingerprint, self.revision, self.source_revision


def encode_comparison(comparison: Comparison) -> Record:
    return {
        "fingerprint": comparison.fingerprint,
        "revision": comparison.revision,
        "source_revision": comparison.source_revision,
        "changes": encode_graph_changes(comparison.changes),
    }


def decode_comparison(document: Record) -> Comparison:
    return Comparison(
        fingerprint=document["fingerprint"],
        revision=document["revision"],
        source_revision=document["source_revision"],
        changes=decode_graph_changes(document["changes"]),
    )


def read_revision(client: Neo4jClient, workspace_id: str) -> str:
    """Return the revision. Call this before reading the graph.

    A concurrent write of mmxgraph's can make the result too low, but never too high.
    """
    read_metadata(client, workspace_id)  # fetches a bookmark
    transaction = client.last_transaction
    metadata = read_metadata(client, workspace_id)
    return _format_revision(transaction, metadata.write_count if metadata else 0)


def read_source_revision(source: Neo4jClient) -> str:
    source.run_source_read("ping")
    return _format_revision(source.last_transaction, write_count=0)


def _format_revision(transaction: TransactionId, write_count: int) -> str:
    return f"{transaction.database_id}:{transaction.number - write_count}"


class ChangeDetector:
    """Caches the last `Comparison`, in memory and in the file `cache_path`."""

    def __init__(self, cache_path: Path, snapshot_directory: Path, scaling: ScalingConfig) -> None:
        self._cache_path = cache_path
        self._snapshot_directory = snapshot_directory
        self._scaling = scaling
        self._comparison: Comparison | None = None

    def detect(
        self,
        client: Neo4jClient,
        metadata: GraphMetadata,
        source: Neo4jClient | None,
        attach_config: AttachConfig | None,
    ) -> GraphChanges:
        """Return the changes since the snapshot.

        Args:
            metadata: Must be the result of the client's last query.
            source: The attached database, if it is reachable. Without it, the last known changes are returned.
        """
        transaction = client.last_transaction
        source_revision = read_source_revision(source) if source and metadata.origin.is_copy else ""
        snapshot_path = get_snapshot_path(self._snapshot_directory, metadata.fingerprint)
        if metadata.origin.has_source_database and not (source and attach_config):
            cached = self._read_cache()
            return cached.changes if cached and cached.fingerprint == metadata.fingerprint else GraphChanges()

        write_count = metadata.write_count
        for _ in range(MAX_REVISION_READS):
            revision = _format_revision(transaction, write_count)
            cached = self._find_comparison((metadata.fingerprint, revision, source_revision))
            if cached and (snapshot_path.exists() or cached.changes.invalidates_models):
                return cached.changes
            latest_metadata = read_metadata(client, metadata.workspace_id)
            if not latest_metadata or latest_metadata.write_count == write_count:
                break
            # Another mmxgraph process wrote between the two reads, so the revision may be wrong.
            write_count = latest_metadata.write_count
            transaction = client.last_transaction

        revision = read_revision(client, metadata.workspace_id)
        with track_progress("Checking the graph for changes"):
            if source and attach_config:
                changes = _compare_attached_graph(client, snapshot_path, source, attach_config)
            else:
                snapshot = Snapshot.read(snapshot_path)
                contents = read_contents(client, metadata, snapshot, self._scaling)
                snapshot = snapshot or restore_snapshot(metadata, contents, snapshot_path)
                changes = compare_loaded_graph(client, metadata, snapshot, contents)
        self.save(Comparison(metadata.fingerprint, revision, source_revision, changes))
        return changes

    def save(self, comparison: Comparison) -> None:
        self._comparison = comparison
        with suppress(OSError):  # the file is only a cache
            write_json(self._cache_path, encode_comparison(comparison))

    def clear(self) -> None:
        self._comparison = None
        self._cache_path.unlink(missing_ok=True)

    def _find_comparison(self, key: tuple[str, str, str]) -> Comparison | None:
        if not (self._comparison and self._comparison.key == key):
            self._comparison = self._read_cache()  # another process may have compared meanwhile
        return self._comparison if self._comparison and self._comparison.key == key else None

    def _read_cache(self) -> Comparison | None:
        with suppress(OSError, DataFormatError, KeyError, TypeError, ValueError):
            return decode_comparison(read_json(self._cache_path))
        return None


def restore_snapshot(metadata: GraphMetadata, contents: StoredContents, path: Path) -> Snapshot | None:
    """Rebuild a lost snapshot from `contents` and write it to `path`, or return None if the graph has changed."""
    snapshot = Snapshot.from_graph(contents.graph)
    if snapshot.digest != metadata.snapshot_digest:
        return None
    snapshot.write(path)
    return snapshot


def compare_loaded_graph(
    client: Neo4jClient, metadata: GraphMetadata, snapshot: Snapshot | None, contents: StoredContents
) -> GraphChanges:
    """Return how `contents` and the stored embeddings differ from `snapshot`."""
    counts = GraphCounts.from_graph(contents.graph)
    if snapshot is None:
        return GraphChanges(["entities or facts edited"], counts, invalidates_models=True)
    changes = replace(compare_graphs(snapshot, contents.graph), prevents_streaming=not contents.is_streamable)
    errors = list(dict.fromkeys(contents.errors))[:MAX_LISTED_ERRORS]
    if not changes.removed_entities:
        errors += _find_index_errors(snapshot, contents.entity_records)
        if not errors and read_embedding_checksum(client, metadata) != metadata.embedding_checksum:
            errors.append(EMBEDDINGS_EDITED)
    if not (changes or errors):
        return changes
    invalidates_models = bool(errors) or changes.removes_training_data
    return replace(changes, summary=changes.summary + errors, counts=counts, invalidates_models=invalidates_models)


def _compare_attached_graph(
    client: Neo4jClient, snapshot_path: Path, source: Neo4jClient, config: AttachConfig
) -> GraphChanges:
    # Image validation imports Pillow, which the other graphs' checks do not need.
    from mmxgraph.storage.attach.entity_matching import match_proxies, resolve_images
    from mmxgraph.storage.attach.reader import read_source_graph

    records = read_entity_records(client, include_new=False)
    try:
        graph = read_source_graph(source, config, AttachOverrides()).graph
        stored_ids = match_proxies(source, graph, records)
        graph = resolve_images(graph, records, stored_ids, read_files=False)
        snapshot = Snapshot.read(snapshot_path)
        previous_splits = snapshot.find_splits(graph, stored_ids) if snapshot else None
        splits = split_graph(graph, config.split_config, previous_splits)
    except StorageError:
        raise
    except MmxError as error:
        summary = f"it can no longer be read as it was attached: {error.full_message}"
        return GraphChanges([summary], invalidates_models=True)
    if snapshot is None or previous_splits is None:
        counts = GraphCounts.from_graph(graph.with_splits(splits))
        return GraphChanges([f"{snapshot_path} is missing or damaged"], counts, invalidates_models=True)
    graph = graph.with_splits(np.where(previous_splits == UNASSIGNED, splits, previous_splits))
    changes = compare_graphs(snapshot, graph, stored_ids)
    if errors := _find_index_errors(snapshot, records):
        counts = GraphCounts.from_graph(graph)
        return replace(changes, summary=changes.summary + errors, counts=counts, invalidates_models=True)
    return changes


def _find_index_errors(snapshot: Snapshot, records: list[EntityRecord]) -> list[str]:
    """Return a message unless every entity of `snapshot` still has a node with its index."""
    ids_by_index = {str(record.index): record.id for record in records}  # an edited index may be unhashable
    is_intact = all(ids_by_index.get(str(index)) == id_ for index, id_ in enumerate(snapshot.entity_ids))
    return [] if is_intact else ["nodes :MmxEntity deleted, or their `row` edited"]
