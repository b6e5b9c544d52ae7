"""A URL as a path of universal-pathlib's, so that the same code serves a disk and a bucket."""

import fnmatch
import hashlib
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

from upath.extensions import ProxyUPath

from textclf.system.remote.streams import Download, Upload, downloaded, file_system, reaching

_VERSION_FIELDS = ("size", "ETag", "etag", "mtime", "created")  # of which each store has some
_BUCKET_WITH_SLASH = re.compile("(://[^/]+)/$")
_WILDCARD = re.compile(r"[*?[]")


class RemotePath(ProxyUPath):
    """Makes its own requests, since the library takes one that fails for a file that is absent.

    A folder exists as long as there are keys under it.
    """

    _listed: dict[str, Any] | None = None  # what a listing said of it, which spares a request

    @classmethod
    def of(cls, url: str) -> Self:
        """Make the path of a URL. A doubled slash is only a slip, unless a key has it."""
        file_system(url)  # refuses an unknown store
        as_typed, tidied = cls(url.rstrip("/")), cls(re.sub("(?<![:/])//+", "/", url.rstrip("/")))
        return as_typed if as_typed == tidied or as_typed.exists() else tidied

    def __str__(self) -> str:
        return _BUCKET_WITH_SLASH.sub(r"\1", super().__str__())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self),)

    @property
    def name(self) -> str:
        """Its last part, which for a whole bucket is the bucket's name."""
        return str(self).rpartition("/")[2]

    def version(self) -> object:
        """Return something that changes with the object's bytes."""
        info = self._facts()
        return tuple(str(info.get(name)) for name in _VERSION_FIELDS)

    def sha256(self) -> str:
        """Return the hash of its bytes, which are streamed once for each version."""
        return _sha256(self, self.version())

    def stat(self, **_: Any) -> Any:
        """Return its size, as `st_size`."""
        return SimpleNamespace(st_size=self._facts()["size"])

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

    def resolve(self, strict: bool = False) -> Self:
        """Return it as it is."""
        return self

    def relative_to(self, other: Any, *_: Any, **__: Any) -> Any:
        """Return the rest of it after a folder, as a local path."""
        return Path(str(self).removeprefix(str(other)).lstrip("/"))

    def mkdir(self, *_: Any, **__: Any) -> None:
        """Do nothing."""

    def open(self, mode: str = "r", *_: Any, **text_options: Any) -> Any:
        """Stream it in the mode "r", "rb" or "wb". What is written appears whole or not at all."""
        if mode == "wb":
            return Upload(str(self))
        file = (
            downloaded(str(self)).open("rb")
            if self._is_on_the_web
            else io.BufferedReader(Download(str(self)))
        )
        return file if mode == "rb" else io.TextIOWrapper(file, **text_options)

    def read_bytes(self, start: int | None = None, end: int | None = None) -> bytes:
        """Return all of its bytes or some, in one request."""
        if self._is_on_the_web:
            with self.open("rb") as file:
                file.seek(start or 0)
                return file.read(-1 if end is None else end - (start or 0))
        return self._ask("cat_file", start=start, end=end)

    def write_bytes(self, data: bytes) -> int:
        """Replace the object."""
        with self.open("wb") as file:
            return file.write(data)

    def iterdir(self) -> Iterator[Self]:
        """Yield the objects and folders directly under it, and those after a doubled slash."""
        with suppress(FileNotFoundError):
            listing = self._ask("ls", detail=True)
            yield from self._paths(listing)
            if any(info["type"] != "file" and self._is_own(info) for info in listing):
                child = re.compile(f"{re.escape(str(self).rstrip('/'))}//+[^/]+")
                matches = (child.match(str(path)) for path in self.rglob("*"))
                yield from map(type(self), sorted({match[0] for match in matches if match}))

    def glob(self, pattern: str, **_: Any) -> Iterator[Self]:
        """Yield what matches below it, as `glob.glob` would. A last slash asks for folders."""
        part, slash, rest = pattern.partition("/")
        for match in self._matching(part):
            if rest:
                yield from match.glob(rest)
            elif match.is_dir() if slash else match.exists():
                yield match

    def rglob(self, pattern: str, **_: Any) -> Iterator[Self]:
        """Yield the objects at any depth below it whose names match."""
        found = self._paths(self._ask("find", detail=True).values())
        return (path for path in found if fnmatch.fnmatchcase(path.name, pattern))

    def unlink(self, missing_ok: bool = False) -> None:
        """Delete the object. A store does not say whether there was one."""
        with suppress(FileNotFoundError):
            self._ask("rm_file")

    def copy_within_store(self, target: "RemotePath") -> None:
        """Have the store copy the object, so that its bytes do not travel."""
        self._ask("cp_file", file_system(str(target))[1])

    def rename(self, target: Any, **_: Any) -> Any:
        """Copy the object, and then delete it."""
        self.copy_within_store(target)
        self.unlink()
        return target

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

    def _ask(self, request: str, *arguments: Any, **options: Any) -> Any:
        store, key = file_system(str(self))
        with reaching(str(self)):
            return getattr(store, request)(key, *arguments, **options)

    @property
    def _is_on_the_web(self) -> bool:
        return str(self).startswith(("http://", "https://"))

    def _facts(self) -> dict[str, Any]:
        if self._is_on_the_web:
            return {"type": "file", "size": downloaded(str(self)).stat().st_size}
        return self._listed or self._ask("info")

    def _type(self) -> str | None:
        try:
            return self._facts()["type"]
        except FileNotFoundError:
            return None

    def _is_own(self, info: dict[str, Any]) -> bool:
        return info["name"].strip("/") == file_system(str(self))[1].strip("/")

    def _paths(self, listing: Iterable[dict[str, Any]]) -> Iterator[Self]:
        """Turn a listing into paths. A key that ends in a slash only marks a folder."""
        own_key, own_url = file_system(str(self))[1].strip("/"), str(self).rstrip("/")
        for info in listing:
            if not (self._is_own(info) or (info["type"] == "file" and info["name"].endswith("/"))):
                path = type(self)(own_url + info["name"].strip("/").removeprefix(own_key))
                path._listed = info
                yield path


@cache
def _sha256(path: RemotePath, _version: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
