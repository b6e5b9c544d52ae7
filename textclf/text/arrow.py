"""To and from Arrow. `pa.array` and `to_numpy` import pandas, which would slow every start."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa


def strings(encoded: Sequence[bytes]) -> pa.StringArray:
    """encoded: UTF-8, under 2 GB in all"""
    ends = np.array([0, *accumulate(map(len, encoded))], np.int32)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def lists(lengths: np.ndarray, values: pa.Array) -> pa.ListArray:
    ends = np.cumsum(np.append(0, lengths), dtype=np.int32)
    offsets = pa.Array.from_buffers(pa.int32(), len(ends), [None, pa.py_buffer(ends)])
    return pa.ListArray.from_arrays(offsets, values)


def numbers(array: pa.Array) -> np.ndarray:
    """array: int32, without nulls"""
    if not len(array):
        return np.empty(0, np.int32)
    return np.frombuffer(array.buffers()[1], np.int32, len(array), 4 * array.offset)
