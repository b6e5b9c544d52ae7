"""A large table of float32 as one byte for each entry, with a scale for each row."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

SCALES = "_scales"  # after a compact table's name, in an archive
_MOST_STEPS = 127
_FEWEST_ENTRIES = 4_000_000  # A smaller table is not worth rounding.
_LEAST_SCALE, _MOST_SCALE = 2.0**-14, 2.0**15  # between which float16 has all of its digits


class Compact(NamedTuple):
    """Each entry is a whole number of its row's steps."""

    steps: np.ndarray  # int8[rows, width]
    scales: np.ndarray  # float32[rows, 1], with so few digits that products with `steps` are exact

    @classmethod
    def of(cls, table: np.ndarray, most_steps: int = _MOST_STEPS) -> Self:
        """Round a table. Rounding the result again changes nothing."""
        largest = np.maximum(table.max(axis=1, keepdims=True), -table.min(axis=1, keepdims=True))
        scales = (largest / most_steps).clip(_LEAST_SCALE, _MOST_SCALE)
        scales = scales.astype(np.float16).astype(np.float32)
        steps = table / scales
        steps.round(out=steps).clip(-most_steps, most_steps, out=steps)
        return cls(steps.astype(np.int8), scales)

    @classmethod
    def if_exact(cls, table: np.ndarray) -> Self | None:
        """Return the compact form of a large table, if nothing is lost in it."""
        if not is_large(table):
            return None
        compact = cls.of(table)
        return compact if np.array_equal(compact.table(), table) else None

    def table(self) -> np.ndarray:
        """Return float32[rows, width]."""
        return self.steps * self.scales


def is_large(table: np.ndarray) -> bool:
    """Tell whether an array is a table that is worth rounding."""
    return table.ndim == 2 and table.size >= _FEWEST_ENTRIES


def compact_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return named arrays for an archive, with those that were rounded in their compact form."""
    stored = dict(arrays)
    for name, table in arrays.items():
        if compact := Compact.if_exact(table):
            stored[name], stored[name + SCALES] = compact
    return stored


def expand_arrays(stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Undo `compact_arrays`."""
    return {
        name: Compact(array, stored[name + SCALES]).table() if name + SCALES in stored else array
        for name, array in stored.items()
        if not name.endswith(SCALES)
    }
