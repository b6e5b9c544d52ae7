"""Time textclf and its rivals on one corpus, saving each result as it comes."""

import argparse
import json
import platform
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

import psutil

from benchmarks import report
from benchmarks.harness import measure
from benchmarks.job import BATCH, Job
from benchmarks.parts import DEFAULT_PARTS, ON_REQUEST, contenders
from textclf.cli import terminal
from textclf.config import make_config
from textclf.datasets.preparing import prepare
from textclf.errors import DataError, TextclfError
from textclf.system import log
from textclf.system.machine import has_bfloat16, usable_cores
from textclf.system.storage import write_json

_DEMO = {"demo.documents": 231_857, "demo.words": 195}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__)
    add = parser.add_argument
    add("--data", type=_absolute, help="the corpus (default: 231,857 synthetic tickets)")
    add("--parts", nargs="+", choices=DEFAULT_PARTS + ON_REQUEST, default=DEFAULT_PARTS)
    add(
        "--only",
        nargs="+",
        default=[""],
        metavar="WORD",
        help="contenders with a WORD in their name",
    )
    add("--out", type=Path, help="the results' folder (default: outputs/bench/CORPUS)")
    add("--repeats", type=int, default=3)
    add("--seconds", type=float, default=5, help="how long a repeat should last (default: 5)")
    add("--time-cap", type=float, default=120, help="seconds for a rival (default: 120)")
    add("--memory-cap", type=float, help="MB for a contender (default: 70%% of what is free)")
    add("--long", type=_absolute, help="a corpus of long documents, for growth")
    add("--run", type=_absolute, help="a trained run, for shipping (default: an untrained LSTM)")
    add("--steps", type=int, default=2000, help="training steps, for growth (default: 2000)")
    return parser.parse_args()


def _absolute(path: str) -> str:
    return str(Path(path).absolute())


def _machine() -> str:
    cpu = Path("/proc/cpuinfo")
    lines = cpu.read_text().splitlines() if cpu.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    extra = " with bfloat16" if has_bfloat16() else ""
    return f"{usable_cores()} cores of {names[0] if names else platform.machine()}{extra}"


def _run(options: argparse.Namespace, work: Path) -> None:
    with chdir(work):
        source = {"data.path": options.data} if options.data else _DEMO
        manifest = prepare(make_config({**source, "shard.dir": "shards"})).manifest
    train = manifest.splits["train"]
    if train.documents < 2 * BATCH:
        raise DataError(
            f"Timing needs {2 * BATCH} training documents or more. Choose another DATA."
        )
    job = Job(work, options.repeats, options.seconds)
    job.write_arrays()
    corpus = {
        "name": manifest.settings.corpus_name,
        "fingerprint": manifest.fingerprint,
        "training_documents": train.documents,
        "mean_tokens": train.tokens / train.documents,
    }
    out = options.out or Path("outputs/bench") / manifest.settings.corpus_name
    results: dict[str, Any] = {"corpus": corpus, "machine": _machine(), "parts": {}}
    if (out / "results.json").exists():  # keep other parts, but never mix runs within one
        earlier = json.loads((out / "results.json").read_bytes())
        if (earlier["corpus"], earlier["machine"]) == (corpus, results["machine"]):
            results["parts"] = earlier["parts"]
    memory = options.memory_cap or 0.7 * psutil.virtual_memory().available / 2**20
    for part in options.parts:
        results["parts"][part] = {}
        for contender in contenders(part, options.long, options.steps, options.run):
            if any(word in contender.name for word in options.only):
                log.info(f"{part}: {contender.name}")
                figures = measure(contender, job, options.time_cap, memory)
                results["parts"][part][contender.name] = figures
                write_json(out / "results.json", 1, results)
                (out / "results.md").write_text(report.markdown(results), "utf-8")
                report.chart(results, out / "training.png")
    terminal.result(f"{report.markdown(results)}\nSaved in {out}.")


if __name__ == "__main__":
    arguments = _arguments()
    log.set_default(terminal.Terminal())
    Path("data").mkdir(exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".bench-", dir="data") as scratch:
            _run(arguments, Path(scratch).absolute())
    except TextclfError as error:
        sys.exit(f"Error: {error}")
