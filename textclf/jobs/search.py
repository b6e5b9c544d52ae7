"""From a corpus to the best finished run that `search.minutes` allow."""

import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import optuna

from textclf.config import Config, Keys, as_words
from textclf.datasets.preparing import prepare
from textclf.errors import ConfigError, StorageError, WorkerLost
from textclf.members.dashboard import Dashboard
from textclf.runs.run import Run
from textclf.system import log, ray
from textclf.system.cluster import launcher
from textclf.system.folders import workspace
from textclf.system.pool import Pool
from textclf.system.records import StoredRecord
from textclf.system.stopwatch import Stopwatch
from textclf.system.storage import user_path
from textclf.training.plan import check_members
from textclf.training.resuming import changes
from textclf.training.search.study import Pruner, Study
from textclf.training.search.trials import Attempt, Result, Trials, attempt
from textclf.training.starting import Start, saying_how_to_resume, start_new
from textclf.training.training import train

if TYPE_CHECKING:
    from textclf.system.ray.cluster import Cluster

_CLOCK, _JOURNAL, _WORK = "search.json", "journal.log", "members"
_LENT = "workers"  # a folder for each trial that runs on a Ray cluster
_MOST_AT_ONCE = 16  # With more, too few would learn from the others.
_START_UP_SECONDS = 1.0  # of the process, before any clock runs
_GRACE = 0.05  # of the time, by which a better trial may be later to finish


class _Clock(StoredRecord):
    """The content of search.json, whose version covers the journal beside it."""

    format_version: int = 1
    seconds: float  # that the search has taken, over all of its starts


class SearchResult(NamedTuple):
    """A finished search."""

    run: Run
    keys: Keys  # in which the winner differs from the default
    trials: int
    metric: str
    default_score: float
    best_score: float


def search(config: Config) -> SearchResult:
    """Start a search or carry it on, and finish its best trial."""
    if launcher():
        raise ConfigError("A search runs on one worker. Launch a single task.")
    stopwatch = Stopwatch(_START_UP_SECONDS)
    with ray.connected(config) as config, ExitStack() as locks:
        check_members(config)
        with stopwatch.stage("shards"):
            start = _begin(config, locks)
        clock = start.run.search / _CLOCK
        if clock.exists():
            stopwatch.add(_Clock.read(clock).seconds)
            log.info(f"Carrying on the search, after {stopwatch.earlier_seconds:,.0f} s.")
        _Clock(seconds=stopwatch.seconds).write(clock)
        with saying_how_to_resume(start.run, "search"):
            return _Search(start, stopwatch).run()


def _begin(config: Config, locks: ExitStack) -> Start:
    """Prepare the run's folder, which holds the default settings until there is a winner."""
    run = earlier = None
    if config.run:
        run = Run(user_path(config.run))
        locks.enter_context(run.lock())
        run.check_trainable()
        run.clear_partials()
        if run.is_finished or run.checkpoints.paths():
            raise StorageError(
                f"run={run.folder} holds a run already, and nothing in it will be overwritten. "
                "Name another folder, or leave run out for a new one."
            )
        earlier = run.settings() if run.search.exists() else None
    earlier_shards = earlier.shards.settings if earlier else None
    start = start_new(run, config, partial(prepare, earlier=earlier_shards), locks)
    if earlier and (
        changed := changes(earlier, start.plan.settings.keys, start.dataset.shards, may_change=())
    ):
        start.run.write_settings(earlier)
        raise ConfigError(
            f"The search in {start.run.folder} cannot carry on, since it had {'; '.join(changed)}. "
            "Go back to that, or name another run."
        )
    return start


