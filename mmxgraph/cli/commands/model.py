"""The commands train, import-model, evaluate, predict and what-if."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mmxgraph.cli.completion import complete_entity, complete_relation
from mmxgraph.cli.console import mark_command_distributed, open_workspace, print_result
from mmxgraph.cli.options import (
    AmongOption,
    CacheOption,
    DeviceOption,
    JsonOption,
    ModelNameOption,
    RelationArgument,
    TopOption,
    WorkspaceOption,
    split_names,
)
from mmxgraph.cli.startup import enable_huge_pages
from mmxgraph.core.errors import InvalidArgumentError
from mmxgraph.core.graph.triples import Fact, Split
from mmxgraph.core.types.prediction import NewEntity
from mmxgraph.models.registry import MODEL_TYPES

HeadArgument = Annotated[
    str, Argument(description="Entity id or name, or '?' to rank heads.", autocompletion=complete_entity)
]
NewOption = Annotated[bool, Option("--new", description="Omit facts that are in the graph.")]

FACT_SYNTAX = "HEAD|RELATION|TAIL"


def train_model(
    *,
    model_type: Annotated[str, Option("--model", description=f"Model type: {', '.join(MODEL_TYPES)}.")] = "complex",
    modalities: Annotated[
        str | None,
        Option(
            "--modalities",
            description="Comma-separated subset of structure, text, image.  [default: all that the model supports]",
        ),
    ] = None,
    name: Annotated[
        str | None, Option("--name", description="Name of the new model.  [default: the model type]")
    ] = None,
    epochs: Annotated[
        int | None,
        Option("--epochs", description="Maximum number of epochs per scorer or stage.  [default: by graph size]"),
    ] = None,
    embedding_dim: Annotated[
        int | None, Option("--rank", description="Dimension of the structure embeddings.  [default: by model type]")
    ] = None,
    ensemble: Annotated[
        str | None, Option("--ensemble", description="Ensemble method of mose: ai, bi or mi.  [default: mi]")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", description="Hyperparameter of the model type. Repeatable."),
    ] = None,
    seed: Annotated[int, Option("--seed", description="Random seed. The same seed gives the same weights.")] = 0,
    cache: CacheOption = None,
    device: DeviceOption = None,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a link predictor, and evaluate it on the test split."""
    from mmxgraph.cli.render.evaluation import render_evaluation

    enable_huge_pages()
    mark_command_distributed()
    hyperparameters = _parse_assignments(assignments or [])
    if ensemble:
        hyperparameters["ensemble"] = ensemble
    with open_workspace(workspace_path, cache=cache, device=device) as workspace:
        evaluation = workspace.train(
            model_type.lower(),
            modalities=None if modalities is None else split_names(modalities),
            name=name,
            epochs=epochs,
            rank=embedding_dim,
            seed=seed,
            design=hyperparameters,
        )
    print_result(evaluation.to_json(), lambda: render_evaluation(evaluation), as_json=as_json)


