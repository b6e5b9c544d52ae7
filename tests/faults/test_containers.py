"""What a container or a scheduler does to a job."""

import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from benchmarks.workers import tf_configs
from tests.processes import PATIENCE, ended, started

pytestmark = pytest.mark.slow
# The first worker sees one card, which is enough for the roll call. The strategy sees none.
WITH_A_CARD = """
from textclf.cli import launch
from textclf.members.lstm.tensorflow import replicas
roll_call = replicas._roll_call
replicas._roll_call = lambda gpus, workers: roll_call(1, workers)
launch("train")
"""


def test_as_process_one_sigterm_ends_the_wait_for_other_workers(monkeypatch):
    container = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"]
    if not shutil.which("unshare") or subprocess.call([*container, "true"]):
        pytest.skip("this machine allows no private process ids")
    monkeypatch.setenv("TF_CONFIG", tf_configs(2)[0]["TF_CONFIG"])
    line = [*container, sys.executable, "-m", "textclf.train", "model=lstm"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("Waiting up to an hour" in said for said in process.stderr)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(2)
            [first] = psutil.Process(process.pid).children()
            first.send_signal(signal.SIGTERM)
            assert process.wait(PATIENCE) == 128 + signal.SIGTERM
        finally:
            process.kill()


def test_unequal_numbers_of_gpus_are_refused_by_every_worker():
    lines = [["-c", WITH_A_CARD], ["-m", "textclf.train"]]
    with ExitStack() as stack:
        workers = [
            stack.enter_context(started(*line, "model=lstm", env=env))
            for line, env in zip(lines, tf_configs(2), strict=True)
        ]
        for worker in workers:
            assert "The workers have 1, 0 usable GPUs" in ended(worker, 1)
