"""Runs `mmxgraph` in the test's process, where an `MmxError` propagates instead of being printed."""

import json

from typer.testing import CliRunner

from mmxgraph.cli.main import app


def invoke_command(*arguments, environment=None):
    """Return Typer's result, whose `stdout` and `stderr` are separate."""
    environment = {"COLUMNS": "200"} | (environment or {})
    result = CliRunner().invoke(
        app, [*map(str, arguments)], env=environment, prog_name="mmxgraph", catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result


def invoke_json(*arguments):
    return json.loads(invoke_command(*arguments, "--json").stdout)


def list_completions(typed_arguments):
    """Return the words that Bash offers after `mmxgraph {typed_arguments}`."""
    environment = {
        "_MMXGRAPH_COMPLETE": "complete_bash",
        "COMP_WORDS": f"mmxgraph {typed_arguments}",
        "COMP_CWORD": str(typed_arguments.count(" ") + 1),
    }
    return invoke_command(environment=environment).stdout.split()
