"""Train a member's epochs on a Ray cluster's machines, as one job of several workers."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from textclf.config import Keys
from textclf.members import member_class, member_trainer
from textclf.members.base import EpochTrainer, Hardware, StoredMember, TrainedMember, TrainingJob
from textclf.members.history import History
from textclf.scoring.scores import Scores
from textclf.system import cluster, console, ray
from textclf.system.folders import workspace
from textclf.system.stopwatch import Stopwatch

_RESULT, _RAY_NOTES = ".trained.partial", ".ray.partial"  # among the checkpoints
_LOGITS = "valid.npy"
_FEWEST_DOCUMENTS = 16  # of a batch that are worth a worker


def train_member(name: str, job: TrainingJob) -> TrainedMember:
    """Train a member here, or on the cluster if the job asks for that and the member can."""
    trainer, ray_cluster = member_trainer(name), ray.current()
    can_spread = isinstance(trainer, EpochTrainer) and trainer.shares_work
    if not (ray_cluster and job.spreads_epochs and can_spread):
        return trainer.train(job)
    environment = cast(EpochTrainer, trainer).import_framework()
    from textclf.system.ray.training import run_workers

    share = ray_cluster.share_by_machine()
    workers = min(share.workers, max(job.config.train.batch_size // _FEWEST_DOCUMENTS, 1))
    seconds = job.stopwatch.seconds
    if progress := job.checkpoints.newest():
        workers = progress.setup["workers"]
        job.stopwatch.add(progress.seconds)
    share = share._replace(workers=workers)
    ray_cluster.check_room(share)
    console.say(f"Starting {workers} worker{'s' * (workers > 1)} with Ray Train.")
    with workspace(job.checkpoints.folder / _RESULT, shared=True) as folder:
        work = partial(_take_part, name, job.portable(share.keys), seconds, folder)
        notes = job.checkpoints.folder / _RAY_NOTES
        trained = run_workers(work, share, notes, environment)
        assert trained  # The chief's counts.
        stored = StoredMember(folder, job.shards.labels, job.config.model, Hardware.of(job.config))
        logits = Scores.load(folder / _LOGITS) if (folder / _LOGITS).exists() else None
        return TrainedMember(member_class(name).load(stored), logits, *trained)


def _take_part(
    name: str, job: TrainingJob, seconds: float, folder: Path
) -> tuple[History | None, Keys] | None:
    """Be one of the workers. The chief leaves the member in `folder`, and returns the rest.

    seconds: that the run had taken when the workers were first started
    """
    trainer, launcher = cast(EpochTrainer, member_trainer(name)), cluster.launcher()
    result = None
    with trainer.connect(job.config, launcher) if launcher else nullcontext() as workers:
        if workers and workers.rank:
            trainer.assist(job.config, job.shards, workers)
        else:
            # A checkpoint knows the time that came before it.
            stopwatch = Stopwatch(0.0 if job.checkpoints.newest() else seconds)
            trained = trainer.train(replace(job, workers=workers, stopwatch=stopwatch))
            trained.member.save(folder)
            if trained.validation_logits:
                trained.validation_logits.save(folder / _LOGITS)
            result = trained.history, trained.settled
        if workers:
            workers.share()  # Nobody leaves before the chief has done.
    return result
