"""Commands for the user to type, spelt so that they work from the present folder."""

import shlex
import sys
from collections.abc import Container, Sequence
from pathlib import Path


def program(name: str) -> str:
    """Return the path to type for a program of this environment."""
    path = Path(sys.executable).with_name(name)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def repeated_command(name: str, added: Sequence[str], without: Container[str]) -> str:
    """Return this process's command line for a command, with words added and some keys left out."""
    words = [word for word in sys.argv[1:] if word.lstrip("+").partition("=")[0] not in without]
    python = program(Path(sys.executable).name)
    return shlex.join([python, "-m", f"textclf.{name}", *words, *added])


def command_for(run: Path, name: str = "train") -> str:
    """Return this process's command line, for the given run."""
    return repeated_command(name, [f"run={run}"], without=("run",))
