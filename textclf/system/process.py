"""Signal handling, which a command may set up for its process and a library call may not."""

import os
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import Lock, Timer
from types import FrameType

# How long a thread waits for Python's lock. At the usual 5 ms, those that come back from compiled
# code or from uncompressing would mostly be waiting for the one that parses.
_SWITCH_SECONDS = 0.0002
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_NO_SIGNAL = 0
_ECHO_SECONDS = 1  # A terminal and a parent process may both pass the same Ctrl-C on.
_RETRY_SECONDS = 0.02
_is_ours = _is_dedicated = False


class Stopped(KeyboardInterrupt):
    """Raised when SIGINT or SIGTERM stops a command. `number` is the signal's."""

    def __init__(self, number: int) -> None:
        self.number = number


class TimeIsUp(BaseException):
    """Raised inside `time_limit`. Like a stop, it passes through handlers of errors."""


def claim() -> None:
    """Mark this process as a command's, and have SIGINT and SIGTERM raise `Stopped`."""
    global _is_ours
    _is_ours = True
    for number in _STOP_SIGNALS:
        signal.signal(number, _stop)
    sys.unraisablehook = _on_unraisable
    sys.setswitchinterval(_SWITCH_SECONDS)


@contextmanager
def stoppable() -> Iterator[None]:
    """Claim the process for the block. Afterwards there is nothing to save, so signals end it."""
    claim()
    try:
        yield
    finally:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)


def _stop(number: int, frame: FrameType | None) -> None:
    """Raise `Stopped`, but not within an import or argparse, which would garble or swallow it."""
    files = [outer.f_code.co_filename for outer, _ in traceback.walk_stack(frame)]
    if any("importlib._bootstrap" in file or file.endswith("argparse.py") for file in files):
        _signal_again_soon(number)
    else:
        raise Stopped(number)


def _on_unraisable(event: "sys.UnraisableHookArgs") -> None:
    """Repeat a signal that arrived in a finaliser, which Python would print and then ignore."""
    if isinstance(event.exc_value, Stopped):
        _signal_again_soon(event.exc_value.number)
    elif not isinstance(event.exc_value, TimeIsUp):
        sys.__unraisablehook__(event)


def _signal_again_soon(number: int) -> None:
    timer = Timer(_RETRY_SECONDS, os.kill, (os.getpid(), number))
    timer.daemon = True
    timer.start()


def is_ours() -> bool:
    """Tell whether this process runs a textclf command, and not a program that imports textclf."""
    return _is_ours


def dedicate() -> None:
    """Mark this process as a worker that runs only textclf, though its signals are another's."""
    global _is_dedicated
    _is_dedicated = True


def is_dedicated() -> bool:
    """Tell whether textclf may set up the libraries for the whole process."""
    return _is_ours or _is_dedicated


@contextmanager
def deferring_signals() -> Iterator[Callable[[], int]]:
    """Put off stopping until the end of the block. A second Ctrl-C stops it at once.

    Yields a function that returns the number of the signal received so far, or 0.
    """
    received = _NO_SIGNAL
    received_at = 0.0

    def defer(number: int, _: object) -> None:
        nonlocal received, received_at
        if received == _NO_SIGNAL:
            received, received_at = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() > received_at + _ECHO_SECONDS:
            raise Stopped(number)

    with _handled_by(defer) if _is_ours else nullcontext():
        yield lambda: received
    if received != _NO_SIGNAL:
        raise Stopped(received)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `TimeIsUp` in the block once the time has passed. This is for the main thread."""

    def ring(*_: object) -> None:
        raise TimeIsUp

    earlier_handler = signal.signal(signal.SIGALRM, ring)
    try:
        # It rings again, in case a finaliser swallowed the exception.
        signal.setitimer(signal.ITIMER_REAL, max(seconds, _RETRY_SECONDS), _ECHO_SECONDS)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier_handler)


def killable() -> AbstractContextManager[None]:
    """Let signals end the process outright, for a wait in native code that Python cannot break.

    SIGUSR1 is among them, which a container's process 1 sends along with SIGTERM.
    """
    if not _is_ours:
        return nullcontext()
    return _handled_by(signal.SIG_DFL, (*_STOP_SIGNALS, signal.SIGUSR1))


@contextmanager
def _handled_by(
    handler: Callable[[int, object], None] | signal.Handlers,
    numbers: tuple[int, ...] = _STOP_SIGNALS,
) -> Iterator[None]:
    """Send some signals to `handler` inside the block."""
    earlier_handlers = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier_handler in earlier_handlers.items():
            signal.signal(number, earlier_handler)


class _Muffler:
    """Sends standard error to a file while any thread wants that. Their blocks may overlap."""

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        """Hold back what native code writes to standard error, unless the block fails."""
        with self._lock:
            if not self._users:
                sys.stderr.flush()
                self._held, self._saved = tempfile.TemporaryFile(), os.dup(2)  # noqa: SIM115
                os.dup2(self._held.fileno(), 2)
            self._users += 1
        try:
            yield
        except Exception:
            held = self._held.fileno()
            os.write(self._saved, os.pread(held, os.fstat(held).st_size, 0))
            raise
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    os.dup2(self._saved, 2)
                    os.close(self._saved)
                    self._held.close()


muffled = _Muffler()
