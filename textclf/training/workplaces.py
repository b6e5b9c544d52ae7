"""Where each fit of a run keeps its checkpoints and curves, and what it may run on."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from textclf.datasets.dataset import Dataset
from textclf.members.base import Monitor, Workplace
from textclf.members.checkpoints import Checkpoints, EpochResult
from textclf.runs.run import Run
from textclf.system.cluster import Workers
from textclf.system.stopwatch import Stopwatch
from textclf.training.plan import Plan

if TYPE_CHECKING:
    from textclf.system.ray.cluster import Cluster

_FURTHER_FITS = "again"  # a folder among the checkpoints, until the run is finished


@dataclass(frozen=True)
class Workplaces:
    """Gives each fit its `Workplace`. Only a member's first fit is timed, watched and shared."""

    run: Run
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    workers: Workers | None = None
    cluster: "Cluster | None" = None
    after_epoch: Callable[[EpochResult], None] | None = None
    # Members that work in a folder of their own, and not in the run's, as they do in a search.
    own_folders: Mapping[str, Run] = field(default_factory=dict)

    def for_first_fit(self, plan: Plan, name: str) -> Workplace:
        """Return the place where a member is fitted on the training part."""
        home, shown = self.own_folders.get(name, self.run), plan.settings.hyperparameters
        # A search has counted the time of its trials already.
        stopwatch = Stopwatch() if name in self.own_folders else self.stopwatch
        monitor = Monitor(
            str(self.run.folder), home.tensorboard, shown, stopwatch, self.after_epoch
        )
        warm_start = plan.warm_starts.get(name)
        return Workplace(home.checkpoints, monitor, warm_start, self.workers, self.cluster)

    def for_further_fit(self, plan: Plan, name: str, title: str, valid: Dataset) -> Workplace:
        """Return the place for a fold or the refit, with any damaged checkpoint set aside."""
        home, shown = self.own_folders.get(name, self.run), plan.settings.hyperparameters
        checkpoints = Checkpoints(self.further_path(plan, name, title, valid, ".checkpoints"))
        checkpoints.newest()
        monitor = Monitor(f"{self.run.folder} ({title})", home.tensorboard / title, shown)
        return Workplace(checkpoints, monitor, plan.warm_starts.get(name))

    def further_path(self, plan: Plan, name: str, title: str, valid: Dataset, suffix: str) -> Path:
        """Name a file of such a fit. Extending the run, or other rows, give it another name."""
        first = self.own_folders.get(name, self.run).checkpoints
        step = first.newest_step() if plan.trainers[name].has_epochs else 0
        rows = zlib.crc32(valid.rows.tobytes())
        return first.folder / _FURTHER_FITS / f"{name}-{title}-{step}-{rows}{suffix}"
