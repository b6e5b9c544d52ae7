"""Time commands on one and two one-core Ray nodes, and weigh their driver as the corpus grows."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import orjson
import psutil

from benchmarks.loopback import RayCluster
from textclf.cli import terminal
from textclf.config import DataConfig
from textclf.corpus.files import find_files
from textclf.corpus.reader import Reader
from textclf.system import log
from textclf.system.folders import remove

_SAMPLE_SECONDS = 0.1
_OUTPUT = "predictions.jsonl"


class Measurement(NamedTuple):
    seconds: float
    start_seconds: float  # until the first prediction was written
    driver_seconds: float  # of CPU time
    driver_megabytes: int  # at its peak, without what it shares with other processes


def measure(words: list[str], cluster: RayCluster, work: Path) -> Measurement:
    command = [sys.executable, "-m", "textclf", *words, f"ray.address={cluster.address}"]
    start, first_output, peak, cpu = time.perf_counter(), 0.0, 0, 0.0
    with tempfile.TemporaryFile("w+") as log:
        environment = os.environ | cluster.environment
        driver = psutil.Popen(command, cwd=work, env=environment, stdout=log, stderr=log)
        while driver.poll() is None:
            with suppress(psutil.Error, FileNotFoundError):
                memory = driver.memory_info()
                peak, cpu = max(peak, memory.rss - memory.shared), sum(driver.cpu_times()[:2])
                if not first_output and any(p.stat().st_size for p in work.glob(f".{_OUTPUT}.*")):
                    first_output = time.perf_counter() - start
            time.sleep(_SAMPLE_SECONDS)
        if driver.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(log.read())
    seconds = time.perf_counter() - start
    for name in (_OUTPUT, "shards"):
        remove(work / name)
    return Measurement(seconds, first_output, cpu, peak >> 20)


def write_copies(corpus: str, times: int, folder: Path) -> int:
    """Write each file several times, each text with a word of its own. Return the documents."""
    folder.mkdir()
    count = 0
    for number, path in enumerate(find_files(corpus)):
        with log.quiet():
            documents = list(chain(*Reader([path], DataConfig()).batches()))
        for copy in range(times):
            rows = ({"text": f"{d.text} copy{copy}", "labels": d.labels} for d in documents)
            (folder / f"{copy}-{number}.jsonl").write_bytes(b"\n".join(map(orjson.dumps, rows)))
            count += len(documents)
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a folder of labelled files")
    parser.add_argument("run", type=Path, help="the run to predict with")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--times", type=int, nargs="+", default=[1], help="sizes, in corpora")
    parser.add_argument("--commands", nargs="+", default=["predict", "shard"])
    options = parser.parse_args()
    cores, rows = sorted(os.sched_getaffinity(0)), []
    with tempfile.TemporaryDirectory() as name, RayCluster() as cluster:
        work = Path(name)
        sizes = {n: write_copies(options.corpus, n, work / str(n)) for n in options.times}
        cluster.start(nodes=0)
        for workers in sorted(options.workers):
            for core in cores[len(cluster.nodes) : workers]:
                cluster.add_node(["taskset", "-c", str(core)])
            for times, documents in sizes.items():
                keys = {
                    "predict": [f"run={options.run.absolute()}", f"output={_OUTPUT}"],
                    "shard": ["shard.dir=shards"],
                }
                for command in options.commands:
                    words = [command, f"data.path={times}", *keys[command]]
                    found = measure(words, cluster, work)
                    seconds = [f"{value:.1f}" for value in found[:3]]
                    rows.append([command, workers, documents, *seconds, found.driver_megabytes])
                    log.info(" ".join(map(str, rows[-1])))
    times_ = ["seconds", "to the first answer", "driver's CPU seconds"]
    terminal.table(["command", "workers", "documents", *times_, "driver's MB"], rows)


if __name__ == "__main__":
    main()
