"""The layout of a workspace directory."""

from dataclasses import dataclass
from pathlib import Path

from mmxgraph.core.errors import WorkspaceStateError
from mmxgraph.core.utils.files import LOCK_SUFFIX

SETTINGS_FILE = "settings.json"

# Only files that match one of these patterns are ever deleted. They include the names of earlier releases.
SNAPSHOT_FILE_PATTERN = r"[0-9a-f]{64}\.np[yz]"
GRAPH_INDEX_FILE_PATTERN = r"(text|image)-[0-9a-f]{16}\.faiss|facts-[0-9a-f]{16}-\d+\.npy"
MODEL_INDEX_FILE_PATTERN = r"model-{digest}(-(structure|text|image))+\.faiss"
RETRAINING_FILE_PATTERN = r"[0-9a-f]{24}\.json|seed-\d+\.safetensors"


@dataclass(frozen=True)
class WorkspacePaths:
    """The files and directories of the workspace at `root`, which need not exist."""

    root: Path

    @property
    def settings_file(self) -> Path:
        """The file that marks `root` as a workspace."""
        return self.root / SETTINGS_FILE

    @property
    def attachment_file(self) -> Path:
        return self.root / "attachment.json"

    @property
    def comparison_file(self) -> Path:
        """The cached result of the last check for changes in Neo4j."""
        return self.indexes / "mmx-comparison.json"

    @property
    def checkpoints(self) -> Path:
        """The directory from which an interrupted training resumes."""
        return self.root / "unfinished"

    @property
    def demo(self) -> Path:
        return self.root / "demo"

    @property
    def indexes(self) -> Path:
        return self.root / "indexes"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def retrainings(self) -> Path:
        return self.root / "retrainings"

    @property
    def server(self) -> Path:
        """The home directory of the managed Neo4j server."""
        return self.root / "neo4j"

    @property
    def snapshots(self) -> Path:
        return self.root / "facts"

    @property
    def entries(self) -> tuple[Path, ...]:
        """All direct children of `root` that mmxgraph writes to."""
        files = (self.settings_file, self.attachment_file)
        directories = (self.demo, self.snapshots, self.indexes, self.models, self.server, self.retrainings)
        return *files, *directories, self.checkpoints


RESERVED_NAMES = tuple(entry.name for entry in WorkspacePaths(Path()).entries)


def check_adoptable(directory: Path) -> None:
    """Raise `WorkspaceStateError` if `directory` is not a workspace and has an entry that a workspace writes to."""
    entries = {entry.name.casefold(): entry for entry in directory.glob("*")}
    collisions = [entries[name].name for name in RESERVED_NAMES if name in entries]
    if (lock := entries.get(LOCK_SUFFIX)) and (lock.is_dir() or lock.stat().st_size):
        collisions.append(LOCK_SUFFIX)
    if collisions and not (directory / SETTINGS_FILE).exists():  # another process may have just created the workspace
        raise WorkspaceStateError(
            f"{directory} is not a workspace, and has entries with reserved names: {', '.join(collisions)}. "
            "Nothing was changed.",
            hint=f"Pass a new directory as --workspace, such as {directory / '.mmxgraph'}.",
        )
