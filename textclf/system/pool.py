"""Workers: this machine's threads, or a Ray cluster's processes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Self, TypeVar
from weakref import WeakSet

from textclf.system import log
from textclf.system.machine import usable_cores

if TYPE_CHECKING:
    from textclf.system.ray.calls import Share
    from textclf.system.ray.cluster import Cluster

T = TypeVar("T")
R = TypeVar("R")


class Pool:
    """Runs functions on `size` workers.

    Leaving the `with` block drops the work that has not begun, and waits for the rest.
    """

    def __init__(self, cores: int | None) -> None:
        self.size, self.is_cluster = cores or usable_cores(), False
        self._executor: Executor = log.thread_pool(self.size)
        self._futures: WeakSet[Future[Any]] = WeakSet()

    @classmethod
    def for_cluster(cls, cluster: "Cluster", share: "Share") -> Self:
        """Return a pool of a Ray cluster's workers, whose unfinished work is killed on leaving."""
        pool = cls(1)
        pool.size, pool._executor, pool.is_cluster = share.workers, cluster.executor(share), True
        return pool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for future in self._futures:
            future.cancel()
        self._executor.shutdown()

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Have a worker call `function(*arguments)`, and return the future of its result."""
        self._futures.add(future := self._executor.submit(function, *arguments))
        return future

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


def in_parallel(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Do what `map` does on several threads. A lone item needs none."""
    items = iter(items)
    first = list(islice(items, min(threads, 2)))
    is_shared, items = len(first) > 1, chain(iter(first), items)
    del first
    if not is_shared:
        yield from map(function, items)
        return
    with Pool(threads) as pool:
        yield from pool.map(function, zip(items))
