"""Backing up a workspace to one zip file, and restoring it."""

import json
import logging
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import msgspec

from mmxgraph.core.errors import (
    DataFormatError,
    InvalidArgumentError,
    StorageError,
    WorkspaceStateError,
    check_format_version,
)
from mmxgraph.core.paths import SETTINGS_FILE, WorkspacePaths, check_adoptable
from mmxgraph.core.types.results import Backup
from mmxgraph.core.utils.files import atomic_write, file_lock, temporary_directory
from mmxgraph.core.utils.formatting import get_timestamp
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.storage.graph.freshness import ChangeDetector
from mmxgraph.storage.graph.inspection import has_nodes
from mmxgraph.storage.model_repository import ModelRepository
from mmxgraph.storage.schema import list_user_schema
from mmxgraph.workspace.connections import ConnectionManager
from mmxgraph.workspace.graph_reader import GraphReader
from mmxgraph.workspace.settings import WORKSPACE_FORMAT, WorkspaceSettings, read_settings, write_settings

logger = logging.getLogger(__name__)

BACKUP_FORMAT = 1
MANIFEST_FILE = "backup.json"
DATABASE_DIRECTORY = "database"
MAX_UNPACKED_BYTES = 2**38
MAX_METADATA_BYTES = 2**20
MAX_FILE_COUNT = 1_000_000
NEW_WORKSPACE_HINT = "Restore into a new --workspace."


class BackupManifest(msgspec.Struct, frozen=True):
    """The codec of backup.json."""

    format_version: int = msgspec.field(name="format_version")
    package_version: str = msgspec.field(name="mmxgraph", default="")
    created: str = msgspec.field(name="created", default="")


def create_backup(target: Path, paths: WorkspacePaths, connections: ConnectionManager, reader: GraphReader) -> Backup:
    """Write the workspace to `target`. The managed server is stopped meanwhile, and its password is left out."""
    if target.exists():
        raise InvalidArgumentError(f"{target} exists already.", hint="Pass the path of a new file.")
    reader.open_graph()
    with file_lock(paths.root):
        reader.open_graph()  # a load may have held the lock
        is_managed = not connections.external_server
        connections.close()
        with ExitStack() as stack:
            database_directories = stack.enter_context(connections.managed_server.pause()) if is_managed else []
            member_names = {file: file.relative_to(paths.root) for file in _iter_workspace_files(paths)}
            for directory in database_directories:
                for file in _iter_files(directory):
                    member_names[file] = DATABASE_DIRECTORY / file.relative_to(directory.parents[1])
            _write_archive(target, member_names)
    return Backup(str(target), target.stat().st_size, with_database=is_managed)


def restore_backup(
    source: Path,
    paths: WorkspacePaths,
    connections: ConnectionManager,
    reader: GraphReader,
    change_detector: ChangeDetector,
) -> None:
    """Fill an unused workspace from `source`, which is unpacked and validated before the first file is moved."""
    if not paths.settings_file.exists():
        check_adoptable(paths.root)
    with file_lock(paths.root):
        is_resumed = False
        if paths.settings_file.exists():
            is_resumed = read_settings(paths).is_restoring
            if not is_resumed:
                _check_workspace_is_unused(paths, connections, reader)
        connections.close()
        with temporary_directory(paths.root) as directory:
            settings = _unpack_archive(source, directory, is_managed=not connections.external_server)
            names = [file.relative_to(directory) for file in _iter_workspace_files(WorkspacePaths(directory))]
            for target in (paths.root / name for name in names):
                if target.exists() and target != paths.settings_file and not is_resumed:
                    raise WorkspaceStateError(f"{target} exists, and would be overwritten.", hint=NEW_WORKSPACE_HINT)

            write_settings(paths, msgspec.structs.replace(settings, is_restoring=True))
            change_detector.clear()
            if (directory / DATABASE_DIRECTORY).exists():
                connections.managed_server.replace_database(directory / DATABASE_DIRECTORY)
            for name in names:
                logger.debug("Restoring %s", name)
                (paths.root / name).parent.mkdir(parents=True, exist_ok=True)
                (directory / name).replace(paths.root / name)


