"""The file that takes bad rows, where the user asks for them to be skipped."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from textclf.corpus.formats.row import Row
from textclf.errors import ConfigError, DataError
from textclf.system.storage import replacing, user_path

Reject = Callable[[Path, Row], None]


def stop(path: Path, row: Row) -> None:
    raise DataError(f"{path}:{row.line}: {row.fault} To skip bad rows, add data.rejects=FILE.")


@contextmanager
def rejecting(name: str | None) -> Iterator[Reject]:
    """Yield what to do with a bad row."""
    if not name:
        yield stop
        return
    target = user_path(name)
    if target.exists():
        with target.open("rb") as earlier:
            if not target.is_file() or earlier.read(12) not in (b"", b'{"rejected":'):
                raise ConfigError(f"data.rejects={name} holds something else. Name a new file.")
    with replacing(target) as partial, partial.open("w", encoding="ascii") as file:

        def reject(path: Path, row: Row) -> None:
            entry = {"rejected": row.fault, "file": str(path), "line": row.line, "row": row.cells}
            print(json.dumps(entry, default=str), file=file)

        yield reject
