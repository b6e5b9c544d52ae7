"""Where compiled code is kept, and how it comes to be there before it is needed."""

import atexit
import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from textclf.native import target
from textclf.system import log, process
from textclf.system.installation import cache_home
from textclf.system.locks import in_turn

_PACKAGE = Path(__file__).parents[1]
_KEY_DIGITS = 20
_NUMBA_SETTINGS = ("NUMBA_BOUNDSCHECK", "NUMBA_OPT", "NUMBA_DISABLE_JIT")


@cache
def cache_folder(package: str) -> Path:
    """Return the folder for the programs of a `native` package, on this CPU and this Numba."""
    numba = Path(getattr(find_spec("numba"), "origin", "")).with_name("_version.py").read_bytes()
    identity = [sys.version, numba, target.CPU_NAME, sorted(target.FEATURES)]
    digest = hashlib.sha256(repr([identity, *map(os.environ.get, _NUMBA_SETTINGS)]).encode())
    for folder in (_PACKAGE / "native", _PACKAGE.parent.joinpath(*package.split("."))):
        for path in sorted(folder.glob("*.py")):
            digest.update(path.read_bytes())
    return cache_home() / digest.hexdigest()[:_KEY_DIGITS]


def is_cached(package: str, name: str) -> bool:
    """Tell whether a package's program has been compiled, for any types."""
    with suppress(OSError):
        return any(cache_folder(package).glob(f"{name}-*.code"))
    return False


def cached_code(module: str, name: str, signature: str, compile_: Callable[[], bytes]) -> bytes:
    """Return a program's code from the cache. If it is missing or damaged, one process compiles."""
    key = hashlib.sha256(f"{module} {signature}".encode()).hexdigest()[:_KEY_DIGITS]
    path = cache_folder(module.rpartition(".")[0]) / f"{name}-{key}.code"
    if code := _read(path):
        return code
    _announce()
    with in_turn(path):
        if not (code := _read(path)):
            code = compile_()
            try:
                path.write_bytes(hashlib.sha256(code).digest() + code)
            except OSError:
                _warn_of_no_cache()
    return code


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        content, size = path.read_bytes(), hashlib.sha256().digest_size
        if hashlib.sha256(content[size:]).digest() == content[:size]:
            return content[size:]
    return None


def compile_in_background(module: str, *arguments: str) -> None:
    """Run `python -m module` beside a command, to fill the cache while that does other work."""
    if not process.is_ours():
        return
    with suppress(OSError):
        cache_home().mkdir(parents=True, exist_ok=True)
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
        f"{cache_home()} cannot be written, so every start compiles again. "
        "Set XDG_CACHE_HOME to a folder that can."
    )