def import_model(
    path: Annotated[Path, Argument(description="PyKEEN result, PyG model with id maps, or arrays with id maps.")],
    *,
    name: Annotated[str, Option("--name", description="Name of the new model.")] = "imported",
    score_function: Annotated[
        str | None,
        Option(
            "--score",
            description="Score function of arrays or a state dict: transe-l1, transe-l2, distmult, complex, "
            "rotate-l1 or rotate-l2.",
        ),
    ] = None,
    loss: Annotated[
        str | None, Option("--loss", description="Training loss: softmax, margin, logistic or binary.")
    ] = None,
    margin: Annotated[
        float | None, Option("--margin", description="Margin of the loss, or of a PyG state dict.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            description="PyKEEN training setting, which `verify` retrains with. Repeatable.",
        ),
    ] = None,
    cache: CacheOption = None,
    device: DeviceOption = None,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Import a trained model, and evaluate it on the test split."""
    from mmxgraph.cli.render.evaluation import render_evaluation

    training = _parse_assignments(assignments or [])
    with open_workspace(workspace_path, cache=cache, device=device) as workspace:
        evaluation = workspace.import_model(
            path, name=name, score=score_function, loss=loss, margin=margin, training=training
        )
    print_result(evaluation.to_json(), lambda: render_evaluation(evaluation), as_json=as_json)


def evaluate_model(
    *,
    split: Annotated[Split, Option("--split", description="Split to evaluate on.")] = "test",
    relation: Annotated[
        str | None, Option("--relation", description="Only facts of this relation.", autocompletion=complete_relation)
    ] = None,
    among: Annotated[
        str | None,
        Option(
            "--among",
            metavar="TYPE",
            description="Restrict answers and candidates to this entity type.  [default: any]",
        ),
    ] = None,
    sample_size: Annotated[
        int | None,
        Option(
            "--sample", ge=1, description="Maximum number of queries.  [default: all, unless the graph is very large]"
        ),
    ] = None,
    model_name: ModelNameOption = None,
    cache: CacheOption = None,
    device: DeviceOption = None,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compute filtered ranking metrics over heads and tails."""
    from mmxgraph.cli.render.evaluation import render_evaluation

    with open_workspace(workspace_path, cache=cache, device=device) as workspace:
        evaluation = workspace.evaluate(
            name=model_name, split=split, relation=relation, among=among, sample=sample_size
        )
    print_result(evaluation.to_json(), lambda: render_evaluation(evaluation), as_json=as_json)


def predict_links(
    head: HeadArgument,
    relation: RelationArgument,
    tail: Annotated[
        str, Argument(description="Entity id or name, only if HEAD is '?'.", autocompletion=complete_entity)
    ] = "?",
    *,
    top: TopOption = 10,
    among: AmongOption = None,
    only_new: NewOption = False,
    output_path: Annotated[
        Path | None, Option("--output", "-o", description="Also write the predictions to this .csv file.")
    ] = None,
    description: Annotated[
        str | None, Option("--description", metavar="TEXT", description="Description of a new entity.")
    ] = None,
    image_paths: Annotated[
        list[Path] | None, Option("--picture", description="Image of a new entity. Repeatable.")
    ] = None,
    facts: Annotated[
        list[str] | None, Option("--fact", metavar=FACT_SYNTAX, description="Fact of a new entity. Repeatable.")
    ] = None,
    model_name: ModelNameOption = None,
    cache: CacheOption = None,
    device: DeviceOption = None,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the top-ranked tails or heads.

    With --description, --picture or --fact, the entity in the query is a new one, which is not stored.
    """
    from mmxgraph.cli.render.predictions import render_predictions
    from mmxgraph.reporting.exports import save_predictions

    def build_endpoint(name: str) -> str | NewEntity:
        if name != "?" and (description is not None or image_paths or facts):
            return NewEntity(name, description, image_paths or (), _parse_facts(facts or []))
        return name

    with open_workspace(workspace_path, cache=cache, device=device) as workspace:
        predictions = workspace.predict(
            build_endpoint(head), relation, build_endpoint(tail), top=top, among=among, new=only_new, name=model_name
        )
    if output_path:
        save_predictions(predictions, output_path)
    print_result(list(map(asdict, predictions)), lambda: render_predictions(predictions), as_json=as_json)


def predict_after_edits(
    head: HeadArgument,
    relation: RelationArgument,
    tail: Annotated[
        str,
        Argument(
            description="A tail to list in any case; if HEAD is '?', the tail of the query.",
            autocompletion=complete_entity,
        ),
    ] = "?",
    *,
    removals: Annotated[
        list[str] | None,
        Option("--remove", metavar=FACT_SYNTAX, description="Training fact to remove, or a file of facts."),
    ] = None,
    additions: Annotated[
        list[str] | None, Option("--add", metavar=FACT_SYNTAX, description="Fact to add, or a file of facts.")
    ] = None,
    description_edits: Annotated[
        list[str] | None, Option("--describe", metavar="ENTITY|TEXT", description="New description of an entity.")
    ] = None,
    top: TopOption = 10,
    among: AmongOption = None,
    only_new: NewOption = False,
    model_name: ModelNameOption = None,
    cache: CacheOption = None,
    device: DeviceOption = None,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate a ranking after edits to the graph.

    Repeat an option for several edits. The edits are not stored.
    """
    from mmxgraph.cli.render.predictions import render_changed_predictions

    descriptions = dict(map(_parse_description, description_edits or []))
    removed_facts = _parse_facts_or_path(removals or [])
    added_facts = _parse_facts_or_path(additions or [])
    with open_workspace(workspace_path, cache=cache, device=device) as workspace:
        predictions = workspace.what_if(
            head,
            relation,
            tail,
            remove=removed_facts,
            add=added_facts,
            describe=descriptions,
            top=top,
            among=among,
            new=only_new,
            name=model_name,
        )
    print_result(list(map(asdict, predictions)), lambda: render_changed_predictions(predictions), as_json=as_json)


def _parse_facts_or_path(values: list[str]) -> list[Fact] | Path:
    # Unlike Path.exists, os.path.exists accepts a string that is too long for a file name.
    if len(values) == 1 and "|" not in values[0] and os.path.exists(values[0]):  # noqa: PTH110
        return Path(values[0])
    return _parse_facts(values, hint=f"Pass each as '{FACT_SYNTAX}', or pass one file of triples.")


def _parse_facts(values: list[str], hint: str = f"Pass each as '{FACT_SYNTAX}'.") -> list[Fact]:
    for value in values:
        if value.count("|") != 2:
            raise InvalidArgumentError(f"'{value}' is not a fact.", hint=hint)
    return [Fact(*map(str.strip, value.split("|"))) for value in values]


def _parse_description(value: str) -> tuple[str, str]:
    entity, separator, text = value.partition("|")
    if not separator:
        raise InvalidArgumentError(f"--describe takes 'ENTITY|TEXT', not '{value}'.")
    return entity.strip(), text


def _parse_assignments(assignments: list[str]) -> dict[str, str]:
    """Split each `--set NAME=VALUE`. The library converts the values to their types."""
    values = {}
    for assignment in assignments:
        name, separator, value = assignment.partition("=")
        if not separator:
            raise InvalidArgumentError(f"--set takes NAME=VALUE, not '{assignment}'.")
        values[name.strip().lower().replace("-", "_")] = value
    return values
