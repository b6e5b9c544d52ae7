"""Fit members on some rows: the training part, each further fold, samples, or everything."""

import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from textclf.datasets.dataset import Dataset
from textclf.datasets.split import NOT_TEST, stratify
from textclf.errors import Damaged
from textclf.members import member_class, member_folder, new_member_folder
from textclf.members.base import Fitted, Member, StoredMember, Trainer, Workplace
from textclf.members.checkpoints import Checkpoints
from textclf.members.epochs import EpochTrainer
from textclf.runs.metrics import SizePoint
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import LONG_TAIL, Scores
from textclf.system import log, ray
from textclf.system.folders import remove
from textclf.system.machine import release_memory
from textclf.system.pool import Pool
from textclf.system.records import StoredRecord
from textclf.system.stopwatch import Stopwatch
from textclf.training.lessons import LessonTexts
from textclf.training.plan import Plan
from textclf.training.workers import fit_on_workers, may_use_gpu

Places = Mapping[str, Workplace]  # by member
Trainers = Mapping[str, Trainer]

_AGAIN = (
    "again"  # among the checkpoints: the work of folds and the refit, until the run is finished
)
_LESSONS = ".lessons.npy"
_SIZE_TOLERANCE = 0.25  # within which the validation part serves as a fold

# The learning curve. Each size is four times the last, so all cost a third of the member's own fit.
_STEP, _SMALLER_SIZES, _FEWEST_DOCUMENTS = 4, 3, 12
_MOST_TOKENS_LEARNT, _MOST_TOKENS_SCORED, _FEWEST_SCORED = 1_000_000, 300_000, 200


class _Done(StoredRecord):
    """Written after a member's files, which wait among the checkpoints for the other members."""

    format_version: int = 1
    train_seconds: float
    keys: dict[str, Any] = {}  # noqa: RUF012  (that its trainer settled)


def fit_members(plan: Plan, dataset: Dataset, places: Places) -> dict[str, Fitted]:
    """Fit each member on the training part. Those without epochs go first."""
    train, valid = dataset.part("train"), dataset.part("valid")
    fitted = {}
    for trainer in plan.members.values():
        trainer.get_ready()
    for name in sorted(plan.members, key=lambda name: isinstance(plan.members[name], EpochTrainer)):
        trainer, place = plan.members[name], places[name]
        with place.stopwatch.stage(name):
            if isinstance(trainer, EpochTrainer):
                result = fit_on_workers(name, trainer, train, valid, place)
                epochs = result.history.epochs if result.history else []
                fitted[name] = result._replace(seconds=sum(e["train_seconds"] for e in epochs))
            else:
                fitted[name] = _fit_once(name, trainer, train, valid, place)
        release_memory()
    return {name: fitted[name] for name in plan.members}


def _fit_once(
    name: str, trainer: Trainer, train: Dataset, valid: Dataset, place: Workplace
) -> Fitted:
    """Fit a member and keep it among the checkpoints, or else find it there."""
    title, folder = member_class(name).title, place.checkpoints.folder
    marker = folder / (trainer.marker_file or f".{name}.done.json")
    with suppress(Damaged, KeyError, ValueError):
        done, stored = _Done.read(marker), member_folder(folder, name)
        member = member_class(name).load(StoredMember(stored, train.labels, trainer.hardware))
        return Fitted(
            member, member.logits_of(valid, trainer.cores), done.keys, None, done.train_seconds
        )
    log.info(f"Training the {title}.")
    stopwatch, fitted = Stopwatch(), trainer.fit(train, valid, place)
    fitted.member.save(new_member_folder(folder, name))
    done = _Done(train_seconds=stopwatch.seconds, keys=dict(fitted.settled))
    done.write(marker)
    log.info(f"Trained the {title} in {done.train_seconds:,.1f} s.")
    return fitted._replace(seconds=done.train_seconds)


