"""Long tables, in which a document has one row for each of its labels."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from textclf.corpus.documents import Document, Documents
from textclf.corpus.limits import Unreadable
from textclf.corpus.tools.base import Task
from textclf.corpus.tools.votes import Answer, vote
from textclf.text.columns import Strings
from textclf.text.identity import document_keys
from textclf.text.texts import Texts

# Without ids, a table is long if this share of its rows, and this many, repeat a text with
# another label.
_LONG_SHARE, _LONG_ROWS = 0.1, 3
_ROWS_AT_ONCE, _LONG_TEXT = 512, 100_000
_ENOUGH_REPEATS = 3  # to show the detection of separators that a cell recurs


@dataclass
class Merges:
    """Which rows are one document. Rows are known by `Row.number`."""

    labels: dict[int, tuple[str, ...]] = field(default_factory=dict)  # all, by the first row
    later_rows: set[int] = field(default_factory=set)
    # No label has enough votes, or some were denied and nobody was asked about the others.
    unsettled_rows: set[int] = field(default_factory=set)
    disputed_rows: set[int] = field(default_factory=set)  # on which the annotators disagree


class _Statement(NamedTuple):
    """What a row says of its document."""

    cells: int  # its label cells' place in `RowIndex.distinct_cells`
    is_denied: bool
    is_about_one_label: bool


class RowIndex:
    """A first pass over a file with a row for each label or annotator. It keeps 32 bytes a row."""

    def __init__(self) -> None:
        self.distinct_cells: list[list[Any]] = []  # each value of the label columns, once
        self._cells: dict[str, int] = {}  # a value's place in that list
        self._codes: dict[tuple[_Statement, str], int] = {}  # of each statement by each annotator
        self._blocks: list[np.ndarray] = []  # of what `_rows` returns
        self._waiting: list[tuple[int, Document, int]] = []

    def code_of(self, label_cells: list[Any], task: Task) -> int:
        """Number what a row says."""
        place = self._cells.setdefault(repr(label_cells), len(self.distinct_cells))
        if place == len(self.distinct_cells):
            self.distinct_cells.append(label_cells)
        said = _Statement(place, task.is_denied, task.is_about_one_label), task.annotator
        return self._codes.setdefault(said, len(self._codes))

    def add(self, numbers: np.ndarray, ids: Strings, texts: Texts, codes: np.ndarray) -> None:
        """Take note of the next rows."""
        self._flush()
        keys = document_keys(texts).view(np.int64)
        with_ids = keys ^ np.fromiter(map(hash, ids), np.int64, len(ids))
        self._blocks.append(np.stack([numbers, keys, with_ids, codes]))

    def add_row(self, number: int, document: Document, code: int) -> None:
        """Take note of the next row."""
        self._waiting.append((number, document, code))
        if len(self._waiting) == _ROWS_AT_ONCE or len(document.text) > _LONG_TEXT:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            (numbers, rows, codes), self._waiting = zip(*self._waiting, strict=True), []
            documents = Documents.of(rows)
            self.add(np.array(numbers), documents.ids, documents.texts, np.array(codes))

    @cached_property
    def _rows(self) -> np.ndarray:
        """int64[4, rows]: each one's number, its key, its key with its id, and its code."""
        self._flush()
        return np.hstack([np.empty((4, 0), np.int64), *self._blocks])

    @cached_property
    def _row_cells(self) -> np.ndarray:
        return np.array([statement.cells for statement, _ in self._codes], int)[self._rows[-1]]

    def representative_cells(self) -> list[list[Any]]:
        """Return every value of the label columns, with those that recur listed a few times."""
        counts = np.bincount(self._row_cells, minlength=len(self.distinct_cells))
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
        (numbers, *_, codes), said = self._rows, list(self._codes)
        is_later = first_rows != np.arange(len(first_rows))
        merges.later_rows.update(numbers[is_later].tolist())
        is_denied = np.array([statement.is_denied for statement, _ in said], bool)[codes]
        # For each document, its statements by annotator.
        rows: dict[int, dict[str, list[_Statement]]] = defaultdict(lambda: defaultdict(list))
        for row in np.flatnonzero(np.isin(first_rows, first_rows[is_later]) | is_denied).tolist():
            statement, annotator = said[codes[row]]
            rows[int(numbers[first_rows[row]])][annotator].append(statement)
        all_labels = {name for names in labels_by_code for name in names}
        for number, by_annotator in rows.items():
            answers = [_answer(own, labels_by_code) for own in by_annotator.values()]
            labels, is_disputed, is_open = vote(answers)
            merges.labels[number] = labels
            judged = set().union(*(all_labels if a.is_complete else a.applies for a in answers))
            if is_open or (not labels and judged != all_labels):
                merges.unsettled_rows.add(number)
            if is_disputed:
                merges.disputed_rows.add(number)
        return merges

    def _first_rows(self, has_ids: bool, is_asked: bool) -> np.ndarray | None:
        """Return int64[rows], the first row of each row's document, or None to merge nothing."""
        (_, keys, with_ids, _), codes = self._rows, self._row_cells
        if has_ids:
            by_id = _first_occurrences(with_ids)
            is_by_person = any(annotator for _, annotator in self._codes)
            are_whole = not any(statement.is_about_one_label for statement, _ in self._codes)
            if (codes != codes[by_id]).any() or (is_by_person and are_whole):
                return by_id
        by_text = _first_occurrences(keys)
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


def _answer(statements: list[_Statement], labels: list[tuple[str, ...]]) -> Answer:
    """Join one person's rows about a document. Of two about one label, the later stands."""
    applies = {name: not own.is_denied for own in statements for name in labels[own.cells]}
    return Answer(applies, not all(own.is_about_one_label for own in statements))


def _first_occurrences(keys: np.ndarray) -> np.ndarray:
    """Return, for each row, the first row with the same key."""
    _, first_of_group, groups = np.unique(keys, return_index=True, return_inverse=True)
    return first_of_group[groups]
