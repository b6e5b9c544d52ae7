"""Temporary folders that do not outlive their process for long, even if it is killed."""

import atexit
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_PREFIX = "textclf-scratch-"
_SECONDS_TO_LOCK = 60  # A younger folder's process may be about to lock it.


def new_scratch_folder() -> Path:
    """Make an empty folder on this machine, which is deleted when the process ends."""
    return Path(tempfile.mkdtemp(dir=_home()))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield an empty folder on this machine, and delete it afterwards."""
    folder = new_scratch_folder()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@cache
def _home() -> Path:
    """Make this process's folder under TMPDIR, and delete those of processes that are dead."""
    for other in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # It is in use, or someone else's.
            _delete_if_abandoned(other)
    home = Path(tempfile.mkdtemp(prefix=_PREFIX))
    with suppress(OSError):  # Where there are no locks, nobody deletes it either.
        fcntl.flock(os.open(home, os.O_RDONLY), fcntl.LOCK_SH)
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    return home


def _delete_if_abandoned(folder: Path) -> None:
    if time.time() - folder.stat().st_mtime > _SECONDS_TO_LOCK:
        handle = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)
        finally:
            os.close(handle)
