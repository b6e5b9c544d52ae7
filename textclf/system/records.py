"""Typed records that are stored as JSON, and the hashes that tie files to them."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from textclf.errors import Damaged, StorageError
from textclf.system.storage import damaged, read_json, sha256, write_json


class Record(BaseModel):
    """Named, typed fields that do not change."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class StoredRecord(Record):
    """The content of one JSON file. A subclass gives `format_version` its newest as the default."""

    # Turns the content of an older file, at a path, into today's. It comes from `migrations`.
    upgrade: ClassVar[Any] = None

    format_version: int

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a file of this version or an older one, and name whatever is wrong with it."""
        version = cls.model_fields["format_version"].default
        content = read_json(path, version, cls.upgrade)
        try:
            return cls.model_validate(content | {"format_version": version})
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(map(str, fault["loc"]))
            if fault["type"] == "extra_forbidden":
                raise StorageError(
                    f"{path} has the key {key}, which this textclf does not know. "
                    "Upgrade textclf to open it."
                ) from None
            raise damaged(path, f"{key}: {fault['msg']}") from None

    def write(self, path: Path) -> None:
        """Write the file, whole or not at all."""
        write_json(path, self.format_version, self.model_dump())


class StoredFile(Record):
    """What a file held when it was written."""

    file: str
    bytes: int
    sha256: str

    @classmethod
    def of(cls, path: Path, **more: object) -> Self:
        """Describe a file as it is now. `more` fills a subclass's own fields."""
        fields = {"file": path.name, "bytes": path.stat().st_size, "sha256": sha256(path)}
        return cls.model_validate(fields | more)

    def fault(self, folder: Path) -> str | None:
        """Say how the file of this name in `folder` differs, or return None if it does not."""
        path = folder / self.file
        if not path.is_file():
            return f"{path} is missing"
        if (size := path.stat().st_size) != self.bytes:
            return f"{path} has changed: it has {size:,} bytes instead of {self.bytes:,}"
        if sha256(path) != self.sha256:
            return f"{path} has changed since it was written"
        return None


def describe_files(folder: Path, inner: Iterable[str] = ()) -> list[StoredFile]:
    """Describe the files that lie directly in a folder and in some inside it, in name order."""
    paths = (path for name in ("", *inner) for path in sorted((folder / name).glob("*")))
    return [
        StoredFile.of(path, file=str(path.relative_to(folder))) for path in paths if path.is_file()
    ]


def verify_files(folder: Path, files: Iterable[StoredFile], remedy: str) -> None:
    """Refuse a folder in which a listed file has changed, and tell the user the remedy."""
    with ThreadPoolExecutor() as threads:
        for fault in threads.map(lambda file: file.fault(folder), files):
            if fault:
                raise Damaged(f"{fault}. {remedy}")
