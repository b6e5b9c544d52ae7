"""Choose each trial's settings with Optuna, and remember the trials across a stop."""

import itertools
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from textclf.config import Keys
from textclf.members.base import Between, SearchSpace
from textclf.members.checkpoints import EpochResult
from textclf.runs.settings import RunSettings
from textclf.system.storage import GrowingFile

_MEMBERS = "members"  # what a trial varies if that is not one member's settings
_RANDOM_TRIALS = 6  # before Optuna starts to follow the results
_STAGES = 10  # of a training, at which trials with different numbers of epochs are compared
_UNPRUNED_STAGES = 3
_DROPPED_SHARE = 1 / 3  # of a member's time, where the best model does without it
_DIGITS = 2  # that are significant in a number, so that the winner is easy to type


class Study:
    """Each trial changes one thing in the best so far: one member's settings, or the members.

    The other members are then not trained again. The first trial has the default settings.
    """

    def __init__(
        self, journal: Path, settings: RunSettings, spaces: Mapping[str, SearchSpace]
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._settings, self._spaces = settings, spaces
        self._journal = GrowingFile(journal)
        backend = JournalFileBackend(str(self._journal.local), cast(Any, _NoLock()))
        self._study = optuna.create_study(
            study_name="search",
            direction="maximize",
            storage=JournalStorage(backend),
            load_if_exists=True,
        )
        for stopped in self._study.get_trials(states=[TrialState.RUNNING]):
            self._study.tell(stopped.number, state=TrialState.FAIL)
        seed = (settings.keys["seed"] + len(self.trials)) % 2**32
        self._study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_TRIALS,
            seed=seed,
            constant_liar=True,  # for trials side by side
        )

    @property
    def trials(self) -> list[FrozenTrial]:
        """All trials so far, each with the attributes `keys`, `varied` and `seconds`."""
        return self._study.get_trials(deepcopy=False)

    @property
    def best(self) -> FrozenTrial | None:
        """The trial with the highest score, and of equals the earliest."""
        complete = self._study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        return max(complete, key=lambda trial: trial.value or 0.0, default=None)

    def ask(self) -> optuna.Trial | None:
        """Start the next trial, or return None if there is nothing to vary."""
        best, varied = self.best, ""
        keys = dict(best.user_attrs["keys"]) if best else {}
        if best:
            untried = self._untried_members(keys)
            choices = [name for name, space in self._spaces.items() if space]
            if not (choices := choices + [_MEMBERS] * bool(untried)):
                return None
            varied = min(choices, key=lambda name: self._time_given(name, best))
        trial = self._study.ask()
        if varied == _MEMBERS:
            keys = untried[0]
        elif varied:
            keys |= {
                key: _suggest(trial, key, self._spaces[varied][key]) for key in self._spaces[varied]
            }
            keys = self._with_members(keys, [*keys.get("model.members", self._spaces), varied])
        trial.set_user_attr("keys", keys)
        trial.set_user_attr("varied", varied)
        return trial

    def pruner(self, trial: optuna.Trial) -> "Pruner":
        """Return what watches a trial's epochs, in whichever process."""
        epochs = trial.user_attrs["keys"].get("train.epochs", self._settings.keys["train.epochs"])
        return Pruner(self._study.get_trials(states=[TrialState.COMPLETE]), epochs)

    def tell(
        self, trial: optuna.Trial, score: float | None, pruner: "Pruner", **facts: Any
    ) -> None:
        """End a trial. One that has no score and was not pruned has failed."""
        for stage, value in pruner.scores.items():
            trial.report(value, stage)
        for name, value in facts.items():
            trial.set_user_attr(name, value)
        if score is not None:
            self._study.tell(trial, score)
        else:
            self._study.tell(
                trial, state=TrialState.PRUNED if pruner.has_pruned else TrialState.FAIL
            )
        self._journal.save()

    def _time_given(self, name: str, best: FrozenTrial) -> float:
        """Return the seconds that go into varying this, which count more if it is not used."""
        own = [trial.user_attrs for trial in self.trials if trial.user_attrs.get("varied") == name]
        known = [facts["seconds"] for facts in own if "seconds" in facts]
        usual = statistics.fmean(known) if known else self.trials[0].user_attrs.get("seconds", 0.0)
        running = self._study.get_trials(deepcopy=False, states=[TrialState.RUNNING])
        seconds = sum(known) + usual * sum(t.user_attrs["varied"] == name for t in running)
        return seconds if name in best.user_attrs["kept"] else seconds / _DROPPED_SHARE

    def _untried_members(self, keys: Keys) -> list[dict[str, Any]]:
        """Return `keys` with each choice of members that has not been tried with them."""
        if {"model.members", "model.baseline"} & {*self._settings.typed}:
            return []
        names, tried = list(self._spaces), [trial.user_attrs.get("keys") for trial in self.trials]
        choices = (itertools.combinations(names, count) for count in range(len(names), 0, -1))
        variants = (self._with_members(keys, some) for some in itertools.chain(*choices))
        return [variant for variant in variants if variant not in tried]

    def _with_members(self, keys: Keys, names: Sequence[str]) -> dict[str, Any]:
        others = {
            k: value for k, value in keys.items() if k not in ("model.members", "model.baseline")
        }
        chosen = [name for name in self._spaces if name in names]
        if len(chosen) == len(self._spaces):
            return others
        return others | {"model.members": chosen, "model.baseline": False}


class Pruner:
    """Compares one trial's epochs with those of the trials that were complete when it began."""

    def __init__(self, complete: list[FrozenTrial], epochs: int) -> None:
        self._complete, self._epochs = complete, epochs
        self.scores: dict[int, float] = {}  # by stage
        self.has_pruned = False

    def watch(self, epoch: EpochResult) -> None:
        """Raise `TrialPruned` if an epoch is worse than most were at that stage of training."""
        before, now = (_STAGES * n // self._epochs for n in (epoch["epoch"] - 1, epoch["epoch"]))
        for stage in range(before, now):
            self.scores.setdefault(stage + 1, epoch["valid"]["micro_f1"])
        if self._complete and before < now < _STAGES and self._is_behind():
            self.has_pruned = True
            raise optuna.TrialPruned

    def _is_behind(self) -> bool:
        pruner = optuna.pruners.MedianPruner(1, n_warmup_steps=_UNPRUNED_STAGES)
        study = optuna.create_study(direction="maximize", pruner=pruner)
        study.add_trials(self._complete)
        trial = study.ask()
        for stage, score in self.scores.items():
            trial.report(score, stage)
        return trial.should_prune()


class _NoLock:
    """The run's own lock is held already, and Optuna's would outlive a killed process."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def _suggest(trial: optuna.Trial, key: str, values: Between | Sequence[Any]) -> Any:
    if not isinstance(values, Between):
        return trial.suggest_categorical(key, values)
    number = trial.suggest_float(key, values.low, values.high, log=values.is_logarithmic)
    return float(f"{number:.{_DIGITS}g}")
