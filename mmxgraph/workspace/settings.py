"""settings.json, which marks a directory as a workspace and holds its id."""

import uuid

import msgspec

from mmxgraph.core.errors import DataFormatError, WorkspaceStateError, check_format_version
from mmxgraph.core.paths import WorkspacePaths, check_adoptable
from mmxgraph.core.utils.files import file_lock, read_json, write_json

WORKSPACE_FORMAT = 1


class WorkspaceSettings(msgspec.Struct, frozen=True, omit_defaults=True):
    """The codec of settings.json."""

    workspace_id: str = msgspec.field(name="id")  # by which the workspace owns its database
    format_version: int = msgspec.field(name="format_version")
    is_restoring: bool = msgspec.field(name="restoring", default=False)


def read_settings(paths: WorkspacePaths) -> WorkspaceSettings:
    try:
        settings = msgspec.convert(read_json(paths.settings_file), WorkspaceSettings)
    except msgspec.ValidationError as error:
        raise DataFormatError(
            f"{paths.settings_file} was not written by mmxgraph.", hint="Pass another directory as --workspace."
        ) from error
    check_format_version(settings.format_version, WORKSPACE_FORMAT, f"The workspace {paths.root}")
    return settings


def write_settings(paths: WorkspacePaths, settings: WorkspaceSettings) -> None:
    write_json(paths.settings_file, msgspec.to_builtins(settings))


def read_workspace_id(paths: WorkspacePaths) -> str | None:
    """Return None if the workspace does not exist; raise `WorkspaceStateError` if its restore was interrupted."""
    return _read_valid_id(paths) if paths.settings_file.exists() else None


def create_workspace(paths: WorkspacePaths) -> str:
    """Create the workspace unless it exists, and return its id."""
    if not paths.settings_file.exists():
        check_adoptable(paths.root)
        with file_lock(paths.root):
            if not paths.settings_file.exists():
                write_settings(paths, WorkspaceSettings(uuid.uuid4().hex, WORKSPACE_FORMAT))
    return _read_valid_id(paths)


def _read_valid_id(paths: WorkspacePaths) -> str:
    settings = read_settings(paths)
    if settings.is_restoring:
        raise WorkspaceStateError("The last restore did not finish.", hint="Rerun `mmxgraph restore`.")
    return settings.workspace_id
