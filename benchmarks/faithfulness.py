"""Verifies each method and level by retraining. An interrupted run resumes from the retrainings in OUTPUT."""

from typing import NamedTuple

from common import create_parser, save_result
from in_memory import ensure_model, open_data_set

from mmxgraph import Plan, Settings

SAMPLE_SIZE = 100
SAMPLE_SEED = 1
DATA_SETS = ["countries", "FB15k-237", "WN18RR", "FB15k", "WN18"]


class Experiment(NamedTuple):
    settings: Settings
    level: str = "facts"
    controls: tuple[str, ...] = ()


EXPERIMENTS = {
    "default": Experiment(Settings()),
    "controls": Experiment(Settings(), controls=("random", "siblings", "joining")),
    "low-effort": Experiment(Settings(effort="low")),
    "high-effort": Experiment(Settings(effort="high")),
    "one-fact": Experiment(Settings(facts=1)),
    "text-prefilter": Experiment(Settings(screened=0)),
    "published-protocol": Experiment(Settings(protocol="published")),
    **{method: Experiment(Settings(method=method)) for method in ("kelpie", "mmexplainer", "k1", "dp", "criage")},
    "sufficient": Experiment(Settings(mode="sufficient"), controls=("random",)),
    **{level: Experiment(Settings(), level) for level in ("modalities", "phrases", "regions")},
}


def main():
    parser = create_parser(__doc__, list(EXPERIMENTS))
    parser.add_argument("--data-sets", nargs="+", choices=DATA_SETS, default=DATA_SETS[:3])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for data_set in options.data_sets:
        workspace = open_data_set(options, data_set)
        model_id = ensure_model(workspace, "complex").id
        for name in options.only:
            settings, level, controls = EXPERIMENTS[name]
            plan = Plan(levels=(level,), seeds=options.seeds, controls=controls)
            verdicts = workspace.verify(
                sample=SAMPLE_SIZE, seed=SAMPLE_SEED, settings=[settings], plan=plan, name=model_id
            )
            save_result(options.output, f"{data_set}: faithfulness {name}", [item.to_json() for item in verdicts])


if __name__ == "__main__":
    main()
