"""Detection of entities and relations that have no training facts."""

import torch
from torch import Tensor

from mmxgraph.core.graph.vocabulary import LabelIndex
from mmxgraph.data.triple_store import TripleStore

MAX_LISTED_LABELS = 5
ENDPOINT_COLUMNS = [0, 2]


def describe_untrained(triple_store: TripleStore, triples: Tensor) -> list[str]:
    """Return up to two sentences, on the untrained entities and relations of `triples`, shape `(num_triples, 3)`."""
    vocabulary = triple_store.graph.vocabulary
    entities = triples[:, ENDPOINT_COLUMNS].unique()
    relations = (triples[:, 1] % triple_store.num_relations).unique()
    sentences = []
    if untrained_entities := entities[triple_store.degrees[entities] == 0].tolist():
        sentences.append(_format_sentence(vocabulary.entities, "entities", untrained_entities))
    if untrained_relations := relations[~triple_store.trained_relation_mask[relations]].tolist():
        sentences.append(_format_sentence(vocabulary.relations, "relations", untrained_relations))
    return sentences


def count_untrained(triple_store: TripleStore, triples: Tensor) -> int:
    """Count the `triples`, shape `(num_triples, 3)`, that have an untrained entity or relation."""
    has_untrained_entity = (triple_store.degrees[triples[:, ENDPOINT_COLUMNS]] == 0).any(1)
    has_untrained_relation = ~triple_store.trained_relation_mask[triples[:, 1]]
    return int(torch.count_nonzero(has_untrained_entity | has_untrained_relation))


def _format_sentence(labels: LabelIndex, plural_noun: str, indices: list[int]) -> str:
    listing = ", ".join(_format_label(labels.ids[index], labels.names[index]) for index in indices[:MAX_LISTED_LABELS])
    if len(indices) == 1:
        return (
            f"The {labels.noun} {listing} has no training facts, so its scores are not based on the graph's structure."
        )
    if len(indices) > MAX_LISTED_LABELS:
        listing += f" and {len(indices) - MAX_LISTED_LABELS:,} more"
    return (
        f"The {plural_noun} {listing} have no training facts, so their scores are not based on the graph's structure."
    )


def _format_label(id_: str, name: str) -> str:
    return f"'{id_}'" if name == id_ else f"'{id_}' ({name})"
