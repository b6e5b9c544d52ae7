"""Read scikit-learn's `y`: one class or a list of labels for each text, or a 0/1 matrix."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from textclf.errors import ArgumentError


class Targets(NamedTuple):
    """The labels of some texts."""

    classes: np.ndarray  # as the caller knows them: its own objects, or column numbers
    names: list[str]  # of the classes in the model
    rows: list[list[str]]  # each text's names
    is_matrix: bool
    is_single: bool = False  # One class for each text, and not in a list.


class LabelLists(list[list[Any]]):
    """Each text's labels. NumPy sees one item a text, so scikit-learn can join several of these."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.fromiter(self, object, len(self))


def read_targets(y: Any) -> Targets:
    """Tell the three forms apart, and refuse any other."""
    if sparse.issparse(y):
        return _from_matrix(y, range(y.shape[1]))
    if len(getattr(y, "shape", ())) == 2:
        cells = np.asarray(y)
        if cells.dtype.kind in "OUS" and all(isinstance(cell, str) for cell in cells.flat):
            return read_targets(cells.tolist())
        return _from_matrix(cells, getattr(y, "columns", range(cells.shape[1])))
    if y is None:
        raise ArgumentError("TextClassifier requires y to be passed, but the target y is None.")
    items = list(y if isinstance(y, Iterable) else np.asarray(y))
    if items and not any(map(_is_list, items)):
        return _from_classes(items)
    rows = _as_lists(items)
    labels = {label for row in rows for label in row}
    if labels <= {0, 1} and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1:
        return _from_matrix(np.asarray(rows), range(len(rows[0])))
    classes = sorted(labels, key=lambda label: (isinstance(label, str), label))
    named_rows = [list(dict.fromkeys(map(str, row))) for row in rows]
    return Targets(np.array(classes, object), list(map(str, classes)), named_rows, False)


def _is_list(row: Any) -> bool:
    return isinstance(row, Iterable) and not isinstance(row, str | bytes)


def _as_lists(y: Iterable[Any]) -> list[list[Any]]:
    rows = []
    for number, row in enumerate(y):
        if not _is_list(row):
            raise ArgumentError(
                f"y[{number}] is {row!r:.40}, not a list of labels as others are. Pass a list for "
                "every text, or one class for every text."
            )
        rows.append(list(row))
    return rows


def _from_classes(items: list[Any]) -> Targets:
    for number, item in enumerate(items):
        is_whole = isinstance(item, Real | np.bool_) and float(item).is_integer()
        if not (is_whole or isinstance(item, str)) or isinstance(item, str) != isinstance(
            items[0], str
        ):
            raise ArgumentError(
                f"y[{number}] is {item!r:.40}. Classes must be all strings or all whole numbers, "
                "and neither missing nor continuous. Leave the rows without one out."
            )
    classes, places = np.unique(items, return_inverse=True)
    names = list(map(str, classes.tolist()))
    return Targets(classes, names, [[names[place]] for place in places], False, is_single=True)


def _from_matrix(cells: Any, columns: Iterable[object]) -> Targets:
    matrix = sparse.csr_array(cells.astype(np.float32))
    matrix.eliminate_zeros()
    if (matrix.data != 1).any():
        raise ArgumentError("y is a matrix with values other than 0 and 1. Pass lists of labels.")
    names = list(map(str, columns))
    rows = [[names[n] for n in row] for row in np.split(matrix.indices, matrix.indptr[1:-1])]
    return Targets(np.arange(len(names)), names, rows, True)
