"""Put the values of a column in order, as numbers or as dates."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
from dateutil import parser

from textclf.errors import DataError

# A date such as 03/04/2024, in which either number could be the month.
_DAY_AND_MONTH = re.compile(
    r"(?P<first>\d\d?)(?P<separator>[-./])(?P<second>\d\d?)(?P=separator)\d{2,4}\b"
)
_MONTHS = 12
_DEFAULT_DATE = datetime(2000, 1, 1)  # supplies what a value leaves out, such as its year
_CHARACTERS_QUOTED = 40


def sort_keys(values: Sequence[str], column: str) -> np.ndarray:
    """Read values as numbers if they all are, and else as dates. Returns float64[values].

    column: the column's name, for error messages
    """
    with suppress(ValueError):
        numbers = np.array([float(value) for value in values])
        if np.isfinite(numbers).all():
            return numbers
    day_first = _is_day_first(values, column)
    return np.array([_timestamp(value, day_first, column) for value in values])


def _is_day_first(values: Sequence[str], column: str) -> bool:
    """Tell from all the dates whether the day comes before the month. With dots, it does."""
    dates = [match for value in values if (match := _DAY_AND_MONTH.match(value))]
    day_first = any(int(date["first"]) > _MONTHS or date["separator"] == "." for date in dates)
    month_first = any(int(date["second"]) > _MONTHS for date in dates)
    if dates and day_first == month_first:
        raise DataError(
            f"split.column={column}: dates such as {dates[0][0]} could have the day or the month "
            "first. Write them as 2024-01-31, or sort the file and leave split.column out."
        )
    return day_first


def _timestamp(value: str, day_first: bool, column: str) -> float:
    """Return a date's seconds since 1970. One without a time zone is taken to be in UTC."""
    try:
        moment = _parse_date(value, day_first)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        raise DataError(
            f"split.column={column}: {value[:_CHARACTERS_QUOTED]!r} is neither a number nor a "
            "date. Mend it, or sort the file and leave split.column out."
        ) from None


def _parse_date(value: str, day_first: bool) -> datetime:
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        starts_with_day = day_first and bool(_DAY_AND_MONTH.match(value))
        return parser.parse(value, dayfirst=starts_with_day, default=_DEFAULT_DATE)
