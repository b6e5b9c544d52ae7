"""Keep two commands from writing to one folder, or doing one piece of work, at once."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from textclf.errors import StorageError
from textclf.system.remote import is_remote, lease


@contextmanager
def locked(folder: Path, *, shared: bool = False) -> Iterator[None]:
    """Hold a folder for writing, or for reading beside other readers. A dead process lets go.

    In a bucket, readers hold nothing. They rely on the hashes of the files.
    """
    if not is_remote(folder):
        with _flocked(folder, fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
            yield
    elif shared:
        yield
    elif lease.is_held_by_another(folder):
        raise _busy(folder)
    else:
        with lease.holding(folder):
            yield


@contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """Make and lock a folder. A new one that is still empty afterwards is removed."""
    is_new = not (is_remote(folder) or folder.exists())
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        try:
            yield folder
        finally:
            if is_new:
                with suppress(OSError):
                    folder.rmdir()


@contextmanager
def in_turn(path: Path) -> Iterator[None]:
    """Wait until no other process is making this file of the cache, and keep them waiting."""
    with ExitStack() as held:
        with suppress(OSError):  # The cache may be read-only, or have no locks.
            path.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(held.enter_context(path.with_suffix(".lock").open("w")), fcntl.LOCK_EX)
        yield


@contextmanager
def _flocked(folder: Path, kind: int) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _busy(folder) from None
        except OSError:
            pass  # Some network file systems have no locks, and must stay usable.
        yield
    finally:
        os.close(handle)


def _busy(folder: Path) -> StorageError:
    return StorageError(
        f"{folder} is in use by another textclf command. "
        "Wait for it to end, or name another folder."
    )
