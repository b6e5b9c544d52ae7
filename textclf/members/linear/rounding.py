"""Sparse weights in one byte each, and their stored form."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from textclf import migrations
from textclf.native.arrays import zeros
from textclf.native.minifloats import BYTE_SCALE, LEVELS, nearest_levels
from textclf.text.columns import offsets_of, ranges

_DENSE_SHARE = 0.15  # of the labels, for which a feature has a weight
_STORED_NAMES = ("indptr", "indices", "data", "levels")


class Weights(NamedTuple):
    """A sparse [features, columns] matrix, held as it is stored, in no more bits than it has.

    Prediction waits for memory, so compiled code reads this form too.
    """

    starts: np.ndarray  # int32[features + 1]
    columns: np.ndarray  # unsigned [entries], rising in each row
    codes: np.ndarray  # unsigned [entries]: the place of each value among `levels`
    levels: np.ndarray  # float32

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Self:
        """Take one of SciPy's, whose values are among `LEVELS`."""
        columns = matrix.indices.astype(np.min_scalar_type(matrix.shape[1] - 1))
        return cls(matrix.indptr.astype(np.int32), columns, nearest_levels(matrix.data), LEVELS)

    def rows(self, features: np.ndarray, width: int) -> sparse.csr_array:
        """Return float32[features, width]."""
        firsts = self.starts[features]
        sizes = self.starts[features + 1] - firsts
        starts, places = offsets_of(sizes), ranges(firsts, sizes)
        entries = self.levels[self.codes[places]], self.columns[places].astype(np.int32), starts
        return sparse.csr_array(entries, (len(features), width))

    def dense_head(self, labels: int, width: int) -> tuple[np.ndarray, float]:
        """Return the first rows as a [rows, width] table, and the factor that its values need.

        Common words come first, have a weight for many labels, and make up most of a text. A dense
        row multiplies many times faster than a sparse one.
        """
        has_bytes = np.array_equal(self.levels, LEVELS)  # An earlier release's differ.
        share = _DENSE_SHARE if has_bytes else 2 * _DENSE_SHARE
        rows = int((np.diff(self.starts) >= share * labels).sum())
        codes, starts = self.codes[: self.starts[rows]], self.starts[: rows + 1]
        values = codes.view(np.int8) if has_bytes else self.levels[codes]
        head = sparse.csr_array((values, self.columns[: len(codes)], starts), (rows, width))
        return head.toarray(out=zeros(head.shape, values.dtype)), BYTE_SCALE if has_bytes else 1.0

    def product(self, vectors: sparse.csr_array, width: int) -> np.ndarray:
        """Return `vectors @ self` as float32[texts, width], without compiled code."""
        used, places = np.unique(vectors.indices, return_inverse=True)
        narrow = sparse.csr_array(
            (vectors.data, places, vectors.indptr), (vectors.shape[0], len(used))
        )
        return (narrow @ self.rows(used, width)).toarray()

    def to_stored(self) -> dict[str, np.ndarray]:
        """Return the fields as arrays."""
        return dict(zip(_STORED_NAMES, self, strict=True))

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray], shape: tuple[int, int]) -> Self:
        """Read what `to_stored` returned. Compiled code trusts the result, so it is checked."""
        arrays = migrations.with_levels(dict(arrays))
        starts, columns, codes, levels = (arrays[name] for name in _STORED_NAMES)
        if not (
            len(starts) == shape[0] + 1
            and starts[0] == 0
            and (starts[1:] >= starts[:-1]).all()
            and starts[-1] == len(columns) == len(codes)
            and 0 <= columns.min(initial=0) <= columns.max(initial=0) < shape[1]
            and codes.dtype.kind == "u"
            and codes.max(initial=0) < max(len(levels), 1)
        ):
            raise ValueError("its weights are for other features or labels")
        columns = columns.astype(np.min_scalar_type(shape[1] - 1), copy=False)
        return cls(starts.astype(np.int32), columns, codes, levels.astype(np.float32))
