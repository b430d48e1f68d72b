import hashlib
import json
import os
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmxgraph.core.errors import DataFormatError, FormatVersionError, NotFoundError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.types.model import Calibration, Metrics, ModelOrigin, ModelRecord, TrainingSettings
from mmxgraph.storage.model_codec import encode_model_record
from mmxgraph.storage.model_repository import ModelRepository

WEIGHTS = b"weights"
RECORD = ModelRecord(
    id="intact-00000000",
    name="intact",
    digest=hashlib.sha256(WEIGHTS).hexdigest(),
    settings=TrainingSettings("xai-cnn", ["structure"], 3, None, 0, {"a": True, "b": 4, "c": 0.5, "d": "on"}),
    graph="fingerprint",
    encoders={"text": EncoderSpec("encoder", 128, 384)},
    best_epochs={"structure": 2},
    model_modalities={"structure": 1.0, "text": 0.0, "image": 0.0},
    test=Metrics(0.5, 2.0, 0.1, 0.7, 1.0, sample=9),
    created="2025-01-02T03:04:05.000006+00:00",
    calibration=Calibration(1.0, [0.0, 1.0], [0.0, 2.0], 20, candidate_share=0.5),
    origin=ModelOrigin("PyKEEN TransE", "margin", "reason", ["warning"], ["remark"]),
)
DOCUMENT = encode_model_record(RECORD)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda children: st.lists(children, max_size=2) | st.dictionaries(st.text(max_size=4), children, max_size=2),
    max_leaves=4,
)


def serialize_record(**changes):
    return json.dumps(DOCUMENT | changes)


DAMAGED_CONTENTS = {
    "empty file": "",
    "empty object": "{}",
    "array": "[]",
    "null": "null",
    "deep nesting": "[" * 200_000,
    "only a version": '{"format_version": 3}',
    "version as text": serialize_record(format_version="3"),
    "no settings": serialize_record(settings=None),
    "epochs out of range": serialize_record(settings=DOCUMENT["settings"] | {"epochs": 0}),
    "invalid date": serialize_record(created="yesterday"),
    "id with a path": serialize_record(id="../elsewhere"),
    "surrogate": serialize_record(name="\ud800"),
    "surrogate key": serialize_record(best_epochs={"\ud800": 1}),
    "missing modalities": serialize_record(model_modalities={}),
    "no knots": serialize_record(calibration=DOCUMENT["calibration"] | {"knots": []}),
    "zero sharpness": serialize_record(calibration=DOCUMENT["calibration"] | {"sharpness": 0}),
    "float overflow": serialize_record(test={"mrr": 10**400}),
}


def write_record(repository, model_id, content):
    path = repository.directory / model_id / "model.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(content)
    return path


def save_model(repository, record):
    weights_path = repository.directory / "staged"
    weights_path.write_bytes(WEIGHTS)
    repository.save(record, weights_path)


@pytest.fixture
def repository(tmp_path):
    """A repository with `RECORD`."""
    repository = ModelRepository(tmp_path)
    save_model(repository, RECORD)
    return repository


def test_save_round_trips_record_with_its_value_types(repository):
    assert repr(repository.find()) == repr(RECORD)


def test_find_with_repeated_name_returns_newest_model_unless_given_an_id(repository):
    newer_record = replace(RECORD, id="intact-11111111", created="2026-01-01T00:00:00+00:00")
    save_model(repository, newer_record)
    assert repository.find("intact") == newer_record
    assert repository.find(RECORD.id) == RECORD


def test_find_with_unknown_name_lists_existing_names(repository):
    with pytest.raises(NotFoundError, match=r"no model 'other'.*intact"):
        repository.find("other")


def test_find_with_newer_damaged_record_does_not_fall_back(repository):
    path = write_record(repository, "intact-11111111", "")
    with pytest.raises(DataFormatError, match="is damaged"):
        repository.find("intact")
    os.utime(path, (0, 0))
    assert repository.find("intact") == RECORD


@pytest.mark.parametrize("case", DAMAGED_CONTENTS)
def test_repository_with_damaged_record_reports_it_and_keeps_other_models(repository, case):
    path = write_record(repository, "broken-11111111", DAMAGED_CONTENTS[case])
    assert repository.list_records() == [RECORD]
    assert repository.find("intact") == RECORD
    (message,) = repository.list_errors()
    assert message.startswith(f"{path} is damaged")
    with pytest.raises(DataFormatError, match="is damaged"):
        repository.find("broken")


def test_list_errors_with_unreadable_record_reports_it(repository):
    (repository.directory / "broken-11111111" / "model.json").mkdir(parents=True)
    assert len(repository.list_errors()) == 1


@given(key=st.sampled_from(sorted(DOCUMENT)), value=JSON_VALUES)
def test_repository_with_any_json_value_reads_or_reports_the_record(tmp_path_factory, key, value):
    repository = ModelRepository(tmp_path_factory.mktemp("models"))
    write_record(repository, RECORD.id, serialize_record())
    write_record(repository, "other-11111111", serialize_record(**{key: value}))
    assert len(repository.list_records()) + len(repository.list_errors()) == 2


def test_find_with_later_format_asks_for_an_upgrade(repository):
    write_record(repository, "later-11111111", '{"format_version": 99}')
    with pytest.raises(FormatVersionError, match="Upgrade mmxgraph"):
        repository.find("later")


def test_get_weights_path_with_modified_file_raises(repository):
    repository.get_weights_path(RECORD).write_bytes(b"other")
    with pytest.raises(DataFormatError, match="missing or damaged"):
        repository.get_weights_path(RECORD)


def test_delete_keeps_files_of_the_user(repository):
    notes_path = repository.directory / RECORD.id / "notes.txt"
    notes_path.touch()
    repository.delete(RECORD.id)
    assert repository.is_empty
    assert list(notes_path.parent.iterdir()) == [notes_path]
