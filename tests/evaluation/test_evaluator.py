from statistics import mean

import pytest
import torch

from mmxgraph.core.graph.triples import invert_relation
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.evaluation.evaluator import evaluate_model, select_queries
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from mmxgraph.testing.workspace import InMemoryWorkspace

NUM_ENTITIES = 12
NUM_RELATIONS = 3
# The query (n0, next, ?) has several answers in each split.
FACTS = [*generate_ring_facts(NUM_ENTITIES), *(("n0", "next", f"n{index}") for index in range(2, 10))]


class RandomModel:
    device = torch.device("cpu")
    tie_tolerance = 0.0
    scores = torch.rand(NUM_ENTITIES, 2 * NUM_RELATIONS, NUM_ENTITIES, generator=torch.Generator().manual_seed(0))

    def score(self, anchors, relations):
        return self.scores[anchors, relations]


def create_triple_store(directory, **scaling):
    for split, facts in {"train": FACTS[::4] + FACTS[1::4], "valid": FACTS[2::4], "test": FACTS[3::4]}.items():
        write_rows(directory / "data" / f"{split}.tsv", facts)
    workspace = InMemoryWorkspace.from_files(directory, directory / "data", scaling=ScalingConfig(**scaling))
    return workspace.open_session().triple_store


def compute_reference_ranks(triple_store):
    """Rank the test triples in both directions with Python loops, filtering the triples of all splits."""

    def iter_both_directions(split):
        for head, relation, tail in triple_store.get_triples(split).tolist():
            yield head, relation, tail
            yield tail, invert_relation(relation, NUM_RELATIONS), head

    known_triples = {triple for split in ("train", "valid", "test") for triple in iter_both_directions(split)}
    ranks = []
    for anchor, relation, target in iter_both_directions("test"):
        scores = RandomModel.scores[anchor, relation]
        competitors = [entity for entity in range(NUM_ENTITIES) if (anchor, relation, entity) not in known_triples]
        ranks.append(1 + len([entity for entity in competitors if scores[entity] > scores[target]]))
    return ranks


@pytest.mark.parametrize("batch_size", [None, 5])
def test_evaluate_model_matches_filtered_reference_ranks_in_both_directions(tmp_path, batch_size):
    triple_store = create_triple_store(tmp_path, evaluation_batch_size=batch_size)
    ranks = compute_reference_ranks(triple_store)
    metrics = evaluate_model(RandomModel(), triple_store, "test")
    assert metrics.mean_rank == pytest.approx(mean(ranks))
    assert metrics.mrr == pytest.approx(mean(1 / rank for rank in ranks))
    for k, hits in {1: metrics.hits_at_1, 3: metrics.hits_at_3, 10: metrics.hits_at_10}.items():
        assert hits == pytest.approx(len([rank for rank in ranks if rank <= k]) / len(ranks))


def test_select_queries_with_a_relation_has_only_that_relation_and_its_reciprocal(tmp_path):
    queries = select_queries(create_triple_store(tmp_path), "test", relation=1)
    assert set(queries.triples[:, 1].tolist()) == {1, 1 + NUM_RELATIONS}
