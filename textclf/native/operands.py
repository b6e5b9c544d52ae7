"""The memory that `products` work in."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from textclf.native.arrays import zeros
from textclf.native.target import TILE_COLUMNS

QUEUE_LINES = 2048  # that `prefetching` can hold
ROWS = 8  # that `multiply` takes at once, while the weights stream from the second-level cache
BLOCK = 128  # rows that `add_outer` sums at once: their panel stays in the first-level cache
_SKEW = 16  # spare columns, so that the rows of a column fall into different sets of the cache


class Rows(NamedTuple):
    """A matrix as an operand, with a scale for each row."""

    values: np.ndarray  # [rows, columns]
    scales: np.ndarray  # float32[rows]

    @classmethod
    def empty(cls, rows: int, columns: int, dtype: DTypeLike) -> Self:
        """Allocate room for one."""
        return cls(zeros((rows, columns), dtype), zeros(rows))


class Panels(NamedTuple):
    """Weights as the right operand of `multiply`: pieces of TILE_COLUMNS columns, each paired."""

    values: np.ndarray  # [pieces * depth, TILE_COLUMNS]
    scales: np.ndarray  # float32[1, columns]
    depth: int

    @classmethod
    def empty(cls, depth: int, columns: int, dtype: DTypeLike) -> Self:
        """Allocate room for [depth, columns] weights."""
        values = zeros((columns // TILE_COLUMNS * depth, TILE_COLUMNS), dtype)
        return cls(values, zeros((1, columns)), depth)


class Blocks(NamedTuple):
    """The left operand of `add_outer`: paired, with a scale for each column of each block."""

    values: np.ndarray  # [blocks * BLOCK, columns and some spare]
    scales: np.ndarray  # float32[blocks, columns]

    @classmethod
    def empty(cls, blocks: int, columns: int, dtype: DTypeLike) -> Self:
        """Allocate room for one."""
        return cls(zeros((blocks * BLOCK, columns + _SKEW), dtype), zeros((blocks, columns)))


def new_queue() -> np.ndarray:
    """Return an empty queue for `prefetching`."""
    return zeros(1 + QUEUE_LINES, np.int64)
