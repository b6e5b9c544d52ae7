"""Files that are whole or absent, and versioned, on a disk or in a bucket."""

import hashlib
import json
import os
import shutil
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from textclf.config import check_no_secret
from textclf.errors import Damaged, StorageError, Unreachable
from textclf.system.permissions import inherit_mode
from textclf.system.remote import URL, is_remote
from textclf.system.remote.lease import check_still_held
from textclf.system.scratch import new_scratch_folder, scratch_folder

if TYPE_CHECKING:
    from textclf.system.remote.path import RemotePath

_COPY_BYTES = 1 << 20


def user_path(path: str | Path) -> Path:
    """Read a URL, or a local path in which ~ is expanded as a shell would."""
    typed = str(path).removeprefix("file://")
    if URL.fullmatch(typed):
        from textclf.system.remote.path import RemotePath  # slow to import

        check_no_secret(typed, "A path")
        return cast(Path, RemotePath.of(typed))  # It has the methods that textclf uses.
    # Path.expanduser fails on a name such as ~notes.csv.
    return Path(os.path.expanduser(typed))  # noqa: PTH111


def sha256(path: Path) -> str:
    """Return the hash of a file's bytes, in hexadecimal."""
    if is_remote(path):
        return cast("RemotePath", path).sha256()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def version_of(path: Path) -> object:
    """Return something that differs once a file has been replaced."""
    if is_remote(path):
        return cast("RemotePath", path).version()
    status = path.stat()
    return status.st_ino, status.st_mtime_ns


def read_range(path: Path, start: int, end: int) -> bytes:
    """Return some of a file's bytes."""
    if is_remote(path):
        return cast("RemotePath", path).read_bytes(start, end)
    with path.open("rb") as file:
        file.seek(start)
        return file.read(end - start)


def copy_bytes(source: Path, target: Path) -> None:
    """Stream a file to another, wherever each lies."""
    with source.open("rb") as reader, target.open("wb") as writer:
        shutil.copyfileobj(reader, writer, _COPY_BYTES)


def sync(path: Path) -> None:
    """Wait until a local file's bytes are on the disk."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


def start_sync(path: Path) -> None:
    """Send a large file's bytes to the disk in the background, so that `sync` is quick."""

    def try_sync() -> None:
        with suppress(OSError):  # `sync` reports that.
            sync(path)

    if not is_remote(path) and path.stat().st_size > _COPY_BYTES:
        Thread(target=try_sync, daemon=True).start()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a local name, whose file takes the place of `path` if the block succeeds."""
    if is_remote(path):
        with scratch_folder() as folder:
            yield folder / path.name
            move_file(folder / path.name, path)
        return
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.touch()
        inherit_mode(partial, path)
        yield partial
        sync(partial)
        partial.replace(path)
    except OSError as error:  # A failed write names no file, or the temporary one.
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def snapshot(source: Path, target: Path) -> None:
    """Keep a file's present bytes under a second name, as a hard link where there are those."""
    if is_remote(target):
        check_still_held(target)
        if is_remote(source):
            cast("RemotePath", source).copy_within_store(cast("RemotePath", target))
        else:
            copy_bytes(source, target)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except (OSError, TypeError):  # another disk, or a URL
        with replacing(target) as partial:
            copy_bytes(source, partial)


def move_file(source: Path, target: Path) -> None:
    """Put a finished file in the place of `target`, which has the old bytes or the new."""
    if is_remote(target):
        snapshot(source, target)
        source.unlink()
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        sync(source)
        inherit_mode(source, target)
        source.replace(target)


class GrowingFile:
    """A file that is added to on this machine, at `local`, which a bucket does not allow."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.local = new_scratch_folder() / path.name if is_remote(path) else path
        if is_remote(path) and path.is_file():
            copy_bytes(path, self.local)

    def save(self) -> None:
        """Wait until all that has been written is at the file's own path."""
        if is_remote(self._path):
            snapshot(self.local, self._path)
        else:
            sync(self.local)


def write_json(path: Path, version: int, content: Mapping[str, Any]) -> None:
    """Write a JSON object, whole or not at all, with its format's version first."""
    text = json.dumps({"format_version": version, **content}, indent=1, ensure_ascii=False)
    with replacing(path) as partial:
        partial.write_text(text + "\n", "utf-8", "backslashreplace")


def read_json(
    path: Path, version: int, upgrade: Callable[[Any, Path], Any] | None = None
) -> dict[str, Any]:
    """Read what `write_json` wrote. Refuse a format newer than `version`, and upgrade an older."""
    try:
        content = parse_json(path.read_bytes(), path, version)
        return (
            upgrade(content, path) if upgrade and content["format_version"] < version else content
        )
    except (OSError, KeyError, TypeError, AttributeError) as error:
        raise damaged(path, error) from error


def parse_json(raw: bytes, path: Path, version: int) -> dict[str, Any]:
    """Do what `read_json` does, for bytes that were taken from `path`."""
    try:
        content = json.loads(raw)
        found = int(content["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, error) from error
    if found > version:
        raise StorageError(
            f"{path} has format version {found}, and this textclf reads up to {version}. "
            "Upgrade textclf to open it."
        )
    return content


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write named arrays as an .npz archive, whole or not at all."""
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def read_arrays(path: Path, thorough: bool = False) -> dict[str, np.ndarray]:
    """Read what `write_arrays` wrote, and never a pickle.

    thorough: test the checksums first. NumPy misses damage that shortens an array's shape.
    """
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            if thorough and archive.zip.testzip():
                raise zipfile.BadZipFile("a checksum is wrong")
            return dict(archive)
    except (PermissionError, MemoryError, Unreachable):
        raise
    except Exception as error:  # zipfile and NumPy raise a dozen kinds for a flipped byte
        raise damaged(path, error) from error


def damaged(path: Path, cause: Exception | str) -> Damaged:
    """Return the error for a file of ours that is missing or unreadable."""
    fault = "is missing" if isinstance(cause, FileNotFoundError) else f"cannot be read ({cause})"
    return Damaged(f"{path} {fault}. Restore it, or run the command that made it again.")
