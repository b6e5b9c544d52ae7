"""Fill, move, replace and delete whole folders, on a disk or in a bucket."""

import glob
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from textclf.errors import StorageError, Unreachable
from textclf.system import log
from textclf.system.locks import locked
from textclf.system.permissions import inherit_mode
from textclf.system.records import StoredRecord
from textclf.system.remote import is_remote
from textclf.system.remote.lease import MARKER
from textclf.system.scratch import scratch_folder
from textclf.system.storage import move_file, sync

_JOURNAL = ".textclf-files.json"
_TRANSFERS = 8  # at once


class _Journal(StoredRecord):
    """The files that are ours while there is no manifest to say so."""

    format_version: int = 1
    files: list[str]


def files_in(folder: Path) -> list[Path]:
    """List the files at any depth."""
    return [path for path in folder.rglob("*") if path.is_file()]


def entries(folder: Path) -> set[str]:
    """Name what lies directly in a folder, less its lock and what an unfinished `swapping` left."""
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    return names - {MARKER, _JOURNAL, *unfinished_files(folder)}


def remove(path: Path) -> None:
    """Delete a file or a whole folder, if it is there."""
    if is_remote(path):
        _each(type(path).unlink, [*files_in(path), path])
    elif path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def transfer(
    files: Iterable[Path], source: Path, target: Path, how: Callable[[Path, Path], None] = move_file
) -> None:
    """Move files that lie under `source` to the same places under `target`, in any order."""
    _each(lambda path: how(path, target / path.relative_to(source)), files)


@contextmanager
def workspace(folder: Path, shared: bool = False) -> Iterator[Path]:
    """Yield `folder`, empty, and delete it afterwards. For a URL, yield a local one instead.

    shared: other machines work in it too, so a URL stays as it is
    """
    if is_remote(folder) and not shared:
        with scratch_folder() as local:
            yield local
        return
    remove(folder)  # left by a command that was killed
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        with suppress(Unreachable):  # The next command deletes it.
            remove(folder)


@contextmanager
def swapping(folder: Path, ours: Iterable[str], last: str) -> Iterator[None]:
    """Let the block replace a folder's files one by one, of which it writes `last` last.

    That file, without which the folder does not open, goes first. Meanwhile a journal names what
    is `ours`, so that a command after a crash may delete it.
    """
    _Journal(files=sorted(ours)).write(folder / _JOURNAL)
    (folder / last).unlink(missing_ok=True)
    yield
    (folder / _JOURNAL).unlink()


def unfinished_files(folder: Path) -> set[str]:
    """Name what a command that was stopped within `swapping` may have left."""
    journal = folder / _JOURNAL
    return set(_Journal.read(journal).files) if journal.exists() else set()


@contextmanager
def replacing_folder(path: Path, last: str) -> Iterator[Path]:
    """Yield a new local folder, which takes the place of `path` if the block succeeds.

    last: the file that marks it as finished. A bucket cannot rename a folder, and gets that last.
    """
    path = path.resolve()
    partial, old = (
        path.with_name(f".{path.name}.{os.getpid()}.{end}") for end in ("partial", "old")
    )
    _clear_leftovers(path)
    with workspace(partial) as folder, locked(folder):
        yield folder
        if is_remote(path):
            _upload_folder(folder, path, last)
            return
        for file in files_in(folder):
            sync(file)
            inherit_mode(file, path / file.relative_to(folder))
        inherit_mode(folder, path)
        if path.exists():
            path.rename(old)
        folder.rename(path)
        remove(old)


def _clear_leftovers(path: Path) -> None:
    """Delete what killed commands left beside a folder. One that had moved it aside moves back."""
    if is_remote(path):
        return
    for other in path.parent.glob(f".{glob.escape(path.name)}.*"):
        if not (found := re.fullmatch(r"(\d+)\.(partial|old)", other.name[len(path.name) + 2 :])):
            continue
        partial = other.with_suffix(".partial")
        with suppress(StorageError), locked(partial) if partial.exists() else nullcontext():
            if found[2] == "old" and not path.exists():
                other.rename(path)
            remove(other)


def _upload_folder(source: Path, target: Path, last: str) -> None:
    with locked(target):
        old = entries(target) | unfinished_files(target)
        with swapping(target, old | entries(source), last):
            for name in old:
                remove(target / name)
            transfer(set(files_in(source)) - {source / last}, source, target)
            move_file(source / last, target / last)


def _each(action: Callable[[Path], object], paths: Iterable[Path]) -> None:
    threads = log.thread_pool(_TRANSFERS)
    try:
        list(threads.map(action, paths))
    finally:
        threads.shutdown(cancel_futures=True)
