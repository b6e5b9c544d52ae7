"""The table of speed ratios: against rivals, and against another checkout of textclf.

Each measurement is kept under --out, so this carries on where it stopped.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.job import Figures
from benchmarks.parts import BASE
from benchmarks.report import rate_of
from benchmarks.runs import HOME, TimedRun, corpus_keys, environment, run_command, timed_run
from textclf.cli import terminal

Row = tuple[str, str, str, str]  # the work, our figure, the rival's, and their ratio
_REPEATS = 3
_SHORT_TEXT = "A new bound on the mixing time of random walks on graphs"
# This uses public names alone, so that it runs on any release.
_PREDICTION = f"""
import json, statistics, sys, time
import pyarrow.parquet as pq, textclf
rows = pq.read_table(sys.argv[2], columns=["text"], filters=[("split", "=", "test")])
texts, model = rows["text"][:8192].to_pylist(), textclf.load(sys.argv[1])
def seconds(texts):
    start = time.perf_counter()
    model.predict(texts)
    return time.perf_counter() - start
seconds(texts[:512])
rate = len(texts) / statistics.median(seconds(texts) for _ in range({_REPEATS}))
print(json.dumps([rate, 1000 * statistics.median(seconds(["{_SHORT_TEXT}"]) for _ in range(100))]))
"""


def _bench(data: Path, part: str, names: list[str], out: Path) -> dict[str, Figures]:
    """Return one part of `python -m benchmarks` for the contenders with these names."""
    out = out / "bench" / f"{data.parent.name}-{data.name}-{part}"
    if not (out / "done").exists():
        options = ["--data", str(data), "--parts", part, "--out", str(out), "--only", *names]
        command = [sys.executable, "-m", "benchmarks", *options, "--seconds", "4"]
        subprocess.run(command, stdout=sys.stderr, check=True)
        (out / "done").touch()
    return json.loads((out / "results.json").read_bytes())["parts"][part]


def _faster(work: str, ours: float, theirs: float, unit: str) -> Row:
    return work, f"{ours:,.0f} {unit}", f"{theirs:,.0f} {unit}", f"{ours / theirs:.2f}× the rate"


def _shorter(work: str, ours: float, theirs: float, unit: str) -> Row:
    return work, f"{ours:,.1f} {unit}", f"{theirs:,.1f} {unit}", f"{ours / theirs:.2f} of the time"


def _training(corpora: Path, out: Path) -> Iterator[Row]:
    for title, data, rivals in [
        ("arXiv", corpora / "arxiv", [BASE, "Keras, length buckets", "PyTorch"]),
        ("Short texts", corpora / "goemotions/train.jsonl.gz", ["PyTorch"]),
        ("Long texts", corpora / "bills/all.jsonl.gz", ["PyTorch"]),
    ]:
        figures = _bench(data, "training", [*rivals, "textclf"], out)
        for name, rival in figures.items():
            if "rates" in rival and not name.startswith("textclf"):
                ours = rate_of(figures["textclf"])
                yield _faster(f"{title}: an epoch, against {name}", ours, rate_of(rival), "/s")


def _input(corpora: Path, out: Path) -> Iterator[Row]:
    figures = _bench(corpora / "arxiv", "input", ["HDF5", "textclf"], out)
    rates: Any = {name: found["by_size"] for name, found in figures.items()}
    ours = rates.pop("textclf")
    for name, by_size in rates.items():
        for size, theirs in by_size.items():
            medians = statistics.median(ours[size]), statistics.median(theirs)
            yield _faster(f"Input alone at batch {size}, against {name}", *medians, "/s")


def _sharding(corpora: Path, released: Path) -> Iterator[Row]:
    cells, seconds = [], []
    for checkout in (None, released):
        with tempfile.TemporaryDirectory() as folder:
            cost = run_command(
                ["shard", *corpus_keys(corpora, "arxiv"), f"shard.dir={folder}"], checkout
            )
        cells.append(f"{cost.seconds:.1f} s on {cost.cpu_seconds / cost.seconds:.2f} cores")
        seconds.append(cost.seconds)
    yield "Sharding arXiv", cells[0], cells[1], f"{seconds[0] / seconds[1]:.2f} of the time"


def _prediction(run: TimedRun, checkout: Path | None) -> tuple[float, float, float]:
    """Return documents a second, one document's milliseconds, and the first answer's seconds."""
    env, python = environment(checkout), [sys.executable, "-P"]
    shards = json.loads((run.folder / "config.json").read_bytes())["shards"]["folder"]
    program = [*python, "-c", _PREDICTION, str(run.folder), f"{shards}/documents.parquet"]
    rate, milliseconds = json.loads(subprocess.check_output(program, env=env))
    starts = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        command = [*python, "-m", "textclf.predict", f"run={run.folder}"]
        pipes: Any = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        with subprocess.Popen(command, env=env, text=True, **pipes) as process:
            assert process.stdin and process.stdout
            print(_SHORT_TEXT, file=process.stdin, flush=True)
            process.stdout.readline()
            starts.append(time.perf_counter() - start)
    return rate, milliseconds, statistics.median(starts)


def _whole_job(corpora: Path, released: Path, out: Path) -> Iterator[Row]:
    ours, theirs = (timed_run(out, corpora, "arxiv", "auto", 1, c) for c in (None, released))
    for title, metrics in (("The linear member", "baseline"), ("The default recipe", "")):
        seconds, scores = [], []
        for run in (ours, theirs):
            member = run.metrics.get(metrics, run.metrics)
            seconds.append(member["train_seconds"] if metrics else run.cost.seconds)
            scores.append(f"{100 * member['test']['micro_f1']:.1f}")
        title += f" on arXiv, test micro-F1 {' against '.join(scores)}"
        yield _shorter(title, seconds[0], seconds[1], "s")
    memory = [f"{run.cost.peak_memory_mb:,} MB" for run in (ours, theirs)]
    yield "Its peak memory", memory[0], memory[1], ""
    rates, waits, starts = zip(_prediction(ours, None), _prediction(theirs, released), strict=True)
    yield _faster("Prediction with that run", rates[0], rates[1], "/s")
    yield _shorter("From starting predict to its first answer", starts[0], starts[1], "s")
    yield _shorter("One short document", waits[0], waits[1], "ms")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.targets", description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--released", type=Path, help="another checkout, to be timed as a rival")
    parser.add_argument("--out", type=Path, default=HOME)
    options = parser.parse_args()
    corpora, released, out = options.corpora, options.released, options.out
    rows = list(_training(corpora, out))
    if released:
        rows += [*_whole_job(corpora, released, out), *_sharding(corpora, released)]
    rows += _input(corpora, out)
    terminal.table(["work", "textclf", "rival", "ratio"], rows)


if __name__ == "__main__":
    main()
