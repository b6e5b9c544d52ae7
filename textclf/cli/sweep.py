"""`train -m`: one run for each combination in Hydra's sweep syntax, then a ranked table."""

import itertools
import math
import subprocess
import sys
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from textclf.cli.config_file import ConfigFile
from textclf.cli.multirun import Multirun, explained
from textclf.cli.overrides import compose, is_free_text, parse
from textclf.commands.run_table import RunTable
from textclf.config import Config, Keys, as_words
from textclf.errors import ConfigError, TextclfError
from textclf.runs.finding import new_folder
from textclf.runs.run import Run, folder_in_use
from textclf.shards.cache import prepare
from textclf.shards.settings import ShardSettings
from textclf.system import cluster, console, ray
from textclf.system.folders import remove
from textclf.system.records import StoredRecord
from textclf.system.storage import is_remote, user_path

_TABLE = "comparison.csv"
_OUTCOMES = ".jobs"  # among Hydra's own files
_MOST_CHECKED = 1000  # combinations
_ONE_AFTER_THE_OTHER = "basic"  # Hydra's own launcher


class _Outcome(StoredRecord):
    """What a job leaves for the table, from whichever machine it ran on."""

    format_version: int = 1
    title: str
    folder: str
    is_finished: bool


@dataclass(frozen=True)
class _Trial:
    """Trains one combination. Hydra's launcher may send it to another process."""

    words: list[str]  # that all runs share
    home: Path
    outcomes: Path
    of_all: str  # as in " of 6", if that is known
    working_folder: Path

    def __call__(self, number: int, subfolder: str | None, swept: list[str]) -> float:
        """Return the validation micro-F1, for a sweeper that follows it, or NaN after a failure."""
        title, run = " ".join(swept), Run(self.home / (subfolder or str(number)))
        console.say(f"Run {number}{self.of_all}: {title}")
        with chdir(self.working_folder):
            is_finished = _train([*self.words, *swept, f"run={run.folder}", "hydra.mode=RUN"]) == 0
            outcome = _Outcome(title=title, folder=str(run.folder), is_finished=is_finished)
            outcome.write(self.outcomes / f"{number:06}.json")
            return run.metrics().parts["valid"].main["micro_f1"] if is_finished else math.nan


def sweep(words: list[str], hydra_words: list[str], file: ConfigFile) -> None:
    """Train each combination, all on one split, and rank them by validation micro-F1."""
    fixed = [word for word in words if _choices(word) == [word]]
    swept = [word.lstrip("+") for word in words if word not in fixed]
    configs = _configs(fixed, swept, file)
    first = configs[0]
    if cluster.launcher():
        raise ConfigError("A sweep runs on one worker. Launch a job for each setting instead.")
    with explained():
        multirun = Multirun(first, file, hydra_words)
        if multirun.swept_words:
            configs = _configs(fixed, [*multirun.swept_words, *swept], file)
        home = _home(first.run or multirun.folder)
        shared = _same_split(configs)
        if multirun.launcher != _ONE_AFTER_THE_OTHER:
            _prepare_shards(configs, shared)
        is_counted = multirun.is_grid and len(configs) < _MOST_CHECKED
        notes = new_folder("sweep") if is_remote(home) else home
        shared_words = [*fixed, *as_words(shared), *(["--config", file.name] if file.name else [])]
        of_all = f" of {len(configs)}" if is_counted else ""
        multirun.run(
            _Trial(shared_words, home, notes / _OUTCOMES, of_all, Path.cwd()), swept, notes
        )
    outcomes = [_Outcome.read(path) for path in sorted((notes / _OUTCOMES).glob("*.json"))]
    remove(notes / _OUTCOMES)
    if titles := {Run(user_path(o.folder)): o.title for o in outcomes if o.is_finished}:
        table = RunTable(list(titles), titles)
        table.show()
        table.save(home / _TABLE)
        console.say(f"Wrote {home / _TABLE}.")
    if failed := [outcome.title for outcome in outcomes if not outcome.is_finished]:
        raise TextclfError(
            f"These runs failed, for the reasons above or in their launcher's logs under {notes}: "
            f"{'; '.join(failed)}."
        )


def _configs(fixed: list[str], swept: list[str], file: ConfigFile) -> list[Config]:
    """Compose the combinations, so that any mistake shows before any work."""
    axes = [choices for choices in map(_choices, swept) if choices is not None]
    trials = list(itertools.islice(itertools.product(*axes), _MOST_CHECKED))
    if not trials:
        raise ConfigError(f"A sweep in {' '.join(swept)} has no values. Widen its range.")
    if len(trials) == _MOST_CHECKED:
        trials += [(*trials[0], axis[-1]) for axis in axes]
    return [compose([*fixed, *trial], file) for trial in trials]


def _home(run: str | None) -> Path:
    if not run:
        return new_folder("sweep")
    folder = user_path(run)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise folder_in_use(run)
    return folder


def _prepare_shards(configs: list[Config], shared: Keys) -> None:
    """Write the shards first. Runs that start together would find each other writing them."""
    in_force = (config.overruled(shared) for config in configs)
    for config in {str(ShardSettings.of(config)): config for config in in_force}.values():
        with ray.connected(config):
            prepare(config)


def _same_split(configs: list[Config]) -> Keys:
    """Return the keys that keep a swept `seed` from changing the split. Warn if others do."""
    first = configs[0]
    if any((config.data, config.split) != (first.data, first.split) for config in configs):
        console.warn("The sweep changes the split, so its runs are ranked on different documents.")
    takes_shards_as_they_are = first.shard.dir and not first.data.path
    is_seed_swept = any(config.seed != first.seed for config in configs)
    if first.split.seed is not None or takes_shards_as_they_are or not is_seed_swept:
        return {}
    console.say(f"Every run gets the same split, that of split.seed={first.seed}.")
    return {"split.seed": first.seed}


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


def _choices(word: str) -> list[str] | None:
    """Return one word for each value that a word sweeps over, or None for a sweeper's interval."""
    key, value = parse(word)
    if is_free_text(key):
        return [word]
    try:
        override = OverridesParser.create().parse_override(f"{key}={value}")
        if not override.is_sweep_override():
            return [word]
        if not override.is_discrete_sweep():
            return None
        return [f"{key}={choice}" for choice in override.sweep_string_iterator()]
    except HydraException as error:
        raise ConfigError(f"Cannot sweep {word}. Type {key}=a,b,c or {key}=range(1,4).") from error
