"""A job of several workers. The chief does what a lone process would, and the others only train."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from textclf.config import Config, make_config
from textclf.errors import ConfigError, StorageError
from textclf.members import member_trainer
from textclf.members.base import EpochTrainer
from textclf.shards.folder import Shards
from textclf.system import console, process
from textclf.system.cluster import Launcher, Workers
from textclf.system.records import Record
from textclf.system.storage import user_path

_OWN_KEYS = ("device", "threads", "shard.dir")  # Every other key is the chief's.


class _Plan(Record):
    """What the chief tells the others."""

    keys: dict[str, Any]
    folder: str  # of the shards
    fingerprint: str
    labels: list[str]


def take_part(config: Config, launcher: Launcher, lead: Callable[[Workers], None]) -> None:
    """Join the other workers. The chief then calls `lead`, and the others train when it says."""
    trainers = map(member_trainer, config.model.member_names)
    trainer = next((trainer for trainer in trainers if isinstance(trainer, EpochTrainer)), None)
    if not trainer:
        raise ConfigError(
            f"{launcher} names several workers, and model={config.model.name} trains in one "
            "process. Launch a single task, or choose another model."
        )
    if config.refits:
        raise ConfigError(
            f"{launcher} names several workers, and folds and refitting are done by one. "
            "Launch a single task, or leave split.folds and train.refit out."
        )
    with trainer.connect(config, launcher) as workers:
        if workers.rank == 0:
            lead(workers)
        else:
            _follow(config, trainer, workers)
        with process.killable():
            workers.share()  # Nobody leaves, or reports success, before the run is written.


def call_to_train(workers: Workers, config: Config, shards: Shards) -> None:
    """As the chief, send the waiting workers their settings and the shards' place."""
    plan = _Plan(
        keys=config.flat("model", "train", "seed"),
        folder=str(shards.folder.absolute()),
        fingerprint=shards.manifest.fingerprint,
        labels=shards.labels,
    )
    workers.share(plan.model_dump())


def _follow(config: Config, trainer: EpochTrainer, workers: Workers) -> None:
    """Take the settings and the weights from the chief. Only the shards must be within reach."""
    console.say(f"This is worker {workers.rank}. The chief prepares the run, and writes it.")
    with process.killable():
        plan = _Plan.model_validate(workers.share())
    given = config.given()
    if ignored := [key for key, value in plan.keys.items() if given.get(key, value) != value]:
        console.warn(f"The chief's {', '.join(ignored)} count, and not this worker's.")
    shards = Shards.open(user_path(config.shard.dir or plan.folder))
    if shards.manifest.fingerprint != plan.fingerprint:
        raise StorageError(
            f"{shards.folder} is not the chief's {plan.folder}. Copy that here, or put it "
            "where all workers see it."
        )
    chiefs_config = make_config(plan.keys | {key: given[key] for key in _OWN_KEYS if key in given})
    with shards.in_use():
        shards.verify()
        trainer.assist(chiefs_config, replace(shards, labels=plan.labels), workers)
