"""What `train` may do with a run folder that is already there."""

import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from textclf.config import Config, flatten, given, make_config
from textclf.errors import ConfigError, StorageError
from textclf.members.checkpoints import Checkpoints
from textclf.runs import run as runs
from textclf.shards.cache import changes_since, prepare, shards_of
from textclf.shards.folder import Shards
from textclf.system import console
from textclf.system.storage import locked

_FREE = ("train.epochs", "train.checkpoint_minutes", "train.profile_steps")


class Resumption:
    """A run with a checkpoint, which only the same data and settings may carry on."""

    def __init__(self, folder: Path, epochs: int) -> None:
        self._folder, self._epochs = folder, epochs
        self.settings = runs.read_settings(folder)
        self.keys = flatten(self.settings["config"])

    def shards(self, config: Config) -> Shards:
        """Check the data before any sharding, which could replace the run's own shards."""
        own = shards_of(self._folder)
        if config.data.path:
            self._refuse(changes_since(self.settings["shards"], config))
        elif own and not (config.shard.dir or any(k.startswith("demo.") for k in given(config))):
            return prepare(make_config(given(config) | {"shard.dir": str(own.folder)}))
        if own and config.data.path:
            own.verify()
            return own
        if config.data.path:  # They are gone. Make them again, from the same vectors.
            vectors = self.settings["shards"]["settings"]["tokenizer.pretrained"]
            config = make_config(given(config) | {"tokenizer.pretrained": vectors})
        return prepare(config)

    def check(self, config: Config, shards: Shards) -> None:
        self._refuse(_changes(self.settings, config, shards))
        if config.train.epochs < self._epochs:
            raise ConfigError(
                f"The schedule of {self._folder} spans {self._epochs} epochs, and cannot be "
                f"shortened. Type train.epochs={self._epochs}, or name another run."
            )
        if runs.is_finished(self._folder):
            console.say(f"Extending {self._folder}. Exports made from it keep the earlier model.")

    def _refuse(self, changes: list[str]) -> None:
        if changes:
            raise ConfigError(
                f"{self._folder} cannot carry on, since it had {'; '.join(changes)}. "
                "Go back to that, or name another run."
            )


def resumption(folder: Path, store: Checkpoints, config: Config, workers: int) -> Resumption | None:
    """Look into a folder that the caller has locked. None means that training starts afresh."""
    runs.check_trainable(folder)
    runs.clear_partials(folder)
    progress, wanted = store.newest(), given(config).get("train.epochs")
    if runs.is_finished(folder):
        epochs = runs.read_settings(folder)["config"]["train"]["epochs"]
        if not progress or (wanted or 0) <= epochs:
            more = f"To extend it, type train.epochs={epochs + 1} or more. "
            raise StorageError(
                f"run={folder} is finished, and nothing in it will be overwritten. "
                f"{more if progress else 'It has no checkpoint to extend it from. '}To build on "
                f"it, name another run and add train.start_from={shlex.quote(str(folder))}."
            )
    if not progress:
        return None
    if workers != progress.setup["workers"]:
        raise ConfigError(
            f"{folder} dealt its documents out to {progress.setup['workers']} workers, not "
            f"{workers}. Launch as many as before, or name another run."
        )
    return Resumption(folder, progress.stretch[1])


def start_afresh(folder: Path, store: Checkpoints, config: Config, shards: Shards) -> None:
    """Without a checkpoint, other settings are welcome. Only a baseline can be left to delete."""
    if (stored := runs.read_settings(folder)) and _changes(stored, config, shards):
        shutil.rmtree(store.folder, ignore_errors=True)


def point_out_unfinished(config: Config, shards: Shards) -> None:
    for folder in reversed(runs.folders()):
        if Checkpoints(folder).paths() and not runs.is_finished(folder):
            with suppress(StorageError, OSError, KeyError), locked(folder, shared=True):
                if not _changes(runs.read_settings(folder), config, shards):
                    console.warn(
                        f"{folder} is an unfinished run with the same data and settings. A new one "
                        f"starts now. To carry on with that instead, press Ctrl-C and type:\n"
                        f"  {command_for(folder)}"
                    )
                    return


def command_for(folder: Path) -> str:
    """Return this process's command line, for the given run."""
    words = [word for word in sys.argv[1:] if not word.lstrip("+").startswith("run=")]
    return shlex.join(
        [program(Path(sys.executable).name), "-m", "textclf.train", *words, f"run={folder}"]
    )


def program(name: str) -> str:
    """Return the path to type for a program of this environment."""
    path = Path(sys.executable).with_name(name)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _changes(stored: dict[str, Any], config: Config, shards: Shards) -> list[str]:
    before = flatten(stored["config"])
    now = flatten(config.model_dump(include={"model", "train", "threshold", "seed"}))
    changes = [
        f"{key}={before[key]}, not {value}"
        for key, value in now.items()
        if key in before and before[key] != value and key not in _FREE
    ]
    if stored["shards"]["fingerprint"] != shards.manifest["fingerprint"]:
        changes.append(f"other data than that in {shards.folder} (data.path or shard.dir)")
    return changes
