"""Commands that tests stop, kill, or run side by side."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from textclf.runs.run import Run
from textclf.system.storage import read_arrays, user_path

PATIENCE = 300  # seconds, after which a process counts as hanging


@contextmanager
def started(*command_line, env=None):
    """Yield a Python process in a group of its own, with its standard error in a pipe."""
    with subprocess.Popen(
        [sys.executable, *map(str, command_line)],
        env=os.environ | (env or {}),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9)


def ended(process, status=0):
    """Wait for a process, check how it ended, and return what it said."""
    said = process.communicate(timeout=PATIENCE)[1]
    assert "Traceback" not in said, said
    assert process.returncode == status, said
    return said


def wait_until(condition, process):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def saved_step(run):
    return Run(user_path(run)).checkpoints.newest_step()


def model_of(run):
    """Return everything that a prediction depends on, as bytes."""
    folder = user_path(run) / "model"
    found = {path.name: path.read_bytes() for path in folder.glob("*.json")}
    for path in folder.glob("*.npz"):
        found |= {f"{path.name}/{k}": v.tobytes() for k, v in read_arrays(path).items()}
    assert "weights.npz/embedding" in found
    return found
