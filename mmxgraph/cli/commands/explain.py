"""The commands explain and verify."""

from itertools import product
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mmxgraph.cli.completion import complete_entity, complete_explanation
from mmxgraph.cli.console import mark_command_distributed, open_workspace, print_diagnostic, print_result
from mmxgraph.cli.options import (
    AmongOption,
    CacheOption,
    DeviceOption,
    JsonOption,
    ModelNameOption,
    OptionalRelationArgument,
    WorkspaceOption,
    split_names,
)
from mmxgraph.core.errors import BatchError, InvalidArgumentError
from mmxgraph.core.graph.triples import Split
from mmxgraph.core.types.settings import LEVELS, METHODS, Effort, Method, Mode, RankingProtocol, Settings, Side
from mmxgraph.core.types.verification import CONTROLS, DEFAULT_SAMPLE_SIZE, VERIFIABLE_LEVELS, Plan

SeedOption = Annotated[
    int, Option("--seed", ge=0, le=2**32, description="Random seed of the sample and of the method.")
]
SplitOption = Annotated[Split, Option("--split", description="Split to sample from.")]
ModeOption = Annotated[
    Mode,
    Option(
        "--mode",
        description="Find facts whose removal worsens the rank (necessary), that make the model predict the same "
        "for other entities (sufficient), or that keep the triple from ranking first (why-not).",
    ),
]
SideOption = Annotated[Side, Option("--side", description="Side of the triple that is predicted.")]
PhrasesOption = Annotated[int, Option("--phrases", description="Maximum number of phrases.")]
RegionsOption = Annotated[int, Option("--regions", description="Maximum number of image regions.")]

FACTS_HELP = "Maximum number of facts."
CANDIDATES_HELP = "Number of candidate facts preselected by text similarity."
SCREENED_HELP = "Number of candidate facts preselected by estimated influence.  [default: by --effort]"


