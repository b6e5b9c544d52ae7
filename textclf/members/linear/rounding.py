"""The linear member's weights as one byte each: a sign, and one of 128 sizes."""

import numpy as np

SMALLEST = 2.0**-11  # Smaller weights are dropped.
_STEPS_AN_OCTAVE = 8  # so that rounding changes a weight by at most 4%
_SIZES = 128
_ONE_SIGN = SMALLEST * 2.0 ** (np.arange(_SIZES) / _STEPS_AN_OCTAVE)
LEVELS = np.concatenate([_ONE_SIGN, -_ONE_SIGN]).astype(np.float32)


def nearest_levels(weights: np.ndarray) -> np.ndarray:
    """Return uint8[weights]: the place of each one's nearest among `LEVELS`."""
    steps = _STEPS_AN_OCTAVE * np.log2(np.maximum(abs(weights) / SMALLEST, 1))
    return steps.round().clip(max=_SIZES - 1).astype(np.uint8) + np.uint8(_SIZES) * (weights < 0)
