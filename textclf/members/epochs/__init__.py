"""What members that train in epochs share. `loop.py` is the one loop over epochs."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from textclf.errors import ConfigError
from textclf.members.base import Trainer
from textclf.members.epochs.learner import Schedule
from textclf.system.cluster import Launcher, Workers

if TYPE_CHECKING:
    from textclf.datasets.dataset import Dataset


@dataclass(frozen=True)
class EpochTrainer(Trainer, Schedule):
    """Keeps checkpoints, so it can resume and be extended. It runs after the other trainers."""

    shares_work: ClassVar[bool] = False  # with other workers, through the methods below

    def import_framework(self) -> Mapping[str, str]:
        """Import the framework before another library does. Return the variables that it needs."""
        return {}

    def connect(self, launcher: Launcher) -> AbstractContextManager[Workers]:
        """Wait for the job's other workers. Inside the block, losing one raises `WorkerLost`."""
        raise ConfigError(
            f"{launcher} names several workers, and this model trains on one. Launch a single task."
        )

    def assist(self, train: "Dataset", workers: Workers) -> None:
        """Do a worker's share of the training while the chief is in `fit`, and write nothing."""
