"""What members that train in epochs share. `loop.py` is the one loop over epochs."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from textclf.config import Config
from textclf.errors import ConfigError
from textclf.members.base import Trainer
from textclf.members.epochs.learner import Schedule
from textclf.system.cluster import Launcher, Workers


@dataclass(frozen=True)
class EpochTrainer(Trainer, Schedule):
    """Keeps checkpoints, so it can resume and be extended. It runs after the other trainers."""

    has_epochs = True

    def connect(self, launcher: Launcher) -> AbstractContextManager[Workers]:
        """Wait for the job's other workers. Inside the block, losing one raises `WorkerLost`."""
        raise ConfigError(
            f"{launcher} names several workers, and this model trains on one. Launch a single task."
        )

    def follow(self, config: Config, workers: Workers) -> None:
        """Do a worker's share of the training when the chief calls `fit`, and write nothing."""
