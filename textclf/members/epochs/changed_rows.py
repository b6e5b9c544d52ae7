"""Store a large table by the rows in which it differs from one that can be had again.

A small corpus uses few of a pretrained vocabulary's tokens. All other rows of the embedding are
still the pretrained ones, and those of its moments are still zeros.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

_ROWS = "/rows"  # after a table's name: the numbers of the rows that are stored
_MOST_CHANGED = 0.5  # of the rows, past which the whole table is stored
Bases = Mapping[str, np.ndarray]  # by the tables' names


def without_unchanged(arrays: Mapping[str, Any], bases: Bases) -> dict[str, Any]:
    """Return the arrays to store."""
    stored = dict(arrays)
    for name in (name for name in arrays if name in bases):
        table = np.asarray(arrays[name])
        rows = np.flatnonzero((table != bases[name]).any(axis=1))
        if len(rows) < _MOST_CHANGED * len(table):
            stored |= {name: table[rows], name + _ROWS: rows}
    return stored


def with_unchanged(stored: Mapping[str, np.ndarray], bases: Bases) -> dict[str, np.ndarray]:
    """Undo `without_unchanged`."""
    arrays = dict(stored)
    for name in (name for name in bases if name + _ROWS in stored):
        arrays[name] = bases[name].astype(stored[name].dtype)
        arrays[name][arrays.pop(name + _ROWS)] = stored[name]
    return arrays
