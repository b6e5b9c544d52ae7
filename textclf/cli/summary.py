"""What `train` and `search` end with: a run's scores, and the next steps."""

import itertools
import shlex
from pathlib import Path

from textclf.cli import terminal
from textclf.cli.tables import show_scores
from textclf.config import Config, as_typed, listed
from textclf.corpus.detect.refusals import typed
from textclf.datasets.settings import ShardSettings
from textclf.report import PAGE
from textclf.runs.metrics import UNKNOWN_SCORE, RunMetrics, verdict
from textclf.runs.run import Run
from textclf.runs.settings import RunSettings
from textclf.system import log
from textclf.system.installation import program
from textclf.system.remote import is_remote

_MOST_HELPED_BY_PRETRAINING = 50_000  # documents; see docs/accuracy.md
_OF_ONE_RUN = ("run", "shard.dir", "data.path", "train.start_from", "train.keep_documents")
_OF_THE_CORPUS = ("data.", "labels.map", "labels.min_count", "labels.hierarchy", "split.")


def show_run(finished: Run) -> None:
    """Print a finished run's summary."""
    metrics, folder = finished.metrics(), shlex.quote(str(finished.folder))
    settings = finished.settings()
    summary = settings.shards.summary
    if not metrics.parts:
        terminal.result(f"{UNKNOWN_SCORE}\nLabel next:   {suggesting_from(finished)}")
        return
    show_scores(metrics.parts)
    value = metrics.threshold["value"]
    goal = metrics.threshold["goal"] if value is None else value
    tuned = f"The thresholds are for {goal}"
    if history := metrics.history:
        kept = f"{history.best_epoch} of {len(history.epochs)}"
        tuned = f"Kept epoch {kept}, with thresholds for {goal}"
    test_part = "a test part" if "test" in metrics.parts else "a test part (split.test=0.1)"
    stages = ", ".join(f"{name} {time:,.1f}" for name, time in metrics.stage_seconds.items())
    lines = [
        f"\n{tuned}. Tuning flatters the validation scores slightly; "
        f"{test_part} is never tuned on.",
        *(summary.remarks() if summary else ()),
        *metrics.remarks(),
        *([verdict(metrics.learning_curve)] if metrics.learning_curve else []),
        f"\nSeconds:      {metrics.seconds:,.0f} ({stages})",
        *(f"Pretrained:   {source}" for source in metrics.pretrained),
        f"Run:          {finished.folder}",
        f"Report:       {finished.folder / PAGE}",
    ]
    if is_remote(finished.folder):  # TensorBoard reads few stores, and S3 is not among them.
        lines.append(f"TensorBoard:  copy {finished.tensorboard} here, and pass it as --logdir")
    elif finished.tensorboard.exists():
        lines.append(f"TensorBoard:  {shlex.quote(program('tensorboard'))} --logdir {folder}")
    lines.append(f"Predict:      python -m textclf.predict run={folder} input=FILE")
    lines.append(f"Export:       python -m textclf.export run={folder}")
    if summary and summary.unlabelled:
        lines.append(f"Label next:   {suggesting_from(finished)}")
    if finished.documents_to_check.exists():
        listing = shlex.quote(str(finished.documents_to_check))
        lines += [
            f"\n{listing} lists earlier documents that probably have a new label. Until they do, "
            "they teach the opposite. Correct that file, and type:",
            f"  {training_with(finished, finished.documents_to_check)}",
        ]
    terminal.result("\n".join([*lines, *_advice(settings, metrics)]))
    for warning in metrics.change.warnings() if metrics.change else ():
        log.warn(warning)


def _advice(settings: RunSettings, metrics: RunMetrics) -> list[str]:
    """Name the recipe that would probably score higher, if there is one."""
    if not settings.keys["train.adapt"]:
        return ["The default recipe, model=auto, usually scores higher than this one."]
    summary = settings.shards.summary
    is_pretrained = metrics.pretrained or settings.shards.settings.tokenizer.pretrained
    if is_pretrained or not summary or summary.documents > _MOST_HELPED_BY_PRETRAINING:
        return []
    return [
        "On a corpus of this size, model=pretrained usually scores higher. "
        "It downloads a small model once."
    ]


def training_with(run: Run, file: Path) -> str:
    """Spell the command that trains as the run was trained, with one more file of labels."""
    settings = run.settings()
    keys = {key: settings.keys[key] for key in settings.typed}
    if settings.keys["train.start_from"]:  # Its corpus is more than its files.
        paths = [str(file)]
        keys = {key: value for key, value in keys.items() if not key.startswith(_OF_THE_CORPUS)}
        keys["data.blank_labels"] = "unlabelled"
        start = [typed("train.start_from", [str(run.folder)])]
    else:
        used, defaults = settings.shards.settings.flat(), ShardSettings.of(Config()).flat()
        paths, start = [*map(_shortest, listed(used["data.path"])), str(file)], []
        del used["tokenizer.pretrained"], used["seed"]  # The recipe or a typed key gives them.
        keys |= {key: value for key, value in used.items() if value != defaults[key]}
        keys |= {key: _shortest(used[key]) for key in ["data.unlabelled_path"] if used[key]}
    words = [
        f"{key}={shlex.quote(as_typed(value))}"
        for key, value in keys.items()
        if key not in _OF_ONE_RUN and value is not None
    ]
    recipe = f"model={settings.keys['model.name']}"
    if (
        metrics := run.metrics()
    ).pretrained and not metrics.parts:  # to keep a first model's encoder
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
