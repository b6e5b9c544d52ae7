"""What every format yields: a table of rows with named cells."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from textclf.corpus.limits import SAMPLE_CHARACTERS, SAMPLE_ROWS

T = TypeVar("T")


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
