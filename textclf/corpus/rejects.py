"""The file that takes bad rows, where the user asks for them to be skipped."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from textclf.corpus.rows import Row
from textclf.errors import DataError
from textclf.system.outputs import Output
from textclf.system.storage import user_path

Reject = Callable[[Path, Row], None]
_START = re.compile(rb'{"rejected":')


def stop(path: Path, row: Row) -> None:
    """Stop the job at a bad row."""
    place = f"{path}:{row.line}" if row.line else path
    raise DataError(f"{place}: {row.fault} To skip bad rows, add data.rejects=FILE.")


def pass_over(_path: Path, _row: Row) -> None:
    """Do nothing about a bad row, which a later reading of the file will meet again."""


@contextmanager
def rejecting(name: str | None) -> Iterator[Reject]:
    """Yield what to do with a bad row: write it to the named file, or with no name stop."""
    if not name:
        yield stop
        return
    output = Output(user_path(name), "a file of rejects", _START, "data.rejects")
    output.check({}, overwrite=None)
    with output.open() as file:

        def reject(path: Path, row: Row) -> None:
            entry = {"rejected": row.fault, "file": str(path), "line": row.line, "row": row.cells}
            file.write(json.dumps(entry, default=str).encode() + b"\n")

        yield reject
