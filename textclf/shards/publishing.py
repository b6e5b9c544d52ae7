"""Replace a folder's shards so that a crash leaves them whole or absent."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from textclf.errors import StorageError
from textclf.shards.folder import MANIFEST, Shards
from textclf.shards.manifest import Manifest
from textclf.system.folders import entries, swapping, transfer, unfinished_files, workspace
from textclf.system.locks import claimed

_SCRATCH = ".textclf-scratch"


@contextmanager
def staging(folder: Path, shared: bool = False) -> Iterator[Path]:
    """Lock a shard folder, and yield a scratch folder from which to `publish` into it.

    shared: other machines must be able to reach the scratch folder
    """
    with claimed(folder), workspace(folder / _SCRATCH, shared) as scratch:
        yield scratch


def publish(scratch: Path, folder: Path, manifest: Manifest) -> Shards:
    """Replace a folder's shards with those in `scratch`, and leave all other files alone."""
    old, new = _our_files(folder), {stored.file for stored in manifest.all_files}
    if foreign := sorted(entries(folder) & (new - old)):
        raise StorageError(
            f"{folder / foreign[0]} was not written by textclf. "
            "Move it, or choose another shard.dir."
        )
    with swapping(folder, old | new, MANIFEST):
        for name in old - new:
            (folder / Path(name).name).unlink(missing_ok=True)
        transfer((scratch / name for name in new), scratch, folder)
        manifest.write(folder / MANIFEST)
    return Shards.open(folder)


def _our_files(folder: Path) -> set[str]:
    names = unfinished_files(folder)
    if (folder / MANIFEST).exists():
        names |= {stored.file for stored in Shards.open(folder).manifest.all_files}
    return names
