"""Stream items through Ray Data: some workers read them, and others turn each into a result."""

import logging
import math
import pickle
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import ray.data

from textclf.errors import WorkerLost
from textclf.system import log
from textclf.system.ray.calls import RETRIES, USER_ERRORS, Share, explained

T = TypeVar("T")
U = TypeVar("U")
_BLOCK_BYTES = 1  # so that each item is a block, which any worker can take
_WORKERS_A_READER = 4
_FETCHING_THREAD, _SECONDS_TO_END = "iter_threaded", 10


class _Parcel(NamedTuple):
    """An item or a result, with its place. An error travels the same way, and so keeps its turn."""

    source: int
    number: int  # within the source
    content: Any  # None after the source's last item

    def block(self) -> pa.Table:
        return pa.table({"parcel": pa.array([pickle.dumps(self)], pa.large_binary())})


@contextmanager
def stream(
    sources: Sequence[Callable[[], Iterable[T]]],
    make_worker: Callable[[], Callable[[T], U]],
    share: Share,
) -> Iterator[Iterator[U]]:
    """Yield the results of every item of every source, once and in order, until the block ends.

    sources: each must give the same items whenever it is called, since it is called again if its
        worker dies
    make_worker: is called once in each worker, and returns what turns an item into its result
    """
    _configure()
    blocks = [_Parcel(number, 0, source).block() for number, source in enumerate(sources)]
    as_arrow: dict[str, Any] = {"batch_size": None, "batch_format": "pyarrow"}
    readers = min(math.ceil(share.workers / _WORKERS_A_READER), len(sources))
    items = ray.data.from_arrow(blocks).map_batches(
        _Reader,
        fn_constructor_args=(share,),
        compute=ray.data.ActorPoolStrategy(size=readers),
        num_cpus=0,  # A reader mostly waits, and must not keep a worker from starting again.
        max_restarts=RETRIES,
        **as_arrow,
    )
    results = items.map_batches(
        _Worker,
        fn_constructor_args=(make_worker, share),
        compute=ray.data.ActorPoolStrategy(size=share.workers),
        num_cpus=share.reserved_cores,
        num_gpus=share.gpus,
        max_restarts=RETRIES,
        **as_arrow | {"batch_size": 1},  # Ray gives no GPU without a size, and a row is a parcel.
    )
    try:
        with explained(), closing(iter(results.iter_batches(**as_arrow))) as batches:
            yield _checked(chain.from_iterable(map(_parcels, batches)), len(sources))
    finally:  # Ray may end the process if a thread that fetches results outlives the session.
        for thread in threading.enumerate():
            if thread.name == _FETCHING_THREAD:
                thread.join(_SECONDS_TO_END)


def _configure() -> None:
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.target_max_block_size = context.target_min_block_size = _BLOCK_BYTES
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").handlers = [logging.NullHandler()]
    warnings.filterwarnings("ignore", module="ray")


def _checked(parcels: Iterable[_Parcel], sources: int) -> Iterator[Any]:
    """Yield the results, unless one is missing, repeated or out of turn."""
    expected = (0, 0)
    for source, number, content in parcels:
        if (source, number) != expected:
            break
        if isinstance(content, Exception):
            raise content
        expected = (source + 1, 0) if content is None else (source, number + 1)
        if content is not None:
            yield content
    else:
        if expected == (sources, 0):
            return
    raise WorkerLost("Ray lost or repeated some of the work. Run the command again.")


def _parcels(block: pa.Table) -> Iterator[_Parcel]:
    return map(pickle.loads, block["parcel"].to_pylist())


class _Reader:
    """Reads one source after another. A task for each would start a new process for each."""

    def __init__(self, share: Share) -> None:
        share.enter()

    def __call__(self, block: pa.Table) -> Iterator[pa.Table]:
        for source, _, read in _parcels(block):
            number, end = 0, None
            try:
                for item in read():
                    yield _Parcel(source, number, item).block()
                    number += 1
            except USER_ERRORS as error:
                end = error
            yield _Parcel(source, number, end).block()


class _Worker:
    """Holds what is slow to make, such as a model."""

    def __init__(self, make_worker: Callable[[], Callable[[Any], Any]], share: Share) -> None:
        share.enter()
        self._work = _caught(make_worker)

    def __call__(self, block: pa.Table) -> Iterator[pa.Table]:
        for source, number, content in _parcels(block):
            if isinstance(self._work, Exception):
                content = self._work
            elif not (content is None or isinstance(content, Exception)):
                content = _caught(self._work, content)
            yield _Parcel(source, number, content).block()


def _caught(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return a function's result, or an error of the user's, which Ray would bury in its own."""
    try:
        with log.quiet():
            return function(*arguments)
    except USER_ERRORS as error:
        return error
