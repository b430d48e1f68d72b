import pytest

from mmxgraph.core.errors import InvalidArgumentError
from mmxgraph.core.utils.overrides import parse_overrides

DEFAULTS = {"gated": True, "loop": "slcwa", "rank": 8, "dropout": 0.5, "epochs": 5, "rate": 0.1}


def parse_test_overrides(**overrides):
    ranges = {"rank": (1, 2_048), "dropout": (0, 1)}
    return parse_overrides(DEFAULTS, overrides, "The model", choices={"loop": ("slcwa", "lcwa")}, ranges=ranges)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("gated", "Off", False),
        ("loop", " LCWA ", "lcwa"),
        ("rank", "2048", 2048),
        ("dropout", 0, 0.0),
        ("rate", 2, 2.0),
    ],
)
def test_parse_overrides_converts_to_type_of_default(name, value, expected):
    values = parse_test_overrides(**{name: value})
    assert values == DEFAULTS | {name: expected}
    assert type(values[name]) is type(expected)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("depth", 1, "The model has no setting 'depth'. It has: gated, loop"),
        ("gated", "maybe", "one of on, true"),
        ("loop", "other", "one of slcwa, lcwa, not 'other'"),
        ("rank", 1.5, "an integer between 1 and 2,048, not '1.5'"),
        ("dropout", "nan", "a number between 0 and 1"),
        ("epochs", 0, "a positive integer"),
        ("rate", "inf", "a positive number"),
    ],
)
def test_parse_overrides_with_invalid_value_raises(name, value, message):
    with pytest.raises(InvalidArgumentError, match=message):
        parse_test_overrides(**{name: value})
