"""A corpus at several times its size, through the real commands, under a cap on memory."""

import itertools
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import orjson
import psutil

from benchmarks.job import Figures, Job
from textclf.datasets.shards import Shards
from textclf.runs.run import Run

CAP_MB = 3e9 / 2**20


def shard(job: Job, name: str, copies: int = 0, source: str = "") -> Figures:
    """Shard `source`, or the job's corpus repeated with each copy's texts made distinct."""
    path = Path(source or job.work / f"{name}.jsonl")
    if copies:
        with path.open("wb") as file:
            for copy, part in itertools.product(range(copies), job.shards.manifest.splits):
                for document in itertools.chain.from_iterable(job.part(part).batches()):
                    row = {"text": f"{document.text} {copy}", "labels": document.labels}
                    file.write(orjson.dumps(row) + b"\n")
    figures = _capped(["shard", f"data.path={path}", f"shard.dir={name}"], bool)
    if copies:
        path.unlink()
    if "outcome" in figures:
        return figures
    return figures | {"documents": Shards.open(Path(name)).manifest.documents}


def train(job: Job, name: str, steps: int) -> Figures:
    """Run the default recipe, baseline and all, until a checkpoint has that many steps."""
    run = Run(job.work / f"{name}-run")
    keys = [f"shard.dir={name}", f"run={run.folder}", "train.checkpoint_minutes=1"]
    saved = run.checkpoints.newest_step
    figures = _capped(["train", *keys], lambda: saved() >= steps)
    documents = Shards.open(Path(name)).split("train").documents
    return figures | {"documents": documents, "steps": saved()}


def _capped(words: list[str], is_enough: Callable[[], bool]) -> Figures:
    """Memory is that of the command and its children together, sampled four times a second."""
    start, peak = time.perf_counter(), 0.0
    command = psutil.Popen([sys.executable, "-m", "textclf", *words], stdout=sys.stderr)
    while command.poll() is None:
        with suppress(psutil.Error):
            family = [command, *command.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family) / 2**20)
            if peak > CAP_MB:
                for member in family:
                    member.kill()
                return {"outcome": "needed more than 3 GB"}
            if is_enough():
                command.terminate()
        time.sleep(0.25)
    if command.returncode and not is_enough():
        return {"outcome": f"failed with status {command.returncode}"}
    seconds, times = time.perf_counter() - start, psutil.Process().cpu_times()
    cores = (times.children_user + times.children_system) / seconds
    return {"seconds": seconds, "cores": cores, "peak_memory_mb": round(peak)}
