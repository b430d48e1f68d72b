"""The code paths for very large graphs, run on small graphs with a lowered `ScalingConfig`."""

from dataclasses import replace

import pytest

from mmxgraph import ScalingConfig, Settings, Workspace
from mmxgraph.testing.synthetic import write_planted_graph

SAMPLING = ScalingConfig(
    max_log_partition_pairs=0,
    high_norm_candidate_count=16,
    sampled_candidate_count=64,
    max_evaluation_scores=0,
    min_evaluation_queries=60,
)
TRAINING_OPTIONS = {"epochs": 12, "rank": 24, "modalities": ["structure"]}


@pytest.fixture(scope="module")
def exact_workspace(tiny_workspace):
    workspace, ground_truth = tiny_workspace()
    workspace.train(**TRAINING_OPTIONS)
    return workspace, ground_truth


@pytest.fixture(scope="module")
def sampling_workspace(exact_workspace, tmp_path_factory):
    workspace = exact_workspace[0].clone(tmp_path_factory.mktemp("sampling"), scaling=SAMPLING)
    workspace.train(**TRAINING_OPTIONS)
    return workspace


def test_train_above_the_limits_samples_the_evaluation_and_stores_no_log_partition(sampling_workspace):
    session = sampling_workspace.open_model()
    assert session.record.test.sample == 60
    assert len(session.saved_model.log_partition) == 0


def test_evaluate_with_a_sample_above_the_query_count_ranks_all_queries(sampling_workspace):
    assert sampling_workspace.evaluate(sample=1_000).metrics.sample is None


def test_predict_above_the_limits_has_the_same_top_answer(exact_workspace, sampling_workspace):
    assert sampling_workspace.predict("p7", "joins")[0].tail == exact_workspace[0].predict("p7", "joins")[0].tail


def test_explain_without_a_stored_log_partition_finds_the_same_top_facts(exact_workspace, sampling_workspace):
    def find_top_neighbors(workspace):
        explanations = workspace.explain_many(test_facts, settings=Settings(levels=("facts",), effort="high"))
        return [explanation.facts[0].tail for explanation in explanations]

    workspace, ground_truth = exact_workspace
    test_facts = ground_truth.test_facts[:6]
    assert find_top_neighbors(sampling_workspace) == find_top_neighbors(workspace)


def test_delete_model_removes_its_candidate_index(workspace, ring_file):
    workspace.load(ring_file)
    with Workspace(workspace.path, scaling=SAMPLING) as sampling:
        model = sampling.train(epochs=1, rank=4).model
        sampling.explain("n0", "next", settings=Settings(levels=("facts",), effort="low"))
        assert list(sampling.paths.indexes.glob("model-*"))
        sampling.delete_model(model.id)
        assert not list(sampling.paths.indexes.glob("model-*"))


def test_streaming_from_neo4j_in_small_batches_matches_the_cache(workspace, tmp_path, tiny_encoders):
    ground_truth = write_planted_graph(tmp_path / "data", "structure", person_count=48)
    workspace.load(ground_truth.directory, **tiny_encoders)
    blocks = ScalingConfig(triples_per_block=100)
    small_batches = replace(blocks, fact_scan_batch_size=20, query_count_batch_size=20, entity_read_batch_size=16)

    def train_and_explain(cache, scaling):
        with Workspace(workspace.path, cache=cache, scaling=scaling) as reopened:
            assert reopened.open_session().triple_store.is_cached == cache
            model = reopened.train(epochs=2, rank=8, seed=5).model
            explanations = [reopened.explain(*fact) for fact in ground_truth.test_facts[:2]]
        assert any(explanation.facts for explanation in explanations)
        return replace(model, created=""), [replace(explanation, seconds=0) for explanation in explanations]

    expected = train_and_explain(True, blocks)
    assert train_and_explain(False, small_batches) == expected
    assert train_and_explain(True, small_batches) == expected
    assert len(list(workspace.paths.snapshots.glob("*.npz"))) == 1
