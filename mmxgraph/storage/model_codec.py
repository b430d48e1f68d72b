"""The format of model.json.

Format 1 has no `design`, `calibration` or `origin`. Formats 1 and 2 have no `sample`. Formats 1 to 3 do not pin their
encoders, and have no `candidate_share`. The fields of the `_Stored*` structs are the stored keys, and their defaults
upgrade these formats.
"""

import math
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from mmxgraph.core.errors import DataFormatError, MmxError, check_format_version
from mmxgraph.core.graph.encoder_spec import decode_encoder_spec, encode_encoder_spec
from mmxgraph.core.graph.triples import MODALITIES, Modality
from mmxgraph.core.types.model import MODEL_FORMAT, Calibration, Metrics, ModelOrigin, ModelRecord, TrainingSettings

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]  # Neo4j stores 64-bit integers


class _StoredVersion(msgspec.Struct):
    format_version: Annotated[int, msgspec.Meta(ge=1)]


class _StoredSettings(msgspec.Struct):
    kind: str
    modalities: list[Modality]
    epochs: int | None
    rank: int | None
    seed: int
    design: dict[str, bool | int | float | str] = {}  # bool and int are listed so that they are not decoded as float


class _StoredMetrics(msgspec.Struct):
    mrr: float | None = None
    mean_rank: float | None = None
    hits_at_1: float | None = None
    hits_at_3: float | None = None
    hits_at_10: float | None = None
    sample: Count | None = None


class _StoredCalibration(msgspec.Struct):
    sharpness: float
    knots: list[float]
    corrected: list[float]
    facts: Count
    candidate_share: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None


class _StoredOrigin(msgspec.Struct):
    source: str
    loss: str | None
    no_retraining: str | None
    warnings: list[str]
    remarks: list[str]


class _StoredRecord(msgspec.Struct):
    id: str
    name: str
    digest: str
    settings: _StoredSettings
    graph: str
    encoders: dict[Modality, dict[str, Any]]
    best_epochs: dict[Modality, int]
    model_modalities: dict[Modality, float]
    test: _StoredMetrics
    created: str
    format_version: int
    calibration: _StoredCalibration | None = None
    origin: _StoredOrigin | None = None


def encode_model_record(record: ModelRecord) -> dict[str, Any]:
    return {
        "id": record.id,
        "name": record.name,
        "digest": record.digest,
        "settings": encode_training_settings(record.settings),
        "graph": record.graph,
        "encoders": {modality: encode_encoder_spec(spec) for modality, spec in record.encoders.items()},
        "best_epochs": record.best_epochs,
        "model_modalities": record.model_modalities,
        "test": encode_metrics(record.test),
        "created": record.created,
        "format_version": record.format_version,
        "calibration": record.calibration and _encode_calibration(record.calibration),
        "origin": record.origin and _encode_origin(record.origin),
    }


def encode_training_settings(settings: TrainingSettings) -> dict[str, Any]:
    return {
        "kind": settings.kind,
        "modalities": settings.modalities,
        "epochs": settings.epochs,
        "rank": settings.rank,
        "seed": settings.seed,
        "design": settings.design,
    }


def encode_metrics(metrics: Metrics) -> dict[str, Any]:
    return {
        "mrr": metrics.mrr,
        "mean_rank": metrics.mean_rank,
        "hits_at_1": metrics.hits_at_1,
        "hits_at_3": metrics.hits_at_3,
        "hits_at_10": metrics.hits_at_10,
        "sample": metrics.sample,
    }


def _encode_calibration(calibration: Calibration) -> dict[str, Any]:
    return {
        "sharpness": calibration.sharpness,
        "knots": calibration.knots,
        "corrected": calibration.corrected,
        "facts": calibration.facts,
        "candidate_share": calibration.candidate_share,
    }


def _encode_origin(origin: ModelOrigin) -> dict[str, Any]:
    return {
        "source": origin.source,
        "loss": origin.loss,
        "no_retraining": origin.no_retraining,
        "warnings": origin.warnings,
        "remarks": origin.remarks,
    }


def decode_model_record(document: Any, path: Path) -> ModelRecord:
    """Decode the parsed JSON of `path`; raise `FormatVersionError` or `DataFormatError` unless it is a valid record."""
    try:
        version = msgspec.convert(document, _StoredVersion).format_version  # a later format may have other keys
    except ValueError as error:
        raise create_damage_error(path, error) from error
    check_format_version(version, MODEL_FORMAT, f"The model in {path.parent}")
    try:
        record = _build_record(msgspec.convert(document, _StoredRecord))
        _validate_record(record)
    except (MmxError, OverflowError, ValueError) as error:
        raise create_damage_error(path, error) from error
    return record


def create_damage_error(path: Path, cause: Exception) -> DataFormatError:
    detail = str(cause).encode(errors="backslashreplace").decode()
    return DataFormatError(f"{path} is damaged ({detail}).", hint="Restore it from a backup.")


def _build_record(stored: _StoredRecord) -> ModelRecord:
    return ModelRecord(
        id=stored.id,
        name=stored.name,
        digest=stored.digest,
        settings=TrainingSettings(
            kind=stored.settings.kind,
            modalities=stored.settings.modalities,
            epochs=stored.settings.epochs,
            rank=stored.settings.rank,
            seed=stored.settings.seed,
            design=stored.settings.design,
        ),
        graph=stored.graph,
        encoders={modality: decode_encoder_spec(spec) for modality, spec in stored.encoders.items()},
        best_epochs=stored.best_epochs,
        model_modalities=stored.model_modalities,
        test=Metrics(
            mrr=stored.test.mrr,
            mean_rank=stored.test.mean_rank,
            hits_at_1=stored.test.hits_at_1,
            hits_at_3=stored.test.hits_at_3,
            hits_at_10=stored.test.hits_at_10,
            sample=stored.test.sample,
        ),
        created=stored.created,
        format_version=stored.format_version,
        calibration=_build_calibration(stored.calibration) if stored.calibration else None,
        origin=_build_origin(stored.origin) if stored.origin else None,
    )


def _build_calibration(stored: _StoredCalibration) -> Calibration:
    return Calibration(
        sharpness=stored.sharpness,
        knots=stored.knots,
        corrected=stored.corrected,
        facts=stored.facts,
        candidate_share=stored.candidate_share,
    )


def _build_origin(stored: _StoredOrigin) -> ModelOrigin:
    return ModelOrigin(
        source=stored.source,
        loss=stored.loss,
        no_retraining=stored.no_retraining,
        warnings=stored.warnings,
        remarks=stored.remarks,
    )


def _validate_record(record: ModelRecord) -> None:
    """Raise `ValueError` for values that have the right type and still cannot be used."""
    msgspec.json.encode(record)  # fails on an unpaired surrogate, which cannot be printed or sent to Neo4j
    datetime.fromisoformat(record.created)
    if record.id in ("", "..") or Path(record.id).name != record.id or "\0" in record.id:
        raise ValueError("`id` is not a directory name")
    if record.model_modalities.keys() != set(MODALITIES):
        raise ValueError(f"`model_modalities` must have the keys {', '.join(MODALITIES)}")
    if calibration := record.calibration:
        if not 0 < calibration.sharpness < math.inf:
            raise ValueError("`calibration.sharpness` must be positive and finite")
        if not calibration.knots or len(calibration.knots) != len(calibration.corrected):
            raise ValueError("`calibration.knots` and `calibration.corrected` must be non-empty and of equal length")
