"""Train members again on other documents: once for each further fold, and then on everything.

A run with folds begins as any other does, and its validation part usually serves as the first.
"""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from textclf.config import Keys
from textclf.members import member_trainer
from textclf.members.base import Member, TrainedMember, TrainingJob
from textclf.members.checkpoints import Checkpoints
from textclf.scoring.scores import Scores
from textclf.shards.building import shard_again
from textclf.shards.folder import NOT_TEST, Shards
from textclf.shards.split import stratify
from textclf.system import console, ray
from textclf.system.folders import remove
from textclf.system.pool import Pool
from textclf.system.scratch import scratch_folder
from textclf.system.stopwatch import Stopwatch
from textclf.training.members import trains_in_epochs, validation_logits

_WORK = "again"  # among the checkpoints, until the run is finished
_SIZE_TOLERANCE = 0.25
_REFIT = "refit"

Jobs = Mapping[str, TrainingJob]  # by member, all with the same shards


def fold_numbers(shards: Shards, folds: int) -> np.ndarray:
    """Return int[training and validation documents]: each one's fold, counted from 1.

    The validation part is the first fold if it is about the size of one.
    """
    is_valid = shards.is_valid(*NOT_TEST)
    is_fold = abs(is_valid.mean() * folds - 1) <= _SIZE_TOLERANCE
    is_left, left_folds = ~(is_valid & is_fold), folds - int(is_fold)
    truth = shards.truth(*NOT_TEST).matrix[is_left]
    texts = (document.text for document in shards.documents(*NOT_TEST))
    keys = np.fromiter(map(shards.manifest.settings.text_key, texts), np.uint64)
    groups = np.unique(keys[is_left], return_inverse=True)[1]
    sizes = [len(rows) for rows in np.array_split(groups, left_folds)]
    numbers = np.ones(len(is_valid), int)
    numbers[is_left] = folds - stratify(
        truth, groups, sizes, shards.manifest.settings.seed, pin=False
    )
    return numbers


def out_of_fold_logits(
    jobs: Jobs, first: Mapping[str, TrainedMember], first_logits: Mapping[str, Scores]
) -> dict[str, Scores]:
    """Return each member's logits for every document outside the test part, from before it saw it.

    A fold's logits wait among the checkpoints, so that a stop does not repeat the work.
    """
    job = next(iter(jobs.values()))
    numbers = fold_numbers(job.shards.for_folds(), job.config.split.folds or 1)
    is_valid = job.shards.for_folds().is_valid(*NOT_TEST)
    logits = {name: Scores(len(job.shards.labels)) for name in jobs}
    held = {number: numbers == number for number in np.unique(numbers).tolist()}
    further = {n: is_held for n, is_held in held.items() if not np.array_equal(is_held, is_valid)}
    _train_folds(jobs, {name: first[name].settled for name in jobs}, further)
    for (number, is_held), name in itertools.product(held.items(), jobs):
        if number in further:
            with Scores.load(_logits_file(name, jobs[name], number)) as scores:
                _scatter(scores, is_held, logits[name])
        else:
            _scatter(first_logits[name], is_held, logits[name])
    return logits


def _train_folds(jobs: Jobs, settled: Mapping[str, Keys], held: Mapping[int, np.ndarray]) -> None:
    """Train whatever folds have no logits yet: in turn, or on a Ray cluster side by side."""
    waiting = {
        number: names
        for number in held
        if (names := [name for name in jobs if not _logits_file(name, jobs[name], number).exists()])
    }
    folds, cluster = next(iter(jobs.values())).config.split.folds, ray.current()
    if not (cluster and waiting):
        for number, names in waiting.items():
            console.say(f"Fold {number} of {folds}.")
            _train_fold({name: jobs[name] for name in names}, settled, number, held[number])
        return
    share = cluster.share(len(waiting), may_use_gpu=any(map(trains_in_epochs, jobs)))
    sent = {name: job.portable(share.keys) for name, job in jobs.items()}
    calls = (({n: sent[n] for n in names}, settled, f, held[f]) for f, names in waiting.items())
    console.say(f"Training {len(waiting)} further folds, {share.workers} at a time.")
    with Pool.on(cluster, share) as pool:
        for number, _ in zip(waiting, pool.map(_train_fold, calls, ahead=1), strict=True):
            console.say(f"Fold {number} of {folds} is done.")


def _train_fold(jobs: Jobs, settled: Mapping[str, Keys], number: int, is_held: np.ndarray) -> None:
    """Leave each member's logits for the documents of one fold among its checkpoints."""
    title = _title(number)
    with _divided(next(iter(jobs.values())), ~is_held, is_held) as shards:
        for name, job in jobs.items():
            trained = _train_again(name, job, settled[name], shards, title)
            with validation_logits(trained, shards) as scores:
                scores.save(_logits_file(name, job, number))
            remove(_workplace(name, job, title))


def _title(number: int) -> str:
    return f"fold-{number}"


def _logits_file(name: str, job: TrainingJob, number: int) -> Path:
    return _workplace(name, job, _title(number)).with_suffix(".npy")


def refitted(jobs: Jobs, first: Mapping[str, TrainedMember]) -> dict[str, Member]:
    """Return the members, trained on the training and validation parts together."""
    job = next(iter(jobs.values()))
    is_valid = job.shards.for_folds().is_valid(*NOT_TEST)
    total = sum(job.shards.split(part).documents for part in NOT_TEST)
    console.say(f"Fitting again, on all {total:,} documents.")
    with _divided(job, np.ones_like(is_valid), is_valid) as shards:
        return {
            name: _train_again(name, jobs[name], first[name].settled, shards, _REFIT).member
            for name in jobs
        }


def clear_work(checkpoints: Checkpoints) -> None:
    """Delete what only a stopped run would need."""
    remove(checkpoints.folder / _WORK)


@contextmanager
def _divided(job: TrainingJob, is_trained_on: np.ndarray, is_held: np.ndarray) -> Iterator[Shards]:
    """Yield scratch shards with these documents as their training and validation parts."""
    trained_on = itertools.compress(job.shards.for_folds().documents(*NOT_TEST), is_trained_on)
    parts = {
        "train": itertools.chain(trained_on, job.shards.suggested()),
        "valid": itertools.compress(job.shards.for_folds().documents(*NOT_TEST), is_held),
    }
    with scratch_folder() as folder:
        yield shard_again(job.shards, parts, folder, job.config.threads)


def _train_again(
    name: str, job: TrainingJob, settled: Keys, shards: Shards, title: str
) -> TrainedMember:
    again = replace(
        job,
        config=job.config.overruled(settled),
        shards=shards,
        checkpoints=Checkpoints(_workplace(name, job, title)),
        tensorboard=job.tensorboard / title,
        run_name=f"{job.run_name} ({title})",
        stopwatch=Stopwatch(),
        after_epoch=None,
    )
    again.checkpoints.newest()  # sets a damaged one aside
    return member_trainer(name).train(again)  # not spread: only this machine sees these shards


def _workplace(name: str, job: TrainingJob, title: str) -> Path:
    """Name a member's folder for one fold. Extending the run gives it another."""
    step = job.checkpoints.newest_step() if trains_in_epochs(name) else 0
    return job.checkpoints.folder / _WORK / f"{name}-{title}-step-{step}"


def _scatter(some: Scores, is_theirs: np.ndarray, whole: Scores) -> None:
    """Copy the rows of `some` to the places in `whole` that bool[documents] marks."""
    places = np.flatnonzero(is_theirs)
    for rows, block in some.blocks():
        for place, row in zip(places[rows].tolist(), block, strict=True):
            whole.put(place, row[None])
