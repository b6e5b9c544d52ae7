"""What `train` and `search` end with: how good the model is, and what to do next."""

import itertools
import shlex
from typing import Any

from textclf.cli import terminal
from textclf.cli.tables import show_rule
from textclf.report import PAGE
from textclf.runs.advice import next_steps
from textclf.runs.metrics import (
    UNKNOWN_SCORE,
    RunMetrics,
)
from textclf.runs.run import Run
from textclf.runs.stored_model import TrainingRecord
from textclf.scoring.metrics import TWO_CLASSES, headline
from textclf.system import log
from textclf.system.installation import program
from textclf.system.remote import is_remote

_SHOWN = ("micro_f1", "macro_f1", "ndcg_at_20", "guessing_micro_f1", *TWO_CLASSES)
_LABEL_CHARACTERS = 40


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
    to_check = finished.documents_to_check if finished.documents_to_check.exists() else None
    steps = next_steps(finished.folder, TrainingRecord(finished.settings(), metrics), to_check)
    for advice, command in itertools.islice(steps, 2):
        lines.append(f"Next: {advice}\n  {command}" if command else f"Next: {advice}")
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
