"""The command group db, for the managed Neo4j server."""

from typing import TYPE_CHECKING

from mmxgraph.cli.console import open_workspace, print_result
from mmxgraph.cli.options import JsonOption, ShowPasswordOption, WorkspaceOption

if TYPE_CHECKING:
    from mmxgraph.core.types.results import ServerStatus


def start_server(
    *, show_password: ShowPasswordOption = False, workspace_path: WorkspaceOption = None, as_json: JsonOption = False
) -> None:
    """Start the server, downloading it on first use."""
    with open_workspace(workspace_path) as workspace:
        _print_status(workspace.db_start(show_password=show_password), as_json=as_json)


def stop_server(*, workspace_path: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Stop the server, keeping its data."""
    with open_workspace(workspace_path) as workspace:
        _print_status(workspace.db_stop(), as_json=as_json)


def show_status(
    *, show_password: ShowPasswordOption = False, workspace_path: WorkspaceOption = None, as_json: JsonOption = False
) -> None:
    """Show whether the server is running, and its URI."""
    with open_workspace(workspace_path) as workspace:
        _print_status(workspace.db_status(show_password=show_password), as_json=as_json)


def _print_status(status: ServerStatus, *, as_json: bool) -> None:
    from mmxgraph.cli.render.server import render_status

    print_result(status.to_json(), lambda: render_status(status), as_json=as_json)
