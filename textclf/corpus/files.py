"""Which files a path names, and their bytes."""

import glob
import gzip
import lzma
from pathlib import Path
from typing import IO, cast

from textclf.errors import DataError

_NOT_DATA = ("readme", "license", "licence", ".", "_", "~$")


def find_files(pattern: str, key: str = "data.path") -> list[Path]:
    """List a file, a folder's parts or a glob's matches, in name order."""
    path = Path(pattern).expanduser()
    if path.is_dir():
        found = [
            part
            for part in path.rglob("*")
            if not any(name.lower().startswith(_NOT_DATA) for name in part.relative_to(path).parts)
        ]
    elif path.exists():
        return [path]
    else:
        found = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    files = sorted(part for part in found if part.is_file())
    if not files:
        raise DataError(
            f"{key}={pattern} names no file, seen from {Path.cwd()}. "
            "Give a file, a folder of parts or a glob."
        )
    return files


def open_bytes(path: Path) -> IO[bytes]:
    if path.suffix == ".gz":
        return cast(IO[bytes], gzip.open(path))
    return lzma.open(path) if path.suffix == ".xz" else path.open("rb")
