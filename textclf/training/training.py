"""The whole of training, from a plan and a dataset to a finished run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from textclf.datasets.dataset import Dataset
from textclf.datasets.split import NOT_TEST
from textclf.evaluation.evaluating import evaluate_test_part
from textclf.members.base import Fitted, Member, Workplace
from textclf.members.epochs import EpochTrainer
from textclf.runs.run import Run
from textclf.runs.settings import RunSettings
from textclf.system import log
from textclf.system.stopwatch import Stopwatch
from textclf.training.calibration import HeldOut
from textclf.training.continuing import compare_with_earlier
from textclf.training.fitting import (
    Places,
    cross_validate,
    fit_members,
    learning_curve,
    refit,
    settled,
)
from textclf.training.plan import Plan
from textclf.training.results import Results, save_results
from textclf.training.teaching import Teacher


def train(
    plan: Plan,
    dataset: Dataset,
    run: Run,
    settings: RunSettings,
    places: Places,
    stopwatch: Stopwatch,
) -> None:
    """Fit the members, blend and tune them on held-out documents, score the model, and save it."""
    places = {name: replace(own, is_teacher=plan.teaches(dataset)) for name, own in places.items()}
    fitted = fit_members(plan, dataset, places)
    with stopwatch.stage("folds" if plan.folds else "calibration"):
        held_out = hold_out(plan, fitted, dataset, places)
    with stopwatch.stage("calibration"):
        teacher = Teacher(plan, fitted, held_out, useful_members(plan, held_out), places)
    is_taught, kept = False, teacher.names
    if plan.teaches(dataset):
        with stopwatch.stage("teaching"):
            students = teacher.students()
            useful = useful_members(plan, students[1])
            if is_taught := plan.distills or students[1].is_surely_better(useful, held_out, kept):
                (fitted, held_out), kept = students, useful

    with stopwatch.stage("calibration"), log.thread_pool(1) as aside:
        log.info("Calibrating and tuning thresholds.")
        curve = aside.submit(learning_curve, plan, teacher.fitted, dataset, places)
        with log.progress("Calibrating", len(fitted) + (len(fitted) > 1), "models") as advance:
            bundle, valid, expected = held_out.evaluated(kept, advance)
        bundle = replace(bundle, model=replace(bundle.model, cores=plan.cores))
        change = compare_with_earlier(plan, bundle.model, dataset)
    again: dict[str, Member] = {}
    if plan.refits:
        with stopwatch.stage("refit"):
            trainers = settled(plan, teacher.fitted, dict.fromkeys([*teacher.names, *kept]))
            again = refit(trainers, teacher.fitted, dataset, places)
            bundle = bundle.with_members(teacher.refitted_students(again) if is_taught else again)

    parts = {"valid": valid}
    if len(dataset.part("test")):
        with stopwatch.stage("test"):
            parts["test"] = evaluate_test_part(dataset, dataset.part(*plan.learnt_parts), bundle)
    distillation = teacher.beside(bundle.model, again) if is_taught and plan.distills else None
    gain = teacher.gain_of_unlabelled(held_out.tuned(kept)[1])
    results = Results(
        bundle, fitted, held_out, parts, expected, curve.result(), change, distillation, gain
    )
    save_results(results, plan, dataset, run, settings, stopwatch)


def hold_out(plan: Plan, fitted: Mapping[str, Fitted], dataset: Dataset, places: Places) -> HeldOut:
    """Return the members' logits for the validation part, or with folds for all but the test part.

    A member that trains in epochs is slow, so it goes on to further folds only if it has helped on
    the first.
    """
    members = {name: own.member for name, own in fitted.items()}
    logits = {name: own.logits for name, own in fitted.items()}
    first = HeldOut(dataset.part("valid"), logits, members, plan.policy)
    if not plan.folds:
        return first
    trainers = settled(plan, fitted, first.useful(_slow_members(plan)))
    documents = dataset.part(*NOT_TEST).without_suggested()
    logits = cross_validate(trainers, fitted, documents, plan.folds, places)
    return HeldOut(documents, logits, members, plan.policy, first)


def useful_members(plan: Plan, held_out: HeldOut) -> list[str]:
    """Return the members that the model keeps. Of two that do alike, the slow one goes.

    Those that joined for the unlabelled texts stay only for a gain that chance does not explain.
    """
    droppable = list(dict.fromkeys([*_slow_members(plan), *plan.members]))
    useful = held_out.useful(droppable)
    plain = [name for name in held_out.logits if not plan.members[name].reads_unlabelled]
    if not plain or {*useful} <= {*plain}:
        return useful
    without = held_out.useful(droppable, plain)
    return useful if held_out.is_surely_better(useful, held_out, without) else without


def workplaces(plan: Plan, run: Run, stopwatch: Stopwatch, **fields: Any) -> Places:
    """Let all members work in a run's own folder. `fields` are further ones of a `Workplace`."""
    place = Workplace(
        str(run.folder), run.checkpoints, run.tensorboard, stopwatch, plan.hyperparameters
    )
    return {
        name: replace(place, warm_start=plan.warm_starts.get(name), **fields)
        for name in plan.members
    }


def _slow_members(plan: Plan) -> list[str]:
    return [name for name, trainer in plan.members.items() if isinstance(trainer, EpochTrainer)]
