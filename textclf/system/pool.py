"""Work on the other cores. Much of it is Python, so a large corpus needs processes."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import suppress
from threading import Thread
from typing import Any, Self, TypeVar

from textclf.errors import TextclfError
from textclf.system import process
from textclf.system.machine import usable_cores

T = TypeVar("T")
_MOST = 8  # One process reads the file, and it cannot feed more.


class Pool:
    """Threads, until `grow` is called."""

    def __init__(self, cores: int | None) -> None:
        self.size = min(cores or usable_cores(), _MOST)
        self._executors: list[Executor] = [ThreadPoolExecutor(self.size)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, _: object) -> None:
        for executor in self._executors:
            executor.shutdown(cancel_futures=True)
        if isinstance(error, BrokenExecutor):
            raise TextclfError(
                "A helper process was killed, perhaps for memory. Try again with threads=1."
            ) from error

    def grow(self) -> None:
        """A library call keeps to threads, since processes would run the user's script again."""
        if process.is_ours() and self.size > 1 and len(self._executors) == 1:
            with suppress(OSError):  # no shared memory
                context = multiprocessing.get_context("spawn")
                self._executors.append(ProcessPoolExecutor(self.size, context, _follow_parent))

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # A new child inherits it.
        try:
            return self._executors[-1].submit(function, *arguments)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _follow_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    Thread(target=watch, daemon=True).start()
