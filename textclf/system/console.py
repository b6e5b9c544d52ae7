"""The terminal: results on standard output, progress on standard error, users' text as text."""

import math
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Task

# Every control character but the line feed, and the marks that change the direction of writing.
_CONTROL_CHARACTER = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_LOG_LINES = 20
_UNFOLDED_WIDTH = 1000  # columns, so that a table in a file or a pipe keeps each row on one line
_is_quiet = ContextVar("is_quiet", default=False)
_warning_registry: dict = {}  # where Python notes the warnings it has shown, to show each once


@contextmanager
def quiet(wanted: bool = True) -> Iterator[None]:
    """Show no progress inside the block, and raise warnings through Python's `warnings`."""
    token = _is_quiet.set(wanted)
    try:
        yield
    finally:
        _is_quiet.reset(token)


@contextmanager
def muffled() -> Iterator[None]:
    """Hold back what native code writes to standard error, unless the block fails."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held:
        saved = os.dup(2)
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(saved, held.read())
            raise
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def is_quiet() -> bool:
    """Tell whether the caller is inside `quiet`."""
    return _is_quiet.get()


def thread_pool(count: int) -> ThreadPoolExecutor:
    """Return threads that are as quiet as the caller."""
    return ThreadPoolExecutor(count, "textclf", _is_quiet.set, (_is_quiet.get(),))


def inert(text: str) -> str:
    """Spell out control characters as escapes, since a terminal would otherwise obey them."""
    return _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def some(names: Sequence[str], most: int) -> str:
    """Join the first `most` names with commas, and end with an ellipsis if there are more."""
    joined = ", ".join(names[:most])
    return f"{joined}, …" if len(names) > most else joined


def say(message: str) -> None:
    """Print a line of progress on standard error, unless inside `quiet`."""
    if not _is_quiet.get():
        print(inert(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    """Print a warning on standard error, or raise it as a `UserWarning` inside `quiet`."""
    if _is_quiet.get():
        warnings.warn_explicit(
            inert(message), UserWarning, filename="textclf", lineno=0, registry=_warning_registry
        )
    else:
        say(f"Warning: {message}")


def result(message: str) -> None:
    """Print a line of results on standard output."""
    print(inert(message), flush=True)


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], left: Container[int] = (0,)
) -> None:
    """Print a table of results. Fractions get four decimals and counts get separators.

    left: the numbers of the columns to align on the left
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(header):
        grid.add_column(inert(title), justify="left" if index in left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(_format_cell, row))
    width = None if sys.stdout.isatty() else _UNFOLDED_WIDTH
    Console(markup=False, emoji=False, highlight=False, width=width).print(grid)


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    if isinstance(value, int):
        return f"{value:,}"
    return inert(str(value))


@contextmanager
def progress(
    title: str, total: int | None = None, unit: str = "documents"
) -> Iterator[Callable[[int], None]]:
    """Show progress as a bar on a terminal, and as a line now and then in a log.

    Yields a function to call with the number of units just finished.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    terminal = Console(stderr=True)
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        console=terminal,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        speed_estimate_period=math.inf,  # A step may outlast rich's default of 30 seconds.
    )
    bar.add_task(title, total=total, status="")
    [task] = bar.tasks
    bar.advance(task.id, 0)  # A rate takes two readings, and the start is the first.
    last_logged = bar.get_time()

    def advance(count: int) -> None:
        nonlocal last_logged
        bar.advance(task.id, count)
        status = _describe_progress(task, unit)
        bar.update(task.id, status=status)
        if not terminal.is_terminal and bar.get_time() - last_logged > _SECONDS_BETWEEN_LOG_LINES:
            last_logged = bar.get_time()
            say(f"{title}  {status}")

    if terminal.is_terminal and not _is_quiet.get():
        with bar:
            yield advance
    else:
        yield advance


def _describe_progress(task: "Task", unit: str) -> str:
    """Return a text such as `1,200/5,000  400 documents/s  00:10 left`."""
    from rich.progress import TimeRemainingColumn

    rate = f"{task.speed or 0:,.0f} {unit}/s"
    if not task.total:
        return f"{task.completed:,}  {rate}"
    time_left = TimeRemainingColumn(compact=True).render(task)
    return f"{task.completed:,}/{task.total:,}  {rate}  {time_left} left"
