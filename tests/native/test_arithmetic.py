"""Vector functions and matrix products, against NumPy."""

import numba
import numpy as np
import pytest
from scipy.special import expit

from textclf.native import functions
from textclf.native.arrays import zeros
from textclf.native.operands import BLOCK, Blocks, Panels, Rows, new_queue
from textclf.native.products import add_outer, fold, multiply, pack, quantize
from textclf.native.target import LANES, TILE_COLUMNS
from textclf.native.vectors import load, store


@pytest.mark.parametrize(
    ("function", "reference", "inputs"),
    [
        (functions.exp, np.exp, np.linspace(-20, 20, 4096)),
        (functions.sigmoid, expit, np.linspace(-200, 200, 4096)),
        (functions.tanh, np.tanh, np.linspace(-12, 12, 4096)),
        (functions.log1p, np.log1p, np.linspace(0, 1, 4096)),
        (functions.log, np.log, np.geomspace(1e-12, 1e12, 4096)),
    ],
)
def test_functions_are_close_to_numpys_and_keep_a_nan(function, reference, inputs):
    @numba.njit
    def apply(values):
        for j in range(0, values.shape[1], LANES):
            store(values, 0, j, function(load(values, 0, j)))

    values = inputs.astype(np.float32)[None]
    values[0, 5] = np.nan
    expected = reference(values.astype(np.float64))
    apply(values)
    np.testing.assert_allclose(values, expected, rtol=3e-6, atol=4e-7)


@numba.njit
def product(result, left, rows, weights, panels, queue):
    for row in range(len(left)):
        quantize(rows, row, left, row, 0, left.shape[1])
    for column in range(0, weights.shape[1], TILE_COLUMNS):
        pack(panels, column, weights, False, weights)
    multiply(result, 0, rows, 0, panels, queue)


@numba.njit
def outer_product(result, left, blocks, right, rows, panel, queue):
    for row in range(BLOCK):
        quantize(rows, row, right, row, 0, right.shape[1])
    fold(blocks, 0, BLOCK, left, 0, 0, rows)
    region = 0, result.shape[0], 0, result.shape[1]
    add_outer(result, region, blocks, rows.values, np.full(1, BLOCK), 1, panel, queue)


@pytest.mark.parametrize("depth", [32, 4 * 8192, 200_000])
@pytest.mark.parametrize("size", [1e-6, 1e6])
def test_int16_sums_do_not_overflow_in_their_worst_case(depth, size):
    """Parallel vectors reach the bound: all of one sign, or with all their length in one place."""
    left = np.full((8, depth), size, np.float32)
    left[1], left[2, 1:] = -size, 0
    weights = np.ascontiguousarray(np.tile(left, (4, 1)).T)
    result = zeros((8, 32))
    rows, panels = Rows.empty(8, depth, np.int16), Panels.empty(depth, 32, np.int16)
    product(result, left, rows, weights, panels, new_queue())
    np.testing.assert_allclose(result, left.astype(float) @ weights, rtol=0.02)


def test_int16_outer_sums_do_not_overflow_in_their_worst_case():
    left, right, result = np.ones((BLOCK, 32), np.float32), zeros((BLOCK, 32)), zeros((32, 32))
    right[:, 3] = -5
    blocks, rows = Blocks.empty(1, 32, np.int16), Rows.empty(BLOCK, 32, np.int16)
    outer_product(
        result, left, blocks, right, rows, zeros((BLOCK, TILE_COLUMNS), np.int16), new_queue()
    )
    np.testing.assert_allclose(result, left.T @ right, rtol=0.005)
