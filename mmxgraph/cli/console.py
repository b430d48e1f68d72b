"""Terminal input and output of all commands: progress, warnings, results and confirmation prompts."""

import json
import sys
import warnings
from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from mmxgraph.cli.startup import create_workspace
from mmxgraph.core.errors import InvalidArgumentError, MmxWarning
from mmxgraph.core.utils.torchrun import is_main_process

if TYPE_CHECKING:
    from rich.console import RenderableType

    from mmxgraph.workspace.api import Workspace

_is_distributed_command = ContextVar("is_distributed_command", default=False)


@contextmanager
def open_workspace(path: Path | None, *, cache: bool | None = None, device: str | None = None) -> Generator[Workspace]:
    """Open the workspace, and print progress and warnings to standard error while it is open."""
    from mmxgraph.core.utils.progress import show_progress  # imports logging, which --help does not need

    with (
        show_progress(enabled=_is_output_enabled()),
        _print_warnings(),
        create_workspace(path, cache=cache, device=device) as workspace,
    ):
        yield workspace


def mark_command_distributed() -> None:
    """Declare that the processes of torchrun share the running command, so that only the main process prints."""
    _is_distributed_command.set(True)


def print_result(json_value: Any, render: Callable[[], RenderableType], *, as_json: bool) -> None:
    if not _is_output_enabled():
        return
    if as_json:
        print(json.dumps(json_value, indent=2), flush=True)
    else:
        from rich.console import Console

        Console(highlight=False, markup=False, emoji=False).print(render(), crop=False)


def print_diagnostic(message: str) -> None:
    """Print `message`, which may contain user text, to standard error."""
    from mmxgraph.cli.render.widgets import sanitize_text

    typer.echo(sanitize_text(message).plain, err=True)


def confirm_or_abort(question: str, *, assume_yes: bool) -> None:
    """Return only if the user confirms `question` at a terminal, or has passed --yes."""
    if assume_yes:
        return
    if not sys.stdin.isatty():
        raise InvalidArgumentError(question, hint="Add --yes to confirm.")
    typer.confirm(question, abort=True, err=True)


def _is_output_enabled() -> bool:
    return not _is_distributed_command.get() or is_main_process()


@contextmanager
def _print_warnings() -> Generator[None]:
    """Print each distinct `MmxWarning` once, without a source location."""
    printed_messages: set[str] = set()
    show_other_warning = warnings.showwarning

    def show_warning(message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if not issubclass(category, MmxWarning):
            show_other_warning(message, category, *args, **kwargs)
        elif str(message) not in printed_messages and _is_output_enabled():
            printed_messages.add(str(message))
            print_diagnostic(f"Warning: {message}")

    with warnings.catch_warnings(action="always", category=MmxWarning):
        warnings.showwarning = show_warning
        yield
