import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from tests.helpers import command, demo_rows, write_jsonl
from tests.processes import ended, started, wait_until
from textclf.system.pool import Pool

# Like a command, with tasks that each leave a file named for their worker and then sleep.
COMMAND = """
import os, sys, time
from pathlib import Path
from textclf.errors import TextclfError
from textclf.system import process
from textclf.system.pool import Pool

def work(seconds):
    Path(f"worker-{os.getpid()}").touch()
    time.sleep(seconds)

process.claim()
try:
    with Pool(2) as pool:
        pool.start_processes()
        futures = [pool.submit(work, float(sys.argv[2])) for _ in range(int(sys.argv[1]))]
        Path("submitted").touch()
        for future in futures:
            future.result()
except process.Stopped:
    sys.exit(130)
except TextclfError as error:
    sys.exit(str(error))
"""
SOON = 20  # seconds, which is ample on a busy machine and far less than the tasks would take


def worker_ids():
    return [int(path.name.removeprefix("worker-")) for path in Path().glob("worker-*")]


def test_a_command_works_in_other_processes_and_ends_in_silence():
    with started("-c", COMMAND, 4, 0) as process:
        assert ended(process) == ""
    assert worker_ids()
    assert process.pid not in worker_ids()


def test_a_library_call_keeps_to_threads():
    with Pool(2) as pool:
        pool.start_processes()
        assert pool.submit(os.getpid).result() == os.getpid()


@pytest.mark.parametrize("workers_at_work", [0, 2])
def test_ctrl_c_drops_the_queue_and_workers_say_nothing(workers_at_work):
    with started("-c", COMMAND, 1000, 0.2) as process:
        wait_until(Path("submitted").exists, process)
        wait_until(lambda: len(worker_ids()) >= workers_at_work, process)
        time.sleep(0.05)  # so that a worker which is starting has reached its imports
        os.killpg(process.pid, signal.SIGINT)
        process.wait(SOON)
        assert ended(process, 130) == ""


def test_workers_exit_when_the_command_is_killed():
    with started("-c", COMMAND, 2, 1000) as process:
        wait_until(lambda: len(worker_ids()) == 2, process)
        process.kill()
        process.communicate(timeout=SOON)  # returns once no process holds standard error open


def test_a_killed_worker_is_explained():
    with started("-c", COMMAND, 50, 1000) as process:
        wait_until(lambda: len(worker_ids()) == 2, process)
        psutil.Process(worker_ids()[0]).kill()
        assert ended(process, 1).startswith("A helper process was killed")


@pytest.mark.parametrize(("documents", "starts_processes"), [(300, False), (17_000, True)])
def test_only_a_large_corpus_starts_processes(documents, starts_processes):
    write_jsonl(Path("a.jsonl"), demo_rows(documents))
    done = command("shard", "data.path=a.jsonl", "threads=2", env={"PYTHONPROFILEIMPORTTIME": "1"})
    pythons_started = sum(line.endswith("| site") for line in done.stderr.splitlines())
    assert pythons_started >= 1
    assert (pythons_started > 1) == starts_processes
