"""A table's further columns as sparse features: categories, lists, numbers and dates."""

import re
import zlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, Self

import numpy as np
import orjson
from scipy import sparse

from textclf.corpus.cells import is_date, says_nothing
from textclf.corpus.document import cells_of, folded
from textclf.errors import DataError

_BETWEEN_ITEMS = re.compile(r"[|;,\n]")
_NUMBER = re.compile(r"[$€£¥]?\s*(?P<digits>[-+]?[.,]?\d[\d.,\s']*(e[-+]?\d+)?)[$€£¥%]?")
_DECIMAL_COMMA = re.compile(r",(\d\d?|\d{4,})$|^-?0,|\.\d{3},")
_DAY_FIRST = re.compile(r"(1[3-9]|[23]\d)[-/]\d\d?[-/]|\d\d?\.")
_LEAST_SHARE = 0.9  # of the filled cells, for a column to be of numbers or of dates
_RANGES = 16  # into which those are divided, and then into half as many, and so on
_FEWEST_USES = 2  # of a value, since one that is as unique as an id teaches nothing
_SCALE = 0.07  # of a weight, beside a text's words, which have a length of 1
_SHARING = 0.75

Kind = Literal["category", "number", "date"]


class Column(NamedTuple):
    """How the cells of one column are read."""

    name: str
    kind: Kind = "category"
    has_decimal_comma: bool = False
    has_day_first: bool = False
    bounds: tuple[float, ...] = ()  # between its ranges

    @classmethod
    def of(cls, name: str, cells: Sequence[str]) -> Self:
        """Tell a column's kind from its training cells."""
        filled = [cell for cell in cells if not says_nothing(cell)]
        has_comma = any(map(_DECIMAL_COMMA.search, filled))
        plain = cls(name, "category", has_comma, any(map(_DAY_FIRST.match, filled)))
        for column in (plain._replace(kind="date"), plain._replace(kind="number")):
            values = [value for value in map(column.value, filled) if value is not None]
            if values and len(values) >= _LEAST_SHARE * len(filled):
                shares = np.arange(1, _RANGES) / _RANGES
                return column._replace(
                    bounds=tuple(np.quantile(values, shares, method="higher").tolist())
                )
        return plain

    def value(self, cell: str) -> float | None:
        """Read a number, or a date as its day's number. Return None for anything else."""
        with suppress(ValueError, OverflowError):
            if self.kind == "date" and is_date(cell):
                return float(_date(cell, self.has_day_first).toordinal())
            if self.kind == "number" and (number := _NUMBER.fullmatch(cell.lower())):
                digits = re.sub(r"[\s']", "", number["digits"])
                if _DECIMAL_COMMA.search(digits) or (self.has_decimal_comma and "," in digits):
                    digits = digits.replace(".", "").replace(",", ".")
                return float(np.clip(float(digits.replace(",", "")), -1e300, 1e300))
        return None

    def terms(self, cell: str) -> Iterator[str]:
        """Name what a cell says. A number is also in some ranges, so near ones are alike."""
        if (value := self.value(cell)) is None:
            items = (item.strip(" []'\"") for item in _BETWEEN_ITEMS.split(folded(cell)))
            yield from (f"={item}" for item in items if item)
            return
        place = bisect_right(self.bounds, value)
        yield from (f"/{width}:{place // width}" for width in (1, 2, 4, 8))
        if self.kind == "date":
            day = datetime.fromordinal(int(value))
            yield from (f"y{day.year}", f"m{day.month}", f"w{day.weekday()}")
        else:
            yield f"={value}"


def _date(cell: str, has_day_first: bool) -> datetime:
    from dateutil import parser  # slow to import

    return parser.parse(cell, dayfirst=has_day_first and not cell[:4].isdigit(), ignoretz=True)


@lru_cache(2**14)
def _hashes(column: Column, cell: str) -> frozenset[int]:
    return frozenset(zlib.crc32(f"{column.name}{term}".encode()) for term in column.terms(cell))


@dataclass(frozen=True)
class FeatureColumns:
    """The values that a model knows, as hashes. A blank cell or a new value gives no feature."""

    columns: Sequence[Column]
    hashes: np.ndarray  # uint32[features]
    weights: np.ndarray  # float32[features], more for a rarer value

    @classmethod
    def learnt(cls, names: Sequence[str], texts: Sequence[str]) -> Self:
        """Learn from the cells that some training texts carry."""
        by_column = {name: [_cell(text, name) for text in texts] for name in names}
        columns = [Column.of(name, cells) for name, cells in by_column.items()]
        uses = Counter(h for c in columns for cell in by_column[c.name] for h in _hashes(c, cell))
        hashes = sorted(own for own, count in uses.items() if count >= _FEWEST_USES)
        weights = 1 + np.log((1 + len(texts)) / (1 + np.array([uses[own] for own in hashes])))
        return cls(columns, np.array(hashes, np.uint32), weights.astype(np.float32))

    def of(self, texts: Sequence[str]) -> sparse.csr_array:
        """Return float32[texts, features]."""
        places, values, starts = [], [], [0]
        for text in texts:
            for column in self.columns:
                found = map(self._places.get, _hashes(column, _cell(text, column.name)))
                own = sorted(place for place in found if place is not None)
                places += own
                # A number's ranges all say much the same, so they share one value's weight.
                values += [1 if column.kind == "category" else len(own) ** -_SHARING for _ in own]
            starts.append(len(places))
        weighed = _SCALE * np.array(values, np.float32) * self.weights[places]
        entries = weighed, np.array(places, np.int32), np.array(starts, np.int32)
        return sparse.csr_array(entries, (len(texts), len(self.hashes)))

    @cached_property
    def _places(self) -> dict[int, int]:
        return {own: place for place, own in enumerate(self.hashes.tolist())}

    def stored(self) -> dict[str, np.ndarray]:
        """Return the fields as arrays."""
        columns = np.frombuffer(orjson.dumps(list(map(tuple, self.columns))), np.uint8)
        return {
            "table/columns": columns,
            "table/hashes": self.hashes,
            "table/weights": self.weights,
        }

    @classmethod
    def restored(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        """Read what `stored` returned, if it is there."""
        if "table/columns" not in arrays:
            return None
        rows = orjson.loads(arrays["table/columns"].tobytes())
        columns = [Column(*row)._replace(bounds=tuple(row[-1])) for row in rows]
        return cls(columns, arrays["table/hashes"], arrays["table/weights"])


def _cell(text: str, name: str) -> str:
    if (cell := cells_of(text).get(name)) is None:
        raise DataError(
            f"A text came without the column {name!r}, which the model learns from too. Give a "
            "table or JSON Lines that has it, even if it is blank."
        )
    return cell
