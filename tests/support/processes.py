"""Runs `mmxgraph` in real processes, which start quickly since they fork from a server that has imported torch."""

import json
import multiprocessing
import os
import shutil
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import psutil

from mmxgraph.core.types.scaling import SCALING_VARIABLE
from tests.support.failpoints import on_log

TIMEOUT_SECONDS = 300
CHECKPOINT_EVERY_EPOCH = {"min_checkpoint_interval": 0, "max_checkpoint_time_share": 1e9}
PRELOADED_MODULES = [
    __name__,
    "mmxgraph.cli.main",
    "mmxgraph.encoders.text",
    "mmxgraph.verification.verifier",
    "mmxgraph.workspace.api",
    "mmxgraph.workspace.ingest",
    "mmxgraph.workspace.model_session",
]

CONTEXT = multiprocessing.get_context("forkserver" if os.name == "posix" else "spawn")
CONTEXT.set_forkserver_preload(PRELOADED_MODULES)


class Command:
    """A running `mmxgraph` command.

    `kill_at` is a log pattern and its occurrence, at which the process is killed. `scaling` has `ScalingConfig` fields.
    """

    def __init__(self, directory, *arguments, kill_at=None, scaling=None, environment=None, max_file_bytes=None):
        self._output_directory = Path(tempfile.mkdtemp())
        variables = os.environ | {"COLUMNS": "120", SCALING_VARIABLE: json.dumps(scaling or {})} | (environment or {})
        self._process = CONTEXT.Process(
            target=run_main,
            args=(directory, [*map(str, arguments)], variables, self._output_directory, kill_at, max_file_bytes),
        )
        self._process.start()

    def wait(self):
        self._process.join(TIMEOUT_SECONDS)
        self._process.kill()
        self.status = self._process.exitcode
        self.stdout = (self._output_directory / "stdout").read_text("utf-8")
        self.stderr = (self._output_directory / "stderr").read_text("utf-8")
        shutil.rmtree(self._output_directory)
        assert "Traceback" not in self.stderr, self.stderr
        return self


def run_main(directory, arguments, environment, output_directory, kill_at, max_file_bytes):
    from mmxgraph.cli.main import main

    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["mmxgraph", *arguments]
    sys.stdout = (output_directory / "stdout").open("w", buffering=1, encoding="utf-8")
    sys.stderr = (output_directory / "stderr").open("w", buffering=1, encoding="utf-8")
    if max_file_bytes:
        import resource  # POSIX only

        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    with on_log(kill_at[0], psutil.Process().kill, kill_at[1]) if kill_at else nullcontext():
        main()
