"""The cores' arithmetic limit: the product's inner loop, on operands in the nearest cache."""

import time

import numpy as np

from textclf.native.arrays import OPERAND_TYPES, zeros
from textclf.native.compiler import Program
from textclf.native.prefetching import new_queue
from textclf.native.products import Panels, Rows, multiply
from textclf.native.target import TILE_COLUMNS
from textclf.native.tasks import Threads

_ROWS, _DEPTH, _PRODUCTS, _TRIALS = 8, 128, 200_000, 10


@Program
def _repeat(result: np.ndarray, left: Rows, right: Panels, queue: np.ndarray) -> None:
    for _ in range(_PRODUCTS):
        multiply(result, 0, left, 0, right, queue)


def arithmetic_limit(precision: str, cores: int) -> float:
    """Return the best rate of some trials, in billions of multiplies and adds a second."""
    dtype, threads = OPERAND_TYPES[precision], Threads(cores)

    def work(_: int) -> None:
        left, right = Rows.empty(_ROWS, _DEPTH, dtype), Panels.empty(_DEPTH, TILE_COLUMNS, dtype)
        _repeat(zeros((_ROWS, TILE_COLUMNS)), left, right, new_queue(), variant=precision)

    seconds = []
    for _ in range(_TRIALS):
        start = time.perf_counter()
        threads.run(work)
        seconds.append(time.perf_counter() - start)
    return 2 * _ROWS * _DEPTH * TILE_COLUMNS * _PRODUCTS * cores / min(seconds) / 1e9
