"""One trial: train the members that its settings change, and score the model on held-out data."""

import copy
import hashlib
import json
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import optuna

from textclf.config import Keys
from textclf.datasets.split import NOT_TEST
from textclf.errors import Unreachable
from textclf.members.checkpoints import EpochResult
from textclf.runs.run import Run
from textclf.scoring.metrics import Metrics, measure
from textclf.system import log, process
from textclf.system.folders import files_in, remove, transfer
from textclf.system.stopwatch import Stopwatch
from textclf.system.storage import snapshot
from textclf.training.ensemble import Ensemble, fit_ensemble
from textclf.training.plan import Plan
from textclf.training.search.study import Pruner
from textclf.training.starting import Start
from textclf.training.workplaces import Workplaces

_HASH_DIGITS = 12
_TIMED_DOCUMENTS = 32
_CALIBRATIONS = 2  # times a trial's own, that finishing takes
_WRITING_SECONDS = 1.0  # of the model and its report, and for the process to end


class Result(NamedTuple):
    """What a trial found."""

    scores: Metrics
    kept: list[str]  # the members that the model uses
    finishing_seconds: float  # that making a finished run of it should take


class Trials:
    """Keeps each member's work in a folder named for its own settings, where any trial finds it.

    start: with the default settings
    """

    def __init__(self, start: Start, folder: Path) -> None:
        self._plan, self._dataset, self._run, self._folder = *start, folder
        fixed = {*start.plan.settings.typed}
        fixed |= {key for own in start.plan.warm_starts.values() for key in own.member.shape}
        # For each member, the keys that are free to vary, with the values to try.
        self.spaces = {
            name: {
                key: values for key, values in trainer.search_space().items() if key not in fixed
            }
            for name, trainer in start.plan.trainers.items()
        }

    def prepare(self, keys: Keys) -> tuple[Plan, Workplaces]:
        """Return the plan with `keys` over the defaults, and where each member then works."""
        plan = self._plan.with_keys(keys)
        folders = {name: self._member_folder(name, keys) for name in plan.trainers}
        return plan, Workplaces(self._run, own_folders=folders)

    def run(self, keys: Keys, after_epoch: Callable[[EpochResult], None]) -> Result:
        """Try some keys. The test part is not read."""
        plan, places = self.prepare(keys)
        for folder in places.own_folders.values():
            folder.checkpoints.newest()  # sets a damaged one aside
        ensemble = fit_ensemble(plan, self._dataset, replace(places, after_epoch=after_epoch))
        with places.stopwatch.stage("calibration"):
            scores = measure(ensemble.outcome)
        seconds = _CALIBRATIONS * places.stopwatch.stages["calibration"] + _WRITING_SECONDS
        return Result(scores, ensemble.kept, seconds + _finishing_seconds(ensemble))

    def lend(self, keys: Keys, folder: Path, hardware: Keys) -> "Trials":
        """Return trials for another process, which work on a copy of what `keys` can reuse."""
        for name in self.spaces:
            own = self._member_folder(name, keys).folder
            transfer(files_in(own), self._folder, folder, snapshot)
        lent = copy.copy(self)
        lent._plan, lent._folder = self._plan.with_keys(hardware), folder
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
        wanted = {self._member_folder(name, keys).folder for name in self.spaces}
        for folder in set(self._folder.glob("*")) - wanted:
            remove(folder)

    def hand_over(self, keys: Keys, run: Run) -> None:
        """Give a finished run its members' checkpoints and curves, and delete all other work."""
        plan = self._plan.with_keys(keys)
        for name in () if plan.distills else plan.trainers:  # A teacher's work is not kept.
            own = self._member_folder(name, keys)
            transfer(files_in(own.folder), own.folder, run.folder)
        remove(self._folder)
        run.clear_finished_work()

    def _member_folder(self, name: str, keys: Keys) -> Run:
        own = json.dumps({key: keys.get(key) for key in self.spaces[name]})
        return Run(
            self._folder / f"{name}-{hashlib.sha256(own.encode()).hexdigest()[:_HASH_DIGITS]}"
        )


def _finishing_seconds(ensemble: Ensemble) -> float:
    """Estimate the time to refit, and to score the parts."""
    dataset, fitted = ensemble.dataset, ensemble.fitted
    train, texts = dataset.part("train"), dataset.part("valid")[:_TIMED_DOCUMENTS].read_texts()
    for own in fitted.values():
        own.member.prepare()
    stopwatch = Stopwatch()
    for own in fitted.values():
        own.member.logits(texts)
    seconds = stopwatch.seconds * (len(dataset) - len(train)) / len(texts)
    if ensemble.plan.refits:
        growth = len(dataset.part(*NOT_TEST)) / len(train)
        seconds += growth * sum(fitted[name].seconds for name in ensemble.kept)
    return seconds


class Attempt(NamedTuple):
    """How a trial ended."""

    result: Result | None
    fate: str  # why there is no result
    seconds: float
    pruner: Pruner  # with what it has seen


def attempt(trials: Trials, keys: Keys, pruner: Pruner, deadline: float | None) -> Attempt:
    """Try some keys, quietly, until a time in seconds since 1970.

    The default trial is needed, so it has no deadline, and its failure is the search's.
    """
    stopwatch, result, fate = Stopwatch(), None, ""
    try:
        with ExitStack() as stack:
            if deadline:
                stack.enter_context(log.quiet())
                stack.enter_context(warnings.catch_warnings(action="ignore"))
                stack.enter_context(process.time_limit(deadline - time.time()))
            result = trials.run(keys, pruner.watch)
    except optuna.TrialPruned:
        fate = "pruned"
    except process.TimeIsUp:
        fate = "out of time"
    except Exception as error:
        if not deadline or isinstance(error, Unreachable):
            raise
        fate = f"failed ({str(error) or type(error).__name__})"
    return Attempt(result, fate, stopwatch.seconds, pruner)
