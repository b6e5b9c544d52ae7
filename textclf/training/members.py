"""Train each of a model's members, and keep the finished ones across a stop."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from textclf.config import Config
from textclf.errors import ConfigError, Damaged
from textclf.members import member_class, member_trainer
from textclf.members.base import (
    EpochTrainer,
    Hardware,
    Member,
    StoredMember,
    TrainedMember,
    TrainingJob,
)
from textclf.members.scoring import member_logits
from textclf.scoring.scores import Scores
from textclf.shards.folder import Shards
from textclf.system import console
from textclf.system.machine import release_memory
from textclf.system.records import StoredRecord
from textclf.system.stopwatch import Stopwatch
from textclf.training.spreading import train_member
from textclf.training.workers import call_to_train


class _Done(StoredRecord):
    """Written after a member's files, which wait among the checkpoints for the other members."""

    format_version: int = 1
    train_seconds: float
    keys: dict[str, Any] = {}  # noqa: RUF012  (that its trainer settled)


class Trained(NamedTuple):
    """All members, in the config's order."""

    members: dict[str, TrainedMember]
    seconds: dict[str, float]


def prepare_members(config: Config) -> None:
    """Refuse members that cannot be trained here, or not together. Let the others get ready."""
    trainers = {name: member_trainer(name) for name in config.model.member_names}
    in_epochs = list(filter(trains_in_epochs, trainers))
    if len(in_epochs) > 1:
        raise ConfigError(
            f"model.members: {' and '.join(in_epochs)} each train in epochs, and a run has room "
            "for the checkpoints of one. Leave the others out."
        )
    for trainer in trainers.values():
        trainer.check(config)
    for trainer in trainers.values():
        trainer.get_ready(config)


def trains_in_epochs(name: str) -> bool:
    """Tell whether a member is of the slow kind, which has checkpoints."""
    return isinstance(member_trainer(name), EpochTrainer)


def train_members(jobs: Mapping[str, TrainingJob]) -> Trained:
    """Train one member at a time. Those that need no epochs go first, and wait on disk."""
    members, done, logits, seconds = {}, {}, {}, {}
    for name in sorted(jobs, key=trains_in_epochs):
        job = jobs[name]
        with job.stopwatch.stage(name):
            if trains_in_epochs(name):
                if job.workers:
                    call_to_train(job.workers, job.config, job.shards)
                members[name] = train_member(name, job)
                history = members[name].history
                seconds[name] = sum(e["train_seconds"] for e in history.epochs) if history else 0.0
            else:
                done[name], logits[name] = _train_once(name, job)
                seconds[name] = done[name].train_seconds
    release_memory()
    for name in done:
        members[name] = TrainedMember(_load(name, jobs[name]), logits[name], None, done[name].keys)
    return Trained({name: members[name] for name in jobs}, {name: seconds[name] for name in jobs})


def validation_logits(trained: TrainedMember, shards: Shards) -> Scores:
    """Return a member's logits for the validation part, in a file that the caller closes."""
    return trained.validation_logits or member_logits(
        trained.member,
        shards.documents("valid"),
        shards.split("valid").documents,
        len(shards.labels),
    )


def _train_once(name: str, job: TrainingJob) -> tuple[_Done, Scores | None]:
    """Leave a member among the checkpoints, unless it is there already.

    Returns its marker, and any validation logits that came of training it.
    """
    trainer, title = member_trainer(name), member_class(name).title
    marker = job.checkpoints.folder / (trainer.marker_file or f".{name}.done.json")
    with suppress(Damaged, KeyError, ValueError):
        done = _Done.read(marker)
        _load(name, job)
        return done, None
    console.say(f"Training the {title}.")
    stopwatch = Stopwatch()
    job.checkpoints.folder.mkdir(parents=True, exist_ok=True)
    member, logits, _, settled = trainer.train(job)
    member.save(job.checkpoints.folder)
    del member
    release_memory()
    done = _Done(train_seconds=stopwatch.seconds, keys=dict(settled))
    done.write(marker)
    console.say(f"Trained the {title} in {done.train_seconds:,.1f} s.")
    return done, logits


def _load(name: str, job: TrainingJob) -> Member:
    hardware = Hardware.of(job.config)
    stored = StoredMember(job.checkpoints.folder, job.shards.labels, job.config.model, hardware)
    return member_class(name).load(stored)
