"""The epochs of a run. Every worker goes through this loop, and the first has a Chief too."""

import math
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict
from typing import NamedTuple, cast

import numpy as np

from textclf.config import Config
from textclf.members.base import Hardware, TrainedMember, TrainingJob, WarmStart
from textclf.members.checkpoints import Progress
from textclf.members.epochs.chief import Chief
from textclf.members.epochs.stepping import Batch, Step, Trainer
from textclf.members.history import History
from textclf.members.lstm.member import LSTMMember
from textclf.members.lstm.tensorflow import runtime
from textclf.members.lstm.tensorflow.pipeline import Pipeline
from textclf.members.lstm.tensorflow.replicas import Replicas
from textclf.members.lstm.validation import PipelineValidator
from textclf.members.lstm.warm_start import warm_start
from textclf.members.lstm.weights import initial_weights
from textclf.shards.folder import Shards
from textclf.system import console, process
from textclf.system.cluster import Workers
from textclf.system.compact import Compact, is_large

_STEPS_BEFORE_PROFILE = 10


class Worker(NamedTuple):
    """This process's part in training."""

    trainer: Trainer
    batches: Pipeline
    replicas: Replicas


def make_worker(
    config: Config,
    shards: Shards,
    workers: Workers | None = None,
    earlier: WarmStart | None = None,
) -> Worker:
    """Set up a network with its trainer, and this worker's batches."""
    settings, manifest, seed = config.train, shards.manifest, config.seed
    frequencies = shards.frequencies()
    weights = initial_weights(
        config.model, manifest.vocabulary_size, frequencies, seed, shards.vectors()
    )
    if earlier:
        warm_start(weights, shards, earlier)
    started = runtime.start(config)
    if workers:
        replicas = cast(Replicas, workers)
    else:
        replicas = Replicas() if started.kernel == "native" else Replicas.local(started.device)
    batch_size = math.ceil(settings.batch_size / replicas.workers)
    batches = Pipeline(
        shards, "train", batch_size, True, settings.deterministic, replicas.rank, replicas.workers
    )
    steps = batches.steps * settings.epochs
    trainer: Trainer
    if started.kernel == "native":
        from textclf.members.lstm.native.trainer import NativeTrainer

        trainer = NativeTrainer(
            config.model,
            weights,
            settings,
            frequencies,
            steps,
            seed,
            started.precision,
            started.cores,
            replicas if replicas.workers > 1 else None,
        )
    else:
        from textclf.members.lstm.tensorflow.network import Network
        from textclf.members.lstm.tensorflow.trainer import KerasTrainer

        network = Network(config.model, weights, started, manifest.settings.tokenizer.max_tokens)
        trainer = KerasTrainer(network, settings, frequencies, steps, seed, replicas)
    return Worker(trainer, batches, replicas)


def fit(job: TrainingJob) -> TrainedMember:
    """Train as the chief, and return the best epoch's network."""
    config, shards = job.config, job.shards
    with job.stopwatch.stage("start-up"):
        worker = make_worker(config, shards, job.workers, job.warm_start)
        chief = Chief(worker.trainer, PipelineValidator(worker.trainer, shards, config.train), job)
    with closing(chief):
        progress = chief.progress
        devices = f", {worker.replicas.count} devices" if worker.replicas.count > 1 else ""
        console.say(
            f"Training {config.model.name} on {worker.batches.documents:,} documents with "
            f"{len(shards.labels):,} labels ({progress.setup['kernel']} kernel, "
            f"{progress.setup['precision']}{devices}) into {job.run_name}."
        )
        _run_epochs(worker, config, chief)
    if len(progress.epochs) < config.train.epochs:
        console.say(f"Stopped early: no epoch has beaten epoch {progress.best_epoch}.")
    weights, hardware = chief.checkpoints.best_weights, Hardware.of(config)
    logits = None
    if is_large(weights["embedding"]):  # What is scored from here on is what will be stored.
        weights["embedding"] = Compact.of(weights["embedding"]).table()
    else:
        logits = chief.best_logits()
    member = LSTMMember(config.model, shards.tokenizer(), len(shards.labels), weights, hardware)
    history = History(progress.setup, progress.epochs, progress.best_epoch)
    return TrainedMember(member, logits, history, {"train.epochs": history.best_epoch})


def assist(config: Config, shards: Shards, workers: Workers) -> None:
    """Train beside the chief, and write nothing."""
    _run_epochs(make_worker(config, shards, workers), config, None)


def _run_epochs(worker: Worker, config: Config, chief: Chief | None) -> None:
    (trainer, batches, replicas), settings = worker, config.train

    def chiefs_progress() -> Progress:
        if chief:
            replicas.share(asdict(chief.progress))
            return chief.progress
        return Progress.restored(replicas.share())

    with process.deferring_signals() as received:
        if replicas.workers > 1:
            for name, value in trainer.state().items():
                trainer.restore(name, replicas.from_chief(np.asarray(value)))
        progress = chiefs_progress()
        trainer.step = progress.step
        done = len(progress.epochs)
        epochs = batches.epochs(config.seed, done + 1, progress.step - done * batches.steps)
        while progress.schedule_next_epoch(settings.epochs, settings.patience):
            trainer.schedule = range(*(batches.steps * epochs for epochs in progress.stretch))
            _run_epoch(worker, next(epochs), config, progress, chief, received)
            # If the steps were cut short, the others wait here until the chief has saved.
            if not replicas.share(chief.after_epoch(received) if chief else None):
                raise process.Stopped(received() or signal.SIGTERM)
            progress = chiefs_progress()


def _run_epoch(
    worker: Worker,
    stream: Iterable[Batch | None],
    config: Config,
    progress: Progress,
    chief: Chief | None,
    must_stop: Callable[[], object],
) -> None:
    """Train on `stream`, which is what is left of an epoch."""
    trainer, batches, _ = worker
    epoch, tally = len(progress.epochs) + 1, progress.tally
    steps_done = progress.step - (epoch - 1) * batches.steps
    profiling, is_profiled = ExitStack(), False
    if chief and config.train.profile_steps and not progress.step:
        count, is_profiled = min(config.train.profile_steps, batches.steps), True
        first = min(_STEPS_BEFORE_PROFILE, batches.steps - count)
        stream = _profiled(stream, range(first, first + count), chief, profiling)

    def after_step(step: Step) -> None:
        progress.step += 1
        advance(step.documents)
        if chief:
            chief.after_step(step)

    title = f"Epoch {epoch}/{config.train.epochs}"
    with console.progress(title, batches.documents - tally.documents) as advance, profiling:
        trainer.epoch(stream, after_step, tally, must_stop)
    if tally.is_starved and not (is_profiled or steps_done):
        console.warn(
            f"Training waited for its input {tally.waiting_seconds / tally.seconds:.0%} of the "
            "time. Put the shards on a local disk (shard.dir=FOLDER), or try "
            "train.deterministic=false."
        )


def _profiled(
    batches: Iterable[Batch | None], steps: range, chief: Chief, profiling: ExitStack
) -> Iterator[Batch | None]:
    """Pass batches on, and record a profile during the given steps."""
    for step, batch in enumerate(batches):
        if step == steps.start:
            profiling.enter_context(runtime.profile(chief.log.dashboard.folder))
        elif step == steps.stop:
            profiling.close()
        with runtime.traced("training step"):
            yield batch
