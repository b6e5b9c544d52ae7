"""Weights in one byte each, and their stored form."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from textclf import migrations

SMALLEST = 2.0**-11  # Smaller weights are dropped.
_STEPS_AN_OCTAVE = 8  # so that rounding changes a weight by at most 4%
_SIZES = 128
_STORED_NAMES = ("indptr", "indices", "data", "levels")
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
        starts = np.append(0, np.cumsum(sizes))
        places = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], sizes)
        entries = self.levels[self.codes[places]], self.columns[places].astype(np.int32), starts
        return sparse.csr_array(entries, (len(features), width))

    def product(self, vectors: sparse.csr_array, width: int) -> np.ndarray:
        """Return `vectors @ self` as float32[texts, width], without compiled code."""
        used, places = np.unique(vectors.indices, return_inverse=True)
        narrow = sparse.csr_array(
            (vectors.data, places, vectors.indptr), (vectors.shape[0], len(used))
        )
        return (narrow @ self.rows(used, width)).toarray()

    def stored(self) -> dict[str, np.ndarray]:
        """Return the fields as arrays."""
        return dict(zip(_STORED_NAMES, self, strict=True))

    @classmethod
    def restored(cls, arrays: Mapping[str, np.ndarray], shape: tuple[int, int]) -> Self:
        """Read what `stored` returned. Compiled code trusts the result, so it is checked."""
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
