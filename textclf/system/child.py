"""Call a function in a process of its own, for a library that cannot share one with another."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Thread
from typing import Any, TypeVar

from textclf.errors import TextclfError
from textclf.system import log, process

T = TypeVar("T")


class ChildDied(Exception):
    """The process ended without a result. The argument is its status."""


def call_in_child(function: Callable[[], T]) -> T:
    """Return the function's result, and report what it reports. A stop lets it save its work."""
    command = [sys.executable, "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin and child.stdout
        try:
            with log.Replay() as replay:
                pickle.dump(function, child.stdin)
                child.stdin.flush()
                while isinstance(message := pickle.load(child.stdout), log.Event):
                    replay(message)
        except (EOFError, pickle.UnpicklingError, BrokenPipeError):
            raise ChildDied(child.wait()) from None
        except BaseException:
            child.terminate()
            child.stdout.read()
            raise
    if isinstance(message, Exception):
        raise message
    return message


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
    with suppress(KeyboardInterrupt), process.stoppable():
        function = pickle.load(sys.stdin.buffer)
        Thread(target=exit_with_parent, daemon=True).start()
        try:
            send(function())
        except (TextclfError, OSError) as error:
            send(error)


if __name__ == "__main__":
    _answer()
