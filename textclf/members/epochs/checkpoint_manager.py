"""Save and restore a trainer, together with the weights of its best epoch."""

import time
from collections.abc import Mapping

from textclf.members.base import TrainingJob
from textclf.members.checkpoints import Progress
from textclf.members.epochs.stepping import Trainer
from textclf.members.history import Setup
from textclf.system import console

_BEST = "best/"  # before the names of the best epoch's arrays


class CheckpointManager:
    """Knows when a checkpoint is due, and what goes into one."""

    def __init__(self, trainer: Trainer, job: TrainingJob) -> None:
        self._trainer, self._job = trainer, job
        self._saved_at = time.monotonic()
        # These are overwritten in place, to spare memory.
        self.best_weights = {name: value.copy() for name, value in trainer.weights().items()}

    @property
    def is_due(self) -> bool:
        """Whether `train.checkpoint_minutes` have passed since the last checkpoint."""
        return time.monotonic() > self._saved_at + 60 * self._job.config.train.checkpoint_minutes

    def restore_or_start(self) -> Progress:
        """Take the trainer to the newest checkpoint, if there is any, and return its progress."""
        setup, config = self._trainer.setup, self._job.config.train
        if not (checkpoint := self._job.checkpoints.load()):
            return Progress([0, config.epochs], setup)
        progress, arrays = checkpoint
        console.say(
            f"Resuming at step {progress.step:,}, with {len(progress.epochs)} of "
            f"{config.epochs} epochs done."
        )
        _warn_of_other_setup(progress.setup, setup)
        if progress.tally.documents and not config.deterministic:
            console.warn("With train.deterministic=false, this epoch may repeat or miss documents.")
        for name in self._trainer.state():
            self._trainer.restore(name, arrays[name])
        for name, best in self.best_weights.items():
            best[:] = arrays.get(_BEST + name, arrays[name])
        self._job.stopwatch.add(progress.seconds)
        self._saved_at = time.monotonic()
        progress.setup = setup
        return progress

    def save(self, progress: Progress, event_sizes: Mapping[str, int]) -> None:
        """Write a checkpoint. The best weights are left out where they are the current ones."""
        arrays = dict(self._trainer.state())
        is_at_best = progress.best_epoch == len(progress.epochs) and not progress.tally.documents
        if progress.best_epoch and not is_at_best:
            arrays |= {_BEST + name: value for name, value in self.best_weights.items()}
        progress.events, progress.seconds = dict(event_sizes), self._job.stopwatch.seconds
        with self._job.stopwatch.stage("checkpoints"):
            self._job.checkpoints.save(progress, arrays)
        self._saved_at = time.monotonic()

    def keep_as_best(self) -> None:
        """Take the trainer's current weights as the best."""
        for name, value in self._trainer.weights().items():
            self.best_weights[name][:] = value

    def restore_best(self) -> None:
        """Give the trainer the best weights. It cannot train on afterwards."""
        for name, value in self.best_weights.items():
            self._trainer.restore(name, value)


def _warn_of_other_setup(before: Setup, now: Setup) -> None:
    current = dict(now)
    if now["kernel"] == "native":  # whose result is the same on any number of threads
        current["threads"] = before["threads"]
    if changes := [f"{key}={value}" for key, value in before.items() if current[key] != value]:
        console.warn(
            f"The run had {' '.join(changes)}, so the model will differ slightly from one "
            "that was never stopped."
        )
