"""Matching the nodes and images of an attached graph to those of its previous reading."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path

from mmxgraph.core.errors import NotFoundError
from mmxgraph.core.graph.entity_matching import match_entities
from mmxgraph.core.graph.images import drop_unusable_images
from mmxgraph.core.graph.knowledge_graph import KnowledgeGraph
from mmxgraph.storage.client import Neo4jClient
from mmxgraph.storage.graph.codec import EntityRecord
from mmxgraph.storage.graph.writer import NODE_BATCH_SIZE


def match_proxies(source: Neo4jClient, graph: KnowledgeGraph, records: Sequence[EntityRecord]) -> dict[str, str]:
    """Return a one-to-one map from the entity ids of `graph` to the ids of the stored proxies for the same nodes.

    Neo4j reuses element ids, so one counts only if the node also has its previous key or its previous name.
    """
    proxies = {record.properties["node"]: record.properties for record in records}
    matches = {}
    rekeyed_proxies = []  # their nodes are now read by another key property
    rekeyed_entity_ids = {}  # by proxy id
    for entity, source_node in zip(graph.entities, graph.source_nodes, strict=True):
        if (proxy := proxies.get(source_node["node"])) is None:
            continue
        has_same_type = not set(entity.types).isdisjoint(proxy["types"] or ())
        has_same_key = source_node.items() <= proxy.items()
        has_same_name = entity.name != entity.id and entity.name == proxy["name"]
        if has_same_type and (has_same_key or has_same_name):
            matches[entity.id] = proxy["id"]
        elif source_node["key"] != proxy["key"]:
            rekeyed_proxies.append({key: proxy[key] for key in ("id", "node", "key", "value")})
            rekeyed_entity_ids[proxy["id"]] = entity.id
    for batch in batched(rekeyed_proxies, NODE_BATCH_SIZE, strict=False):
        proxy_ids = source.run_source_read("unchanged_keys", proxies=batch)[0]["ids"]
        matches |= {rekeyed_entity_ids[proxy_id]: proxy_id for proxy_id in proxy_ids}
    return match_entities(graph.entities, {record.id: record.to_entity() for record in records}, matches)


def resolve_images(
    graph: KnowledgeGraph, records: Sequence[EntityRecord], stored_ids: Mapping[str, str], *, read_files: bool
) -> KnowledgeGraph:
    """Return `graph` with validated, relative image paths. Stored images are read again only with `read_files`.

    An entity keeps its embedding if one of its files is missing. A missing directory raises `NotFoundError`.
    """
    directory = graph.image_directory
    records_by_id = {record.id: record for record in records}
    entities = list(graph.entities)
    stored_digests = {}
    missing_paths: list[Path] = []
    for index, entity in enumerate(graph.entities):
        if not entity.images or entity.id not in stored_ids:
            continue
        record = records_by_id[stored_ids[entity.id]]
        images = {Path(os.path.relpath(directory / image, directory)).as_posix() for image in entity.images}
        stored_images = record.to_entity().images
        paths = [directory / image for image in stored_images if image in images]
        missing = [path for path in paths if read_files and not path.is_file()]
        missing_paths += missing
        if images == set(stored_images) and (not read_files or (missing and record.has_image_embedding)):
            entities[index] = replace(entity, images=stored_images)
            stored_digests[entity.id] = record.image_digest or ""
    if missing_directory := next((path.parent for path in missing_paths if not path.parent.is_dir()), None):
        raise NotFoundError(
            f"The image directory {missing_directory} does not exist. Nothing was changed.",
            hint="Restore it, or run `mmxgraph attach` with its new path in --pictures, or with --picture-property '' "
            "to drop the images.",
        )
    warnings = list(graph.warnings)
    if missing_paths:
        warnings.append(f"Image files that are missing: {len(missing_paths):,}, such as {missing_paths[0]}.")
    return drop_unusable_images(
        replace(graph, entities=entities, stored_image_digests=stored_digests, warnings=warnings)
    )
