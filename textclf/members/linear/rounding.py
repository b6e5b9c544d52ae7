"""Weights in one byte each, and their stored form."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from scipy import sparse

SMALLEST = 2.0**-11  # Smaller weights are dropped.
_STEPS_AN_OCTAVE = 8  # so that rounding changes a weight by at most 4%
_SIZES = 128
_ONE_SIGN = SMALLEST * 2.0 ** (np.arange(_SIZES) / _STEPS_AN_OCTAVE)
LEVELS = np.concatenate([_ONE_SIGN, -_ONE_SIGN]).astype(np.float32)


def nearest_levels(weights: np.ndarray) -> np.ndarray:
    """Return uint8[weights]: the place of each float32's nearest among `LEVELS`."""
    return _level_by_high_half()[weights.view(np.uint16)[1::2]]


@cache
def _level_by_high_half() -> np.ndarray:
    high = np.arange(2**16, dtype=np.uint32)
    sizes = np.nan_to_num(
        ((high << 16 | 2**15) & 2**31 - 1).view(np.float32).clip(SMALLEST, _ONE_SIGN[-1]),
        nan=SMALLEST,
    )
    steps = np.round(_STEPS_AN_OCTAVE * np.log2(sizes / SMALLEST))
    return (steps + _SIZES * (high >= 2**15)).astype(np.uint8)


def stored_weights(weights: sparse.csr_array) -> dict[str, np.ndarray]:
    """Return the arrays of a matrix, in no more bits than they have."""
    codes = nearest_levels(weights.data)
    is_rounded = np.array_equal(LEVELS[codes], weights.data)
    return {
        **({"levels": LEVELS, "data": codes} if is_rounded else {"data": weights.data}),
        "indices": weights.indices.astype(np.min_scalar_type(weights.shape[1] - 1)),
        "indptr": weights.indptr,
    }


def restored_weights(arrays: Mapping[str, np.ndarray], shape: tuple[int, int]) -> sparse.csr_array:
    """Read what `stored_weights` returned. Compiled code trusts the result, so it is checked."""
    data = arrays["levels"][arrays["data"]] if "levels" in arrays else arrays["data"]
    weights = sparse.csr_array((data, arrays["indices"].astype(np.int32), arrays["indptr"]), shape)
    weights.check_format()
    return weights
