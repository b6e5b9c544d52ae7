"""Call a function in a process of its own, for a library that cannot share one with another."""

import os
import pickle
import select
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Thread
from typing import IO, Any, TypeVar

from textclf.errors import TextclfError
from textclf.system import log, process

T = TypeVar("T")
_SECONDS_TO_END = 10


class ChildDied(Exception):
    """The process ended without a result. The argument is its status."""


def call_in_child(function: Callable[[], T], seconds: float | None = None) -> T:
    """Return the function's result, and report what it reports. A stop lets it save its work.

    seconds: for which the child may be silent, before it is killed and `TimeoutError` is raised
    """
    command = [sys.executable, "-m", __name__]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert child.stdin and child.stdout
    try:
        with log.Replay() as replay:
            pickle.dump(function, child.stdin)
            child.stdin.flush()
            while isinstance(message := _receive(child.stdout, seconds), log.Event):
                replay(message)
    except (EOFError, pickle.UnpicklingError, BrokenPipeError):
        raise ChildDied(_status(child, seconds)) from None
    except BaseException:
        if seconds:
            child.kill()
        else:
            child.terminate()
            child.stdout.read()
        raise
    finally:
        child.stdout.close()
        with suppress(BrokenPipeError):
            child.stdin.close()
        _status(child, seconds)
    if isinstance(message, Exception):
        raise message
    return message


def _status(child: subprocess.Popen[bytes], seconds: float | None) -> int | None:
    """Wait for the child's end. Stuck in a driver, it outlives even a kill."""
    with suppress(subprocess.TimeoutExpired):
        child.wait(seconds and _SECONDS_TO_END)
    return child.returncode


def _receive(answers: IO[bytes], seconds: float | None) -> Any:
    if seconds and not select.select([answers], [], [], seconds)[0]:
        raise TimeoutError
    return pickle.load(answers)


def _answer() -> None:
    """Be the child. It lives only as long as its input stays open, like the parent's locks."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(message: Any) -> None:
        pickle.dump(message, answers)
        answers.flush()

    def exit_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    log.set_default(log.Relay(send))
    # Closing wakes the parent, which may have the result in its buffer already.
    with suppress(KeyboardInterrupt), process.stoppable(), answers:
        function = pickle.load(sys.stdin.buffer)
        Thread(target=exit_with_parent, daemon=True).start()
        try:
            send(function())
        except (TextclfError, OSError) as error:
            send(error)


if __name__ == "__main__":
    _answer()
