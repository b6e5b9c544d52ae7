"""Read scikit-learn's `y`: one class or a list of labels for each text, or a 0/1 matrix."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sized
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from textclf.corpus.cells import as_flag, as_text
from textclf.corpus.detect.notation import detect_notation
from textclf.corpus.detect.structure import find_padding
from textclf.corpus.labels import BadLabels, Notation
from textclf.corpus.limits import Unreadable
from textclf.corpus.relabelling import other_spellings
from textclf.errors import ArgumentError
from textclf.model.inputs import collect, column_names, plain_cells

_LIST_MARKS = {"|", ";", ",", "\n"}  # Any other may well be part of a class's name.


class Targets(NamedTuple):
    """The labels of some texts."""

    classes: np.ndarray  # as the caller knows them: its own objects, or column numbers
    names: list[str]  # of the classes in the model
    rows: list[list[str]]  # each text's names
    is_matrix: bool
    is_single: bool = False  # One class for each text, and not in a list.

    def with_labels(self, labels: Iterable[str]) -> "Targets":
        """Return the targets with a model's further labels, which only have a description."""
        new = sorted({*labels} - {*self.names})
        if self.is_matrix or not new:
            return self
        are_numbers = not any(isinstance(own, str) for own in self.classes.tolist())
        added = [int(name) if are_numbers and name.isdecimal() else name for name in new]
        by_name = dict(zip([*self.names, *new], [*self.classes.tolist(), *added], strict=True))
        names = sorted(by_name, key=lambda name: (isinstance(by_name[name], str), by_name[name]))
        is_uniform = self.is_single and len({type(own) for own in by_name.values()}) == 1
        classes = np.array([by_name[name] for name in names], None if is_uniform else object)
        return self._replace(classes=classes, names=names)


class LabelLists(list[list[Any]]):
    """Each text's labels. NumPy sees one item a text, so scikit-learn can join several of these."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.fromiter(self, object, len(self))


def read_targets(y: Any) -> Targets:
    """Tell the forms apart, and refuse any other. Cells are read as those of a file are."""
    if y is None:
        raise ArgumentError("TextClassifier requires y to be passed, but the target y is None.")
    y = collect(y)
    if sparse.issparse(y):
        return _from_matrix(y, range(y.shape[1]))
    if len(getattr(y, "shape", ())) == 2:
        return _from_table(y)
    items = plain_cells(y if isinstance(y, Iterable) else np.asarray(y))
    if items and all(isinstance(item, str) for item in items) and (lists := _split(items)):
        return _from_lists(lists)
    if items and not any(map(_is_list, items)):
        return _from_classes(items)
    return _from_lists(_as_lists(items))


def are_label_lists(y: Any) -> bool:
    """Tell a `y` with a list or a row of names for each text from a matrix, and from classes."""
    if len(getattr(y, "shape", ())) == 2:
        return not sparse.issparse(y) and np.asarray(y).dtype.kind in "OUS"
    return isinstance(y, Sized) and any(map(_is_list, plain_cells(y)[:1]))


def _from_table(y: Any) -> Targets:
    """Read a column for each label, one column of any form, or columns that hold names."""
    names = column_names(y)
    if not names and np.asarray(y).dtype.kind not in "OUS":
        return _from_matrix(np.asarray(y), range(y.shape[1]))
    columns = [plain_cells(own) for own in ([y[name] for name in names] or np.asarray(y).T)]
    flags = [list(map(as_flag, column)) for column in columns]
    if not any(None in column for column in flags):
        return _from_matrix(np.array(flags).T, names or range(len(columns)))
    if len(columns) == 1 and any(map(_is_list, columns[0])):
        return read_targets(columns[0])
    if all(isinstance(cell, Real) for column in columns for cell in column):
        raise _not_flags()
    return _from_lists(_as_lists(zip(*columns, strict=True)))


def _split(cells: list[str]) -> list[list[Any]] | None:
    """Return each cell's labels if the cells are written as lists, such as `bug|app`."""
    with suppress(Unreadable, BadLabels):  # Where there is any doubt, they are classes.
        notation = detect_notation([[cell] for cell in cells], None, None, threshold=0)
        lists = [list(notation.read(cell)) for cell in cells]
        if set(notation.separators) <= _LIST_MARKS and max(map(len, lists)) > 1:
            return lists
    return None


def _from_lists(rows: list[list[Any]]) -> Targets:
    if len({len(row) for row in rows}) == 1 and len(rows[0]) > 1:
        cells = {cell for row in rows for cell in row}
        if cells <= {0, 1}:
            return _from_matrix(np.asarray(rows), range(len(rows[0])))
    no_labels = {"", *find_padding([list(map(as_text, row)) for row in rows])}
    rows = [[cell for cell in row if as_text(cell) not in no_labels] for row in rows]
    labels = {cell for row in rows for cell in row}
    usual = _usual_spellings(cell for row in rows for cell in row)
    classes = sorted(labels - usual.keys(), key=lambda label: (isinstance(label, str), label))
    named_rows = [list(dict.fromkeys(str(usual.get(cell, cell)) for cell in row)) for row in rows]
    return Targets(np.array(classes, object), list(map(str, classes)), named_rows, False)


def _usual_spellings(labels: Iterable[Any]) -> dict[str, str]:
    """Return the commonest spelling for each name that has a commoner one."""
    counts = Counter(label for label in labels if isinstance(label, str))
    return {name: usual for name, [usual] in other_spellings(counts, ()).items()}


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
        try:
            labels = Notation().read(dict(row)) if isinstance(row, Mapping) else plain_cells(row)
        except BadLabels as error:
            raise ArgumentError(f"In y[{number}], {error.fault}. Pass lists of labels.") from None
        if any(map(_is_list, labels)):
            raise ArgumentError(f"y[{number}] has a list in its list. Pass one list for each text.")
        rows.append(list(labels))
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
        if isinstance(item, str) and not item.strip():
            raise ArgumentError(f"y[{number}] is blank. Leave the rows without a class out.")
    usual = _usual_spellings(items)
    classes, places = np.unique([usual.get(item, item) for item in items], return_inverse=True)
    names = list(map(str, classes.tolist()))
    return Targets(classes, names, [[names[place]] for place in places], False, is_single=True)


def _not_flags() -> ArgumentError:
    return ArgumentError("y is a matrix with values other than 0 and 1. Pass lists of labels.")


def _from_matrix(cells: Any, columns: Iterable[object]) -> Targets:
    matrix = sparse.csr_array(cells.astype(np.float32))
    matrix.eliminate_zeros()
    if (matrix.data != 1).any():
        raise _not_flags()
    names = list(map(str, columns))
    rows = [[names[n] for n in row] for row in np.split(matrix.indices, matrix.indptr[1:-1])]
    return Targets(np.arange(len(names)), names, rows, True)
