"""The commands report and browse, which show explanations in a web browser."""

import os
import sys
import webbrowser
from pathlib import Path
from typing import Annotated

from typer import Option

from mmxgraph.cli.console import open_workspace, print_result
from mmxgraph.cli.options import (
    EntityFilterOption,
    ExplanationIdArgument,
    ExplanationIdsArgument,
    JsonOption,
    LastOption,
    ModelFilterOption,
    RelationFilterOption,
    ReviewFilterOption,
    ShowPasswordOption,
    WorkspaceOption,
)
from mmxgraph.core.types.settings import Selection

OpenOption = Annotated[
    bool | None,
    Option("--open/--no-open", description="Open a web browser.  [default: if run in a terminal on a desktop]"),
]
OutputOption = Annotated[Path, Option("--output", "-o", description="Path of the .html or .csv file.")]


def write_report(
    ids: ExplanationIdsArgument = None,
    *,
    output_path: OutputOption = Path("mmxgraph.html"),
    model_name: ModelFilterOption = None,
    entity: EntityFilterOption = None,
    relation: RelationFilterOption = None,
    review_status: ReviewFilterOption = None,
    limit: LastOption = None,
    open_browser: OpenOption = None,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write stored explanations to an offline HTML report or CSV.

    Without ids or filters, the report has all explanations.
    """
    from mmxgraph.cli.render.widgets import make_unwrapped_text
    from mmxgraph.reporting.messages import format_count

    selection = Selection(
        ids=ids or (), model=model_name, entity=entity, relation=relation, review=review_status, last=limit
    )
    with open_workspace(workspace_path) as workspace:
        report = workspace.report(selection)
        path = report.save(output_path)
    count = len(report.explanations)
    json_value = {"path": str(path), "explanations": count, "bytes": path.stat().st_size}
    message = f"Wrote {format_count(count, 'explanation')} to {path}"
    print_result(json_value, lambda: make_unwrapped_text(message), as_json=as_json)
    if path.suffix.lower() != ".csv" and _should_open_browser(requested=open_browser, as_json=as_json):
        webbrowser.open(path.as_uri())


def browse_explanation(
    id_: ExplanationIdArgument = None,
    *,
    browser_url: Annotated[
        str | None,
        Option(
            "--browser",
            metavar="URL",
            description="Neo4j Browser of an external server.  [default: port 7474 of its host]",
        ),
    ] = None,
    show_password: ShowPasswordOption = False,
    open_browser: OpenOption = None,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open an explanation in Neo4j Browser, and print the login."""
    from mmxgraph.cli.render.server import render_browser_link

    with open_workspace(workspace_path) as workspace:
        link = workspace.browse(id_, browser=browser_url, show_password=show_password)
    print_result(link.to_json(), lambda: render_browser_link(link), as_json=as_json)
    if _should_open_browser(requested=open_browser, as_json=as_json):
        webbrowser.open(link.url)


def _should_open_browser(*, requested: bool | None, as_json: bool) -> bool:
    if requested is not None:
        return requested
    # Without a desktop, the webbrowser module would start a text browser in the terminal.
    has_desktop = sys.platform != "linux" or not {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}.isdisjoint(os.environ)
    return has_desktop and sys.stdout.isatty() and not as_json