def _check_workspace_is_unused(paths: WorkspacePaths, connections: ConnectionManager, reader: GraphReader) -> None:
    if reader.read_metadata() or not ModelRepository(paths.models).is_empty:
        raise WorkspaceStateError(
            f"The workspace {paths.root} is in use. Nothing was changed.", hint=NEW_WORKSPACE_HINT
        )
    if connections.external_server or connections.is_database_new:
        return
    client = connections.connect()
    schema_names = list_user_schema(client)
    if schema_names or has_nodes(client):
        contents = f"the indexes or constraints {', '.join(schema_names)}" if schema_names else "nodes"
        raise WorkspaceStateError(
            f"The database of {paths.root} holds {contents} that mmxgraph did not write. Nothing was changed.",
            hint=NEW_WORKSPACE_HINT,
        )


def _iter_workspace_files(paths: WorkspacePaths) -> Iterator[Path]:
    """Yield the files that a backup holds. The settings come last, since replacing them completes a restore."""
    for entry in (paths.attachment_file, paths.snapshots, paths.models, paths.retrainings, paths.demo):
        yield from _iter_files(entry)
    yield paths.settings_file


def _iter_files(path: Path) -> Iterator[Path]:
    """Yield the file `path`, or the files below the directory `path` that are not hidden."""
    for file in sorted([path, *path.rglob("*")]):
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts):
            yield file


def _write_archive(target: Path, member_names: dict[Path, Path]) -> None:
    manifest = BackupManifest(BACKUP_FORMAT, version("mmxgraph"), get_timestamp())
    with (
        track_progress("Backing up", sum(file.stat().st_size for file in member_names)) as advance,
        atomic_write(target) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
    ):
        temporary_path.chmod(0o600)
        archive.writestr(MANIFEST_FILE, json.dumps(msgspec.to_builtins(manifest)))
        for file, name in member_names.items():
            archive.write(file, name, zipfile.ZIP_STORED if file.suffix == ".safetensors" else None)
            advance(file.stat().st_size)


def _unpack_archive(source: Path, directory: Path, *, is_managed: bool) -> WorkspaceSettings:
    """Extract `source` into `directory`, and return its settings."""
    try:
        with zipfile.ZipFile(source) as archive, track_progress("Unpacking"):
            _check_unpacked_size(source, archive, directory)
            manifest = msgspec.json.decode(archive.read(MANIFEST_FILE), type=BackupManifest)
            check_format_version(manifest.format_version, BACKUP_FORMAT, f"The backup {source}")
            settings = msgspec.json.decode(archive.read(SETTINGS_FILE), type=WorkspaceSettings)
            check_format_version(settings.format_version, WORKSPACE_FORMAT, f"The workspace in {source}")
            if not is_managed and any(name.startswith(f"{DATABASE_DIRECTORY}/") for name in archive.namelist()):
                raise WorkspaceStateError(
                    f"{source} holds the database of a managed server.", hint="Unset NEO4J_URI to restore it."
                )
            archive.extractall(directory)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise DataFormatError(
            f"{source} is damaged, or is not an mmxgraph backup ({error}). Nothing was restored."
        ) from error
    return settings


def _check_unpacked_size(source: Path, archive: zipfile.ZipFile, directory: Path) -> None:
    """Check the declared sizes, which suffices since zipfile extracts no more of a member than its declared size."""
    members = archive.infolist()
    size = sum(member.file_size for member in members)
    metadata_size = max(archive.getinfo(name).file_size for name in (MANIFEST_FILE, SETTINGS_FILE))
    if size > MAX_UNPACKED_BYTES or len(members) > MAX_FILE_COUNT or metadata_size > MAX_METADATA_BYTES:
        raise DataFormatError(
            f"{source} unpacks to {size:,} bytes in {len(members):,} files. The limits are "
            f"{MAX_UNPACKED_BYTES // 2**30} GiB, {MAX_FILE_COUNT:,} files, and {MAX_METADATA_BYTES // 2**20} MiB of "
            "settings. Nothing was restored."
        )
    if size > (free_bytes := shutil.disk_usage(directory).free):
        raise StorageError(
            f"{source} unpacks to {size:,} bytes, and the disk has {free_bytes:,} bytes free. Nothing was restored."
        )
