"""Tables of speed ratios: against rivals, and against another checkout of textclf.

Each measurement is kept under --out, so this carries on where it stopped.
"""

import json
import lzma
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

from benchmarks.commands import SIZES, time_commands
from benchmarks.job import Figures
from benchmarks.parts import BASE
from benchmarks.report import rate_of
from benchmarks.rivals import rivals_of
from benchmarks.runs import (
    TimedRun,
    environment,
    parser_of_runs,
    run_command,
    shards_of,
    timed_run,
)
from textclf.cli import terminal
from textclf.datasets.shards import Shards

Row = tuple[str, str, str, str]  # the work, our figure, the rival's, and their ratio
_REPEATS = 3
_FASTTEXT = {"fastText": [{"lr": 0.5, "epoch": 5, "dim": 100, "minCount": 2}]}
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


def _headline(corpora: Path, released: Path, out: Path) -> Iterator[Row]:
    """Time the whole job on arXiv as plain JSON Lines, and what else most users wait for."""
    plain, checkouts = out.absolute() / "plain", (None, released)
    if not (plain / "arxiv").exists():
        (plain / "partial").mkdir(parents=True, exist_ok=True)
        with (plain / "partial/all.jsonl").open("wb") as file:
            file.writelines(
                lzma.decompress(p.read_bytes()) for p in sorted(corpora.glob("arxiv/*"))
            )
        (plain / "partial").rename(plain / "arxiv")
    yield _shorter("What compiling adds", _compiling(out, None), _compiling(out, released), "s")
    for recipe in ("auto", "linear"):
        runs = [timed_run(out, plain, "arxiv", recipe, 1, own) for own in checkouts]
        yield _whole_job(f"arXiv, {recipe}", *runs)
        if recipe == "auto":
            fasttext = rivals_of("arxiv", runs[0], _FASTTEXT)
        for rival in fasttext:
            row = _shorter(f"arXiv, {recipe}, fastText", runs[0].cost.seconds, rival.seconds, "s")
            yield row[0], row[1], f"{100 * rival.test:.2f} in {row[2]}", row[3]
        rates = []
        for run, checkout in zip(runs, checkouts, strict=True):
            keys = [f"run={run.folder}", f"input={plain}/arxiv", f"output={out}/bulk.jsonl"]
            seconds = run_command(["predict", *keys, "overwrite=true"], checkout).seconds
            rates.append(Shards.open(shards_of(run.folder)).manifest.documents / seconds)
        yield _faster(f"`predict` on all of arXiv, {recipe}", rates[0], rates[1], "/s")
    for name, recipe in (("few/arxiv", "pretrained"), ("goemotions", "auto"), ("reuters", "auto")):
        runs = [timed_run(out, corpora, name, recipe, 1, own) for own in checkouts]
        yield _whole_job(f"{name}, {recipe}", *runs)


def _compiling(out: Path, checkout: Path | None) -> float:
    """Return the seconds by which a first run is slower than the second. The cache then stays."""
    cache = out.absolute() / ("cache-released" if checkout else "cache")
    if not (kept := cache / "seconds.json").exists():
        shutil.rmtree(cache, ignore_errors=True)
        seconds = []
        for _ in range(2):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                words = ["train", "demo.documents=20000"]
                seconds.append(run_command(words, checkout, XDG_CACHE_HOME=str(cache)).seconds)
        kept.write_text(json.dumps(seconds[0] - seconds[1]))
    return json.loads(kept.read_bytes())


def _whole_job(work: str, *runs: TimedRun) -> Row:
    ours, theirs = (
        f"{100 * run.metrics['test']['micro_f1']:.2f} / {100 * run.metrics['test']['macro_f1']:.1f}"
        f" in {run.cost.seconds:.1f} s, {run.cost.peak_memory_mb:,} MB"
        for run in runs
    )
    return work, ours, theirs, f"{runs[0].cost.seconds / runs[1].cost.seconds:.2f} of the time"


def _commands(corpora: Path, released: Path, out: Path) -> Iterator[Row]:
    for size, corpus in SIZES.items():
        ours, theirs = (
            time_commands(corpora / corpus, out.absolute() / f"{name}-{size}", checkout)
            for name, checkout in (("commands", None), ("released-commands", released))
        )
        yield from (_shorter(f"{work}, {size}", ours[work], theirs[work], "s") for work in ours)


def _predicting(corpora: Path, released: Path, out: Path) -> Iterator[Row]:
    for recipe in ("auto", "linear"):
        runs = [(timed_run(out, corpora, "arxiv", recipe, 1, c), c) for c in (None, released)]
        rates, waits, starts = zip(*(_prediction(*run) for run in runs), strict=True)
        yield _faster(f"A loaded model in Python, {recipe}", rates[0], rates[1], "/s")
        yield _shorter(f"To the first answer, {recipe}", starts[0], starts[1], "s")
        yield _shorter(f"One short document, {recipe}", waits[0], waits[1], "ms")


def _epoch(corpora: Path, released: Path, out: Path) -> Iterator[Row]:
    """Time the reference network on arXiv's first file. NUMBA_CPU_NAME=haswell times AVX2."""
    rates = []
    for checkout in (None, released):
        with tempfile.TemporaryDirectory() as folder:
            keys = [f"data.path={min((corpora / 'arxiv').glob('*.xz'))}", "train.epochs=2"]
            places = [f"run={folder}/run", f"shard.dir={folder}/shards"]
            run_command(["train", "model=cudnn_lstm", *keys, *places], checkout)
            epochs = json.loads(Path(folder, "run/metrics.json").read_bytes())["epochs"]
        rates.append(epochs[-1]["documents_per_second"])
    yield _faster("An epoch of the reference network", rates[0], rates[1], "/s")


_AGAINST_RIVALS = {"training": _training, "input": _input}
_AGAINST_RELEASE = {
    "headline": _headline,
    "commands": _commands,
    "predicting": _predicting,
    "epoch": _epoch,
}


def main() -> None:
    parser = parser_of_runs("targets", __doc__)
    parser.add_argument("--released", type=Path, help="another checkout, to be timed as a rival")
    parser.add_argument("--parts", nargs="+", choices=[*_AGAINST_RELEASE, *_AGAINST_RIVALS])
    options = parser.parse_args()
    corpora, released, out = options.corpora.absolute(), options.released, options.out
    released = released and released.absolute()
    for part in options.parts or [*(_AGAINST_RELEASE if released else ()), *_AGAINST_RIVALS]:
        if part in _AGAINST_RIVALS:
            rows = _AGAINST_RIVALS[part](corpora, out)
        elif released:
            rows = _AGAINST_RELEASE[part](corpora, released, out)
        else:
            parser.error(f"{part} needs --released")
        terminal.table([part, "textclf", "rival", "ratio"], list(rows))


if __name__ == "__main__":
    main()
