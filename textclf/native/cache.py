"""Where compiled code is kept, and how it comes to be there before it is needed."""

import atexit
import fcntl
import hashlib
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from textclf.native import target
from textclf.system import log, process
from textclf.system.installation import cache_home

_PACKAGE = Path(__file__).parents[1]
_KEY_DIGITS = 20
_NUMBA_SETTINGS = ("NUMBA_BOUNDSCHECK", "NUMBA_OPT", "NUMBA_DISABLE_JIT")


@cache
def cache_folder() -> Path:
    """Return the folder for this source, CPU and Numba. All code in a `native` folder counts."""
    identity = [sys.version, version("numba"), _PACKAGE, target.CPU_NAME, sorted(target.FEATURES)]
    digest = hashlib.sha256(repr([identity, *map(os.environ.get, _NUMBA_SETTINGS)]).encode())
    for path in sorted([*_PACKAGE.glob("native/*.py"), *_PACKAGE.glob("members/*/native/*.py")]):
        digest.update(path.read_bytes())
    return cache_home() / digest.hexdigest()[:_KEY_DIGITS]


def is_cached(name: str) -> bool:
    """Tell whether the program of this name has been compiled."""
    return os.access(cache_folder() / f"{name}.done", os.R_OK)


@contextmanager
def cache_entry(name: str) -> Iterator[Path | None]:
    """Yield a program's own folder, with other processes kept out; None if none can be written."""
    folder = cache_folder() / name
    if not is_cached(name):
        _announce()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder.parent / f"{name}.lock").open("w")
    except OSError:
        _warn_of_no_cache()
        yield None
        return
    with lock:
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder
        with suppress(OSError):
            (folder.parent / f"{name}.done").touch()


def compile_in_background(module: str, *arguments: str) -> None:
    """Run `python -m module` beside a command, to fill the cache while that does other work."""
    if not process.is_ours():
        return
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        _announce()
        silent = subprocess.DEVNULL
        command = [sys.executable, "-P", "-m", module, *arguments]
        search_path = os.pathsep.join(filter(None, [str(_PACKAGE.parent), *sys.path]))
        helper = subprocess.Popen(
            command,
            stdin=silent,
            stdout=silent,
            stderr=silent,
            env=os.environ | {"PYTHONPATH": search_path},
        )
        atexit.register(helper.kill)


@cache
def _announce() -> None:
    log.info(f"Compiling for this CPU ({target.INSTRUCTION_SET}). That is done only once.")


@cache
def _warn_of_no_cache() -> None:
    log.warn(
        f"{cache_folder()} cannot be written, so every start compiles again. "
        "Set XDG_CACHE_HOME to a folder that can."
    )
