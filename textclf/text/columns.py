"""Columns that hold a value for each of many rows, without a Python object for each.

Like NumPy's arrays, they take a slice, row numbers or a mask in square brackets.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain, pairwise
from typing import Any, Generic, Self, TypeVar, overload

import numpy as np

from textclf import native
from textclf.system import arrow
from textclf.text.native import copy_spans

T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)
Rows = slice | np.ndarray
_FEW_ROWS = 300  # which Python copies sooner than compiled code is loaded


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Return int64[sizes + 1]: where each piece starts if they stand end to end, and the end."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the numbers of several ranges, end to end."""
    offsets = offsets_of(sizes)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)


class Strings(Sequence[str]):
    """Strings in UTF-8, end to end. That is Arrow's layout, and needs only NumPy."""

    def __init__(self, data: np.ndarray, offsets: np.ndarray) -> None:
        self.data = data  # uint8[bytes]
        self.offsets = offsets  # int64[strings + 1], from 0 to the end of `data`

    @staticmethod
    def of(strings: Iterable[str]) -> Strings:
        """Encode some strings, unless they are a column already."""
        if isinstance(strings, Strings):
            return strings
        return Strings.of_bytes([own.encode("utf-8", "surrogatepass") for own in strings])

    @staticmethod
    def of_bytes(pieces: Sequence[bytes | memoryview]) -> Strings:
        """Put pieces end to end."""
        sizes = np.fromiter(map(len, pieces), np.int64, len(pieces))
        return Strings(np.frombuffer(b"".join(pieces), np.uint8), offsets_of(sizes))

    @staticmethod
    def from_arrow(column: arrow.Array | arrow.ChunkedArray) -> Strings:
        """View a column of strings that has no nulls."""
        if isinstance(column, arrow.ChunkedArray):
            return Strings.concat([Strings.of([]), *map(Strings.from_arrow, column.chunks)])
        column = column.cast(arrow.large_binary())  # which may change its offset
        _, offsets, data = column.buffers()
        own = np.frombuffer(offsets, np.int64)[column.offset :][: len(column) + 1]
        return Strings(np.frombuffer(data, np.uint8)[own[0] : own[-1]], own - own[0])

    def to_arrow(self) -> arrow.StringArray:
        """View the strings, which must have under 2 GB, as Arrow's."""
        buffers = arrow.py_buffer(self.offsets.astype(np.int32)), arrow.py_buffer(self.data)
        return arrow.Array.from_buffers(arrow.string(), len(self), [None, *buffers])

    @staticmethod
    def concat(several: Sequence[Strings]) -> Strings:
        """Put one column's rows after another's."""
        filled = [own for own in several if len(own)] or several[:1]
        if len(filled) == 1:
            return filled[0]
        sizes = np.concatenate([own.sizes for own in filled])
        return Strings(np.concatenate([own.data for own in filled]), offsets_of(sizes))

    @staticmethod
    def zip(*columns: Strings | str) -> Strings:
        """Put each row's strings end to end. A `str` stands in every row."""
        rows = np.arange(next(len(own) for own in columns if isinstance(own, Strings)))
        pieces = [Strings.of([own]) if isinstance(own, str) else own for own in columns]
        firsts = offsets_of(np.array([*map(len, pieces)]))[:-1]
        steps = [isinstance(own, Strings) for own in columns]
        joined = Strings.concat(pieces)[(firsts + np.outer(rows, steps)).ravel()]
        return Strings(joined.data, joined.offsets[:: len(columns)].copy())

    @property
    def sizes(self) -> np.ndarray:
        """Each string's number of bytes, int64[strings]."""
        return self.offsets[1:] - self.offsets[:-1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[str]:
        return (str(own, "utf-8", "surrogatepass") for own in self.views())

    def views(self) -> Iterator[memoryview]:
        """Yield each string's bytes."""
        data = self.data.data
        return (data[start:end] for start, end in pairwise(self.offsets.tolist()))

    @overload
    def __getitem__(self, rows: int) -> str: ...
    @overload
    def __getitem__(self, rows: Rows) -> Self: ...
    def __getitem__(self, rows: int | Rows) -> Any:
        if isinstance(rows, slice | np.ndarray):
            return self._take(rows)
        start, end = self.offsets[:-1][rows], self.offsets[1:][rows]
        return str(self.data.data[start:end], "utf-8", "surrogatepass")

    def _take(self, rows: Rows) -> Strings:
        starts, ends = self.offsets[:-1][rows], self.offsets[1:][rows]
        if isinstance(rows, slice) and rows.step is None and len(starts):
            return Strings(self.data[starts[0] : ends[-1]], np.append(starts, ends[-1]) - starts[0])
        return Strings.of_spans(self.data, starts, ends)

    def put(self, rows: np.ndarray, others: Strings) -> Strings:
        """Return the strings with others in some rising rows."""
        places = np.arange(len(self))
        places[rows] = len(self) + np.arange(len(others))
        return others if len(rows) == len(self) else Strings.concat([self, others])[places]

    @staticmethod
    def of_spans(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Strings:
        """Copy some stretches of uint8[bytes]."""
        if len(starts) < _FEW_ROWS or native.obstacle():
            view = data.data
            return Strings.of_bytes([*map(view.__getitem__, map(slice, starts, ends))])
        offsets = offsets_of(ends - starts)
        taken = np.empty(offsets[-1], np.uint8)
        copy_spans(data, np.ascontiguousarray(starts), offsets, taken)
        return Strings(taken, offsets)


@dataclass(frozen=True, eq=False)
class Coded(Generic[T]):
    """A column whose values recur, so that work on them is done once for each distinct one."""

    values: list[T]  # distinct, and each in use
    codes: np.ndarray  # int[rows], into `values`

    @staticmethod
    def of(values: Iterable[U]) -> Coded[U]:
        """Number some values."""
        known: dict[U, int] = {}
        codes = np.array([known.setdefault(value, len(known)) for value in values], np.int32)
        return Coded(list(known), codes)

    @staticmethod
    def repeat(value: U, rows: int) -> Coded[U]:
        """Repeat one value."""
        return Coded([value] * bool(rows), np.zeros(rows, np.int32))

    @staticmethod
    def concat(several: Sequence[Coded[U]]) -> Coded[U]:
        """Put one column's rows after another's."""
        every = Coded.of(chain.from_iterable(own.values for own in several))
        firsts = offsets_of(np.array([len(own.values) for own in several]))
        codes = [own.codes + first for own, first in zip(several, firsts, strict=False)]
        return Coded(every.values, every.codes[np.concatenate(codes)])

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[T]:
        return map(self.values.__getitem__, self.codes.tolist())

    def __getitem__(self, rows: Rows) -> Coded[T]:
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Coded([self.values[code] for code in used.tolist()], codes.astype(np.int32))

    def map(self, function: Callable[[T], U]) -> Coded[U]:
        """Return what a function makes of each value."""
        results = Coded.of(map(function, self.values))
        return Coded(results.values, results.codes[self.codes])

    def where(self, condition: Callable[[T], object]) -> np.ndarray:
        """Return bool[rows]: those whose value meets a condition."""
        return np.array([bool(condition(value)) for value in self.values], bool)[self.codes]

    def counts(self) -> dict[T, int]:
        """Return how many rows have each value."""
        return dict(zip(self.values, np.bincount(self.codes).tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Columns:
    """A record whose fields are columns of the same rows."""

    def _columns(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: Rows) -> Self:
        return replace(self, **{name: own[rows] for name, own in self._columns().items()})

    @classmethod
    def concat(cls, several: Sequence[Self]) -> Self:
        """Put one record's rows after another's."""
        if len(several) == 1:
            return several[0]
        by_field = zip(*(own._columns().values() for own in several), strict=True)
        return cls(*(getattr(own[0], "concat", np.concatenate)(own) for own in by_field))
