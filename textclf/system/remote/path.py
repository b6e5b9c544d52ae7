"""A URL that behaves as a `Path`, so that the same code serves a disk and a bucket."""

import fnmatch
import hashlib
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PosixPath
from threading import Lock
from typing import Any, NamedTuple, Self

from textclf.system.remote.streams import Download, Upload, file_system, reaching
from textclf.system.scratch import new_scratch_folder

URL = re.compile(r"([a-z][a-z0-9+]+)://(.*)", re.DOTALL)
_VERSION_FIELDS = ("size", "ETag", "etag", "mtime", "created")  # of which each store has some
_WILDCARD = re.compile(r"[*?[]")
_PARTS_OF_A_BUCKET = 3
_EMPTY = "\0"  # stands for the part between two slashes of a key, which a path would drop
_MOST_COPIED_BYTES = 10 << 30
_COPY_BYTES = 1 << 20
_copies: dict["RemotePath", tuple[object, Path]] = {}  # each with the version that it is of
_copying = Lock()


class _Status(NamedTuple):
    """The part of `os.stat_result` that every store knows."""

    st_size: int


class RemotePath(PosixPath):
    """`s3://bucket/key`, whose parts are "/", "s3", "bucket" and "key".

    A folder exists as long as there are keys under it. Anything that takes the path for a local
    one, through `os.fspath`, gets a copy that lasts as long as the process, and may only read it.
    """

    _listed: dict[str, Any] | None = None  # what a listing said of it, which spares a request

    @classmethod
    def of(cls, url: str) -> Self:
        """Make the path of a URL."""
        path = cls("/" + url.replace("://", "/", 1))
        if str(path) == url.rstrip("/"):
            return path
        as_typed = cls("/" + _with_empty_parts(url.replace("://", "/", 1).rstrip("/")))
        return as_typed if as_typed.exists() else path  # Else a doubled slash was only a slip.

    def __str__(self) -> str:
        return f"{''.join(self.parts[1:2])}://{'/'.join(self.parts[2:])}".replace(_EMPTY, "")

    def __fspath__(self) -> str:
        version = self.version()
        with _copying:
            copied, copy = _copies.get(self) or (None, new_scratch_folder() / self.name)
            if copied != version:
                _copies[self] = None, copy
                copy.unlink(missing_ok=True)  # Whoever has it open keeps the earlier bytes.
                copy_bytes(self, copy)
                _copies[self] = version, copy
        return os.fspath(copy)

    def version(self) -> object:
        """Return something that changes with the object's bytes."""
        info = self._info()
        return tuple(str(info.get(name)) for name in _VERSION_FIELDS)

    def sha256(self) -> str:
        """Return the hash of its bytes, which are streamed once for each version."""
        return _sha256(self, self.version())

    def stat(self, **_: Any) -> Any:
        """Return its size, as `st_size`."""
        return _Status(self._info()["size"])

    def exists(self, **_: Any) -> bool:
        """Tell whether it is an object, or has keys under it."""
        return self._type() is not None

    def is_file(self, **_: Any) -> bool:
        """Tell whether it is an object."""
        return self._type() == "file"

    def is_dir(self, **_: Any) -> bool:
        """Tell whether it has keys under it."""
        return self._type() in ("directory", "bucket")

    def is_symlink(self) -> bool:
        """Return False."""
        return False

    def absolute(self) -> Self:
        """Return it as it is."""
        return self

    def resolve(self, strict: bool = False) -> Self:
        """Return it as it is."""
        return self

    def relative_to(self, *other: Any, **_: Any) -> Any:
        """Return the rest of it after a folder, as a plain path."""
        return Path(*self.parts).relative_to(Path(*other[0].parts))

    def mkdir(self, *_: Any, **__: Any) -> None:
        """Do nothing."""

    def open(self, mode: str = "r", *_: Any, **text_options: Any) -> Any:
        """Stream it in the mode "r", "rb" or "wb". What is written appears whole or not at all."""
        if mode == "wb":
            return Upload(str(self))
        if mode not in ("r", "rb"):
            raise io.UnsupportedOperation(f"{self} cannot be opened in the mode {mode}")
        file = io.BufferedReader(Download(str(self)))
        return file if mode == "rb" else io.TextIOWrapper(file, **text_options)

    def read_bytes(self) -> bytes:
        """Return its bytes, in one request."""
        return self._ask("cat_file")

    def read_range(self, start: int, end: int) -> bytes:
        """Return some of its bytes, in one request."""
        return self._ask("cat_file", start=start, end=end)

    def iterdir(self) -> Any:
        """Yield the objects and folders directly under it, and those after a doubled slash."""
        with suppress(FileNotFoundError):
            listing, own_key = self._ask("ls", detail=True), file_system(str(self))[1].strip("/")
            yield from self._paths(listing)
            if any(i["type"] != "file" and i["name"].strip("/") == own_key for i in listing):
                yield from self._after_doubled_slash()

    def _after_doubled_slash(self) -> list[Self]:
        """List the folder without a name, which a store's library would take for this one."""
        depth, found = len(self.parts), set()
        for path in self.rglob("*"):
            if path.parts[depth] == _EMPTY:
                named = next(n for n, part in enumerate(path.parts[depth:]) if part != _EMPTY)
                found.add(type(self)(*path.parts[: depth + named + 1]))
        return sorted(found)

    def glob(self, pattern: Any, **_: Any) -> Any:
        """Yield what matches a pattern below it. A last slash asks for folders."""
        name, slash, rest = pattern.partition("/")
        for entry in self.iterdir():
            if fnmatch.fnmatchcase(entry.name, name) and (not slash or entry.is_dir()):
                yield from entry.glob(rest) if rest else [entry]

    def rglob(self, pattern: Any, **_: Any) -> Any:
        """Yield the objects at any depth below it whose names match."""
        found = self._paths(self._ask("find", detail=True).values())
        return (path for path in found if fnmatch.fnmatchcase(path.name, pattern))

    def matches(self) -> list[Self]:
        """Return what it names as a pattern of `glob.glob`'s.

        fsspec's own would take hidden files, and pass over a folder that it fails to list.
        """
        found = [type(self)(*self.parts[:_PARTS_OF_A_BUCKET])]
        for part in self.parts[_PARTS_OF_A_BUCKET:]:
            found = [match for path in found for match in path._matching(part)]
        return found

    def _matching(self, part: str) -> Iterator[Self]:
        if part == "**":
            yield self
        if self._listed and not self.is_dir():
            return
        if not _WILDCARD.search(part):
            yield self / part
            return
        for entry in self.iterdir():
            is_hidden = entry.name.startswith(".") and not part.startswith(".")
            if fnmatch.fnmatchcase(entry.name, part) and not is_hidden:
                yield from entry._matching(part) if part == "**" else [entry]

    def unlink(self, missing_ok: bool = False) -> None:
        """Delete the object. A store does not say whether there was one."""
        with suppress(FileNotFoundError):
            self._ask("rm_file")

    def copy_within_store(self, target: "RemotePath") -> None:
        """Have the store copy the object, so that its bytes do not travel."""
        self._ask("cp_file", file_system(str(target))[1])

    def rename(self, target: Any) -> Any:
        """Copy the object, and then delete it."""
        self.copy_within_store(target)
        self.unlink()
        return target

    def _ask(self, request: str, *arguments: Any, **options: Any) -> Any:
        store, key = file_system(str(self))
        with reaching(str(self)):
            return getattr(store, request)(key, *arguments, **options)

    def _info(self) -> dict[str, Any]:
        return self._listed or self._ask("info")

    def _type(self) -> str | None:
        try:
            return self._info()["type"]
        except FileNotFoundError:
            return None

    def _paths(self, listing: Any) -> Iterator[Self]:
        """Turn a listing into paths. A key that ends in a slash only marks a folder."""
        own_key = file_system(str(self))[1].strip("/")
        depth = len(Path(_with_empty_parts(own_key)).parts)
        root = type(self)(*self.parts[: len(self.parts) - depth])
        for info in listing:
            path = root / _with_empty_parts(info["name"].strip("/"))
            if path != self and not (info["type"] == "file" and info["name"].endswith("/")):
                path._listed = info
                yield path


def _with_empty_parts(key: str) -> str:
    return re.sub("/(?=/)", f"/{_EMPTY}", key)


def has_room(paths: Iterable[Path], size: int) -> bool:
    """Tell whether to copy files of `size` bytes in all to this machine, or else to stream them.

    A process's copies take at most 10 GB, and leave at least as much free as they take.
    """
    wanted = set(paths)
    with _copying:
        if wanted <= _copies.keys():
            return True
        held = sum(copy.stat().st_size for version, copy in _copies.values() if version)
    return held + size <= min(_MOST_COPIED_BYTES, shutil.disk_usage(tempfile.gettempdir()).free / 2)


def copy_bytes(source: Path, target: Path) -> None:
    """Stream a file to another, wherever each lies."""
    with source.open("rb") as reader, target.open("wb") as writer:
        shutil.copyfileobj(reader, writer, _COPY_BYTES)


@cache
def _sha256(path: RemotePath, _version: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
