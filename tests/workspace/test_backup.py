"""Backups that need no managed server."""

import json
import zipfile

import pytest

from mmxgraph import DataFormatError, FormatVersionError, InvalidArgumentError, Workspace, WorkspaceStateError
from mmxgraph.testing.synthetic import write_rows
from tests.support.failpoints import interrupt_at
from tests.workspace.helpers import MANAGED_BACKUP

MINIMAL_MEMBERS = {"backup.json": '{"format_version": 1}', "settings.json": '{"format_version": 1, "id": "a"}'}


def write_archive(path, members, declared_sizes=()):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
        for name, size in declared_sizes:
            archive.getinfo(name).file_size = size
    return path


def test_backup_writes_the_stored_keys_of_manifest_and_settings(workspace, ring_directory, tmp_path):
    workspace.load(ring_directory, embeddings=False)
    backup = workspace.backup(tmp_path / "backup.zip")
    assert not backup.with_database
    with zipfile.ZipFile(backup.path) as archive:
        assert list(json.loads(archive.read("backup.json"))) == ["format_version", "mmxgraph", "created"]
        assert list(json.loads(archive.read("settings.json"))) == ["id", "format_version"]


def test_backup_to_existing_file_raises(tmp_path):
    with pytest.raises(InvalidArgumentError, match="exists already"):
        Workspace(tmp_path / "workspace").backup(write_rows(tmp_path / "backup.zip", []))


def test_restore_after_interruption_completes_the_workspace(trained_workspace, tmp_path):
    backup = trained_workspace.backup(tmp_path / "backup.zip")
    with Workspace(tmp_path / "restored") as restored:
        with interrupt_at(r"Restoring .*\.safetensors"):
            restored.restore(backup.path)
        with pytest.raises(WorkspaceStateError, match="restore did not finish"):
            restored.info()
        assert restored.restore(backup.path).models == trained_workspace.info().models
        assert restored.predict("n0", "next") == trained_workspace.predict("n0", "next")


def test_restore_into_workspace_with_graph_raises(workspace, ring_directory, tmp_path):
    workspace.load(ring_directory, embeddings=False)
    with pytest.raises(WorkspaceStateError, match="is in use"):
        workspace.restore(write_archive(tmp_path / "backup.zip", MINIMAL_MEMBERS))


def test_restore_over_existing_file_keeps_that_file(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    workspace.restore(write_archive(tmp_path / "empty.zip", MINIMAL_MEMBERS))
    user_file = write_rows(workspace.path / "demo" / "notes", [("original",)])
    with pytest.raises(WorkspaceStateError, match="would be overwritten"):
        workspace.restore(write_archive(tmp_path / "backup.zip", MINIMAL_MEMBERS | {"demo/notes": "restored"}))
    assert user_file.read_text() == "original\n"


def test_restore_of_managed_database_with_external_server_raises(workspace):
    with pytest.raises(WorkspaceStateError, match="Unset NEO4J_URI"):
        workspace.restore(MANAGED_BACKUP)


@pytest.mark.parametrize(("name", "size"), [("models/weights", 2**39), ("settings.json", 2**21)])
def test_restore_of_oversized_member_raises(tmp_path, name, size):
    path = write_archive(tmp_path / "backup.zip", MINIMAL_MEMBERS | {"models/weights": ""}, [(name, size)])
    with pytest.raises(DataFormatError, match="The limits are"):
        Workspace(tmp_path / "workspace").restore(path)


@pytest.mark.parametrize(
    ("name", "content", "error_type"),
    [
        ("backup.json", "[]", DataFormatError),
        ("settings.json", '{"format_version": 1}', DataFormatError),
        ("backup.json", '{"format_version": 99}', FormatVersionError),
        ("settings.json", '{"format_version": 99, "id": "a"}', FormatVersionError),
    ],
)
def test_restore_with_unusable_metadata_creates_no_workspace(tmp_path, name, content, error_type):
    workspace = Workspace(tmp_path / "workspace")
    with pytest.raises(error_type, match=r"backup\.zip"):
        workspace.restore(write_archive(tmp_path / "backup.zip", MINIMAL_MEMBERS | {name: content}))
    assert not workspace.paths.settings_file.exists()
