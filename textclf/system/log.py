"""Progress and warnings. The code below `cli/` reports them here, and a `Reporter` shows them."""

import logging
import re
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

Advance = Callable[[int], None]  # takes the number of units that have just been finished

# Every control character but the line feed, and the marks that change the direction of writing.
_CONTROL_CHARACTER = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_EVENTS = 0.5
_shown_warnings: dict = {}  # where Python notes the warnings that it has shown, to show each once


class Event(NamedTuple):
    """One thing that a `Relay` reports."""

    kind: Literal["info", "warn", "start", "advance", "end"]
    content: Any


class Reporter:
    """Reports as a library should: to the logger `textclf`, and through Python's `warnings`."""

    def info(self, message: str) -> None:
        """Tell what is going on."""
        logging.getLogger("textclf").info(inert(message))

    def warn(self, message: str) -> None:
        """Tell of something that the user should look into."""
        warnings.warn_explicit(inert(message), UserWarning, "textclf", 0, registry=_shown_warnings)

    def progress(self, title: str, total: int | None, unit: str) -> AbstractContextManager[Advance]:
        """Show how far some work has come while the block runs."""
        return nullcontext(lambda count: None)


_default = Reporter()
_current: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


def set_default(reporter: Reporter) -> None:
    """Choose the reporter of the whole process."""
    global _default
    _default = reporter


def current() -> Reporter:
    """Return the reporter that is in use."""
    return _current.get() or _default


@contextmanager
def reporting_to(reporter: Reporter) -> Iterator[None]:
    """Use another reporter inside the block."""
    token = _current.set(reporter)
    try:
        yield
    finally:
        _current.reset(token)


class HeldMessages(Reporter):
    """Passes progress on to the reporter that was in use, and holds other things back."""

    def __init__(self, infos: bool = False, warnings: bool = False) -> None:
        self._outer, self._holds_infos, self._holds_warnings = current(), infos, warnings
        self.warnings: list[str] = []

    def info(self, message: str) -> None:
        """Drop it or pass it on."""
        if not self._holds_infos:
            self._outer.info(message)

    def warn(self, message: str) -> None:
        """Keep it or pass it on."""
        (self.warnings.append if self._holds_warnings else self._outer.warn)(message)

    def progress(self, title: str, total: int | None, unit: str) -> AbstractContextManager[Advance]:
        """Pass it on."""
        return self._outer.progress(title, total, unit)


def quiet() -> AbstractContextManager[None]:
    """Keep the block's progress off the terminal."""
    return reporting_to(Reporter())


def info(message: str) -> None:
    """Tell what is going on."""
    current().info(message)


def warn(message: str) -> None:
    """Tell of something that the user should look into."""
    current().warn(message)


def progress(
    title: str, total: int | None = None, unit: str = "documents"
) -> AbstractContextManager[Advance]:
    """Show how far some work has come while the block runs."""
    return current().progress(title, total, unit)


def thread_pool(count: int) -> ThreadPoolExecutor:
    """Return threads that report as the caller does."""
    return ThreadPoolExecutor(count, "textclf", _current.set, (_current.get(),))


def inert(text: str) -> str:
    """Spell out control characters as escapes, since a terminal would otherwise obey them."""
    return _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def some(names: Sequence[str], most: int) -> str:
    """Join the first `most` names with commas, and end with an ellipsis if there are more."""
    joined = ", ".join(names[:most])
    return f"{joined}, …" if len(names) > most else joined


class Relay(Reporter):
    """Reports for another process, which passes each event to a `Replay`."""

    def __init__(self, send: Callable[[Event], object]) -> None:
        self._send = send

    def info(self, message: str) -> None:
        """Send a line of progress."""
        self._send(Event("info", message))

    def warn(self, message: str) -> None:
        """Send a warning."""
        self._send(Event("warn", message))

    @contextmanager
    def progress(self, title: str, total: int | None, unit: str) -> Iterator[Advance]:
        """Send the start, the end, and now and then what has been done."""
        unsent, sent_at = 0, time.monotonic()

        def advance(count: int) -> None:
            nonlocal unsent, sent_at
            unsent += count
            if time.monotonic() > sent_at + _SECONDS_BETWEEN_EVENTS:
                self._send(Event("advance", unsent))
                unsent, sent_at = 0, time.monotonic()

        self._send(Event("start", (title, total, unit)))
        yield advance
        self._send(Event("end", None))


class Replay(ExitStack):
    """Reports a `Relay`'s events here, until its `with` block ends."""

    def __call__(self, event: Event) -> None:
        """Report one event."""
        if event.kind in ("start", "end"):
            self.close()
        if event.kind == "start":
            self._advance = self.enter_context(progress(*event.content))
        elif event.kind == "advance":
            self._advance(event.content)
        elif event.kind != "end":
            (warn if event.kind == "warn" else info)(event.content)