def explain_predictions(
    head: Annotated[
        str | None,
        Argument(description="Entity id or name, or '?' for the top-ranked head.", autocompletion=complete_entity),
    ] = None,
    relation: OptionalRelationArgument = None,
    tail: Annotated[
        str | None,
        Argument(
            description="Entity id or name.  [default: the top-ranked tail that is not a training fact]",
            autocompletion=complete_entity,
        ),
    ] = None,
    *,
    triples_path: Annotated[Path | None, Option("--from", description="Explain each triple in this file.")] = None,
    sample_size: Annotated[
        int | None,
        Option("--sample", ge=1, description="Explain a sample of this many facts that the model ranks first."),
    ] = None,
    split: SplitOption = "test",
    seed: SeedOption = 0,
    levels: Annotated[str, Option("--levels", description="Comma-separated types of evidence.")] = ",".join(LEVELS),
    mode: ModeOption = Settings.mode,
    side: SideOption = Settings.side,
    among: AmongOption = None,
    method: Annotated[
        Method,
        Option("--method", description="Algorithm that selects facts: the default, a published one, or a control."),
    ] = Settings.method,
    effort: Annotated[
        Effort, Option("--effort", description="Search budget. A higher one is slower and more faithful.")
    ] = Settings.effort,
    protocol: Annotated[
        RankingProtocol,
        Option(
            "--protocol",
            description="Ranking protocol that the default method optimizes; published only reproduces papers.",
        ),
    ] = Settings.protocol,
    max_facts: Annotated[int, Option("--facts", description=FACTS_HELP)] = Settings.facts,
    max_phrases: PhrasesOption = Settings.phrases,
    max_regions: RegionsOption = Settings.regions,
    candidate_count: Annotated[int, Option("--candidates", description=CANDIDATES_HELP)] = Settings.candidates,
    screened_count: Annotated[int | None, Option("--screened", description=SCREENED_HELP)] = None,
    model_name: ModelNameOption = None,
    cache: CacheOption = None,
    device: DeviceOption = None,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Explain predictions, and store the explanations in Neo4j."""
    from mmxgraph.cli.render.explanation import render_explanation, render_explanations

    settings = Settings(
        levels=_parse_choices(levels),
        facts=max_facts,
        phrases=max_phrases,
        regions=max_regions,
        candidates=candidate_count,
        screened=screened_count,
        method=method,
        mode=mode,
        effort=effort,
        protocol=protocol,
        side=side,
        seed=seed,
        among=among,
    )
    sources = [source for source in (head, triples_path, sample_size) if source is not None]
    if len(sources) != 1 or (head is None) != (relation is None):
        raise InvalidArgumentError("Pass exactly one of HEAD RELATION [TAIL], --from FILE and --sample N.")
    if head is not None and relation is not None:
        with open_workspace(workspace_path, cache=cache, device=device) as workspace:
            explanation = workspace.explain(head, relation, tail, name=model_name, settings=settings)
        print_result(explanation.to_json(), lambda: render_explanation(explanation), as_json=as_json)
        return

    mark_command_distributed()
    batch_error = None
    with open_workspace(workspace_path, cache=cache, device=device) as workspace:
        try:
            if sample_size:
                explanations = workspace.explain_sample(
                    sample_size, seed=seed, split=split, name=model_name, settings=settings
                )
                if len(explanations) < sample_size:
                    print_diagnostic(f"The model ranks only {len(explanations):,} {split} facts first.")
            else:
                assert triples_path
                explanations = workspace.explain_many(triples_path, name=model_name, settings=settings)
        except BatchError as error:
            explanations = error.explanations
            batch_error = error
    if explanations or not batch_error:
        json_value = [explanation.to_json() for explanation in explanations]
        footer = f"{len(explanations):,} explained and stored."
        print_result(json_value, lambda: render_explanations(explanations, footer), as_json=as_json)
    if batch_error:
        raise batch_error


def verify_explanations(
    *,
    sample_size: Annotated[
        int | None,
        Option(
            "--sample",
            ge=1,
            description=f"Sample this many facts that the model ranks first.  [default: {DEFAULT_SAMPLE_SIZE}]",
        ),
    ] = None,
    triples_path: Annotated[
        Path | None, Option("--from", description="Verify each triple in this file instead.")
    ] = None,
    all_stored: Annotated[
        bool, Option("--stored", description="Verify all stored explanations of the model instead.")
    ] = False,
    explanation_ids: Annotated[
        list[str] | None,
        Option(
            "--id",
            metavar="ID",
            description="Verify this stored explanation instead.",
            autocompletion=complete_explanation,
        ),
    ] = None,
    split: SplitOption = "test",
    seed: SeedOption = 0,
    levels: Annotated[
        str, Option("--levels", description=f"Comma-separated subset of {', '.join(VERIFIABLE_LEVELS)}.")
    ] = ",".join(Plan.levels),
    seed_count: Annotated[int, Option("--seeds", description="Number of retrainings per intervention.")] = Plan.seeds,
    controls: Annotated[
        str,
        Option(
            "--controls", description="Comma-separated controls, or 'none'. A retraining without changes always runs."
        ),
    ] = ",".join(CONTROLS),
    mode: ModeOption = Settings.mode,
    side: SideOption = Settings.side,
    among: AmongOption = None,
    methods: Annotated[
        list[str] | None,
        Option("--method", metavar="NAME", description=f"Algorithm that selects facts: {', '.join(METHODS)}."),
    ] = None,
    efforts: Annotated[
        list[str] | None, Option("--effort", metavar="NAME", description="Search budget: low, normal or high.")
    ] = None,
    protocols: Annotated[
        list[str] | None,
        Option(
            "--protocol", metavar="NAME", description="Ranking protocol that the method optimizes: strict or published."
        ),
    ] = None,
    fact_limits: Annotated[list[int] | None, Option("--facts", metavar="N", description=FACTS_HELP)] = None,
    max_phrases: PhrasesOption = Settings.phrases,
    max_regions: RegionsOption = Settings.regions,
    candidate_counts: Annotated[
        list[int] | None, Option("--candidates", metavar="N", description=CANDIDATES_HELP)
    ] = None,
    screened_counts: Annotated[list[int] | None, Option("--screened", metavar="N", description=SCREENED_HELP)] = None,
    model_name: ModelNameOption = None,
    cache: CacheOption = None,
    device: DeviceOption = None,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Retrain without the evidence, and compare with controls.

    Repeat --method, --effort, --protocol, --facts, --candidates or --screened to compare all combinations of their
    values. Each combination and each control costs one training per seed. Rerun an interrupted command to resume it.
    """
    from mmxgraph.cli.render.verification import render_verdicts

    if len([source for source in (sample_size, triples_path, all_stored, explanation_ids) if source]) > 1:
        raise InvalidArgumentError("Pass only one of --sample N, --from FILE, --stored and --id ID.")
    control_names = _parse_choices(controls)
    plan = Plan(
        levels=_parse_choices(levels), seeds=seed_count, controls=() if control_names == ("none",) else control_names
    )
    repeated_options: dict[str, Any] = {
        "method": _parse_choices(*methods or []),
        "effort": _parse_choices(*efforts or []),
        "protocol": _parse_choices(*protocols or []),
        "facts": fact_limits,
        "candidates": candidate_counts,
        "screened": screened_counts,
    }
    grid = {name: values for name, values in repeated_options.items() if values}
    uses_stored = all_stored or bool(explanation_ids)
    if uses_stored and grid:
        raise InvalidArgumentError("Stored explanations keep their own settings.", hint=f"Omit --{min(grid)}.")
    settings_grid = [
        Settings(
            phrases=max_phrases,
            regions=max_regions,
            mode=mode,
            side=side,
            seed=seed,
            among=among,
            **dict(zip(grid, values, strict=True)),
        )
        for values in product(*grid.values())
    ]
    with open_workspace(workspace_path, cache=cache, device=device) as workspace:
        if uses_stored:
            verdicts = workspace.verify_stored(explanation_ids or (), plan=plan, name=model_name)
        else:
            verdicts = workspace.verify(
                triples_path,
                sample=sample_size or DEFAULT_SAMPLE_SIZE,
                seed=seed,
                split=split,
                settings=settings_grid,
                plan=plan,
                name=model_name,
            )
    print_result([verdict.to_json() for verdict in verdicts], lambda: render_verdicts(verdicts), as_json=as_json)


def _parse_choices(*values: str) -> tuple[Any, ...]:
    """Split comma-separated values for a field of `Settings` or `Plan`, which checks them against its literal type."""
    return tuple(split_names(*values))
