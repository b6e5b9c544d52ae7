"""Documents whose token ids are in memory, as batches of similar length."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from textclf.datasets.dataset import Dataset
from textclf.members.epochs.learner import Batch

_BATCHES_SORTED_TOGETHER = 50
_ID = np.dtype("<i4")


class Batches:
    """A `Feed` that needs no TensorFlow. Unless shuffled, it goes from the shortest document up.

    ids: each document's int32 tokens as bytes
    """

    def __init__(self, dataset: Dataset, ids: Sequence[bytes], size: int, shuffle: bool) -> None:
        self.documents, self.steps = len(dataset), math.ceil(len(dataset) / size)
        self.lengths = np.fromiter((len(own) // _ID.itemsize for own in ids), np.int32)
        self._ids, self._truth, self._rows = ids, dataset.truth, dataset.rows
        self._size, self._shuffle = size, shuffle
        self._label_counts = np.diff(self._truth.indptr)

    def epochs(self, seed: int, first: int, skipped: int = 0) -> Iterator[Iterator[Batch]]:
        """Yield each epoch's batches, in an order that depends on the seed and the epoch alone."""
        for epoch in itertools.count(first):
            yield map(self._batch, self._order(seed, epoch)[skipped if epoch == first else 0 :])

    def _order(self, seed: int, epoch: int) -> list[np.ndarray]:
        if not self._shuffle:
            return _pieces(np.argsort(self.lengths, kind="stable"), self._size)
        rng, batches = np.random.default_rng([seed, epoch]), []
        for window in _pieces(
            rng.permutation(self.documents), self._size * _BATCHES_SORTED_TOGETHER
        ):
            batches += _pieces(window[np.argsort(self.lengths[window], kind="stable")], self._size)
        return [batches[number] for number in rng.permutation(len(batches))]

    def _batch(self, places: np.ndarray) -> Batch:
        lengths = self.lengths[places]
        ids = np.zeros((len(places), lengths[-1]), np.int32)
        joined = b"".join([self._ids[place] for place in places.tolist()])
        ids[np.arange(lengths[-1]) < lengths[:, None]] = np.frombuffer(joined, _ID)
        starts, counts = self._truth.indptr[places], self._label_counts[places]
        entries = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
        targets = np.zeros((len(places), self._truth.shape[1]), np.float32)
        targets[np.repeat(np.arange(len(places)), counts), self._truth.indices[entries]] = 1
        return Batch(ids, lengths, targets, self._rows[places])


def _pieces(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))
