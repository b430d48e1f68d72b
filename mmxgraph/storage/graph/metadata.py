"""The MmxGraph node, which names the workspace that owns a database and stores the `GraphMetadata`."""

import json
from contextlib import suppress
from dataclasses import dataclass

from mmxgraph.core.errors import StorageError, WorkspaceStateError, check_format_version
from mmxgraph.core.graph.encoder_spec import decode_encoder_spec, encode_encoder_spec
from mmxgraph.core.graph.metadata import GRAPH_FORMAT, GraphMetadata, GraphOrigin
from mmxgraph.storage.client import Neo4jClient, Record
from mmxgraph.storage.property_prefix import ATTACHED_PREFIX, unprefix_keys


@dataclass(frozen=True)
class DatabaseOwner:
    """What can be read from any MmxGraph node, whichever workspace or release wrote it."""

    workspace_id: str | None
    is_ready: bool
    shares_database: bool
    property_prefix: str


def read_database_owners(client: Neo4jClient, *, read_only: bool = False) -> list[DatabaseOwner]:
    """Return one owner per MmxGraph node. With `read_only`, the query needs no write access to a cluster's leader."""
    owners = []
    for record in client.run_source_read("metadata") if read_only else client.run_leader_read("metadata"):
        properties, prefix = _remove_prefix(record["properties"])
        owners.append(
            DatabaseOwner(
                workspace_id=properties.get("id"),
                is_ready=properties.get("state") == "ready",
                shares_database=properties.get("origin") == GraphOrigin.ATTACHED.value,
                property_prefix=prefix,
            )
        )
    return owners


def read_metadata(client: Neo4jClient, workspace_id: str) -> GraphMetadata | None:
    """Return the metadata, or None if no workspace owns the database, and set `client.property_prefix` to match.

    Raises:
        WorkspaceStateError: Another workspace owns the database.
    """
    if not (records := client.run_leader_read("metadata")):
        return None
    properties, prefix = _remove_prefix(records[0]["properties"])
    if len(records) > 1 or properties.get("id") != workspace_id:
        raise WorkspaceStateError(
            "This database holds the graph of another mmxgraph workspace.",
            hint="Choose that workspace with --workspace, or point NEO4J_URI at an empty database.",
        )
    metadata = decode_metadata(properties)
    client.property_prefix = prefix
    return metadata


def write_metadata(client: Neo4jClient, metadata: GraphMetadata) -> None:
    client.run_write("merge_metadata", properties=encode_metadata(metadata))


def delete_metadata(client: Neo4jClient, workspace_id: str) -> None:
    client.run_write("delete_metadata", workspace_id=workspace_id)


def mark_graph_changed(client: Neo4jClient, metadata: GraphMetadata, *, has_changes: bool) -> None:
    """Record for the saved queries whether the graph differs from its snapshot, if the user may write."""
    if metadata.is_marked_changed != has_changes:
        with suppress(StorageError):
            client.run_write("mark_graph_changed", fingerprint=metadata.fingerprint, has_changes=has_changes)


def create_concurrent_change_error() -> StorageError:
    return StorageError(
        "Another command changed the graph meanwhile.", hint="Rerun this command when that one has finished."
    )


def encode_metadata(metadata: GraphMetadata) -> Record:
    """Return the node's properties, except `write_count`, which each write transaction increments."""
    return {
        "id": metadata.workspace_id,
        "fingerprint": metadata.fingerprint,
        "state": metadata.state,
        "format_version": metadata.format_version,
        "source": metadata.image_directory,
        "entities": metadata.num_entities,
        "facts": metadata.num_facts,
        "warnings": metadata.warnings,
        "encoders": json.dumps({modality: encode_encoder_spec(spec) for modality, spec in metadata.encoders.items()}),
        "origin": metadata.origin.value,
        "layout": metadata.layout,
        "splits": metadata.split_sizes,
        "sample": metadata.sample_fact,
        "mirrors": metadata.merges_symmetric_facts,
        "undirected": metadata.undirected_relations,
        "has_sources": metadata.has_fact_properties,
        "source_fingerprint": metadata.source_fingerprint,
        "source_checksums": json.dumps(metadata.property_checksums),
        "snapshot_digest": metadata.snapshot_digest,
        "embedding_checksum": metadata.embedding_checksum,
        "pending_fingerprint": metadata.pending_fingerprint,
        "split_settings": metadata.split_settings,
        "twin_counts": metadata.twin_counts,
        "columns": json.dumps(metadata.columns),
        "edits": metadata.edits,
        "fact_properties": metadata.visible_fact_properties,
        "changed": metadata.is_marked_changed,
    }


def decode_metadata(properties: Record) -> GraphMetadata:
    """Decode the node's properties. Earlier formats lack some, and so does the node that the bulk importer creates."""
    check_format_version(properties["format_version"], GRAPH_FORMAT, "The stored graph")
    encoders = json.loads(properties.get("encoders", "{}"))
    return GraphMetadata(
        workspace_id=properties["id"],
        fingerprint=properties["fingerprint"],
        state=properties["state"],
        format_version=properties["format_version"],
        image_directory=properties.get("source", ""),
        num_entities=properties.get("entities", 0),
        num_facts=properties.get("facts", 0),
        warnings=properties.get("warnings", []),
        encoders={modality: decode_encoder_spec(spec) for modality, spec in encoders.items()},
        # Since format 2
        origin=GraphOrigin(properties.get("origin", GraphOrigin.LOADED)),
        layout=properties.get("layout", ""),
        split_sizes=properties.get("splits", []),
        sample_fact=properties.get("sample", ""),
        merges_symmetric_facts=properties.get("mirrors", False),
        undirected_relations=properties.get("undirected", []),
        has_fact_properties=properties.get("has_sources", False),
        # Since format 3
        source_fingerprint=properties.get("source_fingerprint", ""),
        property_checksums=json.loads(properties.get("source_checksums", "{}")),
        snapshot_digest=properties.get("snapshot_digest", ""),
        embedding_checksum=properties.get("embedding_checksum", 0),
        pending_fingerprint=properties.get("pending_fingerprint", ""),
        split_settings=properties.get("split_settings", ""),
        twin_counts=properties.get("twin_counts", []),
        columns=json.loads(properties.get("columns", "{}")),
        edits=properties.get("edits", []),
        visible_fact_properties=properties.get("fact_properties", []),
        is_marked_changed=properties.get("changed", False),
        write_count=properties.get("write_count", 0),
    )


def _remove_prefix(properties: Record) -> tuple[Record, str]:
    """Return the properties without their prefix, and that prefix."""
    prefix = ATTACHED_PREFIX if f"{ATTACHED_PREFIX}id" in properties else ""
    return unprefix_keys(properties, prefix), prefix
