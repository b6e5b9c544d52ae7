"""Train the network on several workers: those of a launcher, or those of a Ray cluster.

The chief does what a lone process would, and the others only train.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textclf.config import Config
from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.errors import StorageError
from textclf.members.base import Fitted, Hardware, StoredMember, Workplace
from textclf.members.lstm.fitting import assist, fit
from textclf.members.lstm.member import LSTMMember
from textclf.members.lstm.settings import NetworkSettings
from textclf.system import log, process
from textclf.system.cluster import Launcher, Workers, launcher
from textclf.system.folders import workspace
from textclf.system.records import Record
from textclf.system.stopwatch import Stopwatch
from textclf.system.storage import user_path

if TYPE_CHECKING:
    from textclf.system.ray.cluster import Cluster

_RESULT, _RAY_NOTES = ".trained.partial", ".ray.partial"  # among the checkpoints
_FEWEST_DOCUMENTS = 16  # of a batch that are worth a worker


class _Call(Record):
    """What the chief tells a launcher's other workers."""

    keys: dict[str, Any]
    folder: str  # of the shards
    fingerprint: str
    labels: list[str]


@contextmanager
def connect(trainer: NetworkSettings, started_by: Launcher) -> Iterator[Workers]:
    """Join the other workers through tf.distribute."""
    from textclf.members.lstm.tensorflow.failures import explained
    from textclf.members.lstm.tensorflow.replicas import Replicas

    replicas = Replicas.connect(trainer, started_by)
    with explained(has_workers=True):
        yield replicas


def call_followers(trainer: NetworkSettings, train: Dataset, workers: Workers) -> None:
    """Tell the workers that wait in `follow_chief` what to train on, and how."""
    shards, own = train.shards, Hardware().keys()
    call = _Call(
        keys={key: value for key, value in trainer.keys().items() if key not in own},
        folder=str(shards.folder.absolute()),
        fingerprint=shards.manifest.fingerprint,
        labels=shards.labels,
    )
    workers.share(call.model_dump())


def follow_chief(trainer: NetworkSettings, config: Config, workers: Workers) -> None:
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
        assist(trainer.with_keys(call.keys), train, workers)


def fit_on_ray(
    trainer: NetworkSettings, train: Dataset, valid: Dataset, place: Workplace, cluster: "Cluster"
) -> Fitted:
    """Start a worker on each machine, or as many as a stopped run had, and wait for the chief."""
    from textclf.members.lstm.tensorflow import ENVIRONMENT  # before Ray imports TensorFlow
    from textclf.system.ray.training import run_workers

    share, stopwatch = cluster.share_by_machine(), place.monitor.stopwatch
    workers, seconds = (
        min(share.workers, max(trainer.batch_size // _FEWEST_DOCUMENTS, 1)),
        stopwatch.seconds,
    )
    if progress := place.checkpoints.newest():
        workers = progress.setup["workers"]
        stopwatch.add(progress.seconds)
    share, sent = share._replace(workers=workers), replace(place, cluster=None)
    cluster.check_room(share)
    log.info(f"Starting {workers} worker{'s' * (workers > 1)} with Ray Train.")
    with workspace(place.checkpoints.folder / _RESULT, shared=True) as folder:
        work = partial(
            _ray_worker, trainer.with_keys(share.keys), train, valid, sent, seconds, folder
        )
        found = run_workers(work, share, place.checkpoints.folder / _RAY_NOTES, ENVIRONMENT)
        assert found  # The chief's counts.
        return Fitted(LSTMMember.load(StoredMember(folder, train.labels, trainer.hardware)), *found)


def _ray_worker(
    trainer: NetworkSettings,
    train: Dataset,
    valid: Dataset,
    place: Workplace,
    seconds: float,
    folder: Path,
) -> tuple[Any, ...] | None:
    """Be one of the workers. The chief leaves the member in `folder`, and returns the rest.

    seconds: that the run had taken when the workers were first started
    """
    started_by, rest = launcher(), None
    with connect(trainer, started_by) if started_by else nullcontext() as workers:
        if workers and workers.rank:
            assist(trainer, train, workers)
        else:
            # A checkpoint knows the time that came before it.
            stopwatch = Stopwatch(0.0 if place.checkpoints.newest() else seconds)
            monitor = replace(place.monitor, stopwatch=stopwatch)
            place = replace(place, workers=workers, monitor=monitor)
            fitted = fit(trainer, train, valid, place)
            fitted.member.save(folder)
            rest = fitted[1:]
        if workers:
            workers.share()  # Nobody leaves before the chief has done.
    return rest
