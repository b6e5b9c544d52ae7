"""Weights in one byte each, which `vectors.load` reads from an array of int8."""

from functools import cache

import numpy as np

SMALLEST = 2.0**-10  # Smaller weights are dropped.
# A byte is a sign, the lowest four bits of a float32's exponent, and three bits of its mantissa.
# So rounding changes a weight by under 6%, and vector code can read it with a shift.
BYTE_SCALE = SMALLEST / float(np.finfo(np.float32).smallest_normal)
_SHIFT, _SIGN, _LEAST_CODE = 20, 128, 8
_SIZES = (np.arange(_SIGN, dtype=np.uint32) << _SHIFT).view(np.float32).astype(float) * BYTE_SCALE
LEVELS = np.concatenate([_SIZES, -_SIZES]).astype(np.float32)


def nearest_levels(weights: np.ndarray) -> np.ndarray:
    """Return uint8[weights]: the place of each float32's nearest among `LEVELS`."""
    return _level_by_high_half()[weights.view(np.uint16)[1::2]]


@cache
def _level_by_high_half() -> np.ndarray:
    high = np.arange(2**16, dtype=np.uint32)
    middles = ((_SIZES[1:] + _SIZES[:-1]) / 2).astype(np.float32).view(np.uint32)
    codes = np.searchsorted(middles, high << 16 & 2**31 - 1, "right").clip(_LEAST_CODE)
    return (codes + _SIGN * (high >= 2**15)).astype(np.uint8)
