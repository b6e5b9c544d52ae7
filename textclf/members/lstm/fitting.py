"""Set the network up with its learner and its batches, and go through the epochs."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.members.base import Fitted, WarmStart, Workplace
from textclf.members.epochs.chief import Chief
from textclf.members.epochs.learner import Batch, Feed, Learner
from textclf.members.epochs.loop import run_epochs
from textclf.members.lstm.member import LSTMMember
from textclf.members.lstm.tensorflow import runtime
from textclf.members.lstm.tensorflow.pipeline import Pipeline
from textclf.members.lstm.tensorflow.replicas import Replicas
from textclf.members.lstm.trainer import LSTMTrainer
from textclf.members.lstm.weights import BY_LABEL, Weights, initial_weights
from textclf.system import log
from textclf.system.cluster import Workers
from textclf.system.compact import Compact, is_large

_STEPS_BEFORE_PROFILE = 10
_VALIDATION_BATCH = 512


class Worker(NamedTuple):
    """This process's part in training."""

    learner: Learner
    feed: Pipeline
    replicas: Replicas


def make_worker(
    trainer: LSTMTrainer,
    train: Dataset,
    workers: Workers | None = None,
    earlier: WarmStart | None = None,
) -> Worker:
    """Set up a network with its learner, and this worker's batches of the training part."""
    shards, frequencies, seed = train.shards, train.frequencies, trainer.seed
    vocabulary_size = shards.manifest.vocabulary_size
    weights = initial_weights(trainer, vocabulary_size, frequencies, seed, shards.vectors())
    if earlier:
        _warm_start(weights, shards, earlier)
    started = runtime.start(trainer)
    if workers:
        replicas = cast(Replicas, workers)
    else:
        replicas = Replicas() if started.kernel == "native" else Replicas.local(started.device)
    batch_size = math.ceil(trainer.batch_size / replicas.workers)
    feed = Pipeline(
        shards, "train", batch_size, True, trainer.deterministic, replicas.rank, replicas.workers
    )
    common = trainer, frequencies, feed.steps * trainer.epochs, seed
    learner: Learner
    if started.kernel == "native":
        from textclf.members.lstm.native.learner import NativeLearner

        others = replicas if replicas.workers > 1 else None
        learner = NativeLearner(trainer, weights, *common, started.precision, started.cores, others)
    else:
        from textclf.members.lstm.tensorflow.learner import KerasLearner
        from textclf.members.lstm.tensorflow.network import Network

        network = Network(trainer, weights, started, shards.manifest.settings.tokenizer.max_tokens)
        learner = KerasLearner(network, *common, replicas)
    return Worker(learner, feed, replicas)


def fit(trainer: LSTMTrainer, dataset: Dataset, place: Workplace) -> Fitted:
    """Train on the training part as the chief, and return the best epoch's network."""
    shards, train, valid = dataset.shards, dataset.part("train"), dataset.part("valid")
    with place.stopwatch.stage("start-up"):
        learner, feed, replicas = make_worker(trainer, train, place.workers, place.warm_start)
        fitting = max(trainer.max_batch_tokens // shards.split("valid").longest, 1)
        valid_feed = Pipeline(shards, "valid", min(_VALIDATION_BATCH, fitting), shuffle=False)
        chief = Chief(learner, trainer, valid, valid_feed, place)
    with closing(chief):
        setup, devices = learner.setup, f", {replicas.count} devices" * (replicas.count > 1)
        log.info(
            f"Training {trainer.recipe} on {len(train):,} documents with {len(train.labels):,} "
            f"labels ({setup['kernel']} kernel, {setup['precision']}{devices}) into {place.title}."
        )
        is_profiled = trainer.profile_steps and not chief.progress.step
        batches = _Profiled(feed, trainer.profile_steps, place.tensorboard) if is_profiled else feed
        run_epochs(learner, batches, trainer, chief, place.workers)
    weights = chief.best_weights
    member = LSTMMember(shards.tokenizer(), len(shards.labels), weights, trainer.hardware)
    if is_large(weights["embedding"]):  # What is scored from here on is what will be stored.
        weights["embedding"] = Compact.of(weights["embedding"]).table()
        logits = member.logits_of(valid)
    else:
        logits = chief.best_logits()
    return Fitted(member, logits, {"train.epochs": chief.history.best_epoch}, chief.history)


def assist(trainer: LSTMTrainer, train: Dataset, workers: Workers) -> None:
    """Train beside the chief, and write nothing."""
    learner, feed, _ = make_worker(trainer, train, workers)
    run_epochs(learner, feed, trainer, None, workers)


class _Profiled:
    """A feed that records a profile of some steps of its first epoch."""

    def __init__(self, feed: Feed, steps: int, folder: Path) -> None:
        self.documents, self.steps = feed.documents, feed.steps
        self._feed, self._profiled_steps, self._folder = feed, min(steps, feed.steps), folder

    def epochs(self, seed: int, first: int, skipped: int = 0) -> Iterator[Iterator[Batch | None]]:
        epochs = self._feed.epochs(seed, first, skipped)
        yield self._profiled(next(epochs))
        yield from epochs

    def _profiled(self, batches: Iterator[Batch | None]) -> Iterator[Batch | None]:
        yield from islice(batches, min(_STEPS_BEFORE_PROFILE, self.steps - self._profiled_steps))
        with runtime.profile(self._folder):
            for batch in islice(batches, self._profiled_steps):
                with runtime.traced("training step"):
                    yield batch
        yield from batches


def _warm_start(weights: Weights, shards: Shards, earlier: WarmStart) -> None:
    """Overwrite `weights` with the earlier ones, matching tokens and labels by name."""
    network, vocabulary = cast(LSTMMember, earlier.member), shards.tokenizer().vocabulary
    new_tokens, old_tokens = _matches(vocabulary, network.tokenizer.vocabulary)
    new_labels, old_labels = _matches(shards.labels, earlier.labels)
    for name, value in network.weights.items():
        if name == "embedding":
            weights[name][new_tokens] = value[old_tokens]
        elif name in BY_LABEL:
            weights[name][..., new_labels] = value[..., old_labels]
        else:
            weights[name][:] = value
    log.info(
        f"From the earlier run, {len(new_tokens):,} of {len(vocabulary):,} tokens and "
        f"{len(new_labels):,} of {len(shards.labels):,} labels keep their weights."
    )


def _matches(new: Sequence[str], old: Sequence[str]) -> np.ndarray:
    """Return int[2, shared names]: their places in each."""
    places = {name: number for number, name in enumerate(old)}
    pairs = [(number, places[name]) for number, name in enumerate(new) if name in places]
    return np.array(pairs, np.int64).reshape(-1, 2).T
