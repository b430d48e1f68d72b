"""Measures how often a planted patch is the top region of an explanation."""

import math
import tempfile
from pathlib import Path
from statistics import fmean, median

from common import create_parser, save_result

from mmxgraph import Settings
from mmxgraph.explain.image.grid import compute_area
from mmxgraph.testing.synthetic import PATCH_IMAGE_SIZE, write_patch_graph
from mmxgraph.testing.workspace import InMemoryWorkspace

PERSON_COUNT = 500
SEED = 11  # not a seed that the method was tuned on
TASKS = {
    "color": {"feature": "color"},
    "shape": {"feature": "shape"},
    "one-of-three": {"feature": "color", "images_per_person": 3},
}


def measure_task(directory, task):
    ground_truth = write_patch_graph(directory / "data", person_count=PERSON_COUNT, seed=SEED, **task)
    workspace = InMemoryWorkspace.from_files(directory / "workspace", ground_truth.directory)
    workspace.train()
    explanations = workspace.explain_many(ground_truth.test_facts, settings=Settings(levels=("regions",)))
    top_areas = [compute_area(explanation.regions[0].box) for explanation in explanations if explanation.regions]
    return {
        "predictions": len(explanations),
        "patches found": sum(map(ground_truth.is_patch_found, explanations)),
        "area share": fmean(top_areas) / math.prod(PATCH_IMAGE_SIZE),
        "median seconds": median(explanation.seconds for explanation in explanations),
    }


def main():
    options = create_parser(__doc__, list(TASKS), needs_data=False).parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory() as directory:
            save_result(options.output, f"regions: {name}", measure_task(Path(directory), TASKS[name]))


if __name__ == "__main__":
    main()
