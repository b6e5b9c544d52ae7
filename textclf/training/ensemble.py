"""A run's members: fitted, scored on documents that they did not learn, and chosen among."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from textclf.datasets.dataset import Dataset
from textclf.datasets.split import NOT_TEST
from textclf.errors import Damaged
from textclf.members import member_class, member_folder, new_member_folder
from textclf.members.base import Fitted, Member, StoredMember, Trainer, Workplace
from textclf.model.bundle import Bundle
from textclf.scoring.metrics import Outcome
from textclf.system import log
from textclf.system.machine import release_memory
from textclf.system.records import StoredRecord
from textclf.system.stopwatch import Stopwatch
from textclf.training.calibration import Calibration
from textclf.training.folds import CrossValidation, split_into_folds
from textclf.training.plan import Plan
from textclf.training.workplaces import Workplaces


@dataclass(frozen=True)
class Ensemble:
    """All that training has made so far. Each of its steps returns a new one."""

    plan: Plan  # with the settings that the members' first fits found to be best
    dataset: Dataset
    places: Workplaces
    fitted: Mapping[str, Fitted]  # on the training part
    calibration: Calibration  # from their held-out logits
    kept: list[str]  # the members that the model blends
    teacher: "Ensemble | None" = None  # which has taught one of these members
    refitted: Mapping[str, Member] = field(default_factory=dict)  # on the validation part too

    @property
    def outcome(self) -> Outcome:
        """How the model does on the held-out documents."""
        return self.calibration.tune(self.kept).outcome

    def tune(self) -> Bundle:
        """Return the model: the kept members, with their blend and thresholds, and each alone."""
        bundle = self.calibration.tune_with_each_alone(self.kept).with_members(self.refitted)
        return replace(bundle, model=replace(bundle.model, cores=self.plan.hardware.cores))

    def refit_members(self, names: Iterable[str]) -> "Ensemble":
        """Fit some members again, on the training and validation parts together."""
        train, valid, members = self.dataset.part(*NOT_TEST), self.dataset.part("valid"), {}
        log.info(f"Fitting again, on all {len(train):,} documents.")
        for name in dict.fromkeys(names):
            place = self.places.for_further_fit(self.plan, name, "refit", valid)
            first = self.fitted[name].member
            members[name] = self.plan.trainers[name].refit(first, train, valid, place)
        return replace(self, refitted=members)


def fit_ensemble(plan: Plan, dataset: Dataset, places: Workplaces) -> Ensemble:
    """Fit the members, score them on the validation part or on folds, and drop the needless."""
    fitted = _fit_members(plan, dataset, places)
    plan = plan.with_findings(fitted)
    with places.stopwatch.stage("folds" if plan.folds else "calibration"):
        members = {name: own.member for name, own in fitted.items()}
        logits = {name: own.logits for name, own in fitted.items()}
        tuning = members, plan.policy, plan.hardware.cores
        calibration = first = Calibration(dataset.part("valid"), logits, *tuning)
        if plan.folds:  # A slow member goes on to further folds only if it has helped on the first.
            documents = dataset.part(*NOT_TEST).without_suggested()
            validation = CrossValidation(plan, first.drop_needless(plan.slow_members), places)
            logits = validation.logits(split_into_folds(documents, plan.folds), logits)
            calibration = Calibration(documents, logits, *tuning, first)
    with places.stopwatch.stage("calibration"):
        kept = choose_members(plan, calibration)
    return Ensemble(plan, dataset, places, fitted, calibration, kept)


def choose_members(plan: Plan, calibration: Calibration) -> list[str]:
    """Return the members that the model keeps. Of two that do alike, the slow one goes.

    Those that joined for the unlabelled texts stay only for a gain that chance does not explain.
    """
    droppable = list(dict.fromkeys([*plan.slow_members, *plan.trainers]))
    useful = calibration.drop_needless(droppable)
    plain = [name for name in calibration.logits if not plan.trainers[name].reads_unlabelled]
    if not plain or {*useful} <= {*plain}:
        return useful
    without = calibration.drop_needless(droppable, plain)
    return useful if calibration.is_surely_better(useful, calibration, without) else without


class _Done(StoredRecord):
    """Written after a member's files, which wait among the checkpoints for the other members."""

    format_version: int = 1
    train_seconds: float
    keys: dict[str, Any] = {}  # noqa: RUF012  (that its trainer settled)


def _fit_members(plan: Plan, dataset: Dataset, places: Workplaces) -> dict[str, Fitted]:
    """Fit each member on the training part. The slow ones go last."""
    train, valid, fitted = dataset.part("train"), dataset.part("valid"), {}
    for trainer in plan.trainers.values():
        trainer.get_ready()
    for name in sorted(plan.trainers, key=plan.slow_members.__contains__):
        trainer, place = plan.trainers[name], places.for_first_fit(plan, name)
        with places.stopwatch.stage(name):
            if trainer.has_epochs:
                result = trainer.fit(train, valid, place)
                epochs = result.history.epochs if result.history else []
                fitted[name] = result._replace(seconds=sum(e["train_seconds"] for e in epochs))
            else:
                fitted[name] = _fit_or_load(name, trainer, train, valid, place)
        release_memory()
    return {name: fitted[name] for name in plan.trainers}


def _fit_or_load(
    name: str, trainer: Trainer, train: Dataset, valid: Dataset, place: Workplace
) -> Fitted:
    """Fit a member and keep it among the checkpoints, or else find it there."""
    title, folder = member_class(name).title, place.checkpoints.folder
    marker = folder / (trainer.marker_file or f".{name}.done.json")
    with suppress(Damaged, KeyError, ValueError):
        done, stored = _Done.read(marker), member_folder(folder, name)
        member = member_class(name).load(StoredMember(stored, train.labels, trainer.hardware))
        logits = member.logits_of(valid, trainer.cores)
        return Fitted(member, logits, done.keys, None, done.train_seconds)
    log.info(f"Training the {title}.")
    stopwatch, fitted = Stopwatch(), trainer.fit(train, valid, place)
    fitted.member.save(new_member_folder(folder, name))
    done = _Done(train_seconds=stopwatch.seconds, keys=dict(fitted.settled))
    done.write(marker)
    log.info(f"Trained the {title} in {done.train_seconds:,.1f} s.")
    return fitted._replace(seconds=done.train_seconds)
