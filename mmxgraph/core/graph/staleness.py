"""Checks of entities, facts and answers against the changes that were made in the database since a graph's version."""

from collections.abc import Iterable

import numpy as np

from mmxgraph.core.errors import StaleModelError
from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.knowledge_graph import IntArray
from mmxgraph.core.graph.triples import Triple, TripleCodec


def get_removed_entities(graph: GraphBackend) -> frozenset[int]:
    return frozenset(graph.changes.removed_entities)


def check_entities_exist(graph: GraphBackend, indices: Iterable[int]) -> None:
    """Raise `StaleModelError` if one of the entities was deleted."""
    if removed := get_removed_entities(graph).intersection(indices):
        raise _create_entity_error(graph, min(removed), "deleted")


def check_facts_exist(graph: GraphBackend, triples: Iterable[Triple]) -> None:
    """Raise `StaleModelError` if one of the facts was deleted."""
    removed_keys = set(graph.changes.removed_facts)
    for triple in triples:
        if _encode_triple(graph, triple) in removed_keys:
            raise _create_fact_error(graph, triple, "deleted")


def check_prediction_is_current(graph: GraphBackend, triple: Triple) -> None:
    """Raise `StaleModelError` if `triple` was added or deleted, or if its head or tail was edited."""
    if not graph.changes:
        return
    check_facts_exist(graph, [triple])
    if _encode_triple(graph, triple) in graph.changes.added_facts:
        raise _create_fact_error(graph, triple, "added")
    if edited := {triple.head, triple.tail}.intersection(graph.changes.edited_entities):
        raise _create_entity_error(graph, min(edited), "edited")


def update_answers(graph: GraphBackend, anchor: int, relation: int, answers: IntArray) -> IntArray:
    """Apply the added and removed facts to `answers`, the known answers to a query in the graph's version."""
    if not graph.changes:
        return answers
    codec = _get_codec(graph)
    triples = (Triple(anchor, relation, answer).to_forward(codec.num_relations) for answer in answers.tolist())
    keys = [_encode_triple(graph, triple) for triple in triples]
    updated = [answers[~np.isin(keys, graph.changes.removed_facts)]]

    heads, relations, tails = codec.decode(np.array(graph.changes.added_facts, np.int64))
    forward_relation = relation % codec.num_relations
    is_undirected = forward_relation in graph.metadata.undirected_relations
    if is_undirected or relation == forward_relation:
        updated.append(tails[(relations == forward_relation) & (heads == anchor)])
    if is_undirected or relation != forward_relation:
        updated.append(heads[(relations == forward_relation) & (tails == anchor)])
    return np.unique(np.concatenate(updated))


def _get_codec(graph: GraphBackend) -> TripleCodec:
    return TripleCodec(graph.metadata.num_entities, len(graph.vocabulary.relations))


def _encode_triple(graph: GraphBackend, triple: Triple) -> int:
    """Return the key of `triple` in `GraphChanges`, which both directions of an undirected fact share."""
    if triple.relation in graph.metadata.undirected_relations:
        triple = min(triple, triple.symmetric_triple)
    return int(_get_codec(graph).encode(*triple))


def _create_entity_error(graph: GraphBackend, index: int, change: str) -> StaleModelError:
    return _create_error(f"The entity '{graph.vocabulary.entities.ids[index]}'", change)


def _create_fact_error(graph: GraphBackend, triple: Triple, change: str) -> StaleModelError:
    return _create_error(f"The fact '{' '.join(graph.vocabulary.get_ids(triple))}'", change)


def _create_error(subject: str, change: str) -> StaleModelError:
    return StaleModelError(
        f"{subject} was {change} in Neo4j. The graph has changed since the model was trained.",
        hint="Run `mmxgraph train`.",
    )
