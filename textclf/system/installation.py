"""Where textclf's own files and programs lie, and how the user can call those."""

import os
import shlex
import shutil
import sys
from collections.abc import Container, Sequence
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
_IS_INSTALLED = (PACKAGE / "conf").is_dir()
CONF = PACKAGE / "conf" if _IS_INSTALLED else PACKAGE.parent / "conf"
LITE_PROJECT = PACKAGE / "lite.toml" if _IS_INSTALLED else PACKAGE.parent / "lite/pyproject.toml"


def cache_home() -> Path:
    """Return the folder for what textclf remembers on this machine, and can do without."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(home, "textclf")


def program(name: str) -> str:
    """Return the path to type for a program of this environment."""
    path = Path(sys.executable).with_name(name)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def python(from_anywhere: bool = False) -> str:
    """Return what to type for this environment's Python, in this folder or else in any."""
    found = shutil.which("python")
    is_ours = found and Path(found).parent == Path(sys.executable).parent
    path = sys.executable if from_anywhere else program(Path(sys.executable).name)
    return "python" if is_ours else shlex.quote(path)


def repeated_command(name: str, added: Sequence[str], without: Container[str]) -> str:
    """Return this process's command line for a command, with words added and some keys left out."""
    words = [word for word in sys.argv[1:] if word.lstrip("+").partition("=")[0] not in without]
    python = program(Path(sys.executable).name)
    return shlex.join([python, "-m", f"textclf.{name}", *words, *added])


def command_for(run: Path, name: str = "train") -> str:
    """Return this process's command line, for the given run."""
    return repeated_command(name, [f"run={run}"], without=("run",))
