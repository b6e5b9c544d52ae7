"""What `train` and `search` end with: how good the model is, and what to do next."""

import itertools
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from textclf.cli import terminal
from textclf.cli.tables import show_rule
from textclf.config import Config, as_list, as_typed
from textclf.corpus.detect.refusals import typed
from textclf.datasets.settings import ShardSettings
from textclf.report import PAGE
from textclf.runs.metrics import (
    UNKNOWN_SCORE,
    WORTHWHILE_GAIN,
    RunMetrics,
    gain_of_doubling,
)
from textclf.runs.run import Run
from textclf.runs.stored_model import TrainingRecord
from textclf.scoring.metrics import TWO_CLASSES, headline
from textclf.system import log
from textclf.system.installation import program
from textclf.system.remote import is_remote

_MOST_HELPED_BY_PRETRAINING = 50_000  # documents; see docs/accuracy.md
_SHOWN = ("micro_f1", "macro_f1", "ndcg_at_20", "guessing_micro_f1", *TWO_CLASSES)
_LABEL_CHARACTERS = 40
_OF_ONE_RUN = ("run", "shard.dir", "data.path", "train.start_from", "train.keep_documents")
_OF_THE_CORPUS = ("data.", "labels.map", "labels.min_count", "labels.hierarchy", "split.")


def show_run(finished: Run) -> None:
    """Print a finished run's verdict. The report has the details."""
    metrics, folder = finished.metrics(), shlex.quote(str(finished.folder))
    if metrics.parts:
        terminal.result("")
        _show_scores(metrics)
        part = "test" if "test" in metrics.parts else "valid"
        show_rule(part, metrics.parts[part].main)
    lines = metrics.outlook() if metrics.parts else [UNKNOWN_SCORE]
    if weakest := metrics.weakest_labels:
        scores = (f"{_short(label)} {f1:.2f}" for label, f1 in weakest.items())
        lines.append(f"Weakest labels, by F1: {', '.join(scores)}.")
    lines += [f"Next: {step}" for step in itertools.islice(_next_steps(finished, metrics), 2)]
    lines += [f"\nRun:      {finished.folder} ({metrics.seconds:,.0f} s)"]
    lines += [f"Report:   {finished.folder / PAGE}"] if metrics.parts else []
    if metrics.history and is_remote(finished.folder):  # TensorBoard reads few stores.
        lines += [f"Epochs:   copy {finished.tensorboard} here, as TensorBoard's --logdir"]
    elif metrics.history:
        lines += [f"Epochs:   {shlex.quote(program('tensorboard'))} --logdir {folder}"]
    lines += [f"Predict:  python -m textclf.predict run={folder} input=FILE"]
    terminal.result("\n".join(["", *lines]))
    for warning in metrics.change.warnings() if metrics.change else ():
        log.warn(warning)


def _show_scores(metrics: RunMetrics) -> None:
    """Print the few scores that matter most, and a teacher's beside its student's."""
    parts: dict[str, Any] = {name: part.main for name, part in metrics.parts.items()}
    titles = headline(parts["valid"])
    titles = {key: title for key, title in titles.items() if key in _SHOWN or title == "accuracy"}
    if "roc_auc" in titles:
        titles["average_precision"] += f" of {_short(metrics.positive_label or '')}"
    if "exact_match" in titles:
        del titles["micro_f1"]
    rows = [[title, *(own.get(key, "") for own in parts.values())] for key, title in titles.items()]
    header = ["", *parts]
    if teacher := metrics.distillation:
        header += [f"teacher, {name}" for name in parts]
        rows[0] += teacher.micro_f1.values()
        rates = teacher.student_documents_per_second, teacher.documents_per_second
        rows.append(["documents a second", *(round(rate) for rate in rates for _ in parts)])
    terminal.table(header, [[*row, *[""] * (len(header) - len(row))] for row in rows])


def _short(label: str) -> str:
    return label if len(label) <= _LABEL_CHARACTERS else f"{label[: _LABEL_CHARACTERS - 1]}…"


def _next_steps(run: Run, metrics: RunMetrics) -> Iterator[str]:
    """Yield what is worth doing, the most worthwhile first."""
    settings = run.settings()
    summary, curve = settings.shards.summary, metrics.learning_curve
    if run.documents_to_check.exists():
        record = TrainingRecord(settings, metrics)
        yield (
            f"{shlex.quote(str(run.documents_to_check))} lists earlier documents that probably "
            "have a new label. Until they do, they teach the opposite. Correct it, and type:\n"
            f"  {training_with(run.folder, record, run.documents_to_check)}"
        )
    keys = settings.keys
    has_last_state = "network" in metrics.train_seconds and keys["model.pooling"] == "last"
    if has_last_state and not keys["train.adapt"] and "model.pooling" not in settings.typed:
        yield (
            "This network judges a text by its last state alone. With train.adapt=true it pools "
            "all of them, and usually scores higher."
        )
    gain = gain_of_doubling(curve) if curve else 0.0
    reason = f"Twice the documents last added {100 * gain:.1f} points. " * (gain >= WORTHWHILE_GAIN)
    if not summary or summary.unlabelled:
        yield f"{reason}Label more of the unlabelled documents with: {suggesting_from(run)}"
    elif reason:
        yield f"{reason}Label more of them."
    if not summary:
        return
    is_pretrained = metrics.pretrained or settings.shards.settings.tokenizer.pretrained
    if not settings.keys["train.adapt"]:
        yield "The default recipe, model=auto, usually scores higher than this one."
    elif not is_pretrained and summary.documents <= _MOST_HELPED_BY_PRETRAINING:
        yield "At this size model=pretrained usually scores higher. It downloads a small model."
    if metrics.weakest_labels:
        yield "Read the weakest labels' mistakes in the report, and its likely label errors."


def training_with(folder: Path, record: TrainingRecord, file: Path) -> str:
    """Spell the command that trains as the run was trained, with one more file of labels."""
    settings, metrics = record
    keys = {key: settings.keys[key] for key in settings.typed}
    if settings.keys["train.start_from"]:  # Its corpus is more than its files.
        paths = [str(file)]
        keys = {key: value for key, value in keys.items() if not key.startswith(_OF_THE_CORPUS)}
        keys["data.blank_labels"] = "unlabelled"
        start = [typed("train.start_from", [str(folder)])]
    else:
        used, defaults = settings.shards.settings.flat(), ShardSettings.of(Config()).flat()
        paths, start = [*map(_shortest, as_list(used["data.path"])), str(file)], []
        del used["tokenizer.pretrained"], used["seed"]  # The recipe or a typed key gives them.
        keys |= {key: value for key, value in used.items() if value != defaults[key]}
        keys |= {key: _shortest(used[key]) for key in ["data.unlabelled_path"] if used[key]}
    words = [
        f"{key}={shlex.quote(as_typed(value))}"
        for key, value in keys.items()
        if key not in _OF_ONE_RUN and value is not None
    ]
    recipe = f"model={settings.keys['model.name']}"
    if metrics.pretrained and not metrics.parts:  # to keep a first model's encoder
        recipe = "model=pretrained"
    return " ".join(["python -m textclf.train", typed("data.path", paths), *start, *words, recipe])


def suggesting_from(run: Run) -> str:
    """Spell the command that lists what to label next, into a file that does not exist yet."""
    names = (f"next{f'-{number}' * (number > 1)}.xlsx" for number in itertools.count(1))
    output = next(name for name in names if not Path(name).exists())
    return f"python -m textclf.suggest run={shlex.quote(str(run.folder))} output={output}"


def _shortest(path: str) -> str:
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else path
