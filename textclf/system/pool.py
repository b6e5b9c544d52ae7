"""Workers on the other cores: threads for a small corpus, and loky's processes for a large one.

Much of sharding is Python, which threads cannot run side by side. But processes take a moment to
start, which a small corpus would not win back. With a Ray cluster, its workers do the same work.
"""

import os
import signal
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import resource_tracker
from threading import Thread
from typing import TYPE_CHECKING, Any, Self, TypeVar
from weakref import WeakSet

from textclf.errors import TextclfError
from textclf.system import process
from textclf.system.machine import usable_cores

if TYPE_CHECKING:
    from textclf.system.ray.calls import Share
    from textclf.system.ray.cluster import Cluster

T = TypeVar("T")
_MOST_WORKERS = 8  # One process reads the file, and it cannot feed more.
_SECONDS_BETWEEN_PARENT_CHECKS = 0.5
# How long a thread waits for Python's lock. At the usual 5 ms, those that uncompress the file and
# feed the workers would mostly be waiting for the one that parses.
_SWITCH_SECONDS = 0.0005


class Pool:
    """Runs functions on `size` workers, which are threads until `start_processes` is called.

    Leaving the `with` block drops the work that has not begun, and waits for the rest.
    """

    def __init__(self, cores: int | None) -> None:
        self.size = min(cores or usable_cores(), _MOST_WORKERS)
        self._threads = ThreadPoolExecutor(self.size)
        self._processes: Executor | None = None
        self._earlier_switch_seconds = sys.getswitchinterval()
        self._futures: WeakSet[Future[Any]] = WeakSet()
        self.is_cluster = False

    @classmethod
    def on(cls, cluster: "Cluster", share: "Share") -> Self:
        """Return a pool of a Ray cluster's workers, whose unfinished work is killed on leaving."""
        pool = cls(1)
        pool.size, pool._processes, pool.is_cluster = share.workers, cluster.executor(share), True
        return pool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, _: object) -> None:
        for future in self._futures:
            future.cancel()
        self._threads.shutdown()
        if self._processes:
            self._processes.shutdown()
            sys.setswitchinterval(self._earlier_switch_seconds)
        if isinstance(error, BrokenExecutor):
            raise TextclfError(
                "A helper process was killed, perhaps for memory. Try again with threads=1."
            ) from error

    def start_processes(self) -> None:
        """Send further work to processes. Only a command does: a library call keeps to threads."""
        if self._processes or self.size == 1 or not process.is_ours():
            return
        from joblib.externals.loky import ProcessPoolExecutor

        # Loky replaces a worker that has grown large. No work is lost, so the user need not know.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
        # Starting the tracker unblocks SIGINT, so loky must not be left to start it in `submit`.
        resource_tracker.ensure_running()
        with suppress(OSError):  # no shared memory
            self._processes = ProcessPoolExecutor(
                self.size, initializer=_exit_with_parent, initargs=(os.getpid(),)
            )
            sys.setswitchinterval(_SWITCH_SECONDS)

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Have a worker call `function(*arguments)`, and return the future of its result."""
        executor = self._processes or self._threads
        # A worker that starts here inherits the mask, so Ctrl-C interrupts only this process.
        earlier_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            future = executor.submit(function, *arguments)
            self._futures.add(future)
            return future
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, earlier_mask)

    def map(
        self, function: Callable[..., T], calls: Iterable[tuple[Any, ...]], ahead: int = 2
    ) -> Iterator[T]:
        """Yield `function(*arguments)` for each of the calls in order.

        ahead: how many calls are under way for each worker
        """
        pending: deque[Future[T]] = deque()
        for arguments in calls:
            pending.append(self.submit(function, *arguments))
            if len(pending) >= ahead * self.size:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _exit_with_parent(parent_id: int) -> None:
    """Make this worker exit when its parent is killed. Loky's would wait for work for ever."""

    def watch() -> None:
        while os.getppid() == parent_id:
            time.sleep(_SECONDS_BETWEEN_PARENT_CHECKS)
        os._exit(1)

    Thread(target=watch, daemon=True).start()
