"""Matrix products whose operands are float32, bfloat16 or int16. Results are always float32.

No sum of int16 products can overflow, at any width. For `multiply`, each row and each column is
scaled to a Euclidean length of _LENGTH, so by Cauchy and Schwarz a sum is at most about its square,
which is under half of 2 ** 31. For `add_outer`, the left operand's columns are scaled so that their
magnitudes add up to _LENGTH, which gives the same bound. A NaN or infinity ends up in the scale,
and so in the result.
"""

import numpy as np

from textclf.native.compiler import inlined, kernel
from textclf.native.operands import BLOCK, ROWS, Blocks, Panels, Rows
from textclf.native.prefetching import enqueue, enqueue_rows
from textclf.native.target import LANES, TILE_COLUMNS, TILE_ROWS
from textclf.native.tile import add_outer_tile, multiply_tile
from textclf.native.vectors import (
    absolute,
    copy_pair,
    is_integer,
    load,
    splat,
    sqrt,
    store,
    store_pair,
    total,
)

_LENGTH = np.float32(32_000)
_LEAST_LENGTH = np.float32(1e-15)  # Squares of much smaller values are flushed to zero.
_LEAST_SUM = np.float32(1e-30)


@inlined
def quantize(
    target: Rows, target_row: int, source: np.ndarray, row: int, column: int, width: int
) -> None:
    """Write source[row, column : column + width] as one row of an operand."""
    scale = factor = np.float32(1)
    if is_integer(target.values):
        even, odd = splat(0), splat(0)  # two sums, since each addition waits for the one before
        for j in range(column, column + width, 2 * LANES):
            first, second = load(source, row, j), load(source, row, j + LANES)
            even, odd = even + first * first, odd + second * second
        length = np.sqrt(total(even + odd))
        # A row of zeros gets the scale 0, so `fold` ignores whatever stands beside it.
        scale, factor = length / _LENGTH, _LENGTH / (length + _LEAST_LENGTH)
    target.scales[target_row] = scale
    for j in range(0, width, LANES):
        store(target.values, target_row, j, load(source, row, column + j) * factor)


@kernel
def pack(
    panels: Panels, column: int, weights: np.ndarray, transposed: bool, scratch: np.ndarray
) -> None:
    """Write the piece that starts at `column` of the weights, or of their transpose.

    scratch: float32[at least depth, TILE_COLUMNS]
    """
    source, offset = weights, column
    if transposed:
        source, offset = scratch, 0
        for j in range(TILE_COLUMNS):
            for k in range(panels.depth):
                scratch[k, j] = weights[column + j, k]
    first = column // TILE_COLUMNS * panels.depth
    for j in range(0, TILE_COLUMNS, LANES):
        scale = splat(1)
        if is_integer(panels.values):
            squares = splat(0)
            for k in range(panels.depth):
                weight = load(source, k, offset + j)
                squares += weight * weight
            scale = (sqrt(squares) + _LEAST_LENGTH) / _LENGTH
        store(panels.scales, 0, column + j, scale)
        factor = 1 / scale
        for k in range(0, panels.depth, 2):
            upper, lower = load(source, k, offset + j), load(source, k + 1, offset + j)
            store_pair(panels.values, first + k, j, upper * factor, lower * factor)


@kernel
def multiply(
    result: np.ndarray,
    result_row: int,
    left: Rows,
    left_row: int,
    weights: Panels,
    queue: np.ndarray,
) -> None:
    """Write ROWS rows of `left @ weights` to `result`, and meanwhile empty the prefetch queue."""
    fetched = 0
    for column in range(0, weights.scales.shape[1], TILE_COLUMNS):
        for row in range(0, ROWS, TILE_ROWS):
            fetched = multiply_tile(
                result,
                result_row + row,
                column,
                left.values,
                left_row + row,
                left.scales,
                weights.values,
                weights.scales,
                weights.depth,
                queue,
                fetched,
            )
    queue[0] = 0


@kernel
def fold(
    target: Blocks, block: int, rows: int, source: np.ndarray, row: int, column: int, right: Rows
) -> None:
    """Write a block of the left operand of `add_outer`, from source[row:, column:].

    Each row takes in the scale of the same row of `right`, which can then be summed as it is.
    """
    first = block * BLOCK
    for j in range(0, target.scales.shape[1], LANES):
        scale = splat(1)
        if is_integer(target.values):
            even, odd = splat(0), splat(0)
            for k in range(0, rows, 2):
                even += absolute(load(source, row + k, column + j)) * right.scales[first + k]
                odd += absolute(load(source, row + k + 1, column + j)) * right.scales[first + k + 1]
            scale = (even + odd + _LEAST_SUM) / _LENGTH
        store(target.scales, block, j, scale)
        factor = 1 / scale
        for k in range(0, rows, 2):
            upper = load(source, row + k, column + j) * right.scales[first + k]
            lower = load(source, row + k + 1, column + j) * right.scales[first + k + 1]
            store_pair(target.values, first + k, j, upper * factor, lower * factor)


@kernel
def add_outer(
    result: np.ndarray,
    region: tuple[int, int, int, int],
    left: Blocks,
    right: np.ndarray,
    block_rows: np.ndarray,
    blocks: int,
    panel: np.ndarray,
    queue: np.ndarray,
) -> None:
    """Add left.T @ right to one region of `result`: its first and last row, and columns likewise.

    block_rows: int[blocks], how many rows of each block count; a multiple of 8
    panel: scratch, [BLOCK, TILE_COLUMNS] of the operands' type
    """
    top, bottom, first_column, last_column = region
    for block in range(blocks):
        first, rows, fetched = block * BLOCK, block_rows[block], 0
        for k in range(block_rows[min(block + 1, blocks - 1)]):
            enqueue(queue, right, first + BLOCK + k, first_column, last_column - first_column)
        enqueue_rows(queue, left.values, first + BLOCK, BLOCK)
        for column in range(first_column, last_column, TILE_COLUMNS):
            for k in range(0, rows, 2):
                for j in range(0, TILE_COLUMNS, LANES):
                    copy_pair(panel, k, j, right, first + k, column + j)
            for row in range(top, bottom, TILE_ROWS):
                fetched = add_outer_tile(
                    result,
                    row,
                    column,
                    left.values,
                    first,
                    left.scales,
                    block,
                    panel,
                    rows,
                    queue,
                    fetched,
                )
        queue[0] = 0
