import torch

from mmxgraph.core.graph.triples import Triple
from mmxgraph.core.utils.tensors import add_inverse_triples, invert_triples


def test_add_inverse_triples_appends_inverses_and_copies_further_columns():
    facts = torch.tensor([[5, 1, 6, 2]])
    assert add_inverse_triples(facts, num_relations=3).tolist() == [[5, 1, 6, 2], [6, 4, 5, 2]]


def test_invert_triples_with_reciprocal_relation_matches_triple_invert():
    (inverse,) = invert_triples(torch.tensor([[6, 4, 5]]), num_relations=3).tolist()
    assert Triple(*inverse) == Triple(6, 4, 5).invert(3) == Triple(5, 1, 6)
