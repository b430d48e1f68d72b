"""The model files of a workspace: one directory per model, with its record and its weights. Imports no torch."""

import re
from pathlib import Path

from mmxgraph.core.errors import DataFormatError, MmxError, NotFoundError
from mmxgraph.core.types.model import ModelRecord
from mmxgraph.core.utils.files import compute_file_digest, delete_generated_files, read_json, write_json
from mmxgraph.storage.model_codec import create_damage_error, decode_model_record, encode_model_record

RECORD_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"


class ModelRepository:
    """A directory is a model only while it has a record, so the record is written last and deleted last."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    @property
    def is_empty(self) -> bool:
        """Whether there is no record at all, not even a damaged one."""
        return not self._list_record_paths()

    def list_records(self) -> list[ModelRecord]:
        """Return the readable records, oldest first."""
        records, _ = self._read_records()
        return records

    def list_errors(self) -> list[str]:
        """Return a message for each unreadable record."""
        _, errors = self._read_records()
        return [error.full_message for error in errors.values()]

    def find(self, name: str | None = None) -> ModelRecord:
        """Return the newest model with this name or id, or the newest of all.

        If a newer matching record is unreadable, raise its error rather than fall back to an older model.
        """
        records, errors = self._read_records()
        matches = [record for record in records if name in (None, record.name, record.id)]
        newest_mtime = (self.directory / matches[-1].id / RECORD_FILE).stat().st_mtime if matches else 0
        for path, error in errors.items():
            model_id = path.parent.name
            if name in (None, model_id, model_id.rpartition("-")[0]) and path.stat().st_mtime >= newest_mtime:
                raise error
        if not records:
            raise NotFoundError("This workspace has no model yet.", hint="Run `mmxgraph train`.")
        if not matches:
            names = sorted({record.name for record in records})
            raise NotFoundError(f"There is no model '{name}'. This workspace has: {', '.join(names)}.")
        return matches[-1]

    def save(self, record: ModelRecord, weights_path: Path) -> None:
        """Move the file `weights_path` into the model's directory, and write the record."""
        model_directory = self.directory / record.id
        model_directory.mkdir(parents=True, exist_ok=True)
        weights_path.replace(model_directory / WEIGHTS_FILE)
        write_json(model_directory / RECORD_FILE, encode_model_record(record))

    def get_weights_path(self, record: ModelRecord) -> Path:
        """Return the path of the model's weights, after verifying their digest."""
        path = self.directory / record.id / WEIGHTS_FILE
        if not path.exists() or compute_file_digest(path) != record.digest:
            raise DataFormatError(
                f"{path} is missing or damaged.", hint="Restore it from a backup, or train or import the model again."
            )
        return path

    def delete(self, model_id: str) -> None:
        """Delete the model's files, and its directory unless that has files of the user's."""
        for file_name in (WEIGHTS_FILE, RECORD_FILE):
            delete_generated_files(self.directory / model_id, re.escape(file_name))

    def _list_record_paths(self) -> list[Path]:
        return list(self.directory.glob(f"*/{RECORD_FILE}"))

    def _read_records(self) -> tuple[list[ModelRecord], dict[Path, MmxError]]:
        records = []
        errors = {}
        for path in self._list_record_paths():
            try:
                records.append(_read_record(path))
            except MmxError as error:
                hint = f"{error.hint or ''} Or train again, or choose another model with --name.".lstrip()
                errors[path] = type(error)(str(error), hint=hint)
        return sorted(records, key=lambda record: record.created), errors


def _read_record(path: Path) -> ModelRecord:
    try:
        document = read_json(path)
    except (OSError, RecursionError) as error:
        raise create_damage_error(path, error) from error
    return decode_model_record(document, path)
