"""`train -m`: one run for each combination in Hydra's sweep syntax, then a ranked table."""

import itertools
import subprocess
import sys
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from textclf.cli.overrides import compose, is_free_text, parse
from textclf.commands.run_table import RunTable
from textclf.config import Config
from textclf.errors import ConfigError, TextclfError
from textclf.runs.finding import new_folder
from textclf.runs.run import Run, folder_in_use
from textclf.system import cluster, console
from textclf.system.storage import user_path

_TABLE = "comparison.csv"


def sweep(words: list[str], file: str | None) -> None:
    """Train each combination in turn, all on one split, and rank them by validation micro-F1."""
    axes = [_choices(word) for word in words]
    trials = [list(trial) for trial in itertools.product(*axes)]
    if not trials:
        raise ConfigError(f"A sweep in {' '.join(words)} has no values. Widen its range.")
    configs = [compose(trial, file) for trial in trials]  # any mistake shows before any work
    if cluster.launcher():
        raise ConfigError("A sweep runs on one worker. Launch a job for each setting instead.")
    home = _home(configs[0].run)
    shared_words = _same_split(configs)
    if file:
        shared_words += ["--config", file]
    titles, failed = {}, []
    for number, trial in enumerate(trials, 1):
        title = " ".join(word for word, axis in zip(trial, axes, strict=True) if len(axis) > 1)
        console.say(f"Run {number} of {len(trials)}: {title}")
        run = Run(home / str(number))
        if _train([*trial, f"run={run.folder}", *shared_words]) == 0:
            titles[run] = title
        else:
            failed.append(title)
    if titles:
        table = RunTable(list(titles), titles)
        table.show()
        table.save(home / _TABLE)
        console.say(f"Wrote {home / _TABLE}.")
    if failed:
        raise TextclfError(f"These runs failed, for the reasons above: {'; '.join(failed)}.")


def _home(run: str | None) -> Path:
    if not run:
        return new_folder("sweep")
    folder = user_path(run)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise folder_in_use(run)
    return folder


def _same_split(configs: list[Config]) -> list[str]:
    """Return the words that keep a swept `seed` from changing the split. Warn if others do."""
    first = configs[0]
    if any((config.data, config.split) != (first.data, first.split) for config in configs):
        console.warn("The sweep changes the split, so its runs are ranked on different documents.")
    takes_shards_as_they_are = first.shard.dir and not first.data.path
    is_seed_swept = any(config.seed != first.seed for config in configs)
    if first.split.seed is not None or takes_shards_as_they_are or not is_seed_swept:
        return []
    console.say(f"Every run gets the same split, that of split.seed={first.seed}.")
    return [f"split.seed={first.seed}"]


def _train(words: list[str]) -> int:
    """Return the status of a process of its own, since a run fixes devices and threads."""
    command = [sys.executable, "-m", "textclf.train", *words]
    with subprocess.Popen(command, stdout=sys.stderr) as child:
        try:
            return child.wait()
        except KeyboardInterrupt:  # Let it save, and say how to resume it.
            child.terminate()
            child.wait()
            raise


def _choices(word: str) -> list[str]:
    """Return one word for each value that a word sweeps over."""
    key, value = parse(word)
    if is_free_text(key):
        return [word]
    try:
        override = OverridesParser.create().parse_override(f"{key}={value}")
        if not override.is_sweep_override():
            return [word]
        return [f"{key}={choice}" for choice in override.sweep_string_iterator()]
    except HydraException as error:
        raise ConfigError(f"Cannot sweep {word}. Type {key}=a,b,c or {key}=range(1,4).") from error
