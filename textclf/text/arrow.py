"""To and from Arrow. `pa.array` and `to_numpy` import pandas, which would slow every start."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa

_NO_NULLS = None  # in place of an array's first buffer, its bitmap of valid entries
_INT32_BYTES = 4


def strings(encoded: Sequence[bytes]) -> pa.StringArray:
    """Make an Arrow array of strings from their UTF-8 bytes, which must total under 2 GB."""
    offsets = np.array([0, *accumulate(map(len, encoded))], np.int32)
    buffers = [_NO_NULLS, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def lists(lengths: np.ndarray, values: pa.Array) -> pa.ListArray:
    """Cut `values` into consecutive lists of the given int[lists] lengths."""
    ends = np.cumsum(np.append(0, lengths), dtype=np.int32)
    offsets = pa.Array.from_buffers(pa.int32(), len(ends), [_NO_NULLS, pa.py_buffer(ends)])
    return pa.ListArray.from_arrays(offsets, values)


def numbers(array: pa.Array) -> np.ndarray:
    """View an Arrow array of int32, without nulls, as a NumPy array."""
    if not len(array):
        return np.empty(0, np.int32)
    _, values = array.buffers()
    return np.frombuffer(values, np.int32, count=len(array), offset=_INT32_BYTES * array.offset)
