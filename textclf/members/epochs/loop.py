"""The loop over epochs. Every worker goes through it, and the first has a `Chief` too."""

import signal
from collections.abc import Callable, Iterable
from dataclasses import asdict

import numpy as np

from textclf.members.checkpoints import Progress
from textclf.members.epochs import EpochTrainer
from textclf.members.epochs.chief import Chief
from textclf.members.epochs.learner import Batch, Feed, Learner, Step
from textclf.system import log, process
from textclf.system.cluster import Workers


def run_epochs(
    learner: Learner,
    feed: Feed,
    trainer: EpochTrainer,
    chief: Chief | None,
    workers: Workers | None = None,
) -> None:
    """Train from where the chief stands until the schedule ends. A signal saves, and then stops."""
    share = workers.share if workers else lambda value: value

    def chiefs_progress() -> Progress:
        shared = share(asdict(chief.progress) if chief else None)
        return chief.progress if chief else Progress.from_stored(shared)

    with process.deferring_signals() as received:
        if workers:
            for name, value in learner.state().items():
                learner.restore(name, workers.from_chief(np.asarray(value)))
        progress = chiefs_progress()
        learner.step, done = progress.step, len(progress.epochs)
        epochs = feed.epochs(trainer.seed, done + 1, progress.step - done * feed.steps)
        while progress.schedule_next_epoch(trainer.epochs, trainer.patience):
            learner.schedule = range(*(feed.steps * epoch for epoch in progress.stretch))
            title, totals = f"Epoch {len(progress.epochs) + 1}/{trainer.epochs}", progress.tally
            is_whole = not (totals.documents or trainer.profile_steps)
            with log.progress(title, feed.documents - totals.documents) as advance:
                _run_epoch(learner, next(epochs), progress, chief, advance, received)
            if is_whole and totals.is_starved:
                log.warn(
                    f"Training waited for its input {totals.waiting_seconds / totals.seconds:.0%} "
                    "of the time. Put the shards on a local disk (shard.dir=FOLDER), or try "
                    "train.deterministic=false."
                )
            # If the steps were cut short, the others wait here until the chief has saved.
            if not share(chief.after_epoch(received) if chief else None):
                raise process.Stopped(received() or signal.SIGTERM)
            progress = chiefs_progress()
    if chief and len(progress.epochs) < trainer.epochs:
        log.info(f"Stopped early: no epoch has beaten epoch {progress.best_epoch}.")


def _run_epoch(
    learner: Learner,
    batches: Iterable[Batch | None],
    progress: Progress,
    chief: Chief | None,
    advance: log.Advance,
    must_stop: Callable[[], object],
) -> None:
    def after_step(step: Step) -> None:
        progress.step += 1
        advance(step.documents)
        if chief:
            chief.after_step(step)

    learner.epoch(batches, after_step, progress.tally, must_stop)
