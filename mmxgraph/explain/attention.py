"""The gate and attention weights that a model reports for an entity. They are not measured effects."""

from typing import NamedTuple

from mmxgraph.core.graph.triples import Triple
from mmxgraph.explain.entity_view import EntityView


class AttendedEdge(NamedTuple):
    triple: Triple  # with the inspected entity as its head
    weight: float


class EntityInspection(NamedTuple):
    gate: float | None
    attended_edges: list[AttendedEdge]  # by decreasing weight


def inspect_entity(view: EntityView, max_edge_count: int) -> EntityInspection:
    edges = view.edges
    inputs = {modality: view.get_input(modality) for modality in view.scorer.modalities}
    gate, weights = view.scorer.inspect_entity(inputs, edges)
    if weights is None or edges is None:
        return EntityInspection(gate, [])
    attended_edges = [
        AttendedEdge(
            Triple(view.entity, int(edges.relations[index]), int(edges.neighbors[index])), float(weights[index])
        )
        for index in weights.argsort(descending=True, stable=True)[:max_edge_count].tolist()
    ]
    return EntityInspection(gate, attended_edges)
