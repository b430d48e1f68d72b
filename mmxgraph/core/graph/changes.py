"""The differences between the graph in Neo4j and its snapshot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from mmxgraph.core.graph.knowledge_graph import SPLIT_COLUMN, TRAIN, KnowledgeGraph
from mmxgraph.core.graph.snapshot import ABSENT, ATTRIBUTES, Snapshot, find_keys
from mmxgraph.core.graph.triples import SPLITS

MAX_EXAMPLE_LENGTH = 200


class GraphCounts(msgspec.Struct, frozen=True):
    """The sizes of a graph. `name` is the key in the comparison cache."""

    num_entities: int = msgspec.field(name="entities")
    num_relations: int = msgspec.field(name="relations")
    split_sizes: list[int] = msgspec.field(name="splits")
    num_descriptions: int = msgspec.field(name="descriptions")  # entities with a description
    num_images: int = msgspec.field(name="images")  # entities with an image

    @staticmethod
    def from_graph(graph: KnowledgeGraph) -> GraphCounts:
        return GraphCounts(
            num_entities=len(graph.entities),
            num_relations=len(graph.relations),
            split_sizes=graph.split_sizes,
            num_descriptions=sum(1 for entity in graph.entities if entity.description),
            num_images=len(graph.find_entities_with("image")),
        )


@dataclass(frozen=True)
class GraphChanges:
    """The changes since a snapshot, with entities as its indices and facts as its keys. False if there are none."""

    summary: list[str] = field(default_factory=list)
    counts: GraphCounts | None = None  # of the current graph, if it can be read
    added_facts: list[int] = field(default_factory=list)  # only facts whose endpoints and relation the snapshot has
    removed_facts: list[int] = field(default_factory=list)
    removed_entities: list[int] = field(default_factory=list)
    edited_entities: list[int] = field(default_factory=list)
    removes_training_data: bool = False
    invalidates_models: bool = False  # whether Neo4j lacks something that a model needs to answer
    prevents_streaming: bool = False  # whether a fact is duplicated, or lacks the property `relation` or `split`

    def __bool__(self) -> bool:
        return bool(self.summary)


def encode_graph_changes(changes: GraphChanges) -> dict[str, Any]:
    """Return the form of `changes` in the comparison cache."""
    return {
        "summary": changes.summary,
        "counts": msgspec.to_builtins(changes.counts),
        "added_facts": changes.added_facts,
        "removed_facts": changes.removed_facts,
        "removed_entities": changes.removed_entities,
        "edited_entities": changes.edited_entities,
        "removes_training_data": changes.removes_training_data,
        "invalidates_models": changes.invalidates_models,
        "prevents_streaming": changes.prevents_streaming,
    }


def decode_graph_changes(values: object) -> GraphChanges:
    """Invert `encode_graph_changes`; raise `msgspec.ValidationError` if `values` is malformed."""
    stored = msgspec.convert(values, dict[str, object])
    return GraphChanges(
        summary=msgspec.convert(stored.get("summary"), list[str]),
        counts=msgspec.convert(stored.get("counts"), GraphCounts | None),
        added_facts=msgspec.convert(stored.get("added_facts"), list[int]),
        removed_facts=msgspec.convert(stored.get("removed_facts"), list[int]),
        removed_entities=msgspec.convert(stored.get("removed_entities"), list[int]),
        edited_entities=msgspec.convert(stored.get("edited_entities"), list[int]),
        removes_training_data=msgspec.convert(stored.get("removes_training_data"), bool),
        invalidates_models=msgspec.convert(stored.get("invalidates_models"), bool),
        prevents_streaming=msgspec.convert(stored.get("prevents_streaming"), bool),
    )


def compare_graphs(
    snapshot: Snapshot, graph: KnowledgeGraph, previous_ids: Mapping[str, str] | None = None
) -> GraphChanges:
    """Return the changes from `snapshot` to `graph`. `previous_ids` maps ids of `graph` to ids of `snapshot`."""
    entity_indices = snapshot.map_entities(graph, previous_ids)
    is_known = entity_indices != ABSENT
    removed_entities = np.setdiff1d(np.arange(len(snapshot.entity_ids)), entity_indices)
    current = Snapshot.from_graph(graph)
    is_edited = (current.checksums != snapshot.checksums[entity_indices]) & is_known[:, None]

    keys = snapshot.map_facts(graph, entity_indices)
    fact_indices = find_keys(snapshot.keys, keys)
    is_added = fact_indices == ABSENT
    is_moved = ~is_added & (snapshot.facts[fact_indices, SPLIT_COLUMN] != graph.splits)
    is_removed = np.ones(len(snapshot.facts), bool)
    is_removed[fact_indices[~is_added]] = False

    current_ids = np.array(current.entity_ids, object)
    snapshot_ids = np.array(snapshot.entity_ids, object)
    changed_relations = set(snapshot.relations) ^ set(graph.relations)
    changed_ids = {
        "entities added": current_ids[~is_known],
        "entities removed": snapshot_ids[removed_entities],
        "entities with a new id": current_ids[is_known & (current_ids != snapshot_ids[entity_indices])],
        **{f"entities with edited {name}": current_ids[is_edited[:, index]] for index, name in enumerate(ATTRIBUTES)},
        "relations added, removed or edited": sorted({relation.id for relation in changed_relations}),
    }
    summary = [_summarize_change(label, len(ids), ids[0]) for label, ids in changed_ids.items() if len(ids)]
    for label, version, mask in (
        ("facts added", current, is_added),
        ("facts removed", snapshot, is_removed),
        (f"facts moved between {', '.join(SPLITS)}", current, is_moved),
    ):
        if mask.any():
            example = _format_fact(version, version.facts[mask.argmax()].tolist())
            summary.append(_summarize_change(label, int(mask.sum()), example))
    if not summary:
        return GraphChanges()
    removes_training_facts = (snapshot.facts[is_removed, SPLIT_COLUMN] == TRAIN).any()
    return GraphChanges(
        summary=summary,
        counts=GraphCounts.from_graph(graph),
        added_facts=keys[is_added & (keys != ABSENT)].tolist(),
        removed_facts=snapshot.keys[is_removed].tolist(),
        removed_entities=removed_entities.tolist(),
        edited_entities=entity_indices[is_edited.any(1)].tolist(),
        removes_training_data=bool(len(removed_entities) or is_moved.any() or removes_training_facts),
    )


def _summarize_change(label: str, count: int, example: str) -> str:
    return f"{label}: {count:,}, such as '{example[:MAX_EXAMPLE_LENGTH]}'"


def _format_fact(snapshot: Snapshot, fact: Sequence[int]) -> str:
    head, relation, tail, _ = fact
    return f"{snapshot.entity_ids[head]} {snapshot.relations[relation].id} {snapshot.entity_ids[tail]}"
