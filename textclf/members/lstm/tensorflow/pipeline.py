"""Shards to batches, all inside tf.data: interleave, shuffle, parse, sort, pad, prefetch."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from textclf.errors import ConfigError
from textclf.shards.folder import Shards
from textclf.shards.records import DOCUMENTS_PER_RECORD

_WINDOW_DOCUMENTS = 4096
_SHUFFLE_BYTES = 32 << 20
_OPEN_SHARDS = 16
_FEATURES = {
    "rows": tf.io.RaggedFeature(tf.int64),
    "tokens": tf.io.RaggedFeature(tf.string),
    "labels": tf.io.RaggedFeature(tf.string),
}


class Batch(NamedTuple):
    ids: tf.Tensor  # int32[batch, time], padded on the right with 0
    lengths: tf.Tensor  # int32[batch], ascending and at least 1
    targets: tf.Tensor  # float32[batch, labels]
    rows: tf.Tensor  # int64[batch], in documents.parquet


class Pipeline:
    """One part of a shard folder as batches. Only an epoch's last window has a short batch.

    Of several workers, each gets its own documents, and so some may run out before `steps`. They
    share the seed, so at each step their batches are about equally long and nobody waits.
    """

    def __init__(
        self,
        shards: Shards,
        split: str,
        batch_size: int,
        shuffle: bool,
        deterministic: bool = True,
        rank: int = 0,
        workers: int = 1,
    ) -> None:
        part = shards.split(split)
        self.documents: int = part["documents"]
        shares = [_share(part["shards"], number, workers) for number in range(workers)]
        steps = [math.ceil(sum(f.documents for f in share) / batch_size) for share in shares]
        self.steps, self._own_steps = max(steps), steps[rank]
        self._files = [
            (os.fsencode(shards.folder.absolute() / f.name), f.stride, f.first)
            for f in shares[rank]
        ]
        self._labels = len(shards.labels)
        self._batch_size = batch_size
        self._shuffle = shuffle
        self._deterministic = deterministic
        # A window of documents is parsed and shuffled at once, and sorted by length in pools.
        # A small corpus gets several pools, or each epoch would have the same batches.
        window_batches = max(_WINDOW_DOCUMENTS // batch_size, 4)
        pool_batches = min(window_batches, max(self.steps // 4, 1)) if shuffle else window_batches
        self._pool = pool_batches * batch_size
        self._window = window_batches // pool_batches * self._pool
        size, records = (sum(s[key] for s in part["shards"]) for key in ("bytes", "records"))
        self._buffer = max(_SHUFFLE_BYTES * records // size, 1)

    def epoch(self, seed: int, epoch: int) -> tf.data.Dataset:
        """Return every document once, in an order that depends on the arguments alone."""
        return self.finish(self.batches(tf.constant(seed << 32 | epoch, tf.int64)))

    def finish(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        options = tf.data.Options()
        options.deterministic = self._deterministic
        options.autotune.enabled = False
        options.threading.private_threadpool_size = 2  # never queue behind the model's ops
        counted = batches.apply(tf.data.experimental.assert_cardinality(self._own_steps))
        return counted.prefetch(4).with_options(options)

    def batches(self, seed: tf.Tensor) -> tf.data.Dataset:
        """seed: int64[]"""
        seeds = tf.random.stateless_uniform([3], tf.stack([seed, 0]), 1, 2**31 - 1, tf.int64)
        paths, *picks = zip(*self._files, strict=True)
        files = tf.data.Dataset.from_tensor_slices((list(paths), np.array(picks, np.int64).T))
        if self._shuffle:
            files = files.shuffle(len(self._files), seeds[0], reshuffle_each_iteration=False)
        records = files.interleave(
            lambda path, pick: tf.data.TFRecordDataset(path).shard(pick[0], pick[1]),
            cycle_length=min(len(self._files), _OPEN_SHARDS),
            num_parallel_calls=None if self._deterministic else min(len(self._files), 2),
        )
        if self._shuffle:
            records = records.shuffle(self._buffer, seeds[1], reshuffle_each_iteration=False)
        windows = (
            records.batch(math.ceil(self._window / DOCUMENTS_PER_RECORD))
            .map(_parse)
            .rebatch(self._window)
            .prefetch(1)
        )
        return windows.enumerate().flat_map(
            lambda number, window: self._cut(tf.stack([seeds[2], number]), *window)
        )

    def _cut(
        self, seed: tf.Tensor, rows: tf.Tensor, tokens: tf.Tensor, labels: tf.Tensor
    ) -> tf.data.Dataset:
        """Cut one window into batches of similar length."""
        count, size = tf.size(rows), self._batch_size
        lengths = tf.strings.length(tokens) // 4
        order, starts = tf.range(count), tf.range(0, count, size)
        if self._shuffle:
            order = _permuted(order, seed)
            starts = _permuted(starts, seed[::-1])
        pools = tf.range(count, dtype=tf.int64) // self._pool
        keys = pools * 2**31 + tf.cast(tf.gather(lengths, order), tf.int64)
        order = tf.gather(order, tf.argsort(keys, stable=True))
        numbers = _padded(labels, tf.reduce_max(tf.strings.length(labels)) // 4 + 1)

        def batch(start: tf.Tensor) -> Batch:
            chosen = order[start : start + size]
            own = tf.gather(lengths, chosen)
            counts = tf.raw_ops.DenseBincount(  # column 0 takes the padding
                input=tf.gather(numbers, chosen),
                size=self._labels + 1,
                weights=tf.zeros([0]),
                binary_output=True,
            )
            targets = tf.ensure_shape(counts[:, 1:], [None, self._labels])
            ids = _padded(tf.gather(tokens, chosen), own[-1])
            return Batch(ids, own, targets, tf.gather(rows, chosen))

        return tf.data.Dataset.from_tensor_slices(starts).map(batch)


class _Portion(NamedTuple):
    """Every `stride`th record of a file, from the `first`."""

    name: str
    stride: int
    first: int
    documents: int


def _share(files: list[dict[str, Any]], rank: int, workers: int) -> list[_Portion]:
    """Deal whole files out as far as they go round, and the rest by record."""
    even = len(files) - len(files) % workers
    portions = [_Portion(f["file"], 1, 0, f["documents"]) for f in files[rank:even:workers]]
    for file in files[even:]:
        starts = range(0, file["documents"], DOCUMENTS_PER_RECORD)
        own = (
            min(file["documents"] - start, DOCUMENTS_PER_RECORD) for start in starts[rank::workers]
        )
        portions.append(_Portion(file["file"], workers, rank, sum(own)))
        rank = (rank - len(starts)) % workers
    return portions


def _parse(records: tf.Tensor) -> tuple[tf.Tensor, ...]:
    parsed = tf.io.parse_example(records, _FEATURES)
    return tuple(parsed[name].values for name in _FEATURES)


def _permuted(values: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.StatelessShuffle(
        value=values, key=tf.cast(seed[:1], tf.uint64), counter=tf.cast(seed, tf.uint64), alg=1
    )


def _padded(strings: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
    """Decode string[batch] of int32s to int32[batch, width] with one copy a row."""
    decoded = tf.io.decode_raw(strings, tf.int32, fixed_length=4 * width)
    return tf.ensure_shape(decoded, [None, None])


def dataset(
    shard_dir: str | os.PathLike[str],
    split: str = "train",
    *,
    batch_size: int = 128,
    shuffle: bool | None = None,
    seed: int = 777,
) -> tf.data.Dataset:
    """Return one part of a shard folder as a dataset of known length, for Keras' `fit`.

    Elements are (int32[batch, time] ids padded on the right with 0, float32[batch, labels]).
    With `shuffle`, the default for the training part, each pass has a new order.
    """
    if batch_size < 1:
        raise ConfigError(f"batch_size={batch_size} is not possible: it must be 1 or more.")
    shards = Shards.open(Path(shard_dir))
    shards.verify()
    pipeline = Pipeline(shards, split, batch_size, split == "train" if shuffle is None else shuffle)
    seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
    pairs = seeds.flat_map(pipeline.batches).map(lambda batch: (batch.ids, batch.targets))
    return pipeline.finish(pairs)