def settled(plan: Plan, fitted: Mapping[str, Fitted], names: Iterable[str]) -> dict[str, Trainer]:
    """Return some members' trainers, set to what their first fit found to be best."""
    return {name: plan.members[name].with_keys(fitted[name].settled) for name in names}


def cross_validate(
    trainers: Trainers, first: Mapping[str, Fitted], held_out: Dataset, folds: int, places: Places
) -> dict[str, Scores]:
    """Return each member's logits for all of `held_out`, each from a fit that did not learn it.

    A fold's logits wait among the checkpoints, so that a stop does not repeat the work.
    """
    numbers, valid = fold_numbers(held_out, folds), held_out.part("valid")
    by_fold = {number: held_out[numbers == number] for number in np.unique(numbers).tolist()}
    further = {n: fold for n, fold in by_fold.items() if not np.array_equal(fold.rows, valid.rows)}
    _fit_folds(trainers, further, folds, places)

    def logits(name: str, number: int) -> Scores:
        if number not in further:
            return first[name].logits
        path = _logits_file(name, trainers[name], places[name], number, further[number])
        return Scores.load(path, len(held_out.labels), held_out.kept_labels)

    order = np.argsort(np.argsort(numbers, kind="stable"))
    return {name: Scores.joined(logits(name, n) for n in by_fold)[order] for name in trainers}


def fold_numbers(documents: Dataset, folds: int) -> np.ndarray:
    """Return int[documents]: each one's fold, counted from 1.

    The validation part is the first fold if it is about the size of one.
    """
    is_valid = documents.part("valid").has(documents)
    is_fold = abs(is_valid.mean() * folds - 1) <= _SIZE_TOLERANCE
    is_left = ~(is_valid & is_fold)
    groups = np.unique(documents[is_left].groups, return_inverse=True)[1]
    sizes = [len(rows) for rows in np.array_split(groups, folds - int(is_fold))]
    numbers, seed = np.ones(len(documents), int), documents.shards.manifest.settings.seed
    numbers[is_left] = folds - stratify(documents[is_left].truth, groups, sizes, seed, pin=False)
    return numbers


def _fit_folds(
    trainers: Trainers, folds: Mapping[int, Dataset], count: int, places: Places
) -> None:
    """Fit whatever folds have no logits yet: in turn, or on a Ray cluster side by side."""
    waiting = {
        number: fold
        for number, fold in folds.items()
        if not all(_logits_file(n, trainers[n], places[n], number, fold).exists() for n in trainers)
    }
    if not (waiting and (cluster := ray.current())):
        for number, fold in waiting.items():
            log.info(f"Fold {number} of {count}.")
            with log.reporting_to(log.Holding(infos=True)):  # Each would repeat the first's.
                _fit_fold(trainers, places, number, fold)
        return
    share = cluster.share(len(waiting), may_use_gpu(trainers))
    sent = {name: trainer.with_keys(share.keys) for name, trainer in trainers.items()}
    places = {name: replace(place, after_epoch=None) for name, place in places.items()}
    log.info(f"Training {len(waiting)} further folds, {share.workers} at a time.")
    with Pool.on(cluster, share) as pool:
        calls = ((sent, places, number, fold) for number, fold in waiting.items())
        for number, _ in zip(waiting, pool.map(_fit_fold, calls, ahead=1), strict=True):
            log.info(f"Fold {number} of {count} is done.")


def _fit_fold(trainers: Trainers, places: Places, number: int, fold: Dataset) -> None:
    """Leave each member's logits for the documents of one fold among its checkpoints."""
    train = fold.whole.part(*NOT_TEST).without_copies(fold)
    for name, trainer in trainers.items():
        if not (path := _logits_file(name, trainer, places[name], number, fold)).exists():
            place = _place_again(name, trainer, places[name], f"fold-{number}", fold)
            place.checkpoints.newest()  # sets a damaged one aside
            fitted = trainer.fit(train, fold, place)
            if place.is_teacher:
                lessons = LessonTexts.of(fold).logits(fitted.member, trainer.cores)
                lessons.save(path.with_suffix(_LESSONS))
            fitted.logits.save(path)
            remove(place.checkpoints.folder)


