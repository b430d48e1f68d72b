"""The public names that programs rely on. tests/interface.json may gain entries, but never lose or change one."""

import dataclasses
import inspect
import json
import typing
from pathlib import Path

import pytest
import typer

import mmxgraph
from mmxgraph import Settings, Workspace
from mmxgraph.cli.main import app
from mmxgraph.core.graph.triples import Fact

PINNED = json.loads((Path(__file__).parent / "interface.json").read_text(encoding="utf-8"))


def describe_commands(command, name="mmxgraph"):
    """Yield each command's name with its arguments in order, and its options by their spellings."""
    arguments = []
    options = {}
    for parameter in command.params:
        traits = {"default": parameter.default, "multiple": parameter.multiple or parameter.nargs == -1}
        if parameter.param_type_name == "argument":
            arguments.append(traits | {"required": parameter.required})
        else:
            options["/".join(sorted(parameter.opts + parameter.secondary_opts))] = traits | {"flag": parameter.is_flag}
    yield name, json.loads(json.dumps({"arguments": arguments, "options": options}, default=str))
    for subcommand_name, subcommand in getattr(command, "commands", {}).items():
        yield from describe_commands(subcommand, f"{name} {subcommand_name}")


def describe_parameters(function):
    """Return the names of the positional parameters in order, and of the keyword-only ones."""
    parameters = inspect.signature(function).parameters.values()
    return {
        "positional": [item.name for item in parameters if item.kind is item.POSITIONAL_OR_KEYWORD],
        "keyword": [item.name for item in parameters if item.kind is item.KEYWORD_ONLY],
    }


def list_field_paths(annotation, prefix=""):
    """Yield the dotted names of all fields of the dataclasses in a type annotation."""
    if dataclasses.is_dataclass(annotation):
        hints = typing.get_type_hints(annotation)
        for field in dataclasses.fields(annotation):
            yield prefix + field.name
            yield from list_field_paths(hints[field.name], f"{prefix}{field.name}.")
    for argument in typing.get_args(annotation):
        yield from list_field_paths(argument, prefix)


def list_result_fields(method_name):
    return sorted(set(list_field_paths(inspect.signature(getattr(Workspace, method_name)).return_annotation)))


@pytest.mark.parametrize("name", PINNED["commands"])
def test_command_keeps_its_arguments_and_options(name):
    actual = dict(describe_commands(typer.main.get_command(app)))[name]
    expected = PINNED["commands"][name]
    assert actual["arguments"] == expected["arguments"]
    assert actual["options"].items() >= expected["options"].items()


@pytest.mark.parametrize("name", PINNED["callables"])
def test_callable_keeps_its_parameters(name):
    class_name, _, method_name = name.partition(".")
    target = getattr(mmxgraph, class_name)
    actual = describe_parameters(getattr(target, method_name) if method_name else target)
    expected = PINNED["callables"][name]
    assert actual["positional"][: len(expected["positional"])] == expected["positional"]
    assert {*actual["positional"], *actual["keyword"]} >= set(expected["keyword"])


@pytest.mark.parametrize("method_name", PINNED["results"])
def test_result_keeps_its_fields(method_name):
    assert set(list_result_fields(method_name)) >= set(PINNED["results"][method_name])


def test_explanation_id_depends_only_on_stored_names():
    fact = Fact("Peru", "borders", "Chile")
    settings = Settings(("facts", "paths"), 2, 3, 4, 5, mode="sufficient", effort="high", side="head", seed=6)
    assert Settings().compute_explanation_id("0" * 64, fact) == "1ebde1efe3a47cf9"
    assert settings.compute_explanation_id("0" * 64, fact) == "02bbcc46e99e57bc"
