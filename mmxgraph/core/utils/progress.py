"""Progress bars and INFO messages on standard error, enabled for a block of code by `show_progress`."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

MIN_REPORTED_SECONDS = 1

_active_handler = ContextVar[logging.Handler | None]("mmxgraph_progress", default=None)


class _ProgressHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # An outer block, or a block in another thread, has its own handler.
        if _active_handler.get() is self:
            print(self.format(record), file=sys.stderr, flush=True)  # Rich replaces sys.stderr while it shows a bar


@contextmanager
def show_progress(*, enabled: bool = True) -> Iterator[None]:
    """Show progress bars for long operations inside the block, and the INFO messages of the `mmxgraph` logger."""
    logger = logging.getLogger("mmxgraph")
    handler = _ProgressHandler(logging.INFO) if enabled else None
    with ExitStack() as stack:
        stack.callback(_active_handler.reset, _active_handler.set(handler))
        if handler:
            logger.addHandler(handler)
            stack.callback(logger.removeHandler, handler)
            if logger.getEffectiveLevel() > logging.INFO:
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.INFO)
        yield


@contextmanager
def track_progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a progress bar by a number of steps. A slow block also prints its duration."""
    if _active_handler.get() is None:
        yield lambda _steps: None
        return

    from rich import progress  # slow to import, and unused by default
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    start_time = time.perf_counter()
    with bar:
        task_id = bar.add_task(description, total=total)
        yield lambda steps: bar.advance(task_id, steps)
    if (seconds := time.perf_counter() - start_time) >= MIN_REPORTED_SECONDS:
        console.print(f"{description}: {seconds:.0f} s", style="dim")
