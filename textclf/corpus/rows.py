"""What every format yields: a table of rows, whose nested fields are named with dots."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from textclf.corpus.limits import SAMPLE_CHARACTERS, SAMPLE_ROWS

T = TypeVar("T")
_ID = re.compile(r"[\d/<]|[A-Z]+[:_-]?\d[\d.]*$|\w+://")  # how an id starts, unlike a field's name
_NAME_LENGTH = 120


class Row(NamedTuple):
    """One record of a file."""

    line: int  # where it starts, for messages; 0 if it is a whole file
    number: int  # the row as the user sees it, for a generated id
    cells: Any  # a dict, perhaps nested; a grid's rows are lists until they have a header
    fault: str = ""  # why this row cannot be read; `cells` is then what the file holds
    as_written: Any = None  # a list with each of `cells`, before it was trimmed or converted

    def own_columns(self) -> dict[str, Any]:
        """Return the named cells as the file holds them."""
        return self.cells | dict(zip(self.cells, self.as_written or (), strict=False))


class Block(NamedTuple):
    """Many of a file's next rows, all of them regular, which Arrow has read as columns."""

    columns: Any  # Arrow's table
    cells: Callable[[Any], Iterable[dict[str, Any]]]  # of a part of that, as each `Row` has them
    skip: Callable[[], None]  # Unless this is called, the same rows still come one by one.


@dataclass
class Table:
    """An opened file. Its rows can be read once."""

    kind: str  # the format's name, as shown to the user
    rows: Iterator[Row]
    facts: dict[str, str] = field(default_factory=dict)  # what was detected, by overruling key
    skipped: Counter[str] = field(default_factory=Counter)  # headers, blank rows and the like
    has_names: bool = True  # False where columns have only numbers
    is_bare: bool = False  # Each line is a text, and the column's name is not the file's own.
    label_first: bool = False  # Each line's first word was taken for its label.
    notes: list[str] = field(default_factory=list)  # warnings, complete once the rows are read
    titles: dict[str, str] = field(default_factory=dict)  # the header's cell for each column
    types: dict[str, Any] = field(default_factory=dict)  # a Parquet file's, for each column
    # Given the number of the last row that was taken and the cells of the first ones, this returns
    # the next block, if the format has those and no row has been read ahead.
    next_block: Callable[[int, list[dict[str, Any]]], Block | None] = lambda *_: None


def peek(items: Iterator[T], size: Callable[[T], int]) -> tuple[list[T], Iterator[T]]:
    """Return a bounded sample from the start of a stream, and the whole stream.

    size: measures an item in characters
    """
    sample, total = [], 0
    for item in items:
        sample.append(item)
        total += size(item)
        if len(sample) == SAMPLE_ROWS or total > SAMPLE_CHARACTERS:
            break
    return sample, itertools.chain(sample, items)


def row_size(row: Row) -> int:
    """Measure a row roughly, in characters."""
    return len(str(row.cells))


def field_names(value: Any, prefix: str = "") -> Iterator[str]:
    """Name the fields of nested objects and of lists of objects."""
    if isinstance(value, dict) and not (prefix and (_is_flag_map(value) or is_id_map(value))):
        for name, inner in value.items():
            yield from field_names(inner, f"{prefix}.{name}" if prefix else name)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for inner in value:
            yield from field_names(inner, prefix)
    else:
        yield prefix


def _is_flag_map(value: dict[str, Any]) -> bool:
    """Tell `{"bug": 1, "app": 0}`, which is one cell of labels and not two fields."""
    return "id" not in value and all(isinstance(inner, int | float) for inner in value.values())


def is_id_map(value: dict[str, Any]) -> bool:
    """Tell `{"/m/01z4y": "Comedy"}`, which is one cell of labels, each under its id."""
    return all(
        isinstance(name, str) and len(name) < _NAME_LENGTH and _ID.match(str(key))
        for key, name in value.items()
    )


def pick(value: Any, name: str) -> Any:
    """Return the field that `field_names` named, or None. A field inside a list gives a list."""
    if isinstance(value, dict):
        if name in value:
            return value[name]
        for parent, inner in value.items():
            if name.startswith(f"{parent}."):
                return pick(inner, name.removeprefix(f"{parent}."))
    elif isinstance(value, list):
        return _pick_from_each(value, name)
    return None


def _pick_from_each(items: list[Any], name: str) -> list[Any]:
    cells = []
    for item in items:
        if isinstance(item, dict):
            cell = pick(item, name)
            cells.extend(cell if isinstance(cell, list) else [cell])
    return cells


def has_field(record: dict[str, Any], name: str) -> bool:
    """Tell whether a record has this field, or at least its outermost parent."""
    return name in record or name.partition(".")[0] in record
