"""The command groups models and explanations, and the command review."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from mmxgraph.cli.completion import complete_entity, complete_model
from mmxgraph.cli.console import confirm_or_abort, open_workspace, print_result
from mmxgraph.cli.options import (
    EntityFilterOption,
    ExplanationIdArgument,
    ExplanationIdsArgument,
    JsonOption,
    LastOption,
    ModelFilterOption,
    OptionalRelationArgument,
    RelationFilterOption,
    ReviewFilterOption,
    WorkspaceOption,
    YesOption,
)
from mmxgraph.core.errors import InvalidArgumentError
from mmxgraph.core.types.settings import ReviewStatus, Selection


def list_models(*, workspace_path: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """List the stored models, oldest first."""
    from mmxgraph.cli.render.catalog import render_models

    with open_workspace(workspace_path) as workspace:
        models = workspace.models()
    print_result([model.to_json() for model in models], lambda: render_models(models), as_json=as_json)


def show_model(
    name: Annotated[
        str | None,
        Argument(description="Model name or id.  [default: the newest model]", autocompletion=complete_model),
    ] = None,
    *,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the training settings and test metrics of a model."""
    from mmxgraph.cli.render.catalog import render_model

    with open_workspace(workspace_path) as workspace:
        model = workspace.model(name)
    print_result(model.to_json(), lambda: render_model(model), as_json=as_json)


def delete_model(
    name: Annotated[str, Argument(description="Model name or id.", autocompletion=complete_model)],
    *,
    assume_yes: YesOption = False,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete a model and its explanations, but no reviews."""
    from mmxgraph.reporting.messages import format_count

    with open_workspace(workspace_path) as workspace:
        from mmxgraph.workspace.catalog import select_model

        model = select_model(workspace.models(), name)
        subject = f"the model {model.record.id} and its {format_count(model.explanations, 'explanation')}"
        confirm_or_abort(f"Delete {subject}?", assume_yes=assume_yes)
        workspace.delete_model(model.record.id)
    print_result(model.to_json(), lambda: f"Deleted {subject}.", as_json=as_json)


def list_explanations(
    *,
    model_name: ModelFilterOption = None,
    entity: EntityFilterOption = None,
    relation: RelationFilterOption = None,
    review_status: ReviewFilterOption = None,
    limit: LastOption = 25,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """List stored explanations, newest first."""
    from mmxgraph.cli.render.explanation import render_explanations

    selection = Selection(model=model_name, entity=entity, relation=relation, review=review_status)
    with open_workspace(workspace_path) as workspace:
        ids = workspace.explanation_ids(selection)
        explanations = workspace.explanations(Selection(ids=ids[:limit])) if ids else []
    footer = ""
    if len(explanations) < len(ids):
        footer = f"The newest {len(explanations):,} of {len(ids):,}; --last lists more."
    json_value = [explanation.to_json() for explanation in explanations]
    print_result(json_value, lambda: render_explanations(explanations, footer), as_json=as_json)


def show_explanation(
    id_: ExplanationIdArgument = None, *, workspace_path: WorkspaceOption = None, as_json: JsonOption = False
) -> None:
    """Show an explanation with its verification and review."""
    from mmxgraph.cli.render.explanation import render_explanation

    with open_workspace(workspace_path) as workspace:
        explanation = workspace.explanation(id_)
    print_result(explanation.to_json(), lambda: render_explanation(explanation), as_json=as_json)


def delete_explanations(
    ids: ExplanationIdsArgument = None,
    *,
    model_name: ModelFilterOption = None,
    entity: EntityFilterOption = None,
    relation: RelationFilterOption = None,
    review_status: ReviewFilterOption = None,
    delete_all: Annotated[bool, Option("--all", description="Delete every stored explanation.")] = False,
    assume_yes: YesOption = False,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete the explanations that match all filters, but no reviews."""
    from mmxgraph.reporting.messages import format_count

    has_filter = any((ids, model_name, entity, relation, review_status))
    if has_filter == delete_all:
        raise InvalidArgumentError("Pass either --all, or any of ids, --name, --entity, --relation and --review.")
    selection = Selection(ids=ids or (), model=model_name, entity=entity, relation=relation, review=review_status)
    with open_workspace(workspace_path) as workspace:
        selected_ids = workspace.explanation_ids(selection)
        subject = format_count(len(selected_ids), "explanation")
        if selected_ids:
            confirm_or_abort(f"Delete {subject}?", assume_yes=assume_yes)
            workspace.delete_explanations(selected_ids)
    print_result({"deleted": selected_ids}, lambda: f"Deleted {subject}.", as_json=as_json)


def review_prediction(
    head: Annotated[
        str,
        Argument(
            description="Entity id or name; as the only argument, an explanation id.", autocompletion=complete_entity
        ),
    ],
    relation: OptionalRelationArgument = None,
    tail: Annotated[str | None, Argument(description="Entity id or name.", autocompletion=complete_entity)] = None,
    *,
    accept: Annotated[bool, Option("--accept", description="Mark the prediction as correct.")] = False,
    reject: Annotated[bool, Option("--reject", description="Mark the prediction as incorrect.")] = False,
    clear: Annotated[bool, Option("--clear", description="Delete the review and its note.")] = False,
    note: Annotated[
        str | None,
        Option("--note", metavar="TEXT", description="Reason for the decision.  [default: the existing note]"),
    ] = None,
    assume_yes: YesOption = False,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Mark a prediction as accepted or rejected.

    A review does not change the facts of the graph.
    """
    if [accept, reject, clear].count(True) != 1 or (relation is None) != (tail is None):
        raise InvalidArgumentError(
            "Pass HEAD RELATION TAIL or an explanation id, and exactly one of --accept, --reject and --clear."
        )
    status: ReviewStatus | None = None
    if not clear:
        status = "accepted" if accept else "rejected"
    with open_workspace(workspace_path) as workspace:
        if relation is None or tail is None:
            explanation = workspace.explanation(head)
            head = explanation.head
            relation = explanation.relation
            tail = explanation.tail
        if clear:
            confirm_or_abort("Delete the review and its note?", assume_yes=assume_yes)
        review = workspace.review(head, relation, tail, status, note=note)
    message = (
        f"Marked as {status}. To list all: mmxgraph query reviews" if review else "The prediction has no review now."
    )
    print_result(review and asdict(review), lambda: message, as_json=as_json)
