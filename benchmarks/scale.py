"""Loads, trains for one epoch, predicts and explains on generated graphs with ten facts per entity."""

from dataclasses import replace

import numpy as np
import psutil
from common import create_parser, get_triple, measure_memory, run_command, save_result, time_call
from generated_graph import write_generated_graph

from mmxgraph import ScalingConfig, Settings, Workspace
from mmxgraph.core.graph.triples import Triple

QUERY_COUNT = 50
MODEL_NAME = "complex"
FACTS_ONLY = Settings(levels=("facts",))


def measure_load(path, num_entities):
    recipe_path = write_generated_graph(path.with_name(f"{path.name}-data"), num_entities)
    return run_command(path, "load", recipe_path.parent, "--loader", recipe_path, "--replace", "--yes")[1]


def measure_streamed_epoch(path, _num_entities):
    return run_command(path, "train", "--epochs=1", "--modalities=structure", "--no-cache", "--name=streamed")[1]


def measure_training(path, _num_entities):
    evaluation, cost = run_command(path, "train", "--epochs=1", "--name", MODEL_NAME)
    return cost | {"mrr": evaluation["mrr"], "sample": evaluation["sample"]}


def sample_test_facts(workspace):
    session = workspace.open_session()
    triples = session.triple_store.get_triples("test")
    indices = np.random.default_rng(0).choice(len(triples), QUERY_COUNT, replace=False)
    return [session.graph.vocabulary.get_ids(Triple(*triple)) for triple in triples[indices].tolist()]


def measure_latency(function, triples):
    """Return quantiles of the seconds per triple, after a warm-up call."""
    function(*triples[0])
    median, percentile_90 = np.quantile([time_call(function, *triple) for triple in triples[1:]], [0.5, 0.9])
    return {"median": median, "percentile_90": percentile_90}


def measure_queries(path, _num_entities):
    with Workspace(path) as workspace:

        def predict(head, relation, _tail):
            return workspace.predict(head, relation, name=MODEL_NAME)

        def explain_by_facts(*triple):
            workspace.explain(*triple, name=MODEL_NAME, settings=FACTS_ONLY)

        facts = sample_test_facts(workspace)
        best_predictions = [get_triple(predict(*fact)[0]) for fact in facts]
        result = {
            "predict": measure_latency(predict, facts),
            "facts of the best tail": measure_latency(explain_by_facts, best_predictions),
            "all levels": measure_latency(lambda *triple: workspace.explain(*triple, name=MODEL_NAME), facts[:10]),
            **measure_memory(psutil.Process(), path),
        }
    head, relation, tail = facts[0]
    return result | {
        "predict as a process": run_command(path, "predict", head, relation, "--name", MODEL_NAME)[1],
        "explain as a process": run_command(path, "explain", head, relation, tail, "--name", MODEL_NAME)[1],
    }


def measure_sampling_error(path, _num_entities):
    """Compare explanations from stored log-partitions with those from sampled ones, for the same weights.

    The exact ones cost entities times queries, so this step suits graphs of about 20,000 entities.
    """
    explanations = []
    for max_pairs in (10**18, 0):
        with Workspace(path, scaling=replace(ScalingConfig(), max_log_partition_pairs=max_pairs)) as workspace:
            name = workspace.train(name="sampling", modalities=["structure"], epochs=4).model.id
            explanations.append(workspace.explain_many(sample_test_facts(workspace), name=name, settings=FACTS_ONLY))
            workspace.delete_model(name)
    exact_facts, sampled_facts = (
        {(index, get_triple(fact)) for index, explanation in enumerate(batch) for fact in explanation.facts}
        for batch in explanations
    )
    exact_drops, sampled_drops = np.array([[item.score - item.score_without for item in row] for row in explanations])
    return {
        "shared facts": len(exact_facts & sampled_facts) / len(exact_facts),
        "relative error of the score drop": np.abs(sampled_drops - exact_drops).sum() / np.abs(exact_drops).sum(),
    }


STEPS = {
    "load": measure_load,
    "streamed": measure_streamed_epoch,
    "train": measure_training,
    "queries": measure_queries,
    "sampling": measure_sampling_error,
}


def main():
    parser = create_parser(__doc__, list(STEPS), needs_data=False)
    parser.add_argument("--entities", nargs="+", type=int, default=[10_000, 100_000, 1_000_000])
    parser.set_defaults(only=["load", "streamed", "train", "queries"])
    options = parser.parse_args()
    for num_entities in options.entities:
        path = options.output / f"generated-{num_entities}"
        for step in options.only:
            save_result(options.output, f"{path.name}: {step}", STEPS[step](path, num_entities))
        run_command(path, "db", "stop")


if __name__ == "__main__":
    main()
