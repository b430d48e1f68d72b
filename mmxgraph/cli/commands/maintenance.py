"""The commands doctor, backup and restore."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from mmxgraph.cli.console import open_workspace, print_result
from mmxgraph.cli.options import DeviceOption, JsonOption, WorkspaceOption


def run_diagnostics(
    *, device: DeviceOption = None, workspace_path: WorkspaceOption = None, as_json: JsonOption = False
) -> None:
    """Check the installation, device, server and stored data.

    The checks change nothing. The exit status is 1 if any of them finds a problem.
    """
    from mmxgraph.cli.render.maintenance import render_checks

    with open_workspace(workspace_path, device=device) as workspace:
        checks = workspace.doctor()
    print_result([asdict(check) for check in checks], lambda: render_checks(checks), as_json=as_json)
    if any(check.health == "problem" for check in checks):
        raise Exit(1)


def create_backup(
    file: Annotated[Path, Argument(description="Path of a new .zip file.")],
    *,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the workspace to a zip file.

    The managed server is stopped during the backup.
    """
    from mmxgraph.cli.render.maintenance import render_backup

    with open_workspace(workspace_path) as workspace:
        backup = workspace.backup(file)
    print_result(asdict(backup), lambda: render_backup(backup), as_json=as_json)


def restore_backup(
    file: Annotated[Path, Argument(description="Zip file written by `backup`.")],
    *,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Create a new workspace from a backup."""
    from mmxgraph.cli.render.info import render_info

    with open_workspace(workspace_path) as workspace:
        info = workspace.restore(file)
    print_result(info.to_json(), lambda: render_info(info), as_json=as_json)
