"""How far training has come, and the files from which it carries on."""

import json
from collections.abc import Container, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self, TypedDict

import numpy as np

from textclf.errors import Damaged
from textclf.scoring.metrics import Metrics
from textclf.system import log
from textclf.system.folders import remove
from textclf.system.storage import parse_json, read_arrays, write_arrays

FORMAT_VERSION = 2
_PROGRESS = "progress.json"  # inside the archive, whose checksums then cover it too
_KEPT = 2  # while training goes on, so that one can be damaged
_STARVED_SHARE = 0.1
_PIPELINE_START_SECONDS = 2


class Setup(TypedDict):
    """What the arithmetic of training depends on."""

    kernel: str
    precision: str
    threads: int
    workers: int
    devices: int


class EpochFigures(TypedDict):
    """The work of one epoch."""

    train_seconds: float
    documents: int
    loss: float
    documents_per_second: float
    tokens_per_second: float
    input_wait_share: float
    valid_seconds: float
    peak_memory_mb: int


class EpochResult(EpochFigures):
    """A finished epoch, with the member's own validation scores."""

    epoch: int
    valid: Metrics


class History(NamedTuple):
    """All finished epochs, and the one whose weights were kept, counted from 1."""

    setup: Setup
    epochs: list[EpochResult]
    best_epoch: int


@dataclass
class EpochTotals:
    """What an epoch has done so far."""

    documents: int = 0
    tokens: int = 0
    loss_sum: float = 0.0
    seconds: float = 0.0
    waiting_seconds: float = 0.0

    @property
    def is_starved(self) -> bool:
        """Whether input held training up by more than a pipeline takes to start."""
        return self.waiting_seconds > max(_STARVED_SHARE * self.seconds, _PIPELINE_START_SECONDS)


@dataclass
class Progress:
    """The state of training, apart from its arrays.

    Data order and dropout need no state: they follow from the seed, the epoch and the step.
    """

    # The epochs that the learning rate's schedule spans: how many came before, and its last.
    stretch: list[int]
    setup: Setup
    step: int = 0
    epochs: list[EpochResult] = field(default_factory=list)
    best_epoch: int = 0
    tally: EpochTotals = field(default_factory=EpochTotals)
    losses: list[float] = field(default_factory=list)  # since TensorBoard's last point
    events: dict[str, int] = field(default_factory=dict)  # the size of each event file
    seconds: float = 0.0  # that the run has taken in all

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """Read what `dataclasses.asdict` gave."""
        return cls(**{**stored, "tally": EpochTotals(**stored["tally"])})

    @property
    def scheduled_epochs(self) -> int:
        """The last epoch of the current schedule."""
        return self.stretch[1]

    def end_epoch(self, result: EpochResult) -> None:
        """Record an epoch. Of two with the same micro-F1, the one with the lower loss is better."""
        self.epochs.append(result)
        self.tally, self.losses = EpochTotals(), []
        merits = [(epoch["valid"]["micro_f1"], -epoch["valid"]["loss"]) for epoch in self.epochs]
        self.best_epoch = 1 + merits.index(max(merits))

    def schedule_next_epoch(self, epochs: int, patience: int) -> bool:
        """Tell whether an epoch follows, and start a new schedule if it needs one.

        A schedule always runs to its end first, so the result does not depend on when more epochs
        were asked for.
        """
        (before, last), done = self.stretch, len(self.epochs)
        if done < last and done - max(self.best_epoch, before) < patience:
            return True
        if epochs <= last:
            return False
        self.stretch = [done, epochs]
        return True


class Checkpoint(NamedTuple):
    """The content of one file."""

    progress: Progress
    arrays: dict[str, np.ndarray]


@dataclass(frozen=True)
class Checkpoints:
    """A folder of checkpoints, of which the newest two are kept."""

    folder: Path

    def paths(self) -> list[Path]:
        """List the checkpoints, the newest first."""
        return sorted(self.folder.glob("step-*.npz"), reverse=True)

    def newest_step(self) -> int:
        """Return the step of the newest checkpoint, or 0, without opening it."""
        return max((int(path.name.split("-")[1]) for path in self.paths()), default=0)

    def save(self, progress: Progress, arrays: Mapping[str, Any]) -> None:
        """Write a checkpoint. NumPy converts the `arrays` one at a time, whatever their type."""
        header = {"format_version": FORMAT_VERSION, "arrays": list(arrays), **asdict(progress)}
        encoded = np.frombuffer(json.dumps(header).encode(), np.uint8)
        name = f"step-{progress.step:010}-epoch-{len(progress.epochs):05}.npz"
        write_arrays(self.folder / name, {_PROGRESS: encoded, **arrays})
        for path in self.paths()[_KEPT:]:
            path.unlink()

    def keep_newest_alone(self, others: Container[Path] = ()) -> None:
        """Delete all but the newest checkpoint and some other files, once the run is finished."""
        newest = self.paths()[:1]
        for path in list(self.folder.glob("*")):
            if not newest or (path not in newest and path not in others):
                remove(path)

    def newest(self) -> Progress | None:
        """Set damaged checkpoints aside, and return how far the newest whole one had come."""
        paths = self.paths()
        for path in paths:
            try:
                return _read(path).progress
            except Damaged:
                outlook = "" if path == paths[-1] else " Falling back to the one before."
                log.warn(f"The checkpoint {path} is damaged.{outlook}")
                path.rename(path.with_suffix(".damaged"))
        return None

    def load(self) -> Checkpoint | None:
        """Read the newest checkpoint, if there is any."""
        paths = self.paths()
        return _read(paths[0]) if paths else None


def _read(path: Path) -> Checkpoint:
    arrays = read_arrays(path, thorough=True)
    header = parse_json(arrays.pop(_PROGRESS, np.empty(0)).tobytes(), path, FORMAT_VERSION)
    del header["format_version"]
    if header.pop("arrays") != list(arrays):
        raise Damaged(f"{path} lacks some of its arrays.")
    return Checkpoint(Progress.from_stored(header), arrays)
