"""Read scikit-learn's `y`: a list of labels for each text, or a 0/1 matrix."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from textclf.errors import DataError


class Targets(NamedTuple):
    """The labels of some texts."""

    classes: np.ndarray  # as the caller knows them: its own objects, or column numbers
    names: list[str]  # of the classes in the model
    rows: list[list[str]]  # each text's names
    is_matrix: bool


class LabelLists(list[list[Any]]):
    """Each text's labels. NumPy sees one item a text, so scikit-learn can join several of these."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.fromiter(self, object, len(self))


def read_targets(y: Any) -> Targets:
    """Tell the two forms apart, and refuse any other."""
    if sparse.issparse(y):
        return _from_matrix(y, range(y.shape[1]))
    if getattr(y, "ndim", 1) == 2:
        cells = np.asarray(y)
        if cells.dtype.kind in "OUS" and all(isinstance(cell, str) for cell in cells.flat):
            return read_targets(cells.tolist())
        return _from_matrix(cells, getattr(y, "columns", range(cells.shape[1])))
    rows = _as_lists([] if y is None else y)
    labels = {label for row in rows for label in row}
    if labels <= {0, 1} and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1:
        return _from_matrix(np.asarray(rows), range(len(rows[0])))
    classes = sorted(labels, key=lambda label: (isinstance(label, str), label))
    named_rows = [list(dict.fromkeys(map(str, row))) for row in rows]
    return Targets(np.array(classes, object), list(map(str, classes)), named_rows, False)


def _as_lists(y: Iterable[Any]) -> list[list[Any]]:
    rows = []
    for number, row in enumerate(y):
        if isinstance(row, str | bytes) or not isinstance(row, Iterable):
            raise DataError(
                f"y[{number}] is {row!r:.40}, not a list of labels. For one label a text, "
                "pass [[label] for label in y]."
            )
        rows.append(list(row))
    return rows


def _from_matrix(cells: Any, columns: Iterable[object]) -> Targets:
    matrix = sparse.csr_array(cells.astype(np.float32))
    matrix.eliminate_zeros()
    if (matrix.data != 1).any():
        raise DataError("y is a matrix with values other than 0 and 1. Pass lists of labels.")
    names = list(map(str, columns))
    rows = [[names[n] for n in row] for row in np.split(matrix.indices, matrix.indptr[1:-1])]
    return Targets(np.arange(len(names)), names, rows, True)
