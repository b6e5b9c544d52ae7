"""How the cells of a feature column are read: as categories, lists, numbers or dates."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Literal, NamedTuple, Self

import numpy as np

from textclf.corpus.cells import says_nothing
from textclf.text.folding import fold

_BETWEEN_ITEMS = re.compile(r"[|;,\n]")
_NUMBER = re.compile(r"[$€£¥]?\s*(?P<digits>[-+]?[.,]?\d[\d.,\s'’]*(e[-+]?\d+)?)[$€£¥%]?")
_DECIMAL_COMMA = re.compile(r",(\d\d?|\d{4,})$|^-?0,|\.\d{3},")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d\d\d?)*[{mark}]\d{{3}}") for mark in ".,"
}
_CODES = re.compile(r"\d+(, ?\d+)+")
_TIME = re.compile(r"(,? +|T| at )\d\d?:\d\d.*")
_YEAR_LAST = re.compile(r"(?P<first>\d\d?)(?P<mark>[-./]) ?(?P<second>\d\d?)(?P=mark) ?\d{2,4}\.?")
_YEAR_FIRST = re.compile(r"\d{4}[-./]\d\d?([-./]\d\d?)?")
_MONTH_NAME = re.compile(
    r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.IGNORECASE
)
_LONGEST_DATE, _MONTHS = 40, 12
_NO_DATE = datetime(4, 1, 1)  # fills in what a date leaves out
# How programs write a date as a number: by its count of digits, its start and its units in a day.
_UNIX, _EXCEL = date(1970, 1, 1).toordinal(), date(1899, 12, 30).toordinal()
_COUNTED_DATES = {5: (_EXCEL, 1)} | {
    digits + 3 * power: (_UNIX, 86_400 * 1000**power) for power in range(4) for digits in (9, 10)
}
_LEAST_SHARE = 0.9  # of the filled cells, for a column to be of numbers or of dates
_CODES_ALONE, _REPEATED_CODES = 0.75, 0.02  # the least and the most share, in lists of codes
_RANGES = 16  # into which numbers and dates are divided, and then into half as many, and so on
_BOUND_DIGITS = 6  # A bound is one of the cells, and must not give a longer number away.

Kind = Literal["category", "number", "date"]


class Column(NamedTuple):
    """How the cells of one column are read."""

    name: str
    kind: Kind = "category"
    has_decimal_comma: bool = False
    # In dates such as 03/04/2024. It is None if training had none, and then they cannot be read.
    has_day_first: bool | None = False
    bounds: tuple[float, ...] = ()  # between its ranges
    has_words: bool = True  # Among its numbers or dates, training had some such as `unknown`.

    @classmethod
    def of(cls, name: str, cells: Mapping[str, int]) -> Self:
        """Tell a column's kind from its training cells, each with its count."""
        filled = Counter({cell: count for cell, count in cells.items() if not says_nothing(cell)})
        has_comma = any(map(_DECIMAL_COMMA.search, filled)) or any(
            cell.count(".") > 1 and _GROUPED["."].fullmatch(cell) for cell in filled
        )
        plain = cls(name, "category", has_comma, _has_day_first(filled))
        kinds: list[Kind] = [] if _are_lists_of_codes(filled) else ["number", "date"]
        for column in (plain._replace(kind=kind) for kind in kinds):
            values = {cell: value for cell in filled if (value := column.value(cell)) is not None}
            counts = [filled[cell] for cell in values]
            if values and sum(counts) >= _LEAST_SHARE * filled.total():
                shares = np.arange(1, _RANGES) / _RANGES
                bounds = np.quantile(np.repeat([*values.values()], counts), shares, method="higher")
                rounded = tuple(float(f"{bound:.{_BOUND_DIGITS}g}") for bound in bounds)
                return column._replace(bounds=rounded, has_words=len(values) < len(filled))
        return plain

    @property
    def reading(self) -> str:
        """What its cells are read as, in words."""
        if self.kind == "number":
            return f"numbers with a decimal {'comma' if self.has_decimal_comma else 'point'}"
        if self.kind == "date" and self.has_day_first is not None:
            return f"dates, with the {'day' if self.has_day_first else 'month'} first in 03/04/2024"
        return "dates" if self.kind == "date" else "categories, or lists of them"

    @property
    def example(self) -> str:
        """A cell that it can read, unless it is of categories."""
        return {"date": "2024-01-31", "number": "1234.5", "category": ""}[self.kind]

    def fits(self, cell: str) -> bool:
        """Tell whether a cell can be read as the training cells were, or says nothing."""
        if self.kind == "category" or says_nothing(cell) or self.value(cell) is not None:
            return True
        return self.has_words and not any(map(str.isdigit, cell))

    def value(self, cell: str) -> float | None:
        """Read a number, or a date as its day's number. Return None for anything else."""
        if self.kind == "number":
            return _number(cell, self.has_decimal_comma)
        if self.kind == "date" and len(cell) < 2 * _LONGEST_DATE:
            return _day(without_time(cell), self.has_day_first)
        return None

    def terms(self, cell: str) -> Iterator[str]:
        """Name what a cell says. A number is also in some ranges, so near ones are alike."""
        if (value := self.value(cell)) is None:
            yield from (f"={item}" for item in items_of(fold(cell)))
            return
        place = bisect_right(self.bounds, value)
        yield from (f"/{width}:{place // width}" for width in (1, 2, 4, 8))
        if self.kind == "date":
            day = date.fromordinal(int(value))
            yield from (f"y{day.year}", f"m{day.month}", f"w{day.weekday()}")
        else:
            yield f"={value}"


