"""Commands to print for the user, which carry a run's own settings into the next round."""

import itertools
import shlex
from pathlib import Path

from textclf.config import Config, as_typed, listed
from textclf.corpus.detect.refusals import typed
from textclf.runs.run import Run
from textclf.shards.settings import ShardSettings

_OF_ONE_RUN = ("run", "shard.dir", "data.path", "train.start_from", "train.keep_documents")
_OF_THE_CORPUS = ("data.", "labels.map", "labels.min_count", "labels.hierarchy", "split.")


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
    words = [
        f"{key}={shlex.quote(as_typed(value))}"
        for key, value in keys.items()
        if key not in _OF_ONE_RUN and value is not None
    ]
    recipe = f"model={settings.keys['model.name']}"
    return " ".join(["python -m textclf.train", typed("data.path", paths), *start, *words, recipe])


def suggesting_from(run: Run) -> str:
    """Spell the command that lists what to label next, into a file that does not exist yet."""
    names = (f"next{f'-{number}' * (number > 1)}.xlsx" for number in itertools.count(1))
    output = next(name for name in names if not Path(name).exists())
    return f"python -m textclf.suggest run={shlex.quote(str(run.folder))} output={output}"


def _shortest(path: str) -> str:
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else path
