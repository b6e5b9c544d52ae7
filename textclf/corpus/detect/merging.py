"""Long tables, in which a document has one row for each of its labels."""

import hashlib
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from textclf.corpus.limits import Unreadable

# Without ids, a table is long if this share of its rows, and this many, repeat a text with
# another label.
_LONG_SHARE, _LONG_ROWS = 0.1, 3
_ENOUGH_REPEATS = 3  # to show the detection of separators that a cell recurs
_DIGEST_BYTES = 16


@dataclass
class Merges:
    """Which rows are one document. Rows are known by `Row.number`."""

    labels: dict[int, tuple[str, ...]] = field(default_factory=dict)  # all, by the first row
    later_rows: set[int] = field(default_factory=set)


class RowIndex:
    """A first pass over a file that seems to have one label a row. It keeps 44 bytes a row."""

    def __init__(self) -> None:
        self.distinct_cells: list[list[Any]] = []  # each value of the label columns, once
        self._codes: dict[str, int] = {}  # a value's place in that list
        self._row_codes = array("i")
        self._row_numbers = array("q")
        self._text_digests = bytearray()
        self._id_and_text_digests = bytearray()

    def add(self, number: int, id_: str, text: str, label_cells: list[Any]) -> None:
        """Take note of the next row."""
        text_digest = _digest(text.encode(errors="surrogatepass"))
        self._text_digests += text_digest
        self._id_and_text_digests += _digest(text_digest + ascii(id_).encode())
        code = self._codes.setdefault(repr(label_cells), len(self.distinct_cells))
        if code == len(self.distinct_cells):
            self.distinct_cells.append(label_cells)
        self._row_codes.append(code)
        self._row_numbers.append(number)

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
        """Decide which rows to merge. `is_asked` says that data.merge_rows=true was typed."""
        merges = Merges()
        first_rows = self._first_rows(has_ids, is_asked)
        if first_rows is None:
            return merges
        labels_by_code = [read_labels(cells) for cells in self.distinct_cells]
        labels: dict[int, list[str]] = {}
        for row in np.flatnonzero(first_rows != np.arange(len(first_rows))).tolist():
            first = int(first_rows[row])
            if first not in labels:
                labels[first] = list(labels_by_code[self._row_codes[first]])
            labels[first].extend(labels_by_code[self._row_codes[row]])
            merges.later_rows.add(self._row_numbers[row])
        for first, names in labels.items():
            merges.labels[self._row_numbers[first]] = tuple(dict.fromkeys(names))
        return merges

    def _first_rows(self, has_ids: bool, is_asked: bool) -> np.ndarray | None:
        """Return int64[rows], the first row of each row's document, or None to merge nothing."""
        codes = np.array(self._row_codes, np.int64)
        if has_ids:
            by_id = _first_occurrences(self._id_and_text_digests)
            if (codes != codes[by_id]).any():
                return by_id
        by_text = _first_occurrences(self._text_digests)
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


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:_DIGEST_BYTES]


def _first_occurrences(digests: bytearray) -> np.ndarray:
    """Return, for each row, the first row with the same digest."""
    rows = np.frombuffer(digests, f"V{_DIGEST_BYTES}")
    _, first_of_group, groups = np.unique(rows, return_index=True, return_inverse=True)
    return first_of_group[groups]
