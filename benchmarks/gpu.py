"""Runs the CUDA tests, and then times training and fact explanations on the GPU. It needs no Neo4j.

It needs no download either, if OUTPUT has the data set's embeddings from a run on another machine.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from common import create_parser, save_result, time_call
from in_memory import open_data_set

from mmxgraph import Settings

ROOT = Path(__file__).resolve().parents[1]
SAMPLE_SIZE = 100


def measure_speed(workspace):
    for seed in range(2):  # the first training also initializes CUDA
        evaluation = workspace.train(seed=seed)
        yield f"train with seed {seed}", {"seconds": evaluation.seconds, "mrr": evaluation.metrics.mrr}
    for effort in ("low", "normal"):
        settings = Settings(levels=("facts",), effort=effort)
        workspace.explain_sample(5, split="valid", settings=settings)
        seconds = time_call(workspace.explain_sample, SAMPLE_SIZE, settings=settings)
        yield f"explanations per second at {effort} effort", SAMPLE_SIZE / seconds


def main():
    parser = create_parser(__doc__, ["tests", "speed"])
    parser.add_argument("--data-set", default="FB15k-237", help="a directory in DATA")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device.")
    if "tests" in options.only:
        subprocess.run([sys.executable, "-m", "pytest", "tests/cuda", "--dist=load", "-n=auto"], cwd=ROOT, check=True)
    if "speed" in options.only:
        with tempfile.TemporaryDirectory() as directory:
            workspace = open_data_set(options, options.data_set).clone(Path(directory), device="cuda")
            for name, value in measure_speed(workspace):
                save_result(options.output, f"{options.data_set} on {torch.cuda.get_device_name()}: {name}", value)


if __name__ == "__main__":
    main()
