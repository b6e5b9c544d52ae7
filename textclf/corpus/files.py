"""Which files a path names."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from textclf.errors import DataError
from textclf.system.storage import user_path

_NOT_DATA = re.compile(r"[._].*|~\$.*|(readme|licen[cs]e)(\.(md|txt|rst))?", re.IGNORECASE)
_OUR_FOLDERS = ("data/demo", "data/shards", "outputs")


def find_files(pattern: str, key: str = "data.path") -> list[Path]:
    """List a file, a folder's parts or a glob's matches, in name order."""
    path = user_path(pattern)
    if path.is_dir():
        found = list(_walk(path))
    elif path.exists():
        return [path]
    else:
        spellings = (str(path), str(path).replace("[", "[[]"))  # a bracket may be part of a name
        matches = (glob.glob(spelling, recursive=True) for spelling in spellings)  # noqa: PTH207
        found = [Path(match) for match in next(filter(None, matches), [])]
    files = sorted(part for part in found if part.is_file())
    if not files:
        raise DataError(
            f"{key}={pattern} names no file, seen from {Path.cwd()}. "
            "Give a file, a folder of parts or a glob."
        )
    return files


def _walk(folder: Path) -> Iterator[Path]:
    """Pass over hidden files, a README or licence, and the folders that textclf writes."""
    ours = [Path(name).resolve() for name in _OUR_FOLDERS]
    for entry in folder.iterdir():
        if _NOT_DATA.fullmatch(entry.name):
            continue
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in ours and not any(entry.glob("*.tfrecord")):
            yield from _walk(entry)
