"""Runs `mmxgraph` commands in one working directory."""

import json
import shlex
from contextlib import chdir

from typer.testing import CliRunner

from mmxgraph.cli.main import app
from tests.support.processes import Command


class Shell:
    def __init__(self, directory):
        self.directory = directory

    def run(self, *arguments, status=0, **options):
        """Run a command in a new process, and assert its exit status."""
        command = Command(self.directory, *arguments, **options).wait()
        assert command.status == status, command.stderr
        return command

    def run_json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def invoke(self, line):
        """Run a command line that starts with `mmxgraph` in this process, and return its standard output."""
        with chdir(self.directory):
            result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout
