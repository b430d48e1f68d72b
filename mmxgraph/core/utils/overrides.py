"""Parsing of the hyperparameter overrides that `--set` takes."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from mmxgraph.core.errors import InvalidArgumentError

BOOLEAN_VALUES = {"on": True, "true": True, "1": True, "off": False, "false": False, "0": False}


def parse_overrides(
    defaults: Mapping[str, Any],
    overrides: Mapping[str, float | str],
    subject: str,
    *,
    choices: Mapping[str, Collection[Any]] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
) -> dict[str, Any]:
    """Return `defaults` updated with `overrides`, each converted to the type of its default.

    Args:
        subject: The owner of the settings in error messages, such as "The model complex".
        choices: The allowed values of the string settings.
        ranges: Inclusive bounds. A number without bounds must be positive and finite.
    """
    if unknown_names := overrides.keys() - defaults.keys():
        raise InvalidArgumentError(f"{subject} has no setting '{min(unknown_names)}'. It has: {', '.join(defaults)}.")
    values = dict(defaults)
    for name, value in overrides.items():
        text = str(value).strip().lower()
        if isinstance(defaults[name], bool):
            values[name] = _parse_choice(name, text, BOOLEAN_VALUES)
        elif choices and name in choices:
            values[name] = _parse_choice(name, text, {str(choice): choice for choice in choices[name]})
        else:
            values[name] = _parse_number(name, text, type(defaults[name]), (ranges or {}).get(name))
    return values


def _parse_choice(name: str, text: str, choices: Mapping[str, object]) -> object:
    if text not in choices:
        raise InvalidArgumentError(f"The {name} must be one of {', '.join(choices)}, not '{text}'.")
    return choices[text]


def _parse_number(name: str, text: str, number_type: type[float], bounds: tuple[float, float] | None) -> float:
    try:
        number = number_type(text)
    except ValueError:
        number = math.nan  # fails every comparison below
    if bounds is None:
        is_valid = 0 < number < math.inf
        expected = "a positive integer" if number_type is int else "a positive number"
    else:
        minimum, maximum = bounds
        is_valid = minimum <= number <= maximum
        expected = f"{'an integer' if number_type is int else 'a number'} between {minimum:,} and {maximum:,}"
    if not is_valid:
        raise InvalidArgumentError(f"The {name} must be {expected}, not '{text}'.")
    return number
