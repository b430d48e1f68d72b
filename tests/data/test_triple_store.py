import pytest

from mmxgraph.core.graph.triples import SPLITS
from mmxgraph.data.triple_store import CachedTripleStore, TripleStore


@pytest.mark.parametrize("is_cached", [False, True])
def test_get_edge_index_returns_the_training_facts_of_the_relation(planted_graph, is_cached):
    graph, ground_truth = planted_graph
    store = CachedTripleStore(graph, graph.read_facts(SPLITS)) if is_cached else TripleStore(graph)
    heads, tails = store.get_edge_index(("entity", "attended", "entity"), "coo")
    ids = graph.vocabulary.entities.ids
    assert {ids[head]: ids[tail] for head, tail in zip(heads, tails, strict=True)} == ground_truth.schools


@pytest.mark.parametrize(("relation", "layout"), [("unknown", "coo"), ("attended", "csr")])
def test_get_edge_index_with_an_unknown_relation_or_layout_raises(planted_graph, relation, layout):
    with pytest.raises(KeyError):
        TripleStore(planted_graph[0]).get_edge_index(("entity", relation, "entity"), layout)
