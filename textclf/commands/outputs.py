"""Open the file that a command writes, without harm to anything that it reads."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from textclf.errors import ConfigError
from textclf.system.storage import is_remote, replacing

File = Path | IO[str]  # by its name, or a standard stream


def check_not_overwritten(output: Path | None, precious: Mapping[str, Iterable[File]]) -> None:
    """Refuse an output, by default standard output, that is one of the `precious` files.

    precious: files under what the message calls them, such as "the input"
    """
    target = _identity(output or sys.stdout)
    for description, files in precious.items():
        if target and target in map(_identity, files):
            subject = f"output={output}" if output else "Standard output"
            raise ConfigError(f"{subject} is {description}. Name another file.")


@contextmanager
def open_output(output: Path | None) -> Iterator[IO[bytes]]:
    """Yield a file that appears whole or not at all, or else the stream that `output` names."""
    if output is None:
        yield sys.stdout.buffer
    elif is_remote(output) or output.is_symlink() or (output.exists() and not output.is_file()):
        # An object appears only once it is whole, and /dev/stdout cannot be replaced.
        with output.open("wb") as file:
            yield file
    else:
        with replacing(output) as partial, partial.open("wb") as file:
            yield file


def _identity(file: File) -> object:
    """Return what two names of one regular file share, and None for anything else."""
    if isinstance(file, Path) and is_remote(file):
        return file
    try:
        status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
