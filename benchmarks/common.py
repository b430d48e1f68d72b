"""Command-line options, result files and timing for all benchmarks."""

import argparse
import json
import os
import re
import statistics
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import psutil

MEMORY_POLL_SECONDS = 0.1

os.environ.pop("NEO4J_URI", None)  # benchmarks write, so they use only managed servers


def create_parser(description, steps, *, needs_data=True):
    parser = argparse.ArgumentParser(description=description)
    if needs_data:
        parser.add_argument("data", type=Path, metavar="DATA", help="a directory with one directory per data set")
    parser.add_argument("output", type=Path, metavar="OUTPUT", help="a directory for workspaces and results.jsonl")
    parser.add_argument("--only", nargs="+", choices=steps, default=steps, help="the steps to run")
    return parser


def save_result(output_directory, name, value):
    """Print a result and append it to results.jsonl, so that an interrupted run loses nothing."""
    line = json.dumps({"name": name, "value": value})
    print(line, flush=True)
    output_directory.mkdir(parents=True, exist_ok=True)
    with (output_directory / "results.jsonl").open("a", encoding="utf-8") as file:
        print(line, file=file)


def time_call(function, *arguments, **options):
    """Return the seconds that one call takes."""
    start = time.perf_counter()
    function(*arguments, **options)
    return round(time.perf_counter() - start, 4)


def time_warm_call(function, *arguments, repeat_count=3, **options):
    """Return the median seconds of `repeat_count` calls after a warm-up call."""
    function(*arguments, **options)
    return statistics.median(time_call(function, *arguments, **options) for _ in range(repeat_count))


def run_command(workspace_path, *arguments, environment=None):
    """Run an `mmxgraph` command as a new process.

    Returns:
        Its JSON output, and its cost: the total seconds, the seconds of each long task, and the peak memory in GB.
    """
    words = [*map(str, arguments)]
    words.insert(words.index("--") if "--" in words else len(words), "--json")
    command = [sys.executable, "-m", "mmxgraph", "--workspace", workspace_path, *words]
    peak_memory = {"gb": 0, "gb_with_server": 0}
    with TemporaryFile() as stdout, TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        process = psutil.Popen(command, stdout=stdout, stderr=stderr, env=os.environ | (environment or {}))
        while process.poll() is None:
            with suppress(psutil.Error):
                memory = measure_memory(process, workspace_path)
                peak_memory = {key: max(peak, memory[key]) for key, peak in peak_memory.items()}
            with suppress(psutil.TimeoutExpired):
                process.wait(MEMORY_POLL_SECONDS)
        seconds = round(time.perf_counter() - start, 2)
        stdout.seek(0)
        stderr.seek(0)
        progress = stderr.read()
        if process.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{progress}")
        task_seconds = {task: int(value) for task, value in re.findall(r"^(.*): (\d+) s$", progress, re.MULTILINE)}
        return json.load(stdout), {"seconds": seconds, **peak_memory, **task_seconds}


def measure_memory(process, workspace_path):
    """Return the resident GB of `process` alone, and with its children and the workspace's managed server."""
    other_pids = {child.pid for child in process.children(recursive=True)}
    with suppress(OSError):
        other_pids.add(json.loads(Path(workspace_path, "neo4j", "launch.json").read_text())["pid"])
    process_bytes = process.memory_info().rss
    total_bytes = process_bytes
    for pid in other_pids:
        with suppress(psutil.Error):
            total_bytes += psutil.Process(pid).memory_info().rss
    return {"gb": round(process_bytes / 1e9, 1), "gb_with_server": round(total_bytes / 1e9, 1)}


def get_triple(item):
    """Return the ids of a prediction, an explanation or one of its facts."""
    return item.head, item.relation, item.tail
