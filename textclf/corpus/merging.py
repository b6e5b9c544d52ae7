"""Long tables, in which a document has one row for each of its labels."""

import hashlib
from array import array
from collections.abc import Callable
from typing import Any

import numpy as np

from textclf.corpus.limits import Unreadable

_CLEARLY_LONG = 0.1  # the share of rows that repeat a text with another label


class Survey:
    """A first pass over a file that seems to have one label a row. It keeps 36 bytes a row."""

    def __init__(self) -> None:
        self._texts = bytearray()
        self._identities = bytearray()
        self._numbers: dict[str, int] = {}
        self._row_cells = array("i")
        self.cells: list[Any] = []  # each distinct value of the label columns

    def add(self, id_: str, text: str, cells: Any) -> None:
        digest = hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]
        self._texts += digest
        self._identities += hashlib.sha256(digest + ascii(id_).encode()).digest()[:16]
        number = self._numbers.setdefault(repr(cells), len(self.cells))
        if number == len(self.cells):
            self.cells.append(cells)
        self._row_cells.append(number)

    def used_cells(self) -> list[Any]:
        """Return the distinct values, with the ones that recur listed up to three times."""
        counts = np.bincount(self._row_cells, minlength=len(self.cells))
        return [cell for cell, n in zip(self.cells, counts, strict=True) for _ in range(min(n, 3))]

    def plan(
        self, read: Callable[[Any], tuple[str, ...]], has_ids: bool, wanted: bool | None
    ) -> dict[int, tuple[str, ...] | None]:
        """Map a document's first row to all its labels, and its later rows to None."""
        cells = np.array(self._row_cells, np.int64)
        by_text, by_id = (_firsts(hashes) for hashes in (self._texts, self._identities))
        rows = np.arange(len(cells))
        if has_ids and (cells != cells[by_id]).any():
            firsts = by_id
        elif wanted:
            firsts = by_text
        elif (cells != cells[by_text]).sum() < max(_CLEARLY_LONG * len(cells), 3):
            return {}
        elif has_ids:
            raise Unreadable(
                "many texts come again under another id with another label. Type "
                "data.merge_rows=true if such rows are one document, or data.merge_rows=false."
            )
        else:
            firsts = by_text
        found: dict[int, dict[str, None]] = {}
        later = np.flatnonzero(firsts != rows).tolist()
        for row in later:
            first = int(firsts[row])
            if first not in found:
                found[first] = dict.fromkeys(read(self.cells[cells[first]]))
            found[first] |= dict.fromkeys(read(self.cells[cells[row]]))
        return {**dict.fromkeys(later), **{row: tuple(labels) for row, labels in found.items()}}


def _firsts(hashes: bytearray) -> np.ndarray:
    """Return, for each row, the first row with the same hash."""
    _, first, group = np.unique(
        np.frombuffer(hashes, "V16"), return_index=True, return_inverse=True
    )
    return first[group]
