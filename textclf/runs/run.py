"""Run folders: making a new one, finding a finished one, and their metrics."""

import itertools
import shlex
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from textclf.errors import Damaged, StorageError
from textclf.members import checkpoints
from textclf.model.model import MAIN
from textclf.runs.export import is_export
from textclf.scoring.metrics import HEADLINE
from textclf.system import console
from textclf.system.storage import read_json, user_path, write_json

FORMAT_VERSION = 1
HOME = Path("outputs")
METRICS = "metrics.json"  # written last: a run that has it is finished
MODEL = "model"
SETTINGS = "config.json"
VALIDATION = "validation"  # each head's Ranking
SAMPLES = "samples.json"  # some validation texts, on which an export is checked
_PARTIAL = ".*.partial"


def check_empty(run: str | None) -> None:
    if run and user_path(run).exists() and any(user_path(run).iterdir()):
        raise _in_use(run)


def check_trainable(folder: Path) -> None:
    """Accept an empty folder, or one that `train` made."""
    names = {entry.name for entry in folder.iterdir() if not entry.match(_PARTIAL)}
    if names and not is_run(folder):
        raise _in_use(folder)


def is_run(folder: Path) -> bool:
    """Finished or not."""
    with suppress(Damaged):  # someone else's config.json
        return "shards" in read_settings(folder)
    return False


def _in_use(run: str | Path) -> StorageError:
    return StorageError(
        f"run={run} is not empty, and nothing in it will be overwritten. "
        "Name another folder, or leave run out for a new one."
    )


def clear_partials(folder: Path) -> None:
    """Delete what a killed command left half-written."""
    for path in [*folder.glob(_PARTIAL), *folder.glob(f"{checkpoints.FOLDER}/{_PARTIAL}")]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def new_run_folder(run: str | None, name: str) -> Path:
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
    """Return the finished run or export that was named, or else the newest run."""
    if not run:
        folder = _finished()[0]
        console.say(f"Using the newest run, {folder}.")
        return folder
    folder = user_path(run)
    if not (is_finished(folder) or is_export(folder)):
        fault = "is not a finished run or an export" if folder.exists() else "does not exist"
        raise StorageError(
            f"{run} {fault}. Name a folder that train or export made, or leave run out."
        )
    return folder


def only_run(run: str | None) -> Path:
    """Like `find_run`, but never guess between several: what is shipped must be chosen."""
    if run:
        return find_run(run)
    first, *others = finished = _finished()
    if not others:
        console.say(f"Using the only run, {first}.")
        return first
    lines = []
    for folder in finished:
        corpus = read_settings(folder).get("shards", {}).get("settings", {}).get("data.path", "")
        score = read_metrics(folder)["valid"]["micro_f1"]
        lines.append(f"  run={shlex.quote(str(folder))}  {Path(corpus).name}  micro F1 {score:.4f}")
    raise StorageError(
        "\n".join(["There are several runs. Name one; the newest is first:", *lines])
    )


def is_finished(folder: Path) -> bool:
    return (folder / METRICS).is_file() and (folder / MODEL).is_dir()


def folders() -> list[Path]:
    """Return every folder under outputs/ that could be a run, those of sweeps too."""
    return sorted([*HOME.glob("*/"), *HOME.glob("*/*/")])


def _finished() -> list[Path]:
    """Return at least one run, the newest first."""
    found = list(filter(is_finished, folders()))
    if not found:
        raise StorageError(
            f"There is no finished run under {HOME}/. Name one with run=FOLDER, "
            "or train one with: python -m textclf.train data.path=FILE"
        )
    return sorted(found, key=lambda folder: -(folder / METRICS).stat().st_mtime_ns)


def model_folder(folder: Path) -> Path:
    return folder if is_export(folder) else folder / MODEL


def read_settings(folder: Path) -> dict[str, Any]:
    """Return nothing for an export, which keeps none."""
    return read_json(folder / SETTINGS, FORMAT_VERSION) if (folder / SETTINGS).exists() else {}


def read_samples(folder: Path) -> list[str]:
    return (
        read_json(folder / SAMPLES, FORMAT_VERSION)["texts"] if (folder / SAMPLES).exists() else []
    )


def read_metrics(folder: Path) -> dict[str, Any]:
    return read_json(folder / METRICS, FORMAT_VERSION)


def write_metrics(folder: Path, metrics: Mapping[str, Any]) -> None:
    write_json(folder / METRICS, FORMAT_VERSION, metrics)


def show_scores(
    parts: Mapping[str, Mapping[str, Mapping[str, Any]]], subject: str = "blend"
) -> None:
    """Print each part's heads side by side, and the main one's lead over the others."""
    columns: dict[str, Mapping[str, Any]] = {}
    leads = []
    for part, heads in parts.items():
        members = {name: found for name, found in heads.items() if name != MAIN}
        columns |= {f"{part}\n{name}": found for name, found in members.items()}
        columns[f"{part}\n{subject}" if members else part] = heads[MAIN]
        for name, found in members.items():
            gap = {key: 100 * value for key, value in found[f"{subject}_lead"]["micro_f1"].items()}
            leads.append(
                f"{part}: {subject} minus {name} is {gap['difference']:+.1f} points of micro F1 "
                f"(95% interval {gap['low']:+.1f} to {gap['high']:+.1f})."
            )
    rows = [[title, *(part[key] for part in columns.values())] for key, title in HEADLINE.items()]
    console.table(["", *columns], rows)
    if leads:
        console.result("\n".join(["", *leads]))
