"""Map a function over a stream on several threads, for work that mostly runs outside Python."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from itertools import chain, islice
from typing import TypeVar

from textclf.system import log

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Yield the results in order, reading no further ahead than keeps the threads busy."""
    items = iter(items)
    first = list(islice(items, min(threads, 2)))
    if len(first) < 2:
        yield from map(function, chain(first, items))
        return
    pool = log.thread_pool(threads)
    pending: deque[Future[R]] = deque(pool.submit(function, item) for item in first)
    del first
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