def lesson_logits(
    trainers: Trainers, places: Places, number: int, fold: Dataset
) -> dict[str, Scores]:
    """Return the logits for the `LessonTexts` that the teachers of a further fold have left."""
    paths = {n: _logits_file(n, trainers[n], places[n], number, fold) for n in trainers}
    counts = len(fold.labels), fold.kept_labels
    return {name: Scores.load(path.with_suffix(_LESSONS), *counts) for name, path in paths.items()}


def refit(
    trainers: Trainers, first: Mapping[str, Fitted], dataset: Dataset, places: Places
) -> dict[str, Member]:
    """Return the members, fitted on the training and validation parts together."""
    train, valid, members = dataset.part(*NOT_TEST), dataset.part("valid"), {}
    log.info(f"Fitting again, on all {len(train):,} documents.")
    for name, trainer in trainers.items():
        place = _place_again(name, trainer, places[name], "refit", valid)
        place = replace(place, first_fit=first[name].member)
        place.checkpoints.newest()  # sets a damaged one aside
        members[name] = trainer.fit(train, valid[:1] if trainer.is_quick else valid, place).member
    return members


def _place_again(
    name: str, trainer: Trainer, first: Workplace, title: str, valid: Dataset
) -> Workplace:
    """Return the place for a further fit. Extending the run, or other rows, give it another."""
    step = first.checkpoints.newest_step() if isinstance(trainer, EpochTrainer) else 0
    rows = zlib.crc32(valid.rows.tobytes())
    return replace(
        first,
        title=f"{first.title} ({title})",
        checkpoints=Checkpoints(
            first.checkpoints.folder / _AGAIN / f"{name}-{title}-{step}-{rows}"
        ),
        tensorboard=first.tensorboard / title,
        stopwatch=Stopwatch(),
        after_epoch=None,
    )


def _logits_file(name: str, trainer: Trainer, first: Workplace, number: int, fold: Dataset) -> Path:
    place = _place_again(name, trainer, first, f"fold-{number}", fold)
    return place.checkpoints.folder.with_suffix(".taught.npy" if place.is_teacher else ".npy")


def learning_curve(
    plan: Plan, fitted: Mapping[str, Fitted], dataset: Dataset, places: Places
) -> list[SizePoint]:
    """Fit the last quick member on a few samples of the training part, and score all alike."""
    train, valid = dataset.part("train"), dataset.part("valid")
    documents_a_token = len(train) / dataset.shards.split("train").tokens
    most = min(len(train) // _STEP, int(_MOST_TOKENS_LEARNT * documents_a_token))
    name = next(
        (name for name, trainer in reversed([*plan.members.items()]) if trainer.is_quick), None
    )
    is_long_tailed = len(train.labels) > LONG_TAIL  # Each fit then costs much, however small.
    if not name or most < (len(train.labels) if is_long_tailed else _FEWEST_DOCUMENTS):
        return []
    scored = valid.sample(max(int(_MOST_TOKENS_SCORED * documents_a_token), _FEWEST_SCORED))
    trainer, sample = settled(plan, fitted, [name])[name], train.sample(most + 1)

    def point(documents: Dataset, logits: Scores) -> SizePoint:
        curve = Ranking.of(logits.sigmoid(), scored.truth).curve()
        return SizePoint(len(documents), float(np.max(curve.f1, initial=0)))

    points = [point(train, fitted[name].logits[scored.has(valid)])]
    while len(points) <= _SMALLER_SIZES and len(sample) >= _FEWEST_DOCUMENTS and sample.truth.nnz:
        with log.quiet():
            points.append(point(sample, trainer.fit(sample, scored, places[name]).logits))
        sample = sample[:0] if is_long_tailed else sample[::_STEP]
    return points[::-1] if len(points) > 1 else []
