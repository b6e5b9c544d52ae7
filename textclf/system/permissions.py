"""Keep what is made from a user's files no more readable than those files are."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from textclf.system.remote import is_remote

_GROUP, _OTHERS = stat.S_IRWXG, stat.S_IRWXO
_PRIVATE = _GROUP | _OTHERS

_withheld = 0  # the bits of a mode that nothing written now may have


@contextmanager
def no_more_readable_than(sources: Iterable[Path], target: Path) -> Iterator[None]:
    """Inside the block, whoever cannot read one of the `sources` cannot read what is written.

    This narrows the process's umask, so that it holds for libraries and helper processes too.

    target: the file or folder that will be written, which need not exist yet
    """
    global _withheld
    bits = _barred(sources, target)
    if not bits & ~_withheld:
        yield
        return
    earlier_bits, earlier_umask = _withheld, withhold(bits)
    try:
        yield
    finally:
        _withheld = earlier_bits
        os.umask(earlier_umask)


def withheld() -> int:
    """Return the bits of a mode that are withheld now, for another machine to `withhold`."""
    return _withheld


def withhold(bits: int) -> int:
    """Keep these bits out of the modes of new files from now on. Return the earlier umask."""
    global _withheld
    _withheld |= bits
    earlier_umask = os.umask(_PRIVATE)  # There is no call that only reads it.
    os.umask(earlier_umask | bits)
    return earlier_umask


def narrow(paths: Iterable[Path]) -> None:
    """Take the withheld bits from files that were written earlier, if they are this user's."""
    for path in paths if _withheld else ():
        if not is_remote(path):
            with suppress(OSError):
                path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_withheld)


def inherit_mode(new: Path, replaced: Path) -> None:
    """Give a local file the group and the mode, less the withheld bits, of the one it replaces."""
    with suppress(OSError):  # There is none, or the file system has no modes.
        status = replaced.stat()
        mode = stat.S_IMODE(status.st_mode) & ~_withheld
        try:
            os.chown(new, -1, status.st_gid)
        except OSError:
            mode &= ~_GROUP  # Those bits were meant for another group.
        new.chmod(mode)


def is_write_protected(path: Path) -> bool:
    """Tell a local file that its mode protects. Renaming, and root, could replace it anyway."""
    if is_remote(path):
        return False
    return not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK))


def _barred(sources: Iterable[Path], target: Path) -> int:
    """Return the bits of those who cannot read some source, and could otherwise read `target`."""
    if is_remote(target):
        return _PRIVATE  # Only scratch files are written on this machine.
    nearest = next(path for path in (target.resolve(), *target.resolve().parents) if path.is_dir())
    status = nearest.stat()
    group = status.st_gid if status.st_mode & stat.S_ISGID else os.getegid()
    bits, folders = 0, set()
    for source in sources:
        if is_remote(source):
            return _PRIVATE  # A bucket does not say who may read it.
        if source.is_file():
            bits |= _lacking(source, stat.S_IROTH, group)
            folders.add(source.resolve().parent)
    return bits | (_shut_out(folders, group) & ~_shut_out([nearest], group))


def _shut_out(folders: Iterable[Path], group: int) -> int:
    """Return the bits of those who cannot enter one of these folders."""
    bits = 0
    for folder in {above for own in folders for above in (own, *own.parents)}:
        bits |= _lacking(folder, stat.S_IXOTH, group)
    return bits


def _lacking(path: Path, right: int, group: int) -> int:
    """Return the bits of others, and of `group`, if they lack a right that is given as others'."""
    status = path.stat()
    others_have_it = status.st_mode & right
    group_has_it = status.st_mode & (right << 3) if status.st_gid == group else others_have_it
    return (0 if others_have_it else _OTHERS) | (0 if group_has_it else _GROUP)
