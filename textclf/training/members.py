"""Train each of a model's members, and keep the finished ones across a stop."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from textclf.config import Config
from textclf.errors import ConfigError, Damaged
from textclf.members import member_class, member_trainer
from textclf.members.base import (
    EpochTrainer,
    Hardware,
    Member,
    MemberTrainer,
    StoredMember,
    TrainedMember,
    TrainingJob,
    WarmStart,
)
from textclf.system import console
from textclf.system.machine import release_memory
from textclf.system.records import StoredRecord
from textclf.system.stopwatch import Stopwatch
from textclf.training.workers import call_to_train


class _Done(StoredRecord):
    """Written after a member's files, which wait among the checkpoints for the other members."""

    format_version: int = 1
    train_seconds: float


class Trained(NamedTuple):
    """All members, in the config's order."""

    members: dict[str, TrainedMember]
    seconds: dict[str, float]


def prepare_members(config: Config) -> None:
    """Refuse members that cannot be trained here, or not together. Let the others get ready."""
    trainers = {name: member_trainer(name) for name in config.model.member_names}
    in_epochs = [name for name, trainer in trainers.items() if isinstance(trainer, EpochTrainer)]
    if len(in_epochs) > 1:
        raise ConfigError(
            f"model.members: {' and '.join(in_epochs)} each train in epochs, and a run has room "
            "for the checkpoints of one. Leave the others out."
        )
    for trainer in trainers.values():
        trainer.check(config)
    for trainer in trainers.values():
        trainer.get_ready(config)


def train_members(job: TrainingJob, warm_starts: Mapping[str, WarmStart]) -> Trained:
    """Train one member at a time. Those that need no epochs go first, and wait on disk."""
    trainers = {name: member_trainer(name) for name in job.config.model.member_names}
    members, seconds = {}, {}
    for name, trainer in trainers.items():
        if not isinstance(trainer, EpochTrainer):
            with job.stopwatch.stage(name):
                seconds[name] = _train_once(name, trainer, job)
    for name, trainer in trainers.items():
        if isinstance(trainer, EpochTrainer):
            if job.workers:
                call_to_train(job.workers, job.config, job.shards)
            with job.stopwatch.stage(name):
                members[name] = trainer.train(replace(job, warm_start=warm_starts.get(name)))
            history = members[name].history
            seconds[name] = sum(e["train_seconds"] for e in history.epochs) if history else 0.0
    release_memory()
    return Trained(
        {name: members.get(name) or TrainedMember(_load(name, job)) for name in trainers},
        {name: seconds[name] for name in trainers},
    )


def _train_once(name: str, trainer: MemberTrainer, job: TrainingJob) -> float:
    """Leave a member among the checkpoints, unless it is there already. Return its seconds."""
    marker = job.checkpoints.folder / (trainer.marker_file or f".{name}.done.json")
    title = member_class(name).title
    with suppress(Damaged, KeyError, ValueError):
        done = _Done.read(marker)
        _load(name, job)
        return done.train_seconds
    console.say(f"Training the {title}.")
    stopwatch = Stopwatch()
    job.checkpoints.folder.mkdir(exist_ok=True)
    trainer.train(job).member.save(job.checkpoints.folder)
    release_memory()
    done = _Done(train_seconds=stopwatch.seconds)
    done.write(marker)
    console.say(f"Trained the {title} in {done.train_seconds:,.1f} s.")
    return done.train_seconds


def _load(name: str, job: TrainingJob) -> Member:
    hardware = Hardware.of(job.config)
    stored = StoredMember(job.checkpoints.folder, job.shards.labels, job.config.model, hardware)
    return member_class(name).load(stored)
