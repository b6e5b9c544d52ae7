"""Files that are whole or absent, versioned, and never written by two commands at once."""

import fcntl
import hashlib
import json
import os
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from textclf.errors import Damaged, StorageError


def user_path(path: str | Path) -> Path:
    """Expand ~ as a shell would. Path.expanduser fails on a name such as ~notes.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def sha256(path: Path) -> str:
    """Return the hash of a file's bytes, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sync(path: Path) -> None:
    """Wait until a file's bytes are on the disk."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name, whose file takes the place of `path` if the block succeeds."""
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        sync(partial)
        partial.replace(path)
    except OSError as error:  # A failed write names no file, or the temporary one.
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield a new folder, which takes the place of `path` if the block succeeds."""
    path = path.resolve()
    partial, old = (
        path.with_name(f".{path.name}.{os.getpid()}.{end}") for end in ("partial", "old")
    )
    partial.mkdir(parents=True)
    try:
        yield partial
        for file in filter(Path.is_file, partial.rglob("*")):
            sync(file)
        if path.exists():
            path.rename(old)
        partial.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def snapshot(source: Path, target: Path) -> None:
    """Keep a file's present bytes under a second name, as a hard link where there are those."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)


def write_json(path: Path, version: int, content: Mapping[str, Any]) -> None:
    """Write a JSON object, whole or not at all, with its format's version first."""
    text = json.dumps({"format_version": version, **content}, indent=1, ensure_ascii=False)
    with replacing(path) as partial:
        partial.write_text(text + "\n", "utf-8", "backslashreplace")


def read_json(path: Path, version: int) -> dict[str, Any]:
    """Read what `write_json` wrote, refusing a format newer than `version`."""
    try:
        return parse_json(path.read_bytes(), path, version)
    except OSError as error:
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
        with np.load(path, allow_pickle=False) as archive:
            if thorough and archive.zip.testzip():
                raise zipfile.BadZipFile("a checksum is wrong")
            return dict(archive)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # zipfile and NumPy raise a dozen kinds for a flipped byte
        raise damaged(path, error) from error


def damaged(path: Path, cause: Exception | str) -> Damaged:
    """Return the error for a file of ours that is missing or unreadable."""
    fault = "is missing" if isinstance(cause, FileNotFoundError) else f"cannot be read ({cause})"
    return Damaged(f"{path} {fault}. Restore it, or run the command that made it again.")


@contextmanager
def locked(folder: Path, *, shared: bool = False) -> Iterator[None]:
    """Hold a folder for writing, or for reading beside other readers. A dead process lets go."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StorageError(
                f"{folder} is in use by another textclf command. "
                "Wait for it to end, or name another folder."
            ) from None
        except OSError:
            pass  # Some network file systems have no locks, and must stay usable.
        yield
    finally:
        os.close(handle)


@contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """Make and lock a folder. A new one that is still empty afterwards is removed."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        try:
            yield folder
        finally:
            if is_new:
                with suppress(OSError):
                    folder.rmdir()
