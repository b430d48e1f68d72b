"""Data that a report reads from the graph in addition to its explanations: images, hubs and leaks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.triples import Triple
from mmxgraph.core.graph.vocabulary import LabelCollector
from mmxgraph.core.types.evidence import Link
from mmxgraph.core.types.explanation import ExplanationRecord

MIN_HUB_DEGREE_RATIO = 5  # relative to the mean degree


@dataclass(frozen=True)
class GraphContext:
    """All keys are entity or relation ids."""

    first_images: dict[str, str] = field(default_factory=dict)
    hub_degrees: dict[str, int] = field(default_factory=dict)  # counted in training facts
    reverse_facts: dict[tuple[str, str], list[Link]] = field(default_factory=dict)  # by their head and tail
    relation_names: dict[str, str] = field(default_factory=dict)  # for `reverse_facts`

    def get_leaks(self, explanation: ExplanationRecord) -> list[Link]:
        """Return the training facts that lead from the tail of the prediction back to its head."""
        return self.reverse_facts.get((explanation.tail, explanation.head), [])

    def get_hubs(self, explanation: ExplanationRecord) -> list[str]:
        """Return the hubs among the endpoints of the prediction and of its facts."""
        return [entity for entity in list_endpoints(explanation.prediction_and_facts) if entity in self.hub_degrees]


def list_endpoints(links: Sequence[Link]) -> list[str]:
    """Return the distinct heads and tails of `links` in order of appearance."""
    return list(dict.fromkeys(entity for link in links for entity in (link.head, link.tail)))


def read_graph_context(graph: GraphBackend, explanations: Sequence[ExplanationRecord]) -> GraphContext:
    entity_ids = graph.vocabulary.entities.ids
    index_by_id = graph.vocabulary.entities.index_by_id
    num_entities = len(entity_ids)
    # A stale explanation can name entities that the graph no longer has.
    indices = sorted(
        {index_by_id[id_] for explanation in explanations for id_ in explanation.names if id_ in index_by_id}
    )
    triples = graph.read_incident_facts(indices)[:, :3]
    heads, _, tails = triples.T
    degrees = np.bincount(np.concatenate([heads, tails]), minlength=num_entities)
    min_hub_degree = MIN_HUB_DEGREE_RATIO * 2 * graph.metadata.num_facts / num_entities

    reverse_keys = [
        index_by_id[explanation.tail] * num_entities + index_by_id[explanation.head]
        for explanation in explanations
        if explanation.head != explanation.tail and {explanation.head, explanation.tail} <= index_by_id.keys()
    ]
    is_reverse = np.isin(heads * num_entities + tails, reverse_keys)
    labels = LabelCollector(graph.vocabulary)
    reverse_facts = defaultdict(list)
    for triple in sorted(triples[is_reverse].tolist()):
        link = Link(*labels.add_fact(Triple(*triple)))
        reverse_facts[link.head, link.tail].append(link)
    return GraphContext(
        first_images={entity.id: entity.images[0] for entity in graph.read_entities(indices) if entity.images},
        hub_degrees={entity_ids[index]: int(degrees[index]) for index in indices if degrees[index] >= min_hub_degree},
        reverse_facts=dict(reverse_facts),
        relation_names=labels.relation_names,
    )
