"""What a command may do to its process and a library call may not, such as catching signals."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_ECHO_SECONDS = 1  # A terminal and a parent process may both pass the same Ctrl-C on.
_is_ours = False


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


def claim() -> None:
    """From here on, SIGTERM unwinds the stack as Ctrl-C does."""
    global _is_ours
    _is_ours = True

    def stop(number: int, _: object) -> None:
        raise Stopped(number)

    for number in _SIGNALS:
        signal.signal(number, stop)


def is_ours() -> bool:
    return _is_ours


@contextmanager
def deferring_signals() -> Iterator[Callable[[], int]]:
    """Yield a function that gives the signal received, or 0. A second Ctrl-C does not wait."""
    received, when = 0, 0.0

    def note(number: int, _: object) -> None:
        nonlocal received, when
        if not received:
            received, when = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() > when + _ECHO_SECONDS:
            raise Stopped(number)

    with _handled_by(note) if _is_ours else nullcontext():
        yield lambda: received
    if received:
        raise Stopped(received)


def killable() -> AbstractContextManager[None]:
    """Let signals end the process outright, for a wait in native code that Python cannot break."""
    return _handled_by(signal.SIG_DFL)


@contextmanager
def _handled_by(new: Callable[[int, object], None] | signal.Handlers) -> Iterator[None]:
    earlier = {number: signal.signal(number, new) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
