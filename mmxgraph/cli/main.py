"""The `mmxgraph` command: its subcommands, error reporting and exit status."""

import errno
import gc
import io
import os
import sys
from collections.abc import Callable
from typing import cast

import typer

from mmxgraph.cli.commands import attach, catalog, db, explain, graph, maintenance, model, report
from mmxgraph.cli.console import print_diagnostic
from mmxgraph.cli.options import WorkspaceOption
from mmxgraph.core.errors import DISK_FULL_HINT, MmxError


def _build_group(description: str, commands: dict[str, Callable[..., None]]) -> typer.Typer:
    # Rich's help formatter would double the run time of --help.
    group = typer.Typer(
        description=description, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
    )
    for name, function in commands.items():
        group.command(name)(function)
    return group


app = _build_group(
    "Explain link predictions on multimodal knowledge graphs in Neo4j. Start with `mmxgraph demo`.",
    {
        "demo": graph.run_demo,
        "load": graph.load_graph,
        "attach": attach.attach_database,
        "detach": attach.detach_database,
        "info": graph.show_info,
        "train": model.train_model,
        "import-model": model.import_model,
        "evaluate": model.evaluate_model,
        "predict": model.predict_links,
        "explain": explain.explain_predictions,
        "verify": explain.verify_explanations,
        "what-if": model.predict_after_edits,
        "report": report.write_report,
        "browse": report.browse_explanation,
        "search": graph.search_entities,
        "query": graph.run_query,
        "review": catalog.review_prediction,
        "doctor": maintenance.run_diagnostics,
        "backup": maintenance.create_backup,
        "restore": maintenance.restore_backup,
    },
)
app.add_typer(
    _build_group(
        "List, show or delete stored models.",
        {"list": catalog.list_models, "show": catalog.show_model, "delete": catalog.delete_model},
    ),
    name="models",
)
app.add_typer(
    _build_group(
        "List, show or delete stored explanations.",
        {"list": catalog.list_explanations, "show": catalog.show_explanation, "delete": catalog.delete_explanations},
    ),
    name="explanations",
)
app.add_typer(
    _build_group(
        "Start, stop or inspect the managed Neo4j server.",
        {"start": db.start_server, "stop": db.stop_server, "status": db.show_status},
    ),
    name="db",
)


@app.callback()
def apply_global_options(workspace_path: WorkspaceOption = None) -> None:
    if workspace_path:
        os.environ["MMXGRAPH_WORKSPACE"] = str(workspace_path)


def main() -> None:
    # Importing torch creates a million long-lived objects, which the garbage collector would traverse repeatedly.
    gc.set_threshold(1_000_000)
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="replace")  # some encodings lack the bars and arrows
    exit_status = 0
    try:
        app(prog_name="mmxgraph")
    except SystemExit as system_exit:
        exit_status = int(system_exit.code or 0)
    except Exception as error:
        if not (message := describe_error(error)):
            raise
        print_diagnostic(f"Error: {message}")
        exit_status = 1
    # All files are closed and flushed, and finalizing those objects would take up to two seconds.
    os._exit(exit_status)


def describe_error(error: Exception) -> str | None:
    """Return the message for an error that the user can fix, or None for a bug, which needs its traceback."""
    if isinstance(error, MmxError):
        return error.full_message
    if isinstance(error, OSError):
        is_disk_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        return f"A file could not be written: {error.strerror}. {DISK_FULL_HINT}" if is_disk_full else str(error)
    if type(error).__name__ == "OutOfMemoryError":  # matched by name, to avoid importing torch
        return "The GPU ran out of memory. Use another --device, such as cpu, or a model with a smaller --rank."
    if isinstance(error, MemoryError):
        return "This machine ran out of memory. Use --no-cache, or a model with a smaller --rank."
    return None
