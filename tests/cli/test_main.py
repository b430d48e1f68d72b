"""Start-up, argument errors and exit statuses, none of which needs a graph or a server."""

import errno
import inspect
import subprocess
import sys

import pytest

from mmxgraph import Explanation, InvalidArgumentError, MmxError, Workspace
from mmxgraph.cli.main import describe_error
from mmxgraph.reporting.html.report import Report
from tests.cli.invocation import invoke_command, invoke_json, list_completions


@pytest.fixture(autouse=True)
def _check_directory_stays_empty(shell, monkeypatch):
    """Run in an empty directory, and fail the test if it creates a workspace."""
    monkeypatch.chdir(shell.directory)
    yield
    assert list(shell.directory.iterdir()) == []


def test_main_with_user_error_prints_message_and_hint_and_exits_with_1(shell):
    command = shell.run("verify", "--stored", "--method", "dp", status=1)
    assert command.stderr == "Error: Stored explanations keep their own settings. Omit --method.\n"
    assert command.stdout == ""


def test_main_with_unknown_option_exits_with_2(shell):
    assert "--unknown" in shell.run("info", "--unknown", status=2).stderr


def test_command_that_is_not_distributed_prints_on_every_rank(shell):
    environment = {"MASTER_ADDR": "127.0.0.1", "RANK": "1", "WORLD_SIZE": "2"}
    assert "no graph" in shell.run("info", environment=environment).stdout


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "free some space"),
        (PermissionError(errno.EACCES, "Permission denied", "a.csv"), "Permission denied: 'a.csv'"),
        (type("OutOfMemoryError", (RuntimeError,), {})(), "--device"),
        (MemoryError(), "--no-cache"),
    ],
    ids=["disk full", "other file error", "GPU memory", "main memory"],
)
def test_describe_error_with_resource_error_names_the_remedy_or_cause(error, expected):
    assert expected in describe_error(error)


def test_describe_error_with_bug_returns_none():
    assert describe_error(KeyError("key")) is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("explain a", "exactly one of HEAD RELATION"),
        ("explain a b --sample 3", "exactly one of HEAD RELATION"),
        ("explain a b --levels fact", "levels must be"),
        ("verify --stored --sample 3", "only one of --sample"),
        ("what-if a b --add a|b", "is not a fact"),
        ("what-if a b --describe text", "--describe takes"),
        ("predict a b --fact a|b", "is not a fact"),
        ("train --set rank", "--set takes NAME=VALUE, not 'rank'"),
        ("load . --columns head=drug,tail", "mixes two forms"),
        ("query RETURN --param x", "--param takes NAME=VALUE, not 'x'"),
        ("review a b c --accept --reject", "exactly one of --accept"),
        ("review a b --accept", "HEAD RELATION TAIL"),
        ("explanations delete --yes", "either --all"),
        ("explanations delete --all --entity a", "either --all"),
    ],
)
def test_command_with_invalid_arguments_raises(line, message):
    with pytest.raises(InvalidArgumentError, match=message):
        invoke_command(*line.split())


@pytest.mark.parametrize(("line", "message"), [("load nowhere", "nowhere does not exist"), ("train", "no graph")])
def test_command_without_data_raises(line, message):
    with pytest.raises(MmxError, match=message):
        invoke_command(*line.split())


@pytest.mark.parametrize("command", ["status", "stop"])
def test_db_command_without_server_reports_not_running(command):
    assert invoke_json("db", command)["running"] is False


def test_query_without_argument_lists_saved_queries():
    assert "most-used" in invoke_command("query").stdout


def test_completion_without_server_offers_nothing():
    assert list_completions("explain ") == []


@pytest.mark.parametrize(
    ("modules", "forbidden_modules"),
    [
        (["cli.main"], {"jinja2", "msgspec", "neo4j", "numpy", "rich", "torch"}),
        (["cli.render.info", "cli.render.query", "reporting.explanation"], {"faiss", "jinja2", "pandas", "torch"}),
    ],
    ids=["help", "short commands"],
)
def test_import_of_light_modules_loads_no_heavy_library(modules, forbidden_modules):
    code = f"import sys, {', '.join(f'mmxgraph.{module}' for module in modules)}; print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert forbidden_modules.intersection(output.split()) == set()


@pytest.mark.parametrize("public_class", [Workspace, Explanation, Report])
def test_signatures_of_public_methods_resolve_without_lazy_imports(public_class):
    for name, method in inspect.getmembers(public_class, inspect.isfunction):
        if not name.startswith("_"):
            assert inspect.signature(method).parameters
