"""One writer at a time for a folder in a bucket, which has no locks.

The writer keeps rewriting a marker. Whoever finds one watches it: if it changes, the folder is in
use, and if it does not, its writer is dead. No two clocks need agree. A writer that was only held
up finds another's name in the marker before it writes again, and stops.
"""

import itertools
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from textclf.errors import StorageError, TextclfError
from textclf.system import log

MARKER = ".textclf-lock"
_BEAT_SECONDS = 3
_SILENT_SECONDS = 10  # after which a marker's writer counts as dead
_owners: dict[Path, str] = {}  # this process's name in the marker of each folder that it holds


def is_held_by_another(folder: Path) -> bool:
    """Tell whether a living command holds the folder. After a kill, this takes some seconds."""
    if not (first := _read(folder)):
        return False
    log.info(f"Waiting to see whether the command that last wrote to {folder} still runs.")
    deadline = time.monotonic() + _SILENT_SECONDS
    while time.monotonic() < deadline:
        time.sleep(_BEAT_SECONDS / 3)
        if (now := _read(folder)) != first:
            return bool(now)
    return False


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep the marker alive during the block."""
    owner, is_over = uuid.uuid4().hex, Event()

    def renew() -> None:
        for beat in itertools.count(1):
            if is_over.wait(_BEAT_SECONDS):
                return
            with suppress(TextclfError):  # The next real write will say what is wrong.
                check_still_held(folder)
                (folder / MARKER).write_bytes(f"{owner} {beat}".encode())

    (folder / MARKER).write_bytes(f"{owner} 0".encode())
    _owners[folder] = owner
    heartbeat = Thread(target=renew, daemon=True)
    heartbeat.start()
    try:
        yield
    finally:
        is_over.set()
        heartbeat.join()
        with suppress(TextclfError):
            check_still_held(folder)
            (folder / MARKER).unlink()
        del _owners[folder]


def check_still_held(path: Path) -> None:
    """Refuse to write to a path in a folder that another command has taken from this one."""
    for folder, owner in list(_owners.items()):
        if folder in (path, *path.parents) and not _read(folder).startswith(owner):
            raise StorageError(
                f"{folder} was taken over by another textclf command, so this one stops. "
                "Let the other finish, or name another folder."
            )


def _read(folder: Path) -> str:
    try:
        return (folder / MARKER).read_bytes().decode()
    except FileNotFoundError:
        return ""
