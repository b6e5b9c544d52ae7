"""The terminal: results on standard output, progress on standard error, users' text as text."""

import re
import sys
import time
import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_LOG_LINES = 20
_is_quiet = ContextVar("is_quiet", default=False)
_warned: dict = {}  # so that each is shown once


@contextmanager
def quiet(wanted: bool = True) -> Iterator[None]:
    """Show no progress inside the block, and raise warnings as Python's."""
    token = _is_quiet.set(wanted)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def inert(text: str) -> str:
    """Spell out control characters, which a terminal would otherwise obey."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def say(message: str) -> None:
    if not _is_quiet.get():
        print(inert(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    if _is_quiet.get():
        warnings.warn_explicit(inert(message), UserWarning, "textclf", 0, registry=_warned)
    say(f"Warning: {message}")


def result(message: str) -> None:
    print(inert(message), flush=True)


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], left: Container[int] = (0,)
) -> None:
    """Print a table of results. Fractions get four decimals and counts get separators."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.4f}"
        return f"{value:,}" if isinstance(value, int) else inert(str(value))

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(header):
        grid.add_column(inert(title), justify="left" if index in left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(cell, row))
    width = None if sys.stdout.isatty() else 1000
    Console(markup=False, emoji=False, highlight=False, width=width).print(grid)


@contextmanager
def progress(
    title: str, total: int | None = None, unit: str = "documents"
) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts documents: a bar on a terminal, a line now and then in a log."""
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
    )
    task = bar.add_task(title, total=total, status="")
    done = 0
    start = logged = time.monotonic()

    def advance(documents: int) -> None:
        nonlocal done, logged
        done += documents
        now = time.monotonic()
        rate = max(done, 1) / max(now - start, 1e-6)
        status = f"{done:,}{f'/{total:,}' if total else ''}  {rate:,.0f} {unit}/s"
        if total:
            minutes, seconds = divmod(round((total - done) / rate), 60)
            status += f"  {minutes}:{seconds:02} left"
        bar.update(task, completed=done, status=status)
        if not terminal.is_terminal and now - logged > _SECONDS_BETWEEN_LOG_LINES:
            logged = now
            say(f"{title}  {status}")

    if terminal.is_terminal and not _is_quiet.get():
        with bar:
            yield advance
    else:
        yield advance
