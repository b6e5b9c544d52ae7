"""What `train` does with a run folder that is already there."""

import os
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from textclf import checkpoints, console
from textclf.checkpoints import Checkpoints
from textclf.config import Config, flatten, given, make_config
from textclf.errors import ConfigError, StorageError
from textclf.shards.folder import Shards
from textclf.storage import locked
from textclf.workflows import runs
from textclf.workflows.sharding import changes_since, shards_of

_FREE = ("train.epochs", "train.checkpoint_minutes", "train.profile_steps")


class Earlier:
    """The contents of a folder that the caller has locked. An empty one accepts anything."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        runs.check_trainable(folder)
        self._stored = runs.read_settings(folder)
        self._is_finished = (folder / runs.METRICS).exists()
        # Without a checkpoint there is nothing to lose, so other settings simply start again.
        self.binds = bool(self._stored) and bool(Checkpoints(folder).paths())
        self.keys: dict[str, Any] = flatten(self._stored["config"]) if self.binds else {}

    def admit(self, config: Config) -> Config:
        """Refuse what can be refused before any sharding, and find the run's own shards."""
        if self._is_finished:
            epochs, wanted = self.keys.get("train.epochs"), given(config).get("train.epochs", 0)
            if not epochs or wanted <= epochs:
                more = f"train.epochs={epochs + 1} or more to extend it, " if epochs else ""
                raise StorageError(
                    f"run={self._folder} is finished, and nothing in it will be overwritten. Type "
                    f"{more}another run for a new one, or that with train.start_from="
                    f"{shlex.quote(str(self._folder))} to build on it."
                )
        if not self.binds:
            return config
        if config.data.path:
            self._refuse(changes_since(self._stored["shards"], config))
        elif not config.shard.dir and not any(key.startswith("demo.") for key in given(config)):
            own = shards_of(self._folder)
            return make_config(given(config) | {"shard.dir": str(own.folder)}) if own else config
        return config

    def settle(self, config: Config, shards: Shards) -> None:
        """Refuse other data or settings, or else clear what cannot be used."""
        changes = _changes(self._stored, config, shards) if self._stored else []
        if self.binds:
            self._refuse(changes)
        elif changes:
            shutil.rmtree(self._folder / checkpoints.FOLDER, ignore_errors=True)
        runs.clear_partials(self._folder)

    def _refuse(self, changes: list[str]) -> None:
        if changes:
            raise ConfigError(
                f"{self._folder} cannot carry on, since it had {'; '.join(changes)}. "
                "Go back to that, or name another run."
            )


def point_out_unfinished(config: Config, shards: Shards) -> None:
    for folder in sorted(runs.HOME.glob("*"), reverse=True):
        if Checkpoints(folder).paths() and not (folder / runs.METRICS).exists():
            with suppress(StorageError, OSError), locked(folder, shared=True):  # else it is running
                if not _changes(runs.read_settings(folder), config, shards):
                    console.warn(
                        f"{folder} is an unfinished run with the same data and settings. A new one "
                        f"starts now. To carry on with that instead, press Ctrl-C and type:\n"
                        f"  {command_for(folder)}"
                    )
                    return


def command_for(folder: Path) -> str:
    """Return this process's command line, for the given run."""
    python = Path(sys.executable)
    python = python.relative_to(Path.cwd()) if python.is_relative_to(Path.cwd()) else python
    words = [word for word in sys.argv[1:] if not word.lstrip("+").startswith("run=")]
    return shlex.join([os.fspath(python), "-m", "textclf.train", *words, f"run={folder}"])


def _changes(stored: dict[str, Any], config: Config, shards: Shards) -> list[str]:
    before = flatten(stored["config"])
    now = flatten(config.model_dump(include={"model", "train", "seed"}))
    changes = [
        f"{key}={before[key]}, not {value}"
        for key, value in now.items()
        if key in before and before[key] != value and key not in _FREE
    ]
    if stored["shards"]["fingerprint"] != shards.manifest["fingerprint"]:
        changes.append(f"other data than that in {shards.folder} (data.path or shard.dir)")
    return changes
