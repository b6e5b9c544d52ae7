"""How far training has come, and the files from which it carries on."""

import json
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from textclf.errors import Damaged
from textclf.system import console
from textclf.system.storage import parse_json, read_arrays, write_arrays

FORMAT_VERSION = 1
FOLDER = "checkpoints"
BASELINE_FIGURES = "baseline.json"  # written after the baseline, which waits here for the network
_PROGRESS = "progress.json"  # inside the archive, whose checksums then cover it too


@dataclass
class Tally:
    """What an epoch has done so far."""

    documents: int = 0
    tokens: int = 0
    loss_sum: float = 0.0
    seconds: float = 0.0
    waiting_seconds: float = 0.0

    @property
    def is_starved(self) -> bool:
        """Tell whether input held training up by more than a pipeline takes to start."""
        return self.waiting_seconds > max(0.1 * self.seconds, 2)


@dataclass
class Progress:
    """Data order and dropout need no state: they follow from the seed, the epoch and the step."""

    stretch: list[int]  # of the schedule: the epochs before it, and its last epoch
    setup: dict[str, Any]  # what the arithmetic depends on
    step: int = 0
    epochs: list[dict[str, Any]] = field(default_factory=list)  # the finished ones' figures
    best_epoch: int = 0
    tally: Tally = field(default_factory=Tally)
    losses: list[float] = field(default_factory=list)  # since TensorBoard's last point
    events: dict[str, int] = field(default_factory=dict)  # the size of each event file
    seconds: float = 0.0  # that the run has taken in all

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "tally": Tally(**stored["tally"])})

    def add(self, figures: dict[str, Any]) -> None:
        """End an epoch. Of two with the same micro-F1, the one with the lower loss is better."""
        self.epochs.append(figures)
        self.tally, self.losses = Tally(), []
        merits = [(epoch["valid"]["micro_f1"], -epoch["valid"]["loss"]) for epoch in self.epochs]
        self.best_epoch = 1 + merits.index(max(merits))

    def goes_on(self, epochs: int, patience: int) -> bool:
        """Tell whether an epoch follows. A stretch that is over is followed by a new one if more
        epochs are wanted, so the result does not depend on when they were asked for."""
        (before, last), done = self.stretch, len(self.epochs)
        if done < last and done - max(self.best_epoch, before) < patience:
            return True
        if epochs > last:
            self.stretch = [done, epochs]
        return epochs > last


class Checkpoints:
    """The newest two are kept, so that one can be damaged."""

    def __init__(self, run: Path, started: float | None = None) -> None:
        self.folder = run / FOLDER
        self._started = time.perf_counter() if started is None else started

    def paths(self) -> list[Path]:
        """The newest first."""
        return sorted(self.folder.glob("step-*.npz"), reverse=True)

    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def save(self, progress: Progress, arrays: Mapping[str, Any]) -> None:
        """arrays: anything that NumPy can convert, which it does one at a time"""
        progress.seconds = self.seconds()
        facts = {"format_version": FORMAT_VERSION, "arrays": list(arrays), **asdict(progress)}
        encoded = np.frombuffer(json.dumps(facts).encode(), np.uint8)
        name = f"step-{progress.step:010}-epoch-{len(progress.epochs):05}.npz"
        write_arrays(self.folder / name, {_PROGRESS: encoded, **arrays})
        for path in self.paths()[2:]:
            path.unlink()

    def newest(self) -> Progress | None:
        """Set damaged checkpoints aside, and return how far the newest whole one had come."""
        paths = self.paths()
        for path in paths:
            try:
                return _read(path)[0]
            except Damaged:
                way = " Falling back to the one before." * (path != paths[-1])
                console.warn(f"The checkpoint {path} is damaged.{way}")
                path.rename(path.with_suffix(".damaged"))
        return None

    def load(self) -> tuple[Progress, dict[str, np.ndarray]] | None:
        """Return the newest checkpoint, and count its seconds as spent."""
        if not (paths := self.paths()):
            return None
        progress, arrays = _read(paths[0])
        self._started -= progress.seconds
        return progress, arrays


def _read(path: Path) -> tuple[Progress, dict[str, np.ndarray]]:
    arrays = read_arrays(path, thorough=True)
    facts = parse_json(arrays.pop(_PROGRESS, np.empty(0)).tobytes(), path, FORMAT_VERSION)
    del facts["format_version"]
    if facts.pop("arrays") != list(arrays):
        raise Damaged(f"{path} lacks some of its arrays.")
    return Progress.restored(facts), arrays
