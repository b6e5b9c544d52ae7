"""Read a small table of two columns: a label, and something about it."""

from collections.abc import Container
from pathlib import Path

from textclf.config import DataConfig
from textclf.corpus.cells import as_text
from textclf.corpus.formats import open_table
from textclf.corpus.limits import Unreadable
from textclf.errors import DataError


def read_pairs(path: Path, key: str, labels: Container[str]) -> dict[str, str]:
    """Return the second column by the first. A first row that names none of `labels` is a header.

    key: that names the file, for messages
    """
    if not path.is_file():
        raise DataError(f"{key}={path} is not a file. Check the path.")
    pairs: dict[str, str] = {}
    try:
        table = open_table(path, DataConfig(header=0))
        for number, row in enumerate(table.rows):
            if row.fault or len(row.cells) != 2:
                raise Unreadable(
                    "this row is not two cells, a label and its text. "
                    "Put quotes around a text that holds the delimiter.",
                    row.line,
                )
            label, text = map(as_text, row.cells.values())
            if pairs.get(label, text) != text:
                raise Unreadable(
                    f"{label!r} is here a second time. Keep one of its rows.", row.line
                )
            if number or table.has_names or label in labels:
                pairs[label] = text
    except Unreadable as error:
        raise DataError(f"{key}={path}{f':{error.line}' if error.line else ''}: {error}") from None
    return pairs
