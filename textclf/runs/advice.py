"""What is worth doing after a run, with its commands. The terminal and the report show it."""

import itertools
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from textclf.config import Config, as_list, as_typed
from textclf.corpus.detect.refusals import typed
from textclf.datasets.settings import ShardSettings
from textclf.runs.metrics import WORTHWHILE_GAIN, gain_of_doubling
from textclf.runs.stored_model import TrainingRecord

_MOST_HELPED_BY_PRETRAINING = 50_000  # documents; see docs/accuracy.md
_OF_ONE_RUN = ("run", "shard.dir", "data.path", "train.start_from", "train.keep_documents")
_OF_THE_CORPUS = ("data.", "labels.map", "labels.min_count", "labels.hierarchy", "split.")


class Step(NamedTuple):
    """Something to do."""

    advice: str
    command: str = ""


def next_steps(folder: Path, record: TrainingRecord, to_check: Path | None) -> Iterator[Step]:
    """Yield what is worth doing, the most worthwhile first.

    to_check: the run's list of earlier documents that probably have a new label, if it has one
    """
    settings, metrics = record
    summary, curve, keys = settings.shards.summary, metrics.learning_curve, settings.keys
    if to_check:
        yield Step(
            f"{shlex.quote(str(to_check))} lists earlier documents that probably have a new label. "
            "Until they do, they teach the opposite. Correct it, and type:",
            training_with(folder, record, to_check),
        )
    has_last_state = "network" in metrics.train_seconds and keys["model.pooling"] == "last"
    if has_last_state and not keys["train.adapt"] and "model.pooling" not in settings.typed:
        yield Step(
            "This network judges a text by its last state alone. With train.adapt=true it pools "
            "all of them, and usually scores higher."
        )
    gain = gain_of_doubling(curve) if curve else 0.0
    reason = f"Twice the documents last added {100 * gain:.1f} points. " * (gain >= WORTHWHILE_GAIN)
    if not summary or summary.unlabelled:
        yield Step(f"{reason}Label more of the unlabelled documents with:", _suggesting(folder))
    elif reason:
        yield Step(f"{reason}Label more of them.")
    if not summary:
        return
    is_pretrained = metrics.pretrained or settings.shards.settings.tokenizer.pretrained
    if not keys["train.adapt"]:
        yield Step("The default recipe, model=auto, usually scores higher than this one.")
    elif not is_pretrained and summary.documents <= _MOST_HELPED_BY_PRETRAINING:
        yield Step(
            "At this size model=pretrained usually scores higher. It downloads a small model."
        )
    if metrics.weakest_labels:
        yield Step("Read the weakest labels' mistakes in the report, and its likely label errors.")


def checking_labels(folder: Path) -> str:
    """Spell the command that lists a run's likely label errors."""
    return _suggesting(folder, "errors", "suggest.errors=true")


def _suggesting(folder: Path, stem: str = "next", *words: str) -> str:
    """Spell a `suggest` command, whose file does not exist yet."""
    names = (f"{stem}{f'-{number}' * (number > 1)}.xlsx" for number in itertools.count(1))
    output = next(name for name in names if not Path(name).exists())
    run = f"run={shlex.quote(str(folder))}"
    return " ".join(["python -m textclf.suggest", run, *words, f"output={output}"])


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


def _shortest(path: str) -> str:
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else path
