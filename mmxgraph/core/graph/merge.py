"""Merging of a new graph into a stored one."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmxgraph.core.errors import DataFormatError
from mmxgraph.core.graph.builder import GraphBuilder
from mmxgraph.core.graph.entity_matching import find_stored_id
from mmxgraph.core.graph.knowledge_graph import TRAIN, UNASSIGNED, IntArray, KnowledgeGraph
from mmxgraph.core.graph.splitting import join_twin_splits
from mmxgraph.core.graph.triples import Entity, TripleCodec


def merge_graphs(stored: KnowledgeGraph, new: KnowledgeGraph) -> KnowledgeGraph:
    """Return the union of both graphs. Stored facts keep their splits, and a new training fact joins its twins."""
    has_stored_images = any(entity.images for entity in stored.entities)
    image_directory = stored.image_directory if has_stored_images else new.image_directory
    stored_entities = {entity.id: entity for entity in stored.entities}
    new = replace(new, entities=[_adopt_stored_id(entity, stored_entities) for entity in new.entities])

    builder = GraphBuilder()
    stored_columns = _add_vocabulary(builder, stored, image_directory)
    new_columns = _add_vocabulary(builder, new, image_directory)
    codec = TripleCodec(len(builder.entities), len(builder.relations))
    is_new = ~np.isin(codec.encode(*new_columns), codec.encode(*stored_columns))
    new_splits = np.where(new.splits == TRAIN, UNASSIGNED, new.splits)
    builder.add_facts([*stored_columns, stored.splits])
    builder.add_facts(
        [column[is_new] for column in (*new_columns, new_splits)],
        properties={name: list(values[is_new]) for name, values in new.fact_properties.items()},
    )

    image_digests = dict(stored.stored_image_digests)
    for entity_id in stored.stored_image_digests:
        images = builder.images[builder.entities[entity_id]]
        if len(images) > len(stored_entities[entity_id].images):  # its embedding is recomputed from the existing files
            images[:] = [image for image in images if (image_directory / image).is_file()]
            del image_digests[entity_id]

    merged = builder.build(image_directory, split_config=None)
    merged = merged.with_splits(join_twin_splits(merged.facts, merged.codec, merged.splits))
    warnings = new.warnings + _describe_text_conflicts(merged, new)
    return replace(
        merged, warnings=warnings, layout=new.layout, columns=new.columns, stored_image_digests=image_digests
    )


def _adopt_stored_id(entity: Entity, stored: Mapping[str, Entity]) -> Entity:
    if stored_id := find_stored_id(entity, stored):
        return replace(entity, id=stored_id, name=stored_id if entity.name == entity.id else entity.name)
    if entity.types and entity.id in stored and (stored_types := stored[entity.id].types):
        raise DataFormatError(
            f"The id '{entity.id}' is stored as a {stored_types[0]}, and the new data has it as a {entity.types[0]}. "
            "Give it the stored type too if they are the same entity, or else another id. Nothing was added."
        )
    return entity


def _add_vocabulary(builder: GraphBuilder, graph: KnowledgeGraph, image_directory: Path) -> list[IntArray]:
    """Add the entities and relations of `graph`, and return its heads, relations and tails in the builder's indices."""

    def rebase_image(image: str) -> str:
        return os.path.relpath(graph.image_directory / image, image_directory).replace(os.sep, "/")

    entity_indices = builder.add_entities(
        replace(entity, images=tuple(map(rebase_image, entity.images))) for entity in graph.entities
    )
    relation_indices = builder.add_relations(graph.relations)
    heads, relations, tails, _ = graph.facts.T
    return [entity_indices[heads], relation_indices[relations], entity_indices[tails]]


def _describe_text_conflicts(merged: KnowledgeGraph, new: KnowledgeGraph) -> list[str]:
    merged_entities = {entity.id: entity for entity in merged.entities}
    conflicting_ids = [
        entity.id
        for entity in new.entities
        if entity.name not in (entity.id, merged_entities[entity.id].name)
        or entity.description not in (None, merged_entities[entity.id].description)
    ]
    if not conflicting_ids:
        return []
    return [
        "Entities that keep their stored name or description, though the new data has another: "
        f"{len(conflicting_ids):,}, such as '{conflicting_ids[0]}'."
    ]
