import subprocess
import sys

import pytest

from mmxgraph.core.errors import InvalidArgumentError
from mmxgraph.models.registry import get_model_class, resolve_hyperparameters


def test_registry_import_loads_neither_torch_nor_numpy():
    code = "import sys, mmxgraph.models.registry; print(sorted({'numpy', 'torch'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_get_model_class_of_unknown_type_lists_the_types():
    with pytest.raises(InvalidArgumentError, match=r"no model type 'tucker'\. Choose one of: complex, "):
        get_model_class("tucker")


def test_resolve_hyperparameters_converts_strings_and_keeps_other_defaults():
    hyperparameters = resolve_hyperparameters("xai-cnn", {"rank": "8", "l2": "0", "decoder": "Off"})
    defaults = get_model_class("xai-cnn").default_hyperparameters
    assert hyperparameters == defaults | {"rank": 8, "l2": 0.0, "decoder": False}


@pytest.mark.parametrize(
    ("model_type", "overrides", "message"),
    [
        ("transe", {"filters": 3}, "no setting 'filters'. It has: rank"),
        ("mose", {"ensemble": "vote"}, "one of ai, bi, mi"),
        ("xai-cnn", {"filters": "2.5"}, "an integer between 1 and 64"),
        ("transe", {"rank": 2049}, "an integer between 1 and 2,048"),
        ("complex", {"n3": "nan"}, "a number between 0 and 100"),
    ],
)
def test_resolve_hyperparameters_with_invalid_override_names_it(model_type, overrides, message):
    with pytest.raises(InvalidArgumentError, match=message):
        resolve_hyperparameters(model_type, overrides)
