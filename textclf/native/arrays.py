"""Arrays as compiled code wants them: padded, and aligned to a cache line."""

import math

import numpy as np
from numpy.typing import DTypeLike

CACHE_LINE_BYTES = 64
# How each precision's operands are held. NumPy has no bfloat16, so uint16 carries its bits.
OPERAND_TYPES = {"float32": np.float32, "bfloat16": np.uint16, "int16": np.int16}


def round_up(size: int, multiple: int) -> int:
    """Return the least multiple that is not below `size`."""
    return -(-size // multiple) * multiple


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return zeros that start on a cache line. Pages take memory only once they are used."""
    size = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)
