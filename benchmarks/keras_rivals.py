"""The reference network under Keras' `fit`, fed in the usual ways."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchmarks.job import BATCH, Figures, Job, padded
from benchmarks.sample import length_batches


class _Stopwatch(keras.callbacks.Callback):
    """Notes when each step ends, and stops once there are enough steps after the first."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job
        self.times: list[float] = []

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.times.append(time.perf_counter())
        enough = self.times[-1] - self.times[0] > self.job.repeats * self.job.seconds
        self.model.stop_training = enough and len(self.times) > self.job.repeats


class _Batches(keras.utils.PyDataset):
    def __init__(self, documents: list[np.ndarray], targets: np.ndarray, width: int) -> None:
        super().__init__(workers=2)
        self.documents, self.targets, self.width = documents, targets, width

    def __len__(self) -> int:
        return len(self.documents) // BATCH

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(index * BATCH, (index + 1) * BATCH)
        return padded(self.documents[rows], self.width), self.targets[rows]


def _model(job: Job, width: int | None, unroll: bool = False) -> keras.Model:
    return reference_model(
        job.shards.manifest.vocabulary_size, len(job.shards.labels), width, unroll
    )


def reference_model(
    vocabulary: int, labels: int, width: int | None = None, unroll: bool = False
) -> keras.Model:
    model = keras.Sequential(
        [
            keras.Input((width,), dtype="int32"),
            keras.layers.Embedding(vocabulary, 256, mask_zero=True),
            keras.layers.LSTM(128, unroll=unroll),
            keras.layers.Dropout(0.1),
            keras.layers.Dense(labels, "sigmoid"),
        ]
    )
    model.compile("adam", "binary_crossentropy")
    return model


def generated(documents: list[np.ndarray], targets: np.ndarray, width: int) -> tf.data.Dataset:
    """One padded document at a time from Python, shuffled, without end."""

    def pairs() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for row in itertools.cycle(np.random.default_rng(0).permutation(len(documents))):
            yield padded([documents[row]], width)[0], targets[row]

    signature = (tf.TensorSpec([width], tf.int32), tf.TensorSpec(targets.shape[1:], tf.uint8))
    return tf.data.Dataset.from_generator(pairs, output_signature=signature)


def fixed_width(job: Job, feed: str, unroll: bool = False) -> Figures:
    """Every step costs the same here, so a few steps give the rate."""
    documents, targets = job.documents()
    whole = len(documents) // BATCH * BATCH
    documents, targets = documents[:whole], targets[:whole]
    inputs: dict[str, Any]
    if feed == "array":
        inputs = {"x": padded(documents, job.width), "y": targets, "batch_size": BATCH}
    elif feed == "generator":
        inputs = {"x": generated(documents, targets, job.width).batch(BATCH).prefetch(2)}
    else:
        inputs = {"x": _Batches(documents, targets, job.width)}
    watch = _Stopwatch(job)
    _model(job, job.width, unroll).fit(**inputs, epochs=1000, verbose=0, callbacks=[watch])
    repeats = np.array_split(np.diff(watch.times), job.repeats)
    return {"rates": [BATCH / steps.mean() for steps in repeats], "extrapolated": True}


def bucketed(job: Job) -> Figures:
    batches = length_batches(job)
    signature = (
        tf.TensorSpec([None, None], tf.int32),
        tf.TensorSpec([None, len(job.shards.labels)]),
    )
    dataset = (
        tf.data.Dataset.from_generator(
            lambda: ((ids, targets) for ids, _, targets in batches), output_signature=signature
        )
        .apply(tf.data.experimental.assert_cardinality(len(batches)))
        .prefetch(2)
    )
    model = _model(job, None)
    model.fit(dataset.take(2), verbose=0)

    def epoch() -> int:
        model.fit(dataset, verbose=0)
        return sum(len(ids) for ids, *_ in batches)

    return {"rates": job.rates(epoch), "extrapolated": True}
