"""Replace a folder's shards so that a crash leaves them whole or absent."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from textclf.errors import StorageError
from textclf.shards.folder import MANIFEST, Shards
from textclf.shards.manifest import Manifest
from textclf.system.records import StoredRecord
from textclf.system.storage import claimed, sync

_SCRATCH = ".textclf-scratch"
_JOURNAL = ".textclf-files.json"


class _Journal(StoredRecord):
    """The files that are ours while there is no manifest to say so."""

    format_version: int = 1
    files: list[str]


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Lock a shard folder, and yield a scratch folder in it from which to `publish`."""
    scratch = folder / _SCRATCH
    with claimed(folder):
        shutil.rmtree(scratch, ignore_errors=True)  # left by a run that was killed
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def publish(scratch: Path, manifest: Manifest) -> Shards:
    """Replace a folder's shards with those in `scratch`, and leave all other files alone.

    The manifest goes first and returns last. Meanwhile a journal names the files that are ours,
    so that a run after a crash may delete them.
    """
    folder = scratch.parent
    old, new = _our_files(folder), {stored.file for stored in manifest.all_files}
    for name in sorted(new - old):
        if (folder / name).exists():
            raise StorageError(
                f"{folder / name} was not written by textclf. Move it, or choose another shard.dir."
            )
    _Journal(files=sorted(old | new)).write(folder / _JOURNAL)
    (folder / MANIFEST).unlink(missing_ok=True)
    for name in old - new:
        (folder / Path(name).name).unlink(missing_ok=True)
    for name in new:
        sync(scratch / name)
        (scratch / name).replace(folder / name)
    manifest.write(folder / MANIFEST)
    (folder / _JOURNAL).unlink()
    return Shards.open(folder)


def _our_files(folder: Path) -> set[str]:
    names = set()
    if (folder / _JOURNAL).exists():
        names |= set(_Journal.read(folder / _JOURNAL).files)
    if (folder / MANIFEST).exists():
        names |= {stored.file for stored in Shards.open(folder).manifest.all_files}
    return names
