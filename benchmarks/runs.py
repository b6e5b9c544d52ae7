"""Whole commands in processes of their own. Training is timed from outside, and kept once done."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

# Published test parts where there are any. Settings are chosen on validation data alone.
_FEW = "data.path={}/train.jsonl.gz data.test_path={}/test.jsonl.gz"
CORPORA = {
    **dict.fromkeys(("few/goemotions", "few/reuters", "few/arxiv"), _FEW),
    "brighter_zh": "data.path={}/train.csv data.valid_path={}/dev.csv data.test_path={}/test.csv",
    "cooking": "data.path={}/cooking.train data.test_path={}/cooking.valid split.valid=0.1",
    "goemotions": "data.path={}/train.jsonl.gz data.valid_path={}/valid.jsonl.gz "
    "data.test_path={}/test.jsonl.gz",
    "reuters": "data.path={}/train.jsonl.gz data.test_path={}/test.jsonl.gz split.valid=0.1",
    "bills": "data.path={}/all.jsonl.gz split.valid=0.1 split.test=0.1",
    "congress": _FEW,
    "arxiv": "data.path={} split.valid=0.1 split.test=0.1",
}
_OTHERS = {
    "referrals": "data.path={}/train.csv data.test_path={}/test.csv",  # with further columns
    "banking": _FEW,
    # The published test part is half a year younger. This one is of the same weeks.
    "reuters/train.jsonl.gz": "data.path={} split.valid=0.1 split.test=0.3",
}
HOME = Path("outputs/accuracy")
_COST = "cost.json"
_SECONDS_BETWEEN_SAMPLES = 1


class Cost(NamedTuple):
    """What a command took, together with its helper processes."""

    seconds: float
    cpu_seconds: float
    peak_memory_mb: int


class TimedRun(NamedTuple):
    """A finished run, which has its shards inside its folder's sibling."""

    folder: Path
    cost: Cost
    metrics: dict[str, Any]


def parser_of_runs(module: str, description: str | None) -> argparse.ArgumentParser:
    """Return a benchmark's parser, with where the corpora are and where its runs are kept."""
    parser = argparse.ArgumentParser(f"python -m benchmarks.{module}", description=description)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--out", type=Path, default=HOME)
    return parser


def corpus_keys(corpora: Path, name: str) -> list[str]:
    """Return the keys that name a corpus's files and split."""
    return [word.format(corpora.absolute() / name) for word in (CORPORA | _OTHERS)[name].split()]


def environment(checkout: Path | None) -> dict[str, str]:
    """Return an environment in which `python -P` imports this textclf, or another checkout's."""
    root = checkout or Path(__file__).parents[1]
    return os.environ | {"PYTHONPATH": str(root.absolute())}


def run_command(words: list[str], checkout: Path | None = None, **variables: str) -> Cost:
    """Run `textclf WORDS`, and end the benchmark if it fails."""
    start, before, peak = time.perf_counter(), os.times(), 0
    command = [sys.executable, "-P", "-m", "textclf", *words]
    process = psutil.Popen(command, stdout=sys.stderr, env=environment(checkout) | variables)
    while process.returncode is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        with suppress(psutil.TimeoutExpired):
            process.wait(_SECONDS_BETWEEN_SAMPLES)
    if process.returncode:
        sys.exit(f"This failed, for the reason above: textclf {' '.join(words)}")
    after = os.times()
    cpu = after.children_user + after.children_system
    cpu -= before.children_user + before.children_system
    return Cost(time.perf_counter() - start, cpu, peak // 2**20)


@contextmanager
def served(run: Path | str, checkout: Path | None = None, log: int | None = None) -> Iterator[int]:
    """Serve a run or an export on loopback, and yield the port."""
    command = [sys.executable, "-P", "-m", "textclf.serve", f"run={run}", "serve.port=0"]
    env = environment(checkout)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=env) as server:
        try:
            assert server.stdout
            yield int(server.stdout.readline().rpartition(b":")[2].strip(b"/\n"))
        finally:
            server.terminate()


def timed_run(
    out: Path,
    corpora: Path,
    name: str,
    recipe: str,
    seed: int = 1,
    checkout: Path | None = None,
    search_minutes: float | None = None,
    more_keys: Sequence[str] = (),
) -> TimedRun:
    """Train or search from the raw files into a folder under `out`, unless that has been done.

    Runs with other `more_keys` need another `out`.
    """
    kind = "released-" if checkout else f"search-{search_minutes:g}-" if search_minutes else ""
    folder = out / f"{kind}{_stem(name, recipe)}-{seed}"
    if not (folder / _COST).exists():
        for stale in (folder, shards_of(folder)):  # or the time would be that of a part
            shutil.rmtree(stale, ignore_errors=True)
        command = ["search", f"search.minutes={search_minutes}"] if search_minutes else ["train"]
        keys = [
            f"model={recipe}",
            f"seed={seed}",
            f"run={folder}",
            f"shard.dir={shards_of(folder)}",
        ]
        cost = run_command([*command, *corpus_keys(corpora, name), *keys, *more_keys], checkout)
        (folder / _COST).write_text(json.dumps(cost._asdict()))
    return _read(folder)


def finished_runs(out: Path, name: str, recipe: str) -> list[TimedRun]:
    """Return a recipe's runs on a corpus, one for each seed that has been done."""
    return [_read(path.parent) for path in sorted(out.glob(f"{_stem(name, recipe)}-*/{_COST}"))]


def _stem(name: str, recipe: str) -> str:
    return f"{name.replace('/', '-')}-{recipe}"


def _read(folder: Path) -> TimedRun:
    cost = Cost(**json.loads((folder / _COST).read_bytes()))
    return TimedRun(folder, cost, json.loads((folder / "metrics.json").read_bytes()))


def shards_of(folder: Path) -> Path:
    """Return where a timed run's shards are."""
    return folder.parent / "shards" / folder.name
