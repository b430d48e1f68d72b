"""Identification of an encoder in a local directory by its content."""

import hashlib
from pathlib import Path

from mmxgraph.core.errors import DependencyError
from mmxgraph.core.graph.encoder_spec import DIGEST_PREFIX, EncoderSpec
from mmxgraph.core.utils.files import compute_file_digest
from mmxgraph.encoders.modules import read_modules

# Documentation, training state and other frameworks' weights: often large, and without effect on an embedding.
IGNORED_SUFFIXES = {".md", ".log", ".pt", ".pth", ".h5", ".msgpack", ".onnx", ".ot"}


def compute_directory_digest(directory: Path) -> str:
    """Hash the names and contents of the files in `directory` and in the subdirectories of its modules."""
    digest = hashlib.sha256()
    for subdirectory in sorted({"", *(module.path for module in read_modules(directory))}):
        for file in sorted((directory / subdirectory).glob("[!.]*"), key=lambda path: path.name):
            if file.is_file() and file.suffix not in IGNORED_SUFFIXES:
                digest.update(f"{subdirectory}/{file.name}\0".encode(errors="surrogateescape"))
                digest.update(bytes.fromhex(compute_file_digest(file)))
    return DIGEST_PREFIX + digest.hexdigest()


def check_pinned_content(spec: EncoderSpec) -> None:
    """Raise `DependencyError` if `spec` is pinned, and its name no longer refers to the pinned content."""
    directory = Path(spec.name)
    if spec.hub_revision and directory.exists():
        raise DependencyError(
            f"{directory.resolve()} would be opened instead of the hub encoder '{spec.name}'. "
            "Rename it, or run the command from another directory."
        )
    if not spec.is_pinned_directory:
        return
    if not directory.is_dir():
        raise DependencyError(
            f"The encoder directory {directory} does not exist.",
            hint="Restore it, or rerun `load` or `attach` with its new path as --text-encoder or --image-encoder.",
        )
    if compute_directory_digest(directory) != spec.revision:
        raise DependencyError(
            f"The content of the encoder directory {directory} has changed since the stored embeddings were computed.",
            hint="Restore its files, or name it again in `load --replace`, or in `attach` after `detach`.",
        )
