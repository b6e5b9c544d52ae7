"""One trial: train the members that its settings change, and score the model on held-out data."""

import copy
import hashlib
import itertools
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from textclf.config import Keys
from textclf.members import member_trainer
from textclf.members.base import TrainingJob, WarmStart
from textclf.members.history import EpochResult
from textclf.runs.run import Run
from textclf.scoring.metrics import Metrics
from textclf.system.folders import files_in, remove, transfer
from textclf.system.stopwatch import Stopwatch
from textclf.system.storage import snapshot
from textclf.training.folds import Jobs, clear_work
from textclf.training.judging import Judgement, judged

_HASH_DIGITS = 12
_TIMED_DOCUMENTS = 32
_WRITING_SECONDS = 1.0  # of the model and its report, and for the process to end


class Result(NamedTuple):
    """What a trial found."""

    scores: Metrics
    kept: list[str]  # the members that the model uses
    finishing_seconds: float  # that making a finished run of it should take


class Trials:
    """Keeps each member's work in a folder named for its own settings, where any trial finds it.

    job: that of the default settings
    """

    def __init__(
        self, job: TrainingJob, warm_starts: Mapping[str, WarmStart], folder: Path
    ) -> None:
        self._job, self._warm_starts, self._folder = job, warm_starts, folder
        names, layers = job.config.model.member_names, job.config.layers
        fixed = {*layers.typed, *layers.earlier_run}
        spaces = {name: member_trainer(name).search_space(job.config) for name in names}
        # For each member, the keys that are free to vary, with the values to try.
        self.spaces = {
            name: {key: values for key, values in space.items() if key not in fixed}
            for name, space in spaces.items()
        }

    def jobs(
        self, keys: Keys, after_epoch: Callable[[EpochResult], None] | None = None
    ) -> tuple[TrainingJob, Jobs]:
        """Return the job of the whole run, and each member's, with `keys` over the defaults."""
        job = replace(self._job, config=self._job.config.overruled(keys))
        return job, {
            name: replace(
                job,
                checkpoints=self._workplace(name, keys).checkpoints,
                tensorboard=self._workplace(name, keys).tensorboard,
                stopwatch=Stopwatch(),
                warm_start=self._warm_starts.get(name),
                after_epoch=after_epoch,
            )
            for name in job.config.model.member_names
        }

    def run(self, keys: Keys, after_epoch: Callable[[EpochResult], None]) -> Result:
        """Try some keys. The test part is not read."""
        job, jobs = self.jobs(keys, after_epoch)
        for own in jobs.values():
            own.checkpoints.newest()  # sets a damaged one aside
        job = replace(job, stopwatch=Stopwatch())
        with judged(job, jobs) as judgement:
            return Result(judgement.scores(), judgement.kept, _finishing_seconds(judgement))

    def lend(self, keys: Keys, folder: Path, hardware: Keys) -> "Trials":
        """Return trials for another process, which work on a copy of what `keys` can reuse."""
        for name in self.spaces:
            own = self._workplace(name, keys).folder
            transfer(files_in(own), self._folder, folder, snapshot)
        lent = copy.copy(self)
        lent._job, lent._folder = self._job.portable(hardware), folder
        return lent

    def take_back(self, lent: "Trials", is_wanted: bool) -> None:
        """Delete the folder of trials that were lent, after taking its work if that is wanted."""
        if is_wanted:
            for folder in list(lent._folder.iterdir()):
                remove(self._folder / folder.name)
                transfer(files_in(folder), lent._folder, self._folder)
        remove(lent._folder)

    def keep_only(self, keys: Keys) -> None:
        """Delete the work of all other settings."""
        wanted = {self._workplace(name, keys).folder for name in self.spaces}
        for folder in set(self._folder.glob("*")) - wanted:
            remove(folder)

    def hand_over(self, keys: Keys, run: Run) -> None:
        """Give a finished run its members' checkpoints and curves, and delete all other work."""
        for name, job in self.jobs(keys)[1].items():
            clear_work(job.checkpoints)
            own = self._workplace(name, keys).folder
            transfer(files_in(own), own, run.folder)
        remove(self._folder)

    def _workplace(self, name: str, keys: Keys) -> Run:
        own = json.dumps({key: keys.get(key) for key in self.spaces[name]})
        return Run(
            self._folder / f"{name}-{hashlib.sha256(own.encode()).hexdigest()[:_HASH_DIGITS]}"
        )


def _finishing_seconds(judgement: Judgement) -> float:
    """Estimate the time to calibrate again, to refit, and to score the parts."""
    job, trained = judgement.job, judgement.trained
    texts = [d.text for d in itertools.islice(job.shards.documents("valid"), _TIMED_DOCUMENTS)]
    for result in trained.members.values():
        result.member.prepare()
    stopwatch = Stopwatch()
    for result in trained.members.values():
        result.member.logits(texts)
    held_out = sum(
        part.documents for name, part in job.shards.manifest.splits.items() if name != "train"
    )
    seconds = stopwatch.seconds * held_out / len(texts) + job.stopwatch.stages["calibration"]
    if job.config.refits:
        growth = 1 + job.shards.split("valid").documents / job.shards.split("train").documents
        seconds += growth * sum(trained.seconds[name] for name in judgement.kept)
    return seconds + _WRITING_SECONDS
