"""Sharding a corpus at several times its size. This module must not import TensorFlow."""

import itertools
import time
from pathlib import Path

import orjson

from benchmarks.job import Figures, Job
from textclf.config import make_config
from textclf.workflows.sharding import prepare


def shard(job: Job, name: str, copies: int = 0, source: str = "") -> Figures:
    """Shard `source`, or the job's corpus repeated with each copy's texts made distinct."""
    path = Path(source or job.work / f"{name}.jsonl")
    if copies:
        with path.open("wb") as file:
            for copy, part in itertools.product(range(copies), job.shards.manifest["splits"]):
                for document in job.shards.documents(part):
                    row = {"text": f"{document.text} {copy}", "labels": document.labels}
                    file.write(orjson.dumps(row) + b"\n")
    start = time.perf_counter()
    shards = prepare(make_config({"data.path": str(path), "shard.dir": name}))
    seconds = time.perf_counter() - start
    if copies:
        path.unlink()
    return {"documents": shards.manifest["documents"], "seconds": seconds}
