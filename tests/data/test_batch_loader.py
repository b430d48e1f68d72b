import pytest
import torch

from mmxgraph.data.batch_loader import QuerySampler
from mmxgraph.data.triple_store import TripleStore


def test_query_sampler_favors_high_degree_negatives_and_excludes_no_entity(planted_graph):
    graph, _ = planted_graph
    resolve = graph.vocabulary.entities.resolve
    probabilities = QuerySampler(TripleStore(graph), 30, torch.Generator()).sampling_probabilities
    assert probabilities[resolve("school0")] > 5 * probabilities[resolve("p0")]
    assert probabilities.min() > 0
    assert probabilities.sum() == pytest.approx(30, rel=0.1)
