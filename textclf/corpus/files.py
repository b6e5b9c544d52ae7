"""Which files a path names, and what to call them."""

import glob
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from textclf.config import as_list
from textclf.corpus.limits import MOST_FILES
from textclf.errors import DataError
from textclf.system.remote import is_remote
from textclf.system.storage import user_path

_NOT_DATA = re.compile(
    r"[._].*|~\$.*|(readme|licen[cs]e)(\.(md|txt|rst))?|thumbs\.db|desktop\.ini", re.IGNORECASE
)
_BUCKET_AND_KEY = re.compile(r"(\w+://[^/]*)/(.+)", re.DOTALL)
_OUR_FOLDERS = ("data/demo", "data/shards", "outputs")


def find_files(patterns: str | list[str], key: str = "data.path") -> list[Path]:
    """List a file, a folder's parts or a glob's matches, in name order; or those of several.

    key: the config key that gave the patterns, for the error if one names nothing
    """
    return [path for pattern in as_list(patterns) for path in _find(pattern, key)]


def _find(pattern: str, key: str) -> list[Path]:
    path = user_path(pattern)
    if path.is_dir():
        found = _walk(path, {Path(name).resolve() for name in _OUR_FOLDERS})
    elif path.exists():
        return [path]
    else:
        found = _matches(str(path))
    candidates = list(itertools.islice(found, MOST_FILES + 1))
    if len(candidates) > MOST_FILES:
        raise DataError(
            f"{key}={pattern} names more files than the limit of {MOST_FILES:,}. "
            "Join them into JSON Lines, or name fewer."
        )
    files = sorted(candidate for candidate in candidates if candidate.is_file())
    if not files:
        place = "" if is_remote(path) else f", seen from {Path.cwd()}"
        raise DataError(
            f"{key}={pattern} names no file{place}. Give a file, a folder of parts or a glob."
        )
    return files


def display_names(files: Sequence[Path]) -> dict[Path, str]:
    """Name each file, with only as many parent folders as tell it from other files of its name."""
    # One file may be listed under several paths, and is named after the first.
    first_paths: dict[tuple[Path, str], Path] = {}
    canonical = {path: first_paths.setdefault((path.resolve(), path.name), path) for path in files}
    unnamed = {path: _printable_parts(path) for path in first_paths.values()}
    names: dict[Path, str] = {}
    depth = 1
    while unnamed:
        endings = {path: "/".join(parts[-depth:]) for path, parts in unnamed.items()}
        uses = Counter(endings.values())
        for path, ending in endings.items():
            if uses[ending] == 1 or depth == len(unnamed[path]):
                names[path] = ending
                del unnamed[path]
        depth += 1
    return {path: names[canonical[path]] for path in files}


def _printable_parts(path: Path) -> list[str]:
    """Split the absolute path, with bytes that are not UTF-8 written as escapes."""
    absolute = os.path.abspath(str(path))  # noqa: PTH100 (resolving would rename a link)
    return os.fsencode(absolute).decode(errors="backslashreplace").split(os.sep)  # noqa: PTH206


def _matches(pattern: str) -> Iterator[Path]:
    """Expand a glob. If nothing matches, take its brackets as part of a name."""
    for spelling in (pattern, pattern.replace("[", "[[]")):
        matches: Iterator[Path]
        if in_bucket := _BUCKET_AND_KEY.fullmatch(spelling):
            matches = user_path(in_bucket[1]).glob(in_bucket[2])
        else:
            matches = map(Path, glob.iglob(spelling, recursive=True))  # noqa: PTH207
        if first := next(matches, None):
            return itertools.chain([first], matches)
    return iter(())


def _walk(folder: Path, avoided: set[Path]) -> Iterator[Path]:
    """Pass over hidden files, a README or licence, shards, and links back to a folder above."""
    avoided = avoided | {folder.resolve()}
    for entry in folder.iterdir():
        if _NOT_DATA.fullmatch(entry.name):
            continue
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in avoided and not any(entry.glob("*.tfrecord")):
            yield from _walk(entry, avoided)
