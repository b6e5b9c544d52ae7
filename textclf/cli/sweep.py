"""`train -m`: one run for each combination in Hydra's sweep syntax, then a ranked table."""

import itertools
import math
import subprocess
import sys
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from textclf.cli import terminal
from textclf.cli.composing import Composer
from textclf.cli.tables import show_runs
from textclf.cli.words import is_free_text, parse
from textclf.config import Config, Keys, as_words, flatten
from textclf.datasets.preparing import prepare
from textclf.datasets.settings import ShardSettings
from textclf.errors import ConfigError, TextclfError
from textclf.jobs.compare import RunTable
from textclf.runs.finding import new_folder
from textclf.runs.run import Run, folder_in_use
from textclf.system import cluster, log, ray
from textclf.system.folders import remove
from textclf.system.records import StoredRecord
from textclf.system.remote import is_remote
from textclf.system.storage import user_path

_TABLE = "comparison.csv"
_OUTCOMES = ".jobs"  # among Hydra's own files
_MOST_CHECKED = 100  # combinations
_BASIC = "basic"  # Hydra's own launcher and sweeper: every combination, one after the other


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
    notes: Path  # where Hydra keeps its own files
    from_file: list[str]  # Hydra's words for the choices in the user's file
    of_all: str  # as in " of 6", if that is known
    working_folder: Path

    def __call__(self, _: object) -> float:
        """Return the validation micro-F1, for a sweeper that follows it, or NaN after a failure."""
        log.set_default(terminal.Terminal())
        job = HydraConfig.get()
        number, swept = job.job.num + 1, [w for w in job.overrides.task if w not in self.from_file]
        subfolder = Path(job.runtime.output_dir).relative_to(self.notes)
        title, run = (
            " ".join(swept),
            Run(self.home / (str(subfolder) if subfolder.name else str(number))),
        )
        log.info(f"Run {number}{self.of_all}: {title}")
        with chdir(self.working_folder):
            is_finished = _train([*self.words, *swept, f"run={run.folder}", "hydra.mode=RUN"]) == 0
            outcome = _Outcome(title=title, folder=str(run.folder), is_finished=is_finished)
            outcome.write(self.notes / _OUTCOMES / f"{number:06}.json")
            valid = run.metrics().parts.get("valid") if is_finished else None
            return valid.main["micro_f1"] if valid else math.nan


def sweep(composer: Composer, words: list[str]) -> None:
    """Train each combination, all on one split, and rank them by validation micro-F1."""
    fixed = [word for word in words if _choices(word) == [word]]
    swept = [word.lstrip("+") for word in words if word not in fixed]
    first = _configs(composer, fixed, swept, most=1)[0]
    if cluster.launcher():
        raise ConfigError("A sweep runs on one worker. Launch a job for each setting instead.")
    folder, plugins = composer.folder("sweep"), composer.settings.runtime.choices
    from_sweeper = flatten(composer.settings.sweeper.get("params") or {})
    configs = _configs(composer, fixed, [*(f"{k}={v}" for k, v in from_sweeper.items()), *swept])
    home, shared = _home(first.run or folder), _same_split(configs)
    if plugins["hydra/launcher"] != _BASIC:
        _prepare_shards(configs, shared)
    is_counted = plugins["hydra/sweeper"] == _BASIC and len(configs) < _MOST_CHECKED
    notes = (new_folder("sweep") if is_remote(home) else home).absolute()
    own_words = [*fixed, *as_words(shared), *(["--config", composer.file] if composer.file else [])]
    of_all = f" of {len(configs)}" if is_counted else ""
    trial = _Trial(own_words, home, notes, composer.overrides([]), of_all, Path.cwd())
    composer.multirun(trial, swept, notes)
    outcomes = [_Outcome.read(path) for path in sorted((notes / _OUTCOMES).glob("*.json"))]
    remove(notes / _OUTCOMES)
    if titles := {Run(user_path(o.folder)): o.title for o in outcomes if o.is_finished}:
        table = RunTable(list(titles), titles)
        show_runs(table)
        table.save(home / _TABLE)
        log.info(f"Wrote {home / _TABLE}.")
    if failed := [outcome.title for outcome in outcomes if not outcome.is_finished]:
        raise TextclfError(
            f"These runs failed, for the reasons above or in their launcher's logs under {notes}: "
            f"{'; '.join(failed)}."
        )


def _configs(
    composer: Composer, fixed: list[str], swept: list[str], most: int = _MOST_CHECKED
) -> list[Config]:
    """Compose the combinations, so that any mistake shows before any work."""
    axes = [choices for choices in map(_choices, swept) if choices is not None]
    trials = list(itertools.islice(itertools.product(*axes), most))
    if not trials:
        raise ConfigError(f"A sweep in {' '.join(swept)} has no values. Widen its range.")
    if len(trials) == _MOST_CHECKED:
        trials += [(*trials[0], axis[-1]) for axis in axes]
    return [composer.config([*fixed, *trial]) for trial in trials]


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
    in_force = (config.with_keys(shared) for config in configs)
    for config in {str(ShardSettings.of(config)): config for config in in_force}.values():
        with ray.connected(config):
            prepare(config)


def _same_split(configs: list[Config]) -> Keys:
    """Return the keys that keep a swept `seed` from changing the split. Warn if others do."""
    first = configs[0]
    if any((config.data, config.split) != (first.data, first.split) for config in configs):
        log.warn("The sweep changes the split, so its runs are ranked on different documents.")
    takes_shards_as_they_are = first.shard.dir and not first.data.path
    is_seed_swept = any(config.seed != first.seed for config in configs)
    if first.split.seed is not None or takes_shards_as_they_are or not is_seed_swept:
        return {}
    log.info(f"Every run gets the same split, that of split.seed={first.seed}.")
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
