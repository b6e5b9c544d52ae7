"""Commands for the user to type, spelt so that they work from the present folder."""

import shlex
import sys
from pathlib import Path


def program(name: str) -> str:
    """Return the path to type for a program of this environment."""
    path = Path(sys.executable).with_name(name)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def train_command(run: Path) -> str:
    """Return this process's command line, for the given run."""
    words = [word for word in sys.argv[1:] if not word.lstrip("+").startswith("run=")]
    python = program(Path(sys.executable).name)
    return shlex.join([python, "-m", "textclf.train", *words, f"run={run}"])
