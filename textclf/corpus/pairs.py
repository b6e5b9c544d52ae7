"""Read a small table of two columns: a label, and something about it."""

from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from textclf.config import DataConfig
from textclf.corpus.cells import as_text
from textclf.corpus.formats import open_table
from textclf.corpus.limits import Unreadable
from textclf.errors import DataError


class Pair(NamedTuple):
    """One row."""

    label: str
    text: str
    place: str  # the key, file and line, for messages
    may_be_header: bool


def pair_rows(path: Path, key: str) -> Iterator[Pair]:
    """Yield every row. `key` names the file, for messages."""
    if not path.is_file():
        raise DataError(f"{key}={path} is not a file. Check the path.")
    try:
        table = open_table(path, DataConfig(header=0))
        for number, row in enumerate(table.rows):
            if row.fault or len(row.cells) != 2:
                raise Unreadable(
                    "this row is not two cells. Give it both, even if the second is blank, and "
                    "put quotes around a cell that holds the delimiter.",
                    row.line,
                )
            label, text = map(as_text, row.cells.values())
            yield Pair(label, text, f"{key}={path}:{row.line}", not (number or table.has_names))
    except Unreadable as error:
        raise DataError(f"{key}={path}{f':{error.line}' if error.line else ''}: {error}") from None


def read_pairs(path: Path, key: str, labels: Container[str]) -> dict[str, str]:
    """Return the second column by the first. A first row with none of `labels` is a header."""
    pairs: dict[str, str] = {}
    for label, text, place, may_be_header in pair_rows(path, key):
        if pairs.get(label, text) != text:
            raise DataError(f"{place}: {label!r} is here a second time. Keep one of its rows.")
        if not may_be_header or label in labels:
            pairs[label] = text
    return pairs
