"""A queue of cache lines that the next matrix product fetches while it multiplies.

A product keeps the arithmetic busy and leaves memory idle, and the steps between products do the
opposite. So each step queues what the one after will touch. The queue is an int64 array: its
length in use, and then addresses. Fetching an address outside any array does no harm.
"""

from typing import Any

import numpy as np
from numba.core import types

from textclf import native
from textclf.native.arrays import CACHE_LINE_BYTES
from textclf.native.compiler import inlined
from textclf.native.llvm import I64, Emitter, primitive
from textclf.native.operands import QUEUE_LINES


@primitive(types.int64)
def _address(out: Emitter, matrix: Any, row: Any, column: Any) -> Any:
    return out.builder.ptrtoint(out.address(matrix, row, column, checked=False), I64)


@inlined
def enqueue(queue: np.ndarray, matrix: np.ndarray, row: int, column: int, elements: int) -> None:
    """Queue a run of elements that starts at matrix[row, column], as far as there is room."""
    first, length = _address(matrix, row, column), queue[0]
    lines = min(elements * matrix.itemsize // CACHE_LINE_BYTES, QUEUE_LINES - length)
    for line in range(lines):
        queue[np.uint64(length + 1 + line)] = first + line * CACHE_LINE_BYTES
    queue[0] = length + lines


@inlined
def enqueue_rows(queue: np.ndarray, matrix: np.ndarray, row: int, rows: int) -> None:
    """Queue whole rows of a matrix."""
    enqueue(queue, matrix, row, 0, rows * matrix.shape[1])


@primitive(types.void)
def _prefetch(out: Emitter, array: Any, *indices: Any) -> None:
    out.prefetch(out.address(array, *indices, checked=False))


# Starts to fetch an array's element now. With Numba switched off, kernels run as Python, without.
prefetch: Any = (lambda *_: None) if native.obstacle() else _prefetch
