"""Train a member's epochs on several workers: those of a launcher, or those of a Ray cluster.

The chief does what a lone process would, and the others only train.
"""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from textclf.config import Config
from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.errors import ConfigError, StorageError
from textclf.members import member_class, trainers
from textclf.members.base import Fitted, Hardware, StoredMember, Trainer, Workplace
from textclf.members.epochs import EpochTrainer
from textclf.system import cluster, log, process, ray
from textclf.system.cluster import Launcher, Workers
from textclf.system.folders import workspace
from textclf.system.records import Record
from textclf.system.stopwatch import Stopwatch
from textclf.system.storage import user_path

T = TypeVar("T")

_RESULT, _RAY_NOTES = ".trained.partial", ".ray.partial"  # among the checkpoints
_FEWEST_DOCUMENTS = 16  # of a batch that are worth a worker


class _Call(Record):
    """What the chief tells a launcher's other workers."""

    keys: dict[str, Any]
    folder: str  # of the shards
    fingerprint: str
    labels: list[str]


def take_part(config: Config, launcher: Launcher, lead: Callable[[Workers], T]) -> T | None:
    """Join the other workers. The chief then calls `lead`, and the others train when it says."""
    members = trainers(config.flat()).values()
    trainer = next((trainer for trainer in members if isinstance(trainer, EpochTrainer)), None)
    if not trainer:
        raise ConfigError(
            f"{launcher} names several workers, and model={config.model.name} trains in one "
            "process. Launch a single task, or choose another model."
        )
    if config.train.refit or config.split.has_folds:
        raise ConfigError(
            f"{launcher} names several workers, and folds and refitting are done by one. "
            "Launch a single task, or leave split.folds and train.refit out."
        )
    with trainer.connect(launcher) as workers:
        result = None if workers.rank else lead(workers)
        if workers.rank:
            _follow(config, trainer, workers)
        with process.killable():
            workers.share()  # Nobody leaves, or reports success, before the run is written.
    return result


def _follow(config: Config, trainer: EpochTrainer, workers: Workers) -> None:
    """Take the settings and the weights from the chief. Only the shards must be within reach."""
    log.info(f"This is worker {workers.rank}. The chief prepares the run, and writes it.")
    with process.killable():
        call = _Call.model_validate(workers.share())
    given = config.given()
    if ignored := [key for key, value in call.keys.items() if given.get(key, value) != value]:
        log.warn(f"The chief's {', '.join(ignored)} count, and not this worker's.")
    shards = Shards.open(user_path(config.shard.dir or call.folder))
    if shards.manifest.fingerprint != call.fingerprint:
        raise StorageError(
            f"{shards.folder} is not the chief's {call.folder}. Copy that here, or put it "
            "where all workers see it."
        )
    with shards.in_use():
        shards.verify()
        train = Dataset.of(replace(shards, labels=call.labels)).part("train")
        trainer.with_keys(call.keys).assist(train, workers)


def may_use_gpu(members: Mapping[str, Trainer]) -> bool:
    """Tell whether a cluster should give these members' fits a GPU, if it has any."""
    return any(isinstance(trainer, EpochTrainer) for trainer in members.values())


def fit_on_workers(
    name: str, trainer: EpochTrainer, train: Dataset, valid: Dataset, place: Workplace
) -> Fitted:
    """Fit a member here, with any workers that wait for it, or on the Ray cluster."""
    if place.workers:
        shards, own = train.shards, Hardware().keys()
        keys = {key: value for key, value in trainer.keys().items() if key not in own}
        where = {"folder": str(shards.folder.absolute()), "labels": shards.labels}
        place.workers.share({"keys": keys, "fingerprint": shards.manifest.fingerprint, **where})
    if not (place.may_use_ray and trainer.shares_work and (ray_cluster := ray.current())):
        return trainer.fit(train, valid, place)
    environment = trainer.import_framework()
    from textclf.system.ray.training import run_workers

    share, seconds = ray_cluster.share_by_machine(), place.stopwatch.seconds
    workers = min(share.workers, max(trainer.batch_size // _FEWEST_DOCUMENTS, 1))
    if progress := place.checkpoints.newest():
        workers = progress.setup["workers"]
        place.stopwatch.add(progress.seconds)
    share = share._replace(workers=workers)
    ray_cluster.check_room(share)
    log.info(f"Starting {workers} worker{'s' * (workers > 1)} with Ray Train.")
    with workspace(place.checkpoints.folder / _RESULT, shared=True) as folder:
        work = partial(
            _ray_worker, trainer.with_keys(share.keys), train, valid, place, seconds, folder
        )
        found = run_workers(work, share, place.checkpoints.folder / _RAY_NOTES, environment)
        assert found  # The chief's counts.
        member = member_class(name).load(StoredMember(folder, train.labels, trainer.hardware))
        return Fitted(member, *found)


def _ray_worker(
    trainer: EpochTrainer,
    train: Dataset,
    valid: Dataset,
    place: Workplace,
    seconds: float,
    folder: Path,
) -> tuple[Any, ...] | None:
    """Be one of the workers. The chief leaves the member in `folder`, and returns the rest.

    seconds: that the run had taken when the workers were first started
    """
    launcher, rest = cluster.launcher(), None
    with trainer.connect(launcher) if launcher else nullcontext() as workers:
        if workers and workers.rank:
            trainer.assist(train, workers)
        else:
            # A checkpoint knows the time that came before it.
            stopwatch = Stopwatch(0.0 if place.checkpoints.newest() else seconds)
            fitted = trainer.fit(train, valid, replace(place, workers=workers, stopwatch=stopwatch))
            fitted.member.save(folder)
            rest = fitted[1:]
        if workers:
            workers.share()  # Nobody leaves before the chief has done.
    return rest
