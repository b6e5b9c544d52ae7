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
from textclf.datasets.split import PARTS
from textclf.members.base import Fitted, WarmStart, Workplace
from textclf.members.epochs.batches import Batches
from textclf.members.epochs.chief import Chief
from textclf.members.epochs.learner import Batch, Exchange, Feed, Learner
from textclf.members.epochs.loop import run_epochs
from textclf.members.lstm.member import LSTMMember
from textclf.members.lstm.settings import NetworkSettings, native_precision
from textclf.members.lstm.weights import BY_LABEL, Weights, initial_weights
from textclf.members.word_vectors import FEWEST_TEXTS, WordVectors
from textclf.system import log
from textclf.system.cluster import Workers
from textclf.system.compact import Compact, is_large

_STEPS_BEFORE_PROFILE = 10
_VALIDATION_BATCH = 512
_VECTOR_LENGTH = np.float32(2)  # of the word vectors from unlabelled texts


class Worker(NamedTuple):
    """This process's part in training."""

    learner: Learner
    feed: Feed
    devices: int  # of all workers


def make_worker(
    trainer: NetworkSettings,
    train: Dataset,
    workers: Workers | None = None,
    earlier: WarmStart | None = None,
    words: WordVectors | None = None,
) -> Worker:
    """Set up a network with its learner, and this worker's batches of the training part."""
    shards, frequencies, seed = train.shards, train.frequencies, trainer.seed
    vocabulary_size = shards.manifest.vocabulary_size
    vectors = (
        _VECTOR_LENGTH * words.of_words(shards.tokenizer().vocabulary)
        if words
        else shards.vectors()
    )
    weights = initial_weights(trainer, vocabulary_size, frequencies, seed, vectors)
    if earlier:
        _warm_start(weights, shards, earlier)
    feed = _feed(trainer, train, "train", trainer.batch_size, workers)
    common = trainer, frequencies, feed.steps * trainer.epochs, seed
    if trainer.needs_tensorflow(workers):
        from textclf.members.lstm.tensorflow import runtime
        from textclf.members.lstm.tensorflow.learner import KerasLearner
        from textclf.members.lstm.tensorflow.network import Network
        from textclf.members.lstm.tensorflow.replicas import Replicas

        if (started := runtime.start(trainer)).kernel != "native":
            replicas = cast(Replicas, workers) if workers else Replicas.local(started.device)
            max_tokens = shards.tokenizer().for_excerpts(trainer.max_tokens).max_tokens
            learner = KerasLearner(
                Network(trainer, weights, started, max_tokens), *common, replicas
            )
            return Worker(learner, feed, replicas.count)
    from textclf.members.lstm.native.learner import NativeLearner

    others = cast(Exchange, workers) if workers and workers.workers > 1 else None
    native = NativeLearner(
        trainer, weights, *common, native_precision(trainer), trainer.cores, others
    )
    return Worker(native, feed, others.workers if others else 1)


def _excerpt(trainer: NetworkSettings, shards: Shards) -> int | None:
    """Return how many tokens to keep from a document's start, or if negative from its end."""
    is_tail = shards.manifest.settings.tokenizer.keep == "tail"
    return -trainer.max_tokens if trainer.max_tokens and is_tail else trainer.max_tokens


def _feed(
    trainer: NetworkSettings,
    documents: Dataset,
    part: str,
    size: int,
    workers: Workers | None = None,
) -> Feed:
    """Return this worker's share of some batches. Only those that are trained on are shuffled.

    tf.data streams whole parts, so the documents of a fold or a refit are fed from memory.
    """
    shards, is_shuffled = documents.shards, part == "train"
    rank, count = (workers.rank, workers.workers) if workers else (0, 1)
    excerpt = _excerpt(trainer, shards)
    is_part = np.array_equal(documents.rows, documents.whole.part(part).rows)
    if not is_part or (trainer.in_memory and count == 1):
        return Batches(documents, documents.token_ids(excerpt), size, is_shuffled)
    from textclf.members.lstm.tensorflow import runtime
    from textclf.members.lstm.tensorflow.pipeline import Pipeline

    runtime.configure(trainer)
    is_ordered = trainer.deterministic or not is_shuffled
    return Pipeline(
        shards, part, math.ceil(size / count), is_shuffled, is_ordered, rank, count, excerpt
    )


def fit(trainer: NetworkSettings, train: Dataset, valid: Dataset, place: Workplace) -> Fitted:
    """Train as the chief of any `place.workers`, and return the best epoch's network."""
    if not trainer.needs_tensorflow(place.workers):
        return _fit(trainer, train, valid, place)
    with place.monitor.stopwatch.stage("start-up"):
        from textclf.members.lstm.tensorflow.failures import explained
    with explained(has_workers=place.workers is not None):
        return _fit(trainer, train, valid, place)


def _word_vectors(trainer: NetworkSettings, train: Dataset) -> WordVectors | None:
    """Return vectors from unlabelled texts to start from, for a recipe that adapts."""
    manifest = train.shards.manifest
    has_enough = manifest.summary.unlabelled >= max(FEWEST_TEXTS, len(train) // 2)
    is_wanted = trainer.adapts and has_enough and not manifest.settings.tokenizer.pretrained
    return WordVectors.of(train) if is_wanted else None


def _fit(trainer: NetworkSettings, train: Dataset, valid: Dataset, place: Workplace) -> Fitted:
    shards, words = train.shards, _word_vectors(trainer, train)
    with place.monitor.stopwatch.stage("start-up"):
        learner, feed, count = make_worker(trainer, train, place.workers, place.warm_start, words)
        longest = max(shards.split(PARTS[part]).longest for part in np.unique(valid.parts))
        fitting = max(trainer.max_batch_tokens // min(trainer.max_tokens or longest, longest), 1)
        valid_feed = _feed(trainer, valid, "valid", min(_VALIDATION_BATCH, fitting))
        chief = Chief(learner, trainer, valid, valid_feed, place, _pretrained(trainer, shards))
    with closing(chief):
        setup, devices = learner.setup, f", {count} devices" * (count > 1)
        log.info(
            f"Training {trainer.recipe} on {len(train):,} documents with {len(train.labels):,} "
            f"labels ({setup['kernel']} kernel, {setup['precision']}{devices}) "
            f"into {place.monitor.title}."
        )
        is_profiled = trainer.profile_steps and not chief.progress.step
        batches = (
            _Profiled(feed, trainer.profile_steps, place.monitor.tensorboard)
            if is_profiled
            else feed
        )
        run_epochs(learner, batches, trainer, chief, place.workers)
    weights = chief.best_weights
    member = LSTMMember(
        shards.tokenizer().for_excerpts(trainer.max_tokens),
        len(shards.labels),
        weights,
        trainer.hardware,
    )
    if is_large(weights["embedding"]):  # What is scored from here on is what will be stored.
        weights["embedding"] = Compact.of(weights["embedding"]).table()
        logits = member.logits_of(valid, trainer.cores)
    else:
        logits = chief.best_logits()
    return Fitted(member, logits, {"train.epochs": chief.history.best_epoch}, chief.history)


def _pretrained(trainer: NetworkSettings, shards: Shards) -> Weights:
    """Return the shards' vectors, if the embedding starts as those very numbers."""
    vectors = shards.vectors()
    fits = vectors is not None and vectors.shape[1] == trainer.embedding_size
    return {"embedding": vectors} if vectors is not None and fits else {}


def assist(trainer: NetworkSettings, train: Dataset, workers: Workers) -> None:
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
        from textclf.members.lstm.tensorflow import runtime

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
