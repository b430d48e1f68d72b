"""Times the main job on real data sets with default settings, each command as a new process.

The workspaces stay in OUTPUT, for commands.py, freshness.py and presentation.py.
"""

import shutil
import statistics
import subprocess
import sys

from common import create_parser, run_command, save_result, time_warm_call

SAMPLE_SIZE = 100
DATA_SETS = ["countries", "FB15k-237", "WN18RR"]


def reset_workspace(path):
    if path.exists():
        run_command(path, "db", "stop")
        shutil.rmtree(path)
    return path


def measure_startup(output_directory):
    help_command = [sys.executable, "-m", "mmxgraph", "--help"]
    yield "--help", time_warm_call(subprocess.run, help_command, check=True, capture_output=True)
    path = reset_workspace(output_directory / "demo")
    yield "demo", run_command(path, "demo")[1]
    run_command(path, "db", "stop")


def measure_data_set(data_directory, path):
    run_command(reset_workspace(path), "db", "start")
    yield "load", run_command(path, "load", data_directory)[1]

    evaluation, cost = run_command(path, "train")
    yield "train", cost | {metric: evaluation[metric] for metric in ("mrr", "hits_at_1", "hits_at_10")}

    for options in (["--levels=facts", "--effort=low"], ["--levels=facts"], []):
        explanations, cost = run_command(path, "explain", "--sample", SAMPLE_SIZE, *options)
        cost["seconds_each"] = cost["seconds"] / len(explanations)
        cost["compute_seconds_each"] = statistics.fmean(explanation["seconds"] for explanation in explanations)
        yield " ".join(["explain --sample", *options]), cost

    triples = [(item["head"], item["relation"], item["tail"]) for item in explanations[:3]]
    yield "explain", statistics.median(run_command(path, "explain", "--", *triple)[1]["seconds"] for triple in triples)
    run_command(path, "db", "stop")


def main():
    options = create_parser(__doc__, ["startup", *DATA_SETS]).parse_args()
    for step in options.only:
        if step == "startup":
            results = measure_startup(options.output)
        else:
            results = measure_data_set(options.data / step, options.output / step)
        for name, value in results:
            save_result(options.output, f"{step}: {name}", value)


if __name__ == "__main__":
    main()
