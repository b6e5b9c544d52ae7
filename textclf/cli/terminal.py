"""The terminal: results on standard output, progress on standard error, users' text as text."""

import math
import re
import select
import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from textclf.system.installation import python
from textclf.system.log import Advance, Reporter, inert

if TYPE_CHECKING:
    from rich.progress import Task

_COMMAND = re.compile(r"(?<![\w/])python(?= -m textclf\.)")
_SECONDS_BETWEEN_LOG_LINES = 20
_UNFOLDED_WIDTH = 1000  # columns, so that a table in a file or a pipe keeps each row on one line


class Terminal(Reporter):
    """Reports on standard error."""

    def info(self, message: str) -> None:
        """Print a line."""
        print(_for_this_shell(inert(message)), file=sys.stderr, flush=True)

    def warn(self, message: str) -> None:
        """Print a line that is marked as a warning."""
        self.info(f"Warning: {message}")

    @contextmanager
    def progress(self, title: str, total: int | None, unit: str) -> Iterator[Advance]:
        """Draw a bar on a terminal, and print a line now and then into a log."""
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        screen = Console(stderr=True)
        bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[status]}", markup=False),
            console=screen,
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
            if not screen.is_terminal and bar.get_time() - last_logged > _SECONDS_BETWEEN_LOG_LINES:
                last_logged = bar.get_time()
                self.info(f"{title}  {status}")

        with bar if screen.is_terminal else nullcontext():
            yield advance


def result(message: str) -> None:
    """Print a line of results on standard output."""
    print(_for_this_shell(inert(message)), flush=True)


def _for_this_shell(message: str) -> str:
    """Make a message's commands work when pasted, also where `python` is another one or none."""
    return _COMMAND.sub(lambda _: python(), message)


def try_to_log(line: str) -> bool:
    """Print a line on standard error, unless that would have to wait. Tell whether it was."""
    _, writable, _ = select.select([], [sys.stderr], [], 0)
    if writable:
        print(line, file=sys.stderr, flush=True)
    return bool(writable)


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


def _describe_progress(task: "Task", unit: str) -> str:
    """Return a text such as `1,200/5,000  400 documents/s  00:10 left`."""
    from rich.progress import TimeRemainingColumn

    speed = task.speed or 0
    rate = f"{speed:,.{2 if 0 < speed < 1 else 0}f} {unit}/s"
    if not task.total:
        return f"{task.completed:,}  {rate}"
    time_left = TimeRemainingColumn(compact=True).render(task)
    return f"{task.completed:,}/{task.total:,}  {rate}  {time_left} left"
