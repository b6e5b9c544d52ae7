"""The documents by the column of `audit.by`: a slice for each month, or for each other value."""

from collections import Counter
from datetime import date
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from textclf.auditing.shares import Estimate, ScoreSums, Z
from textclf.corpus.cells import says_nothing
from textclf.corpus.column_kinds import Column, without_time
from textclf.errors import DataError
from textclf.text.columns import Coded

BLANK = "(blank)"
_MOST_SLICES, _MOST_VALUES = 240, 40_000  # Values may be days, of which months are made.
_LEAST_DATES = 0.9  # of the filled cells, for a column to be of dates
_TIMESTAMP_DIGITS, _DATE_DIGITS = 10, 8  # Shorter numbers are more often codes.
_FALSE_ALARMS = 0.05  # the chance that any change is named where nothing has changed


def slice_names(cells: Coded[str]) -> Coded[str]:
    """Return cells without their time of day, so that the distinct ones are few."""

    def name(cell: str) -> str:
        is_timestamp = cell.isdecimal() and len(cell) >= _TIMESTAMP_DIGITS
        if is_timestamp and (day := Column("", "date").value(cell)):
            return date.fromordinal(int(day)).isoformat()
        return BLANK if says_nothing(cell) else without_time(cell)

    return cells.map(name)


class Slices(NamedTuple):
    """Months in their order, or other values in that of the alphabet."""

    sums: dict[str, ScoreSums]
    months: list[str]  # those of the names that are months


class SliceSums:
    """Adds up scores by the `slice_names`."""

    def __init__(self, labels: int) -> None:
        self._numbers: dict[str, int] = {}
        self._documents: Counter[str] = Counter()
        self._sums = sparse.csr_array((0, 3 * labels))

    def add(self, names: Coded[str], sums: sparse.csr_array) -> None:
        """Take in the sums for each of the values of some documents' names."""
        self._documents.update(names.counts())
        were_few = len(self._numbers) <= _MOST_SLICES
        rows = np.array([self._numbers.setdefault(n, len(self._numbers)) for n in names.values])
        have_become_many = were_few and len(self._numbers) > _MOST_SLICES
        if len(self._numbers) > _MOST_VALUES or (
            have_become_many and not _readings(self._documents)
        ):
            raise _too_many()
        shape, entries = (len(self._numbers), sums.shape[1]), sums.tocoo()
        self._sums.resize(shape)
        self._sums += sparse.csr_array((entries.data, (rows[entries.row], entries.col)), shape)

    @property
    def total(self) -> ScoreSums:
        """The sums over all documents."""
        return self._of(list(self._numbers))

    def slices(self) -> Slices:
        """Take dates by month, and anything else as it is."""
        months = _months(self._documents)
        members: dict[str, list[str]] = {month: [] for month in sorted({*months.values()})}
        for name in sorted(
            self._documents,
            key=lambda name: (
                name == BLANK,
                name.zfill(_DATE_DIGITS) if name.isdecimal() else name.casefold(),
            ),
        ):
            members.setdefault(months.get(name, name), []).append(name)
        if len(members) > _MOST_SLICES:
            raise _too_many()
        sums = {name: self._of(own) for name, own in members.items()}
        return Slices(sums, sorted({*months.values()}))

    def _of(self, names: list[str]) -> ScoreSums:
        sums = self._sums[[self._numbers[name] for name in names]].sum(axis=0)
        return ScoreSums(sum(self._documents[name] for name in names), *np.split(sums, 3))


def _too_many() -> DataError:
    return DataError(
        f"The column of audit.by has over {_MOST_SLICES} values or months. Name a column of dates, "
        "or one with fewer groups."
    )


def _readings(cells: Counter[str]) -> list[dict[str, str]]:
    """Return the month of each cell, with the day or the month first, whichever reads most cells.

    There is no reading unless nearly all cells are dates, and there are two if both read as many.
    """
    readings = [_read_months(cells, has_day_first) for has_day_first in (False, True)]
    counts = [sum(cells[cell] for cell in own) for own in readings]
    least = max(*counts, _LEAST_DATES * (cells.total() - cells[BLANK]), 1)
    return [own for own, count in zip(readings, counts, strict=True) if count >= least]


def _months(cells: Counter[str]) -> dict[str, str]:
    """Return the month of each cell that is a date, if the column is of dates."""
    readings = _readings(cells) or [{}]
    if readings[0] != readings[-1]:
        cell = next(cell for cell, month in readings[0].items() if month != readings[1].get(cell))
        raise DataError(
            f"The dates of audit.by, such as {cell}, could have the day first or the month first. "
            "Write them like 2024-01-31."
        )
    return readings[0]


def _read_months(cells: Counter[str], has_day_first: bool) -> dict[str, str]:
    column = Column("", "date", has_day_first=has_day_first)
    days = {c: column.value(c) for c in cells if not c.isdecimal() or len(c) >= _DATE_DIGITS}
    return {cell: date.fromordinal(int(day)).isoformat()[:7] for cell, day in days.items() if day}


def least_standard_errors(comparisons: int) -> float:
    """Return how far apart two figures must be, for chance to do that in none of so many pairs."""
    return float(-ndtri(_FALSE_ALARMS / 2 / max(comparisons, 1)))


def differs(
    ours: tuple[ScoreSums, Estimate], theirs: tuple[ScoreSums, Estimate], comparisons: int
) -> np.ndarray:
    """Return bool[labels]: those whose shares in two sets of documents differ beyond chance.

    The mean scores must differ, which needs no trust in the model. But a label's score also moves
    with other labels, so its estimates must differ too, and the same way.
    """
    (first, first_shares), (second, second_shares) = ours, theirs
    count, noise = first.documents + second.documents, 1 / first.documents + 1 / second.documents
    mean = (first.scores + second.scores) / count
    variances = ((first.squares + second.squares) / count - mean**2).clip(0) * noise + noise**2
    gap = first.means - second.means
    share = (first_shares.estimate + second_shares.estimate) / 2
    share_gap = (first_shares.estimate - second_shares.estimate) * np.sign(gap)
    return (abs(gap) > least_standard_errors(comparisons) * np.sqrt(variances)) & (
        share_gap > Z * np.sqrt(share * (1 - share) * noise)
    )
