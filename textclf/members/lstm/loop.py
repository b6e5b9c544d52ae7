"""The epochs of a run. Every worker goes through this loop, and the chief has a Keeper too."""

import itertools
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from textclf.config import Config
from textclf.members.checkpoints import Checkpoints, Progress
from textclf.members.lstm.tensorflow import runtime
from textclf.members.lstm.tensorflow.network import Network
from textclf.members.lstm.tensorflow.pipeline import Batch, Pipeline
from textclf.members.lstm.tensorflow.replicas import Team
from textclf.members.lstm.tensorflow.step import Step, Trainer
from textclf.members.lstm.validation import Keeper
from textclf.members.lstm.weights import Weights, initial_weights
from textclf.scoring.scores import Scores
from textclf.shards.folder import Shards
from textclf.system import console, process

_STEPS_BEFORE_PROFILE = 10


def make_trainer(
    config: Config,
    shards: Shards,
    team: Team | None = None,
    inherit: Callable[[Weights], None] | None = None,
) -> tuple[Trainer, Pipeline]:
    """Set up a network, its trainer and this worker's batches.

    inherit: overwrites first weights with those of an earlier model
    """
    settings, part = config.train, shards.split("train")
    counts = np.array([part["labels"][name] for name in shards.labels])
    frequencies = (counts + 0.5) / (part["documents"] + 1)
    size = shards.manifest["vocabulary_size"]
    weights = initial_weights(config.model, size, frequencies, config.seed, shards.vectors())
    if inherit:
        inherit(weights)
    started = runtime.start(config)
    team = team or Team.local(started.device)
    longest = shards.manifest["settings"]["tokenizer.max_tokens"]
    network = Network(config.model, weights, started, longest)
    own = -(-settings.batch_size // team.workers)
    batches = Pipeline(shards, "train", own, True, settings.deterministic, team.rank, team.workers)
    steps = batches.steps * settings.epochs
    return Trainer(network, settings, frequencies, steps, config.seed, team), batches


def fit(
    config: Config,
    shards: Shards,
    run: Path,
    store: Checkpoints,
    team: Team | None = None,
    inherit: Callable[[Weights], None] | None = None,
) -> tuple[Weights, Scores, dict[str, Any]]:
    """Return the best epoch's weights and validation logits, and the history for metrics.json."""
    trainer, batches = make_trainer(config, shards, team, inherit)
    used, replicas = trainer.network.runtime, trainer.team.replicas
    with Keeper(trainer, config, shards, run, store) as keeper:
        console.say(
            f"Training {config.model.name} on {batches.documents:,} documents with "
            f"{len(shards.labels):,} labels ({used.kernel} kernel, {used.precision}"
            f"{f', {replicas} devices' * (replicas > 1)}) into {run}."
        )
        _epochs(trainer, batches, config, keeper)
    progress = keeper.progress
    if len(progress.epochs) < config.train.epochs:
        console.say(f"Stopped early: no epoch has beaten epoch {progress.best_epoch}.")
    history = {"epochs": progress.epochs, "best_epoch": progress.best_epoch}
    return keeper.best_weights, keeper.best_logits(), progress.setup | history


def assist(config: Config, shards: Shards, team: Team) -> None:
    """Train beside the chief, and write nothing."""
    _epochs(*make_trainer(config, shards, team), config, None)


def _epochs(trainer: Trainer, batches: Pipeline, config: Config, keeper: Keeper | None) -> None:
    team = trainer.team

    def agreed() -> Progress:
        shared = team.share(keeper and asdict(keeper.progress))
        return keeper.progress if keeper else Progress.restored(shared)

    with process.deferring_signals() as received:
        for name, variable in trainer.state().items() if team.workers > 1 else ():
            trainer.restore(name, team.from_chief(variable.numpy()))
        while (progress := agreed()).goes_on(config.train.epochs, config.train.patience):
            trainer.step = progress.step
            trainer.stretch = range(*(batches.steps * epochs for epochs in progress.stretch))
            _epoch(trainer, batches, config, progress, keeper, received)
            # If the steps were cut short, the others wait here until the chief has saved.
            if not team.share(keeper and keeper.end_epoch(received)):
                raise process.Stopped(received() or signal.SIGTERM)


def _epoch(
    trainer: Trainer,
    batches: Pipeline,
    config: Config,
    progress: Progress,
    keeper: Keeper | None,
    must_stop: Callable[[], object],
) -> None:
    """Train on what is left of an epoch."""
    epoch, tally = len(progress.epochs) + 1, progress.tally
    done = progress.step - (epoch - 1) * batches.steps
    profiled = min(config.train.profile_steps, batches.steps) if keeper and not progress.step else 0
    first = min(_STEPS_BEFORE_PROFILE, batches.steps - profiled)

    def profiling_some(stream: Iterable[Batch | None]) -> Iterator[Batch | None]:
        for step, batch in enumerate(stream):
            if keeper and profiled and step == first:
                profiling.enter_context(keeper.dashboard.profile())
            elif step == first + profiled:
                profiling.close()
            yield batch

    def after_step(step: Step) -> None:
        progress.step = trainer.step
        advance(step.documents)
        if keeper:
            keeper.after_step(step)

    title = f"Epoch {epoch}/{config.train.epochs}"
    with (
        console.progress(title, batches.documents - tally.documents) as advance,
        ExitStack() as profiling,
    ):
        own = itertools.chain(batches.epoch(config.seed, epoch).skip(done), itertools.repeat(None))
        stream = profiling_some(itertools.islice(own, batches.steps - done))
        trainer.epoch(stream, after_step, tally, must_stop)
    if tally.is_starved and not (profiled or done):
        console.warn(
            f"Training waited for its input {tally.waiting_seconds / tally.seconds:.0%} of the "
            "time. Put the shards on a local disk (shard.dir=FOLDER), or try "
            "train.deterministic=false."
        )
