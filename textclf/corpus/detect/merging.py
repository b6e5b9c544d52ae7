"""Long tables, in which a document has one row for each of its labels."""

from array import array
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from textclf.corpus.document import text_key
from textclf.corpus.limits import Unreadable

# Without ids, a table is long if this share of its rows, and this many, repeat a text with
# another label.
_LONG_SHARE, _LONG_ROWS = 0.1, 3
_ENOUGH_REPEATS = 3  # to show the detection of separators that a cell recurs


@dataclass
class Merges:
    """Which rows are one document. Rows are known by `Row.number`."""

    labels: dict[int, tuple[str, ...]] = field(default_factory=dict)  # all, by the first row
    later_rows: set[int] = field(default_factory=set)
    # Some labels were denied, and nobody was asked about the others.
    unsettled_rows: set[int] = field(default_factory=set)


class RowIndex:
    """A first pass over a file that seems to have one label a row. It keeps 29 bytes a row."""

    def __init__(self) -> None:
        self.distinct_cells: list[list[Any]] = []  # each value of the label columns, once
        self._codes: dict[str, int] = {}  # a value's place in that list
        self._row_codes = array("i")
        self._row_numbers = array("q")
        self._text_keys = array("Q")
        self._id_and_text_keys = array("q")
        self._is_denied = bytearray()

    def add(
        self, number: int, id_: str, text: str, label_cells: list[Any], is_denied: bool
    ) -> None:
        """Take note of the next row. `is_denied` says that its label does not apply."""
        self._text_keys.append(text_key(text))
        self._id_and_text_keys.append(hash((id_, self._text_keys[-1])))
        code = self._codes.setdefault(repr(label_cells), len(self.distinct_cells))
        if code == len(self.distinct_cells):
            self.distinct_cells.append(label_cells)
        self._row_codes.append(code)
        self._row_numbers.append(number)
        self._is_denied.append(is_denied)

    def representative_cells(self) -> list[list[Any]]:
        """Return every value of the label columns, with those that recur listed a few times."""
        counts = np.bincount(self._row_codes, minlength=len(self.distinct_cells))
        rows = []
        for cells, count in zip(self.distinct_cells, counts, strict=True):
            rows.extend([cells] * min(count, _ENOUGH_REPEATS))
        return rows

    def merges(
        self, read_labels: Callable[[list[Any]], tuple[str, ...]], has_ids: bool, is_asked: bool
    ) -> Merges:
        """Decide which rows to merge. With `is_asked`, all that have one text are."""
        merges = Merges()
        first_rows = self._first_rows(has_ids, is_asked)
        if first_rows is None:
            return merges
        labels_by_code = [read_labels(cells) for cells in self.distinct_cells]
        is_later = first_rows != np.arange(len(first_rows))
        merges.later_rows.update(np.array(self._row_numbers)[is_later].tolist())
        is_involved = np.isin(first_rows, first_rows[is_later]) | np.array(self._is_denied, bool)
        answers: defaultdict[int, dict[str, bool]] = defaultdict(dict)  # A later one stands.
        for row in np.flatnonzero(is_involved).tolist():
            names = labels_by_code[self._row_codes[row]]
            answers[self._row_numbers[first_rows[row]]] |= dict.fromkeys(
                names, not self._is_denied[row]
            )
        all_labels = {name for names in labels_by_code for name in names}
        for number, applies in answers.items():
            merges.labels[number] = tuple(name for name in applies if applies[name])
            if applies and not merges.labels[number] and applies.keys() != all_labels:
                merges.unsettled_rows.add(number)
        return merges

    def _first_rows(self, has_ids: bool, is_asked: bool) -> np.ndarray | None:
        """Return int64[rows], the first row of each row's document, or None to merge nothing."""
        codes = np.array(self._row_codes, np.int64)
        if has_ids:
            by_id = _first_occurrences(self._id_and_text_keys)
            if (codes != codes[by_id]).any():
                return by_id
        by_text = _first_occurrences(self._text_keys)
        if is_asked:
            return by_text
        relabelled = np.count_nonzero(codes != codes[by_text])
        if relabelled < max(_LONG_SHARE * len(codes), _LONG_ROWS):
            return None
        if has_ids:
            raise Unreadable(
                "many texts come again under another id with another label. Type "
                "data.merge_rows=true if such rows are one document, or data.merge_rows=false."
            )
        return by_text


def _first_occurrences(keys: array) -> np.ndarray:
    """Return, for each row, the first row with the same key."""
    _, first_of_group, groups = np.unique(keys, return_index=True, return_inverse=True)
    return first_of_group[groups]
