"""Long tables, in which a document has one row for each of its labels."""

from array import array
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from textclf.corpus.identity import document_key
from textclf.corpus.limits import Unreadable
from textclf.corpus.tools.base import Task
from textclf.corpus.tools.votes import Answer, vote

# Without ids, a table is long if this share of its rows, and this many, repeat a text with
# another label.
_LONG_SHARE, _LONG_ROWS = 0.1, 3
_ENOUGH_REPEATS = 3  # to show the detection of separators that a cell recurs


@dataclass
class Merges:
    """Which rows are one document. Rows are known by `Row.number`."""

    labels: dict[int, tuple[str, ...]] = field(default_factory=dict)  # all, by the first row
    later_rows: set[int] = field(default_factory=set)
    # No label has enough votes, or some were denied and nobody was asked about the others.
    unsettled_rows: set[int] = field(default_factory=set)
    disputed_rows: set[int] = field(default_factory=set)  # on which the annotators disagree


class RowIndex:
    """A first pass over a file with a row for each label or annotator. It keeps 38 bytes a row."""

    def __init__(self) -> None:
        self.distinct_cells: list[list[Any]] = []  # each value of the label columns, once
        self._codes: dict[str, int] = {}  # a value's place in that list
        self._row_codes = array("i")
        self._row_numbers = array("q")
        self._text_keys = array("Q")
        self._id_and_text_keys = array("q")
        self._is_denied, self._is_about_one_label = bytearray(), bytearray()
        self._annotators = array("q")  # hashes

    def add(self, number: int, id_: str, text: str, label_cells: list[Any], task: Task) -> None:
        """Take note of the next row."""
        self._text_keys.append(document_key(text))
        self._id_and_text_keys.append(hash((id_, self._text_keys[-1])))
        code = self._codes.setdefault(repr(label_cells), len(self.distinct_cells))
        if code == len(self.distinct_cells):
            self.distinct_cells.append(label_cells)
        self._row_codes.append(code)
        self._row_numbers.append(number)
        self._is_denied.append(task.is_denied)
        self._is_about_one_label.append(task.is_about_one_label)
        self._annotators.append(hash(task.annotator))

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
        # For each document, its rows by annotator.
        rows: defaultdict[int, defaultdict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row in np.flatnonzero(is_involved).tolist():
            rows[self._row_numbers[first_rows[row]]][self._annotators[row]].append(row)
        all_labels = {name for names in labels_by_code for name in names}
        for number, by_annotator in rows.items():
            answers = [self._answer(own, labels_by_code) for own in by_annotator.values()]
            labels, is_disputed, is_open = vote(answers)
            merges.labels[number] = labels
            judged = set().union(*(all_labels if a.is_complete else a.applies for a in answers))
            if is_open or (not labels and judged != all_labels):
                merges.unsettled_rows.add(number)
            if is_disputed:
                merges.disputed_rows.add(number)
        return merges

    def _answer(self, rows: list[int], labels_by_code: list[tuple[str, ...]]) -> Answer:
        """Join one person's rows about a document. Of two about one label, the later stands."""
        applies = {
            name: not self._is_denied[row]
            for row in rows
            for name in labels_by_code[self._row_codes[row]]
        }
        return Answer(applies, not all(self._is_about_one_label[row] for row in rows))

    def _first_rows(self, has_ids: bool, is_asked: bool) -> np.ndarray | None:
        """Return int64[rows], the first row of each row's document, or None to merge nothing."""
        codes = np.array(self._row_codes, np.int64)
        if has_ids:
            by_id = _first_occurrences(self._id_and_text_keys)
            if (codes != codes[by_id]).any() or (
                any(self._annotators) and not any(self._is_about_one_label)
            ):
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