def items_of(cell: str) -> list[str]:
    """Return the one or more categories in a cell."""
    return list(filter(None, (item.strip(" []'\"") for item in _BETWEEN_ITEMS.split(cell))))


def without_time(cell: str) -> str:
    """Cut the time of day off a date."""
    return _TIME.sub("", cell)


def _are_lists_of_codes(cells: Counter[str]) -> bool:
    """Tell `3,8` from a decimal: its pieces also stand alone, and are never the same."""
    lists = [cell for cell in cells if _CODES.fullmatch(cell) and not _GROUPED[","].fullmatch(cell)]
    if not lists:
        return False
    pieces = [cell.replace(" ", "").split(",") for cell in lists]
    if sum(len(own) > 2 for own in pieces) > _REPEATED_CODES * len(lists):
        return True
    firsts, lasts = ({own[place] for own in pieces} for place in (0, -1))
    stock = firsts | lasts
    return (
        len(lasts) > 2  # Halves are decimals.
        and len(stock & cells.keys()) >= _CODES_ALONE * len(stock)
        and sum(own[0] == own[1] for own in pieces) <= _REPEATED_CODES * len(lists)
    )


def _number(cell: str, has_decimal_comma: bool) -> float | None:
    """Read a number by its own marks, and as the column has it where those leave a doubt."""
    if not (number := _NUMBER.fullmatch(cell.lower().replace("\N{MINUS SIGN}", "-"))):
        return None
    digits = re.sub(r"[\s'’]", "", number["digits"])
    if digits.count(".") + digits.count(",") > 1:  # Of two kinds of mark, the last is the decimal.
        point = max(".,", key=digits.rfind)
        point = point if digits.count(point) == 1 else ".,".replace(point, "")
    elif _GROUPED["."].fullmatch(digits) or _GROUPED[","].fullmatch(digits):
        point = "," if has_decimal_comma else "."
    else:
        point = "," if "," in digits else "."
    whole, _, fraction = digits.partition(point)
    group = ".,".replace(point, "")
    if group in whole and not _GROUPED[group].fullmatch(whole):
        return None
    with suppress(ValueError):
        spelt = whole.replace(group, "") + f".{fraction}" * bool(fraction)
        return min(max(float(spelt), -1e300), 1e300)
    return None


def _has_day_first(cells: Counter[str]) -> bool | None:
    """Tell the order in dates such as 03/04/2024 from all of them, or None if there are none."""
    found = (_YEAR_LAST.fullmatch(without_time(cell[:_LONGEST_DATE])) for cell in cells)
    dates = [own for own in found if own and own["mark"] != "."]
    if not dates:
        return None
    firsts, seconds = (sum(int(own[n]) > _MONTHS for own in dates) for n in ("first", "second"))
    return firsts > seconds


@lru_cache(2**15)
def _day(text: str, has_day_first: bool | None) -> float | None:
    """Read a date that has no time. Each distinct one is read once."""
    with suppress(ValueError, OverflowError):
        if text.isdecimal() and len(text) in _COUNTED_DATES:
            start, units = _COUNTED_DATES[len(text)]
            return float(start + int(text) // units)
        if own := _YEAR_LAST.fullmatch(text):
            first, second = int(own["first"]), int(own["second"])
            is_day_first = own["mark"] == "." or has_day_first
            if is_day_first is None and (max(first, second) > _MONTHS or first == second):
                is_day_first = first > _MONTHS
            if is_day_first is None or (second if is_day_first else first) > _MONTHS:
                return None
            return _parsed(text.replace(" ", "").rstrip("."), is_day_first)
        is_compact = text.isdecimal() and len(text) == len("20240131")
        if is_compact or _YEAR_FIRST.fullmatch(text) or _MONTH_NAME.search(text):
            return _parsed(text, is_day_first=False)
    return None


def _parsed(text: str, is_day_first: bool) -> float | None:
    from dateutil import parser  # slow to import

    day = parser.parse(text, default=_NO_DATE, ignoretz=True, dayfirst=is_day_first)
    return None if day.year == _NO_DATE.year else float(day.toordinal())
