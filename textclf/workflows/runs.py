"""Run folders: making a new one, finding a finished one, and their metrics."""

import itertools
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from textclf import console
from textclf.errors import StorageError
from textclf.inference.model import MAIN
from textclf.scoring.metrics import HEADLINE
from textclf.storage import read_json, user_path, write_json

FORMAT_VERSION = 1
HOME = Path("outputs")
METRICS = "metrics.json"  # written last: a run that has it is finished
MODEL = "model"
SETTINGS = "config.json"
EVENTS = "tensorboard"
VALIDATION = "validation"  # each head's Ranking


def check_unused(run: str | None) -> None:
    """Accept a new or empty folder, or one whose run did not finish."""
    if run and user_path(run).exists():
        names = {entry.name for entry in user_path(run).iterdir()}
        if names and not (SETTINGS in names and names <= {SETTINGS, EVENTS, MODEL, VALIDATION}):
            raise StorageError(
                f"run={run} is not empty, and nothing in it will be overwritten. "
                "Name another folder, or leave run out for a new one."
            )


def new_run_folder(run: str | None, name: str) -> Path:
    check_unused(run)
    if run:
        user_path(run).mkdir(parents=True, exist_ok=True)
        return user_path(run)
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name}"
    for number in itertools.count(1):
        folder = HOME / (stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def find_run(run: str | None) -> Path:
    """Return the finished run that was named, or else the newest."""
    if run:
        folder = user_path(run)
        if not (folder / METRICS).is_file():
            fault = "is not a finished run" if folder.exists() else "does not exist"
            raise StorageError(
                f"{run} {fault}. Name a folder that train made, or leave run out for the newest."
            )
        return folder
    finished = [*HOME.glob(f"*/{METRICS}"), *HOME.glob(f"*/*/{METRICS}")]
    finished = [path for path in finished if (path.parent / MODEL).is_dir()]
    if not finished:
        raise StorageError(
            f"There is no finished run under {HOME}/. Name one with run=FOLDER, "
            "or train one with: python -m textclf.train data.path=FILE"
        )
    folder = max(finished, key=lambda path: path.stat().st_mtime_ns).parent
    console.say(f"Using the newest run, {folder}.")
    return folder


def read_metrics(folder: Path) -> dict[str, Any]:
    return read_json(folder / METRICS, FORMAT_VERSION)


def write_metrics(folder: Path, metrics: Mapping[str, Any]) -> None:
    write_json(folder / METRICS, FORMAT_VERSION, metrics)


def show_scores(parts: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> None:
    """Print each part's heads side by side, and the blend's lead over its members."""
    columns: dict[str, Mapping[str, Any]] = {}
    leads = []
    for part, heads in parts.items():
        members = {name: found for name, found in heads.items() if name != MAIN}
        columns |= {f"{part}\n{name}": found for name, found in members.items()}
        columns[f"{part}\nblend" if members else part] = heads[MAIN]
        for name, found in members.items():
            gap = {key: 100 * value for key, value in found["blend_lead"]["micro_f1"].items()}
            leads.append(
                f"{part}: blend minus {name} is {gap['difference']:+.1f} points of micro F1 "
                f"(95% interval {gap['low']:+.1f} to {gap['high']:+.1f})."
            )
    rows = [[title, *(part[key] for part in columns.values())] for key, title in HEADLINE.items()]
    console.table(["", *columns], rows)
    if leads:
        console.result("\n".join(["", *leads]))
