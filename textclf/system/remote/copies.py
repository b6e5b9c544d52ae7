"""Copies of objects on this machine, for the libraries that read only local files."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from threading import Lock

from textclf.system.remote import is_remote
from textclf.system.scratch import new_scratch_folder
from textclf.system.storage import copy_bytes, version_of

_MOST_COPIED_BYTES = 10 << 30

_copies: dict[Path, tuple[object, Path]] = {}  # each with the version that it is of
_copying = Lock()


def local_copy(path: Path) -> Path:
    """Return a local file as it is, and for a URL a copy that lasts as long as the process."""
    if not is_remote(path):
        return path
    version = version_of(path)
    with _copying:
        copied, copy = _copies.get(path) or (None, new_scratch_folder() / path.name)
        if copied != version:
            _copies[path] = None, copy
            copy.unlink(missing_ok=True)  # Whoever has it open keeps the earlier bytes.
            copy_bytes(path, copy)
            _copies[path] = version, copy
    return copy


def has_room(paths: Iterable[Path], size: int) -> bool:
    """Tell whether to copy files of `size` bytes in all to this machine, or else to stream them.

    A process's copies take at most 10 GB, and leave at least as much free as they take.
    """
    with _copying:
        if set(paths) <= _copies.keys():
            return True
        held = sum(copy.stat().st_size for version, copy in _copies.values() if version)
    return held + size <= min(_MOST_COPIED_BYTES, shutil.disk_usage(tempfile.gettempdir()).free / 2)
