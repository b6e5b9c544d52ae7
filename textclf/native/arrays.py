"""Arrays as compiled code wants them: padded, and aligned to a cache line."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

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


class Matrix(NamedTuple):
    """A matrix as compressed sparse rows."""

    starts: np.ndarray  # int64[rows + 1]
    columns: np.ndarray  # int32[entries]
    values: np.ndarray  # float32[entries]

    @classmethod
    def of(cls, matrix: Any) -> Self:
        """View one of SciPy's, of float32."""
        return cls(
            matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data
        )

    @classmethod
    def empty(cls, rows: int, entries: int) -> Self:
        """Allocate room for one. Pages take memory only once they are used."""
        return cls(
            np.zeros(rows + 1, np.int64), np.empty(entries, np.int32), np.empty(entries, np.float32)
        )

    def with_rows(self, first: int, block: sparse.csr_array) -> Self:
        """Write rows after the `first` ones. Return the matrix, or a copy that has grown."""
        start, grown = self.starts[first], self
        if (end := start + block.nnz) > len(self.values):
            grown = self._replace(
                columns=np.resize(self.columns, 2 * end), values=np.resize(self.values, 2 * end)
            )
        grown.columns[start:end], grown.values[start:end] = block.indices, block.data
        grown.starts[first : first + len(block.indptr)] = start + block.indptr
        return grown

    def trim(self) -> Self:
        """Return it without the room that is not in use."""
        return self._replace(
            columns=self.columns[: self.starts[-1]], values=self.values[: self.starts[-1]]
        )

    def rows(self, first: int, last: int, width: int) -> sparse.csr_array:
        """View some rows as one of SciPy's."""
        starts = self.starts[first : last + 1]
        # The constructor would copy a small part of a large array.
        view = sparse.csr_array((last - first, width), dtype=np.float32)
        view.data, view.indices = (
            self.values[starts[0] : starts[-1]],
            self.columns[starts[0] : starts[-1]],
        )
        view.indptr = (starts - starts[0]).astype(np.int32)
        return view

    def as_scipy(self, width: int) -> sparse.csr_array:
        """View all rows."""
        return self.rows(0, len(self.starts) - 1, width)
