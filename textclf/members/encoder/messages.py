"""What the encoder's training process is asked, and what it answers."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from textclf.config import make_config
from textclf.members.base import TrainingJob
from textclf.members.checkpoints import Checkpoints
from textclf.members.history import EpochResult, History
from textclf.system.records import Record, StoredRecord
from textclf.system.stopwatch import Stopwatch
from textclf.system.storage import user_path

ANSWER, LOGITS = "answer.json", "valid.npy"  # beside the member's files


class Request(Record):
    """A `TrainingJob` as plain values."""

    keys: dict[str, Any]
    shards: str
    labels: list[str]
    run_name: str
    checkpoints: str
    tensorboard: str
    seconds: float  # that the run has taken so far
    folder: Path  # for the answer

    @classmethod
    def of(cls, job: TrainingJob, folder: Path) -> Self:
        """Describe a job."""
        return cls(
            keys=job.config.flat(
                "model", "train", "encoder", "labels", "seed", "device", "threads"
            ),
            shards=str(job.shards.folder),
            labels=job.shards.labels,
            run_name=job.run_name,
            checkpoints=str(job.checkpoints.folder),
            tensorboard=str(job.tensorboard),
            seconds=job.stopwatch.seconds,
            folder=folder,
        )

    def job(self) -> TrainingJob:
        """Make the job again."""
        from textclf.shards.folder import Shards

        shards = replace(Shards.open(user_path(self.shards)), labels=self.labels)
        checkpoints, stopwatch = Checkpoints(user_path(self.checkpoints)), Stopwatch(self.seconds)
        config, tensorboard = make_config(self.keys), user_path(self.tensorboard)
        return TrainingJob(config, shards, self.run_name, checkpoints, tensorboard, stopwatch)


class Answer(StoredRecord):
    """The course of training, or else an error for the user."""

    format_version: int = 1
    setup: Any = None
    epochs: list[Any] = []  # noqa: RUF012
    best_epoch: int = 0
    int8: bool = False
    earlier_seconds: float = 0.0  # that the run took before a stop
    error: str = ""

    @property
    def history(self) -> History | None:
        """The epochs, unless training failed."""
        epochs: list[EpochResult] = self.epochs
        return History(self.setup, epochs, self.best_epoch) if epochs else None
