"""Input pipelines with no model attached: how fast they are, and how even."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

import textclf
from benchmarks.job import BATCH, Figures, Job, padded
from benchmarks.keras_rivals import generated

_MOST_DOCUMENTS = 100_000  # for rivals, whose padded copies are large
_PACE_SECONDS = 0.05
Stream = Iterable[tuple[Any, Any]]


def _array(job: Job, size: int) -> Stream:
    documents, targets = job.documents(_MOST_DOCUMENTS)
    ids, rng = padded(documents, job.width), np.random.default_rng(0)
    while True:
        order = rng.permutation(len(ids))
        for first in range(0, len(ids), size):
            yield ids[order[first : first + size]], targets[order[first : first + size]]


def _generator(job: Job, size: int) -> Stream:
    return generated(*job.documents(_MOST_DOCUMENTS), job.width).batch(size).prefetch(2)


def _generators(job: Job, size: int) -> Stream:
    documents, targets = job.documents(_MOST_DOCUMENTS)
    parts = [generated(documents[n::4], targets[n::4], job.width) for n in range(4)]
    mixed = tf.data.Dataset.from_tensor_slices(parts).interleave(
        lambda part: part, cycle_length=4, num_parallel_calls=tf.data.AUTOTUNE
    )
    return mixed.batch(size).prefetch(2)


def _hdf5(job: Job, size: int, shuffle: bool = False) -> Stream:
    import h5py

    documents, targets = job.documents(_MOST_DOCUMENTS)
    with h5py.File(job.work / "padded.h5", "w") as file:
        file["ids"], file["targets"] = padded(documents, job.width), targets
    with h5py.File(job.work / "padded.h5") as file:
        stored_ids, stored_targets = file["ids"], file["targets"]
        order = np.random.default_rng(0).permutation(len(documents))
        for first in itertools.cycle(range(0, len(documents), size)):
            rows: Any = slice(first, first + size)
            if shuffle:  # h5py wants each batch's rows in rising order
                rows = np.sort(order[rows])
            yield stored_ids[rows], stored_targets[rows]


def _single_records(job: Job, size: int) -> Stream:
    path = job.work / "single.tfrecord"
    if not path.exists():
        with tf.io.TFRecordWriter(str(path)) as writer:
            for ids, targets in zip(*job.documents(_MOST_DOCUMENTS // 4), strict=True):
                example = tf.train.Example()
                example.features.feature["ids"].int64_list.value.extend(ids.tolist())
                example.features.feature["targets"].bytes_list.value.append(targets.tobytes())
                writer.write(example.SerializeToString())
    features = {
        "ids": tf.io.RaggedFeature(tf.int64),
        "targets": tf.io.FixedLenFeature([], tf.string),
    }

    def parse(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        parsed = tf.io.parse_single_example(record, features)
        return parsed["ids"], tf.io.decode_raw(parsed["targets"], tf.uint8)

    records = tf.data.TFRecordDataset(str(path)).repeat().shuffle(10_000)
    return records.map(parse, tf.data.AUTOTUNE).padded_batch(size).prefetch(2)


def _textclf(job: Job, size: int) -> Stream:
    dataset = textclf.dataset(job.shards.folder, "train", batch_size=size)
    return itertools.chain.from_iterable(itertools.repeat(dataset))


_FEEDS: dict[str, Callable[[Job, int], Stream]] = {
    "array": _array,
    "generator": _generator,
    "generators": _generators,
    "hdf5": _hdf5,
    "hdf5_shuffled": partial(_hdf5, shuffle=True),
    "single_records": _single_records,
    "textclf": _textclf,
}


def throughput(job: Job, feed: str, sizes: list[int], shuffles: bool, in_memory: bool) -> Figures:
    def drain(stream: Iterator[tuple[Any, Any]]) -> int:
        documents, end = 0, time.perf_counter() + job.seconds / 4
        while time.perf_counter() < end:
            documents += next(stream)[0].shape[0]
        return documents

    def rates(size: int) -> list[float]:
        stream = iter(_FEEDS[feed](job, size))
        next(stream)
        return job.rates(lambda: drain(stream))

    return {"by_size": {s: rates(s) for s in sizes}, "shuffles": shuffles, "in_memory": in_memory}


def smoothness(job: Job, feed: str) -> Figures:
    """The consumer sleeps between batches, as one that waits for a GPU does."""
    stream = iter(_FEEDS[feed](job, BATCH))
    next(stream)
    waits = []
    for _ in range(round(job.repeats * job.seconds / _PACE_SECONDS)):
        time.sleep(_PACE_SECONDS)
        start = time.perf_counter()
        next(stream)
        waits.append(1000 * (time.perf_counter() - start))
    return dict(
        zip(("median_ms", "p99_ms", "worst_ms"), np.percentile(waits, [50, 99, 100]), strict=True)
    )
