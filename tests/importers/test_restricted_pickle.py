"""The code that a pickle names never runs. If it did, each payload would create a marker directory in `tmp_path`."""

import os
import pickle
import zipfile
from pathlib import Path

import pytest
import torch

from mmxgraph.core.errors import DataFormatError
from mmxgraph.importers.restricted_pickle import SerializedObjectGraph, deserialize_objects, read_pickle


class PickledCall:
    """Unpickling this object calls `function(*arguments)`."""

    def __init__(self, function, *arguments):
        self.function = function
        self.arguments = arguments

    def __call__(self):
        """Make the object callable, since pickle requires that of the function of a nested call."""

    def __reduce__(self):
        return self.function, self.arguments


def save_and_restore(value, path):
    torch.save(value, path)
    return deserialize_objects(read_pickle(path))


@pytest.mark.parametrize(
    "build_payload",
    [
        lambda marker: PickledCall(os.mkdir, str(marker)),
        lambda marker: {"weight": torch.ones(1), "extra": PickledCall(Path.mkdir, marker)},
        lambda marker: PickledCall(PickledCall(getattr, marker, "mkdir")),
        lambda marker: {"hook": os.mkdir},
    ],
    ids=["call", "nested call", "call through getattr", "function reference"],
)
def test_deserialize_unlisted_callable_is_rejected_without_running(tmp_path, build_payload):
    marker = tmp_path / "marker"
    with pytest.raises(DataFormatError, match="Export its embeddings"):
        save_and_restore(build_payload(marker), tmp_path / "model.pt")
    assert not marker.exists()


@pytest.mark.parametrize(
    "save",
    [
        lambda value, path: path.write_bytes(pickle.dumps(value)),
        lambda value, path: torch.save(value, path, _use_new_zipfile_serialization=False),
    ],
    ids=["plain pickle", "legacy torch format"],
)
def test_read_pickle_in_another_format_is_rejected_without_running(tmp_path, save):
    marker = tmp_path / "marker"
    save(PickledCall(os.mkdir, str(marker)), tmp_path / "model.pt")
    with pytest.raises(DataFormatError, match="cannot be read"):
        read_pickle(tmp_path / "model.pt")
    assert not marker.exists()


def test_read_pickle_of_torchscript_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("model/constants.pkl", b"")
    with pytest.raises(DataFormatError, match="TorchScript"):
        read_pickle(tmp_path / "model.pt")


def test_deserialize_allowed_function_returns_it(tmp_path):
    assert save_and_restore({"hook": torch.nn.init.zeros_}, tmp_path / "model.pt")["hook"] is torch.nn.init.zeros_


def test_deserialize_name_that_allowed_module_only_imports_is_rejected():
    graph = SerializedObjectGraph(nodes=[{"function": "torch.nn.functional.handle_torch_function"}], tensors={})
    with pytest.raises(DataFormatError, match="not on the allowlist"):
        deserialize_objects(graph)


def test_deserialize_allowed_modules_restores_weights_and_sharing(tmp_path):
    layer = torch.nn.Linear(2, 2)
    restored = save_and_restore(torch.nn.Sequential(layer, torch.nn.ReLU(), layer), tmp_path / "model.pt")
    inputs = torch.randn(3, 2)
    assert restored[0] is restored[2]
    assert torch.equal(restored(inputs), layer(layer(inputs).relu()))
