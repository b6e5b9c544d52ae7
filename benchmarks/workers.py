"""Real worker processes on loopback, each pinned to one core. Run as a module, this is one."""

import itertools
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks.job import Figures, Job
from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.members.lstm.trainer import LSTMTrainer
from textclf.system import cluster, process

_WARM_UP, _STEPS = 5, 30


def tf_configs(count: int) -> list[dict[str, str]]:
    """Return the environments of workers on free loopback ports."""
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        jobs = {"worker": [f"127.0.0.1:{own.getsockname()[1]}" for own in sockets]}
    tasks = [{"type": "worker", "index": index} for index in range(count)]
    return [{"TF_CONFIG": json.dumps({"cluster": jobs, "task": task})} for task in tasks]


def train(job: Job, workers: int, batch: int) -> Figures:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < workers:
        return {"outcome": f"skipped: it needs {workers} cores"}
    command = [sys.executable, "-m", __name__, str(job.shards.folder), str(batch), str(job.repeats)]
    with ExitStack() as stack:
        team = [
            stack.enter_context(
                subprocess.Popen(
                    ["taskset", "-c", str(core), *command],
                    env=os.environ | env,
                    stdout=subprocess.PIPE,
                )
            )
            for core, env in zip(cores, tf_configs(workers), strict=False)
        ]
        return [json.loads(worker.communicate()[0]) for worker in team][0]  # noqa: RUF015


def _work(shards: str, batch: int, repeats: int) -> Figures:
    from textclf.members.lstm.fitting import make_worker
    from textclf.members.lstm.tensorflow.replicas import Replicas

    trainer = LSTMTrainer(device="cpu", threads=1, batch_size=batch)
    replicas = Replicas.connect(trainer, "TF_CONFIG") if cluster.launcher() else Replicas()
    train = Dataset.of(Shards.open(Path(shards))).part("train")
    learner, feed, _ = make_worker(trainer, train, replicas)
    batches = itertools.chain.from_iterable(feed.epochs(0, 0))
    learner.epoch(itertools.islice(batches, _WARM_UP), lambda _: None)
    before, rates = _loopback_bytes(), []
    for _ in range(repeats):
        start = time.perf_counter()
        tally = learner.epoch(itertools.islice(batches, _STEPS), lambda _: None)
        rates.append(tally.documents / (time.perf_counter() - start))
    sent = (_loopback_bytes() - before) / repeats / _STEPS
    replicas.share()
    return {"rates": rates, "rate": len(rates) / sum(1 / r for r in rates), "bytes_a_step": sent}


def _loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


if __name__ == "__main__":
    process.claim()
    print(json.dumps(_work(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))))
