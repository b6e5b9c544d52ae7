"""What `train` may do with a run folder that is already there."""

import shlex
from collections.abc import Container
from contextlib import suppress
from typing import Any

from textclf.config import Config, Keys
from textclf.datasets.preparing import asks_for_demo, check_existing, current_shards, prepare
from textclf.datasets.settings import ShardSettings
from textclf.datasets.shards import Shards
from textclf.errors import ConfigError, StorageError
from textclf.runs.finding import all_runs
from textclf.runs.run import Run
from textclf.runs.settings import RunSettings
from textclf.runs.side_files import hash_side_files
from textclf.system import log
from textclf.system.folders import remove
from textclf.system.installation import command_for
from textclf.system.locks import locked
from textclf.text.pretrained import VECTORS_KEY
from textclf.training.plan import adaptable_keys

_CHECKED = (
    *Config().flat("model", "train", "encoder", "labels", "threshold", "seed"),
    "split.folds",
)
_MAY_CHANGE = ("model.kernel", "train.epochs", "train.checkpoint_minutes", "train.profile_steps")


class StoppedRun:
    """A run with a checkpoint, which only the same data and settings may carry on."""

    def __init__(self, run: Run, scheduled_epochs: int) -> None:
        self._run, self._scheduled_epochs = run, scheduled_epochs
        self.settings = run.settings()

    def keys(self, config: Config) -> dict[str, Any]:
        """Return the config's keys, with the run's own values for those that nobody typed.

        Those came from its corpus, from an earlier run, from a search, or from a recipe as it was.
        """
        typed = {*config.typed, *self.settings.typed, "model.name"}
        untyped = ({*_CHECKED} - typed) | adaptable_keys(config)
        return config.flat() | {key: self.settings.keys[key] for key in untyped}

    def shards(self, config: Config) -> Shards:
        """Return the shards to carry on with, with the labels that the run began with."""
        shards = self._find_shards(config).with_described(self.settings.shards.described)
        return shards.with_all_labels() if self.settings.shards.learns_test_labels else shards

    def check(self, keys: Keys, shards: Shards) -> None:
        """Refuse other settings, other data, and fewer epochs."""
        self._refuse(changes(self.settings, keys, shards))
        if keys["train.epochs"] < self._scheduled_epochs:
            raise ConfigError(
                f"The schedule of {self._run.folder} spans {self._scheduled_epochs} epochs, and "
                f"cannot be shortened. Type train.epochs={self._scheduled_epochs}, or name "
                "another run."
            )
        if self._run.is_finished:
            log.info(f"Extending {self._run.folder}. Exports made from it keep the earlier model.")

    def _find_shards(self, config: Config) -> Shards:
        """Check the data before any sharding, which could replace the run's own shards."""
        own, used = self._run.shards(), self.settings.shards
        if not config.data.path:
            names_other_shards = config.shard.dir or asks_for_demo(config)
            if own and not names_other_shards:
                return check_existing(own, config)
            return prepare(config, earlier=used.settings)
        # A default that has changed since the run began leaves the run's own value as it is.
        keys = ShardSettings.of(config).flat()
        if "tokenizer.min_count" not in {*config.given(), *self.settings.typed}:
            del keys["tokenizer.min_count"]
        wanted = used.settings.updated(keys)
        self._refuse(used.differences(wanted))
        if own:
            own.verify()
            return own
        if used.learns_test_labels and wanted.data.test_path:
            log.warn(
                "The run's shards are gone, and new ones have another order than an earlier "
                "textclf gave them. A stopped epoch may repeat or miss documents."
            )
        same_vectors = wanted.updated({VECTORS_KEY: used.settings.tokenizer.pretrained})
        return current_shards(same_vectors, config.shard.dir, config.threads)

    def _refuse(self, changed: list[str]) -> None:
        if changed:
            raise ConfigError(
                f"{self._run.folder} cannot carry on, since it had {'; '.join(changed)}. "
                "Go back to that, or name another run."
            )


def stopped_run(run: Run, config: Config, workers: int | None) -> StoppedRun | None:
    """Look into a run that the caller has locked. None means that training starts afresh.

    workers: how many there are, or None if as many can be started as the run had
    """
    run.check_trainable()
    run.clear_partials()
    progress = run.checkpoints.newest()
    if run.is_finished and not (progress and run.was_stopped_while_publishing):
        _check_extension(run, config, has_checkpoint=progress is not None)
    if not progress:
        return None
    if workers not in (None, progress.setup["workers"]):
        raise ConfigError(
            f"{run.folder} dealt its documents out to {progress.setup['workers']} workers, not "
            f"{workers}. Launch as many as before, or name another run."
        )
    return StoppedRun(run, progress.scheduled_epochs)


def discard_stale_members(run: Run, keys: Keys, shards: Shards) -> None:
    """Without a checkpoint, other settings are welcome, but members trained with the old go."""
    if run.is_started and changes(run.settings(), keys, shards):
        remove(run.checkpoints.folder)


def point_out_unfinished(keys: Keys, shards: Shards) -> None:
    """Warn if a run that was stopped has the same data and settings as the one that starts."""
    for run in reversed(all_runs()):
        if run.is_finished or not run.checkpoints.paths():
            continue
        with suppress(StorageError, OSError), locked(run.folder, shared=True):
            if not changes(run.settings(), keys, shards):
                log.warn(
                    f"{run.folder} is an unfinished run with the same data and settings. A new "
                    "one starts now. To carry on with that instead, press Ctrl-C and type:\n"
                    f"  {command_for(run.folder)}"
                )
                return


def _check_extension(run: Run, config: Config, has_checkpoint: bool) -> None:
    """Refuse a finished run, unless it has a checkpoint and more epochs are asked for."""
    epochs = run.settings().keys["train.epochs"]
    if has_checkpoint and config.given().get("train.epochs", 0) > epochs:
        return
    if has_checkpoint:
        outlook = f"To extend it, type train.epochs={epochs + 1} or more."
    else:
        outlook = "It has no checkpoint to extend it from."
    raise StorageError(
        f"run={run.folder} is finished, and nothing in it will be overwritten. {outlook} To build "
        f"on it, name another run and add train.start_from={shlex.quote(str(run.folder))}."
    )


def changes(
    stored: RunSettings, keys: Keys, shards: Shards, may_change: Container[str] = _MAY_CHANGE
) -> list[str]:
    """Name what a stopped run had that differs now."""
    before, hashes = stored.keys, hash_side_files(keys)
    compared = hashes.keys() & stored.side_files.keys()  # by their contents, wherever they lie
    changed = [
        f"{key}={before[key]}, not {keys[key]}"
        for key in _CHECKED
        if before[key] != keys[key] and key not in may_change and key not in compared
    ]
    changed += [
        f"other contents in {key}={keys[key]}"
        for key in sorted(compared)
        if hashes[key] != stored.side_files[key]
    ]
    if stored.shards.fingerprint != shards.manifest.fingerprint:
        changed.append(f"other data than that in {shards.folder} (data.path or shard.dir)")
    return changed
