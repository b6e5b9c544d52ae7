"""The file that takes bad rows, where the user asks for them to be skipped."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from textclf.corpus.rows import Row
from textclf.errors import ConfigError, DataError
from textclf.system.storage import replacing, user_path

Reject = Callable[[Path, Row], None]
_SIGNATURE = b'{"rejected":'  # how a file of rejects starts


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
    target = user_path(name)
    if target.exists() and not _holds_only_rejects(target):
        raise ConfigError(f"data.rejects={name} holds something else. Name a new file.")
    with replacing(target) as partial, partial.open("w", encoding="ascii") as file:

        def reject(path: Path, row: Row) -> None:
            entry = {"rejected": row.fault, "file": str(path), "line": row.line, "row": row.cells}
            print(json.dumps(entry, default=str), file=file)

        yield reject


def _holds_only_rejects(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) in (b"", _SIGNATURE)