class _Search:
    """Runs trials until only the time to finish the best is left."""

    def __init__(self, start: Start, stopwatch: Stopwatch) -> None:
        self._start, self._stopwatch = start, stopwatch
        self._budget = 60 * start.plan.settings.keys["search.minutes"]
        is_macro = start.plan.settings.keys["threshold.goal"] == "macro_f1"
        self._metric: Literal["micro_f1", "macro_f1"] = "macro_f1" if is_macro else "micro_f1"
        self._trials = Trials(start, start.run.search / _WORK)
        self._study = Study(start.run.search / _JOURNAL, start.plan.settings, self._trials.spaces)

    def run(self) -> SearchResult:
        with self._stopwatch.stage("trials"), ExitStack() as stack:
            stack.callback(self._save_clock)  # A trial that is stopped has taken its time too.
            cluster = ray.current()
            # On a cluster, only the default is tried here. The others build on it.
            while not (cluster and self._study.best) and (trial := self._next_trial()):
                self._record(trial, attempt(self._trials, *self._request(trial)))
            if cluster:
                self._try_side_by_side(cluster)
        best, run = self._study.best, self._start.run
        assert best  # If the default fails, so does the search.
        keys = best.user_attrs["keys"]
        log.info(f"Finishing trial {best.number + 1}, the best.")
        plan, places = self._trials.prepare(keys)
        train(plan, self._start.dataset, replace(places, stopwatch=self._stopwatch))
        self._trials.hand_over(keys, run)
        if self._stopwatch.seconds > (1 + 2 * _GRACE) * self._budget:
            log.warn(f"search.minutes={self._budget / 60:g} was too little to finish a run in.")
        scores = [trial.value for trial in self._study.trials if trial.value is not None]
        return SearchResult(
            run, keys, len(self._study.trials), self._metric, scores[0], max(scores)
        )

    def _spare_seconds(self) -> float:
        """Return the time that is left for trials."""
        best = self._study.best
        finishing = best.user_attrs["finishing_seconds"] if best else 0.0
        return self._budget - self._stopwatch.seconds - finishing

    def _next_trial(self) -> optuna.Trial | None:
        return self._study.ask() if not self._study.best or self._spare_seconds() > 0 else None

    def _request(self, trial: optuna.Trial) -> tuple[Keys, Pruner, float | None]:
        """Return the arguments of `attempt`, after the first."""
        deadline = time.time() + self._spare_seconds() if self._study.best else None
        return trial.user_attrs["keys"], self._study.pruner(trial), deadline

    def _try_side_by_side(self, cluster: "Cluster") -> None:
        """Start a trial whenever a worker is free. Each has a folder of its own."""
        share = cluster.share(_MOST_AT_ONCE, bool(self._start.plan.slow_members))
        home = self._start.run.search / _LENT
        running: dict[Future[Attempt], tuple[optuna.Trial, Trials]] = {}
        log.info(f"Running {share.workers} trials at a time.")
        with workspace(home, shared=True), Pool.for_cluster(cluster, share) as pool:
            while True:
                while len(running) < share.workers and (trial := self._next_trial()):
                    folder = home / str(trial.number)
                    lent = self._trials.lend(trial.user_attrs["keys"], folder, share.keys)
                    running[pool.submit(attempt, lent, *self._request(trial))] = trial, lent
                patience = max(self._spare_seconds(), 0) + _GRACE * self._budget
                done, _ = wait(running, patience, FIRST_COMPLETED)
                if not done:
                    break
                for future in done:
                    trial, lent = running.pop(future)
                    try:
                        outcome = future.result()
                    except WorkerLost:
                        outcome = Attempt(None, "its workers died", 0.0, self._study.pruner(trial))
                    self._record(trial, outcome, lent)
        for trial, _ in running.values():
            self._record(trial, Attempt(None, "out of time", 0.0, self._study.pruner(trial)))

    def _record(self, trial: optuna.Trial, outcome: Attempt, lent: Trials | None = None) -> None:
        """Tell the study and the user how a trial ended, and keep only the best one's work."""
        keys, best = trial.user_attrs["keys"], self._study.best
        result, fate, seconds, pruner = outcome
        if result and best and not self._can_finish(result):
            result, fate = None, "too slow to finish in time"
        facts: dict[str, Any] = {"seconds": seconds}
        score = None
        if result:
            score = result.scores[self._metric]
            facts |= {"kept": result.kept, "finishing_seconds": result.finishing_seconds}
            fate = f"{self._metric} {score:.4f}"
        if lent and best:
            self._trials.take_back(lent, is_wanted=(score or 0.0) > (best.value or 0.0))
        self._study.tell(trial, score, pruner, **facts)
        self._save_clock()
        self._log(trial.number + 1, keys, result)
        words = " ".join(as_words(keys)) or "the default"
        log.info(f"Trial {trial.number + 1}, {seconds:,.1f} s: {fate}. {words}")
        if best := self._study.best:
            self._trials.keep_only(best.user_attrs["keys"])

    def _save_clock(self) -> None:
        _Clock(seconds=self._stopwatch.seconds).write(self._start.run.search / _CLOCK)

    def _can_finish(self, result: Result) -> bool:
        return self._stopwatch.seconds + result.finishing_seconds < (1 + _GRACE) * self._budget

    def _log(self, number: int, keys: Keys, result: Result | None) -> None:
        """Give a trial its row in TensorBoard's HParams."""
        plan = self._start.plan.with_keys(keys)
        values = plan.settings.keys
        shown = {key: values[key] for space in self._trials.spaces.values() for key in space}
        name = f"trial-{number}"
        with closing(Dashboard(self._start.run.tensorboard / name, {})) as dashboard:
            dashboard.hyperparameters(shown | {"members": list(plan.trainers)}, name)
            if result:
                dashboard.f1("valid", dict(result.scores), 0)
