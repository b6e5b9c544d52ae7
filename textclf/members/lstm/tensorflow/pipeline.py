"""Shards to batches, all inside tf.data: interleave, shuffle, parse, sort, pad, prefetch."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy import sparse

from textclf.datasets.manifest import ShardFile
from textclf.datasets.shards import Shards
from textclf.datasets.tfrecords import DOCUMENTS_PER_RECORD, read_records
from textclf.errors import TextclfError
from textclf.members.epochs.learner import Batch
from textclf.system.remote import is_remote

_WINDOW_DOCUMENTS = 4096
_SHUFFLE_BYTES = 32 << 20
_OPEN_SHARDS = 16
_FEWEST_WINDOW_BATCHES = 4
_FEWEST_POOLS = 4  # in an epoch
_PREFETCHED_BATCHES = 4
_THREADS = 2
_INT32_BYTES = 4
_INT32_LIMIT = 2**31
_EPOCH_LIMIT = 2**32  # An epoch's own seed is the run's seed times this, plus its number.
_PHILOX = 1  # TensorFlow's number for that random generator
_FEATURES = {
    "rows": tf.io.RaggedFeature(tf.int64),
    "tokens": tf.io.RaggedFeature(tf.string),
    "labels": tf.io.RaggedFeature(tf.string),
}


class Pipeline:
    """One part of a shard folder as batches. Only an epoch's last window has a short batch.

    Of several workers, each gets its own documents, and so some may run out before `steps`. They
    share the seed, so at each step their batches are about equally long and nobody waits.

    excerpt: how many tokens to keep from a document's start, or if negative from its end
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
        excerpt: int | None = None,
    ) -> None:
        part = shards.split(split)
        self.documents: int = part.documents
        shares = [_share(part.shards, number, workers) for number in range(workers)]
        steps = [math.ceil(sum(f.documents for f in share) / batch_size) for share in shares]
        self.steps, self._own_steps = max(steps), steps[rank]
        paths = shards.readable(*(portion.name for portion in shares[rank]))
        self._shards, self._is_streamed = shards, any(map(is_remote, paths))
        self._files = [
            (
                portion.name if self._is_streamed else os.fsencode(path.absolute()),
                portion.stride,
                portion.first,
            )
            for path, portion in zip(paths, shares[rank], strict=True)
        ]
        self._failure: TextclfError | None = None  # of streaming
        # Records number all of the corpus's labels from 1, and a model may learn only some.
        # Those that it has from their descriptions alone come after them, and never occur.
        names = dict.fromkeys([*sorted(shards.manifest.labels), *shards.labels])
        numbers = {name: n for n, name in enumerate(names, 1)}
        self._stored_labels = len(numbers)
        self._label_numbers = [numbers[name] for name in shards.labels]
        self._batch_size = batch_size
        self._shuffle, self._excerpt = shuffle, excerpt
        self._deterministic = deterministic
        # A window of documents is parsed and shuffled at once, and sorted by length in pools.
        # A small corpus gets several pools, or each epoch would have the same batches.
        window_batches = max(_WINDOW_DOCUMENTS // batch_size, _FEWEST_WINDOW_BATCHES)
        pool_batches = window_batches
        if shuffle:
            pool_batches = min(window_batches, max(self.steps // _FEWEST_POOLS, 1))
        self._pool = pool_batches * batch_size
        self._window = window_batches // pool_batches * self._pool
        size = sum(shard.bytes for shard in part.shards)
        records = sum(shard.records for shard in part.shards)
        self._buffer = max(_SHUFFLE_BYTES * records // size, 1)

    def epoch(self, seed: int, epoch: int) -> tf.data.Dataset:
        """Return every document once, in an order that depends on the arguments alone."""
        own_seed = tf.constant(seed * _EPOCH_LIMIT + epoch, tf.int64)
        return self._prefetched(self._counted(self._batches(own_seed)))

    def epochs(self, seed: int, first: int, skipped: int = 0) -> Iterator[Iterator[Batch | None]]:
        """Yield the batches of `epoch(seed, first)`, then those of the next epoch, and so on.

        All come from one pipeline, since starting one takes as long as a small corpus's epoch. So
        each epoch must be read to its end. A worker whose documents run out goes on with None.

        skipped: the steps of the first epoch that are left out
        """
        seeds = tf.data.Dataset.range(seed * _EPOCH_LIMIT + first, (seed + 1) * _EPOCH_LIMIT - 1)
        counted = seeds.flat_map(lambda own_seed: self._counted(self._batches(own_seed)))
        batches = self._prefetched(counted.skip(min(skipped, self._own_steps)))
        stream = self._explained(batches if self._own_steps else ())
        while True:
            own = itertools.islice(stream, max(self._own_steps - skipped, 0))
            yield itertools.chain(own, [None] * (self.steps - max(self._own_steps, skipped)))
            skipped = 0

    def for_keras(
        self, seed: int, names: Sequence[str] | None = None, lineage: sparse.csr_array | None = None
    ) -> tf.data.Dataset:
        """Return (ids, targets) pairs, which if shuffled come in a new order on each pass.

        names: one for each row of the corpus, to give each pair its documents' as a third part
        lineage: 0/1 [labels, labels], to give a document the parents of its labels too
        """
        seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
        batches = seeds.flat_map(self._batches)
        if lineage is not None:
            places = np.column_stack(lineage.nonzero()).astype(np.int64)
            matrix = tf.SparseTensor(places, tf.ones(len(places)), lineage.shape)
            product = tf.sparse.sparse_dense_matmul
            batches = batches.map(lambda b: b._replace(targets=tf.sign(product(b.targets, matrix))))
        if names is None:
            elements = batches.map(lambda batch: (batch.ids, batch.targets))
        else:
            table = tf.constant(names)
            elements = batches.map(lambda b: (b.ids, b.targets, tf.gather(table, b.rows)))
        return self._prefetched(self._counted(elements))

    def _records(self, file: tf.Tensor) -> tf.data.Dataset:
        """Read a file: by its path, or by its name from a bucket, which TensorFlow cannot read."""
        if not self._is_streamed:
            return tf.data.TFRecordDataset(file)

        def records(name: bytes) -> Iterator[bytes]:
            try:
                self._shards.verify(self._shards.manifest.files_named(name.decode()))
                with (self._shards.folder / name.decode()).open("rb") as stream:
                    yield from read_records(stream)
            except TextclfError as error:
                self._failure = error
                raise

        record = tf.TensorSpec([], tf.string)
        return tf.data.Dataset.from_generator(records, args=[file], output_signature=record)

    def _explained(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        try:
            yield from batches
        except tf.errors.OpError:
            if self._failure:
                raise self._failure from None
            raise

    def _counted(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        """Give one pass its length. It is an error if the shards hold more or fewer batches."""
        return batches.apply(tf.data.experimental.assert_cardinality(self._own_steps))

    def _prefetched(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        """End a pipeline that `_batches` began: give it its threads and a buffer."""
        options = tf.data.Options()
        options.deterministic = self._deterministic
        options.autotune.enabled = False
        options.threading.private_threadpool_size = _THREADS  # never queue behind the model's ops
        return batches.prefetch(_PREFETCHED_BATCHES).with_options(options)

    def _batches(self, seed: tf.Tensor) -> tf.data.Dataset:
        """Return one pass over the documents, in the order that the int64[] `seed` gives."""
        seeds = tf.random.stateless_uniform([3], tf.stack([seed, 0]), 1, _INT32_LIMIT - 1, tf.int64)
        file_seed, record_seed, window_seed = tf.unstack(seeds)
        paths, *picks = zip(*self._files, strict=True)
        files = tf.data.Dataset.from_tensor_slices((list(paths), np.array(picks, np.int64).T))
        if self._shuffle:
            files = files.shuffle(len(self._files), file_seed, reshuffle_each_iteration=False)
        records = files.interleave(
            lambda path, pick: self._records(path).shard(pick[0], pick[1]),
            cycle_length=min(len(self._files), _OPEN_SHARDS),
            num_parallel_calls=None if self._deterministic else min(len(self._files), _THREADS),
        )
        if self._shuffle:
            records = records.shuffle(self._buffer, record_seed, reshuffle_each_iteration=False)
        windows = (
            records.batch(math.ceil(self._window / DOCUMENTS_PER_RECORD))
            .map(_parse)
            .rebatch(self._window)
            .prefetch(1)
        )
        return windows.enumerate().flat_map(
            lambda number, window: self._cut(tf.stack([window_seed, number]), *window)
        )

    def _cut(
        self, seed: tf.Tensor, rows: tf.Tensor, tokens: tf.Tensor, labels: tf.Tensor
    ) -> tf.data.Dataset:
        """Cut one window into batches of similar length."""
        count, size = tf.size(rows), self._batch_size
        if self._excerpt:
            sizes, kept = tf.strings.length(tokens), abs(self._excerpt) * _INT32_BYTES
            firsts = tf.maximum(sizes - kept, 0) * int(self._excerpt < 0)
            tokens = tf.strings.substr(tokens, firsts, tf.minimum(sizes, kept))
        lengths = tf.strings.length(tokens) // _INT32_BYTES
        order, starts = tf.range(count), tf.range(0, count, size)
        if self._shuffle:
            order = _permuted(order, seed)
            starts = _permuted(starts, seed[::-1])
        pools = tf.range(count, dtype=tf.int64) // self._pool
        keys = pools * _INT32_LIMIT + tf.cast(tf.gather(lengths, order), tf.int64)
        order = tf.gather(order, tf.argsort(keys, stable=True))
        numbers = _padded(labels, tf.reduce_max(tf.strings.length(labels)) // _INT32_BYTES + 1)

        def batch(start: tf.Tensor) -> Batch:
            chosen = order[start : start + size]
            batch_lengths = tf.gather(lengths, chosen)
            counts = tf.raw_ops.DenseBincount(  # column 0 takes the padding
                input=tf.gather(numbers, chosen),
                size=self._stored_labels + 1,
                weights=tf.zeros([0]),
                binary_output=True,
            )
            if self._label_numbers == list(range(1, self._stored_labels + 1)):
                targets = counts[:, 1:]
            else:
                targets = tf.gather(counts, self._label_numbers, axis=1)
            targets = tf.ensure_shape(targets, [None, len(self._label_numbers)])
            ids = _padded(tf.gather(tokens, chosen), batch_lengths[-1])
            return Batch(ids, batch_lengths, targets, tf.gather(rows, chosen))

        return tf.data.Dataset.from_tensor_slices(starts).map(batch, _THREADS)


class _Portion(NamedTuple):
    """Every `stride`th record of a file, from the `first`."""

    name: str
    stride: int
    first: int
    documents: int


def _share(files: list[ShardFile], rank: int, workers: int) -> list[_Portion]:
    """Deal whole files out as far as they go round, and the rest by record."""
    even = len(files) - len(files) % workers
    portions = [_Portion(f.file, 1, 0, f.documents) for f in files[rank:even:workers]]
    for file in files[even:]:
        starts = range(0, file.documents, DOCUMENTS_PER_RECORD)
        sizes = (
            min(file.documents - start, DOCUMENTS_PER_RECORD) for start in starts[rank::workers]
        )
        portions.append(_Portion(file.file, workers, rank, sum(sizes)))
        rank = (rank - len(starts)) % workers
    return portions


def _parse(records: tf.Tensor) -> tuple[tf.Tensor, ...]:
    parsed = tf.io.parse_example(records, _FEATURES)
    return tuple(parsed[name].values for name in _FEATURES)


def _permuted(values: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.StatelessShuffle(
        value=values,
        key=tf.cast(seed[:1], tf.uint64),
        counter=tf.cast(seed, tf.uint64),
        alg=_PHILOX,
    )


def _padded(strings: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
    """Decode string[batch] of int32s to int32[batch, width] with one copy a row."""
    decoded = tf.io.decode_raw(strings, tf.int32, fixed_length=_INT32_BYTES * width)
    return tf.ensure_shape(decoded, [None, None])
