"""Put the values of a column in order, as numbers or as dates."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
from dateutil import parser

from textclf.errors import DataError

_DAY_AND_MONTH = re.compile(r"(\d\d?)([-./])(\d\d?)\2\d{2,4}\b")


def sort_keys(values: Sequence[str], column: str) -> np.ndarray:
    """Return one float for each value."""
    with suppress(ValueError):
        numbers = np.array([float(value) for value in values])
        if np.isfinite(numbers).all():
            return numbers
    day_first = _is_day_first(values, column)
    return np.array([_moment(value, day_first, column) for value in values])


def _is_day_first(values: Sequence[str], column: str) -> bool:
    matches = [match for value in values if (match := _DAY_AND_MONTH.match(value))]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in matches)
    month_first = any(int(match[3]) > 12 for match in matches)
    if matches and day_first == month_first:
        raise DataError(
            f"split.column={column}: dates such as {matches[0][0]} could have the day or the month "
            "first. Write them as 2024-01-31, or sort the file and leave split.column out."
        )
    return day_first


def _moment(value: str, day_first: bool, column: str) -> float:
    try:
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            swap = day_first and bool(_DAY_AND_MONTH.match(value))
            moment = parser.parse(value, dayfirst=swap, default=datetime(2000, 1, 1))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        raise DataError(
            f"split.column={column}: {value[:40]!r} is neither a number nor a date. "
            "Mend it, or sort the file and leave split.column out."
        ) from None
