"""The cores' arithmetic limit: the product's inner loop, on operands in the nearest cache."""

import time

import numpy as np

from textclf.native.arrays import OPERAND_TYPES, zeros
from textclf.native.compiler import kernel
from textclf.native.operands import Panels, Rows, new_queue
from textclf.native.products import multiply
from textclf.native.program import Program
from textclf.native.target import TILE_COLUMNS

_ROWS, _DEPTH, _PRODUCTS, _TRIALS = 8, 128, 200_000, 10


@kernel
def _repeat(result: np.ndarray, left: Rows, right: Panels, queue: np.ndarray) -> None:
    for _ in range(_PRODUCTS):
        multiply(result, 0, left, 0, right, queue)


def arithmetic_limit(precision: str, cores: int) -> float:
    """Return `cores` times one core's best rate, in billions of multiplies and adds a second.

    One core is timed alone, since a busy machine seldom leaves all of them free at once.
    """
    dtype = OPERAND_TYPES[precision]
    left, right = Rows.empty(_ROWS, _DEPTH, dtype), Panels.empty(_DEPTH, TILE_COLUMNS, dtype)
    result, queue, seconds = zeros((_ROWS, TILE_COLUMNS)), new_queue(), []
    repeat = Program(__name__, "_repeat")
    for _ in range(_TRIALS):
        start = time.perf_counter()
        repeat(result, left, right, queue)
        seconds.append(time.perf_counter() - start)
    return 2 * _ROWS * _DEPTH * TILE_COLUMNS * _PRODUCTS * cores / min(seconds) / 1e9
