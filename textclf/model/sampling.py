"""Keep some rows of a stream of any length, in bounded memory."""

from typing import Any, Generic, TypeVar

import numpy as np

Rows = TypeVar("Rows", bound=Any)  # any column, or record of columns, that has `concat`


class LowestLots(Generic[Rows]):
    """The `size` rows with the lowest lots. If those are random, the rows are a random sample."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.bar = np.inf  # A row whose lot is not below this would not be kept.
        self._lots: list[np.ndarray] = []
        self._rows: list[Rows] = []

    def add(self, lots: np.ndarray, rows: Rows) -> None:
        """Take in some rows."""
        if len(low := np.flatnonzero(lots < self.bar)):
            self._lots.append(lots[low])
            self._rows.append(rows if len(low) == len(lots) else rows[low])
        if sum(map(len, self._lots)) > 2 * self.size:
            self.bar = self.kept()[0][-1]

    def kept(self) -> tuple[np.ndarray, Rows]:
        """Return the lots and the rows, from the lowest lot up. Some must have been added."""
        lots, rows = np.concatenate(self._lots), self._rows[0].concat(self._rows)
        lowest = np.argsort(lots, kind="stable")[: self.size]
        self._lots, self._rows = [lots[lowest]], [rows[lowest]]
        return self._lots[0], self._rows[0]
