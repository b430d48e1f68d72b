"""Upgrading a stored graph of format 1 or 2 to format 3. Each step can be interrupted and repeated.

Format 3 adds the snapshot, the checksums for change detection, and the property prefix in a shared database.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import batched
from pathlib import Path

import msgspec
import numpy as np

from mmxgraph.core.graph.knowledge_graph import KnowledgeGraph
from mmxgraph.core.graph.metadata import GRAPH_FORMAT, GraphMetadata, format_split_settings
from mmxgraph.core.graph.snapshot import READ_ERRORS, Snapshot, get_snapshot_path
from mmxgraph.core.graph.triples import SPLITS
from mmxgraph.core.graph.validation import describe_twins
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.utils.files import file_lock
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.storage.attach.config import read_attach_config, write_attach_config
from mmxgraph.storage.client import Neo4jClient
from mmxgraph.storage.graph.contents import read_contents
from mmxgraph.storage.graph.embeddings import read_embedding_checksum
from mmxgraph.storage.graph.inspection import read_counts
from mmxgraph.storage.graph.metadata import read_metadata, write_metadata
from mmxgraph.storage.graph.writer import NODE_BATCH_SIZE
from mmxgraph.storage.property_prefix import ATTACHED_PREFIX
from mmxgraph.storage.schema import create_schema, drop_schema
from mmxgraph.storage.tokens import PROPERTY_KEYS


def migrate_graph(
    client: Neo4jClient, workspace_id: str, snapshot_directory: Path, attach_config_path: Path, scaling: ScalingConfig
) -> None:
    with file_lock(snapshot_directory), track_progress("Upgrading the stored graph"):
        metadata = read_metadata(client, workspace_id)
        if not metadata or metadata.format_version == GRAPH_FORMAT:  # another process has upgraded it
            return
        if metadata.origin.shares_database and not client.property_prefix:
            drop_schema(client, metadata.origin)
            _prefix_properties(client)
        create_schema(client, metadata.origin)
        legacy_facts_path = snapshot_directory / f"{metadata.fingerprint}.npy"
        if metadata.state == "ready":
            metadata = _create_snapshot(client, metadata, legacy_facts_path, scaling)
        if config := read_attach_config(attach_config_path):
            if not read_counts(client).num_images:  # the directory may be format 1's default, not the user's choice
                config = msgspec.structs.replace(config, image_directory="")
            write_attach_config(attach_config_path, config)
            metadata = replace(metadata, split_settings=format_split_settings(config.split_config))
        write_metadata(client, replace(metadata, format_version=GRAPH_FORMAT, source_fingerprint=metadata.fingerprint))
        legacy_facts_path.unlink(missing_ok=True)


def _prefix_properties(client: Neo4jClient) -> None:
    """Prefix all property keys. The metadata node comes last, since its keys show whether the others are done."""
    for node_ids in batched(client.run_read("node_ids")[0]["node_ids"], NODE_BATCH_SIZE, strict=False):
        client.run_write("prefix_properties", node_ids=node_ids, keys=PROPERTY_KEYS, prefix=ATTACHED_PREFIX)
    client.run_write("prefix_metadata", prefix=ATTACHED_PREFIX)
    client.property_prefix = ATTACHED_PREFIX


def _create_snapshot(
    client: Neo4jClient, metadata: GraphMetadata, legacy_facts_path: Path, scaling: ScalingConfig
) -> GraphMetadata:
    """Write the snapshot and return the updated metadata. An edited graph gets none, and so counts as changed."""
    graph = read_contents(client, metadata, None, scaling).graph
    if not metadata.origin.stores_facts:
        with suppress(*READ_ERRORS):
            graph = replace(graph, facts=np.load(legacy_facts_path).astype(np.int64))
    if not _is_unedited(graph, metadata):
        return metadata
    snapshot = Snapshot.from_graph(graph)
    snapshot.write(get_snapshot_path(legacy_facts_path.parent, metadata.fingerprint))
    twin_warnings = [text for split in SPLITS for text in describe_twins(split, graph.twin_counts, graph.split_sizes)]
    return replace(
        metadata,
        split_sizes=graph.split_sizes,
        twin_counts=graph.twin_counts,
        warnings=metadata.warnings + twin_warnings,
        snapshot_digest=snapshot.digest,
        embedding_checksum=read_embedding_checksum(client, metadata),
    )


def _is_unedited(graph: KnowledgeGraph, metadata: GraphMetadata) -> bool:
    """Compare fingerprints, or only sizes if the fingerprint covers image files, features or fact properties."""
    has_features = any(encoder.is_precomputed for encoder in metadata.encoders.values())
    if not (graph.stored_image_digests or metadata.has_fact_properties or has_features):
        return graph.fingerprint == metadata.fingerprint
    has_same_size = len(graph.entities) == metadata.num_entities and len(graph.facts) == metadata.num_facts
    return has_same_size and metadata.split_sizes in ([], graph.split_sizes)
