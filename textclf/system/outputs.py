"""The files that a command is told to write, and what they may take the place of.

Each output leaves a receipt in the cache, by which it is known again until somebody changes it.
"""

import hashlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from re import Pattern
from typing import IO

from textclf.errors import ConfigError
from textclf.system.installation import cache_home
from textclf.system.permissions import is_write_protected
from textclf.system.remote import is_remote
from textclf.system.storage import replacing, sha256, version_of

File = Path | IO[str]  # by its name, or a standard stream
Inputs = Mapping[str, Iterable[File]]  # under what a message calls them, such as "the input"

_START_BYTES = 1 << 16


@dataclass(frozen=True)
class Output:
    """A file to write, or with no path standard output.

    kind: what it holds, for messages and receipts
    start: matches the first bytes of such a file, where it holds nothing of the user's own. That
        tells one without a receipt, such as another machine wrote.
    key: that names it
    """

    path: Path | None
    kind: str
    start: Pattern[bytes] | None = None
    key: str = "output"

    def check(self, inputs: Inputs, overwrite: bool | None) -> None:
        """Refuse to replace anything but an empty file or an unchanged earlier output of this kind.

        overwrite: allows any other file that is neither an input nor write-protected. None means
            that the command has no such key for this file.
        """
        path = self.path
        subject = f"{self.key}={path}" if path else "Standard output"
        if target := _identity(path or sys.stdout):
            for description, files in inputs.items():
                if target in map(_identity, files):
                    raise ConfigError(f"{subject} is {description}. Name another file.")
        if path and not is_remote(path) and path.is_dir():
            raise ConfigError(f"{subject} is a folder. Name a file.")
        if not (path and path.is_file()):
            return
        if is_write_protected(path):
            raise ConfigError(f"{subject} is write-protected. Name another file.")
        if not (overwrite or not path.stat().st_size or self._is_own(path)):
            way_out = "" if overwrite is None else ", or type overwrite=true to replace it"
            raise ConfigError(
                f"{subject} exists, and is not {self.kind} as textclf left it. "
                f"Name another file{way_out}."
            )

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield a file that appears whole or not at all, or else the stream that is named."""
        path = self.path
        if path is None:
            yield sys.stdout.buffer
        elif is_remote(path) or _is_stream(path):  # An object appears only once it is whole.
            with path.open("wb") as file:
                yield file
        else:
            with replacing(path) as partial, partial.open("wb") as file:
                yield file
        self.leave_receipt()

    def leave_receipt(self) -> None:
        """Note that the file, as it is now, is textclf's."""
        if self.path and self.path.is_file():
            with suppress(OSError):  # Without a cache, `start` must do.
                receipt = _receipt(self.path)
                receipt.parent.mkdir(parents=True, exist_ok=True)
                receipt.write_text(self._state(self.path))

    def _is_own(self, path: Path) -> bool:
        with suppress(OSError):
            return _receipt(path).read_text() == self._state(path)
        with path.open("rb") as file:
            return bool(self.start and self.start.match(file.read(_START_BYTES)))

    def _state(self, path: Path) -> str:
        return f"{self.kind} {version_of(path) if is_remote(path) else sha256(path)}"


def _receipt(path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(str(path.resolve()))).hexdigest()
    return cache_home() / "receipts" / name


def _is_stream(path: Path) -> bool:
    """Tell a pipe, a device or a name such as /dev/stdout, none of which can be replaced."""
    return (path.exists() and not path.is_file()) or str(path).startswith(("/dev/std", "/dev/fd/"))


def _identity(file: File) -> object:
    """Return what two names of one regular file share, and None for anything else."""
    if not (isinstance(file, Path) or hasattr(file, "fileno")):  # a URL
        return file
    try:
        status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
