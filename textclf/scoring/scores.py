"""Each document's best labels, with their scores. Every member gives these, and every metric."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np
from scipy import sparse
from scipy.special import expit

from textclf.system.storage import damaged, replacing

FEW_LABELS = 500  # With no more than these, a document keeps them all,
KEPT_LABELS = 150  # and with more, at least this many of its best.
_ROOM, _USUAL_PERCENTILE = 1.25, 99  # Room is kept beyond the labels of all but a few documents.
LONG_TAIL = 1000  # With more labels most are rare, and a tree is quicker and scores higher.
BLOCK_CELLS = 2_000_000  # to work on at once
_FREE_BITS = 2**29 - 1
T = TypeVar("T")


class RankedLabels(NamedTuple):
    """Some labels of each document in an order, with their scores, end to end."""

    rows: np.ndarray  # int[entries], rising: each one's document
    labels: np.ndarray  # int[entries]
    scores: np.ndarray  # float32[entries]
    documents: int

    @property
    def offsets(self) -> np.ndarray:
        """int[documents + 1]: where each document's entries start, and the end."""
        return np.searchsorted(self.rows, np.arange(self.documents + 1))

    def take(self, entries: np.ndarray) -> Self:
        """Return some entries, which must keep the order of the documents."""
        return type(self)(
            self.rows[entries], self.labels[entries], self.scores[entries], self.documents
        )

    def without_repeats(self) -> Self:
        """Keep the first entry for each of a document's labels."""
        pairs = self.rows * (int(self.labels.max(initial=0)) + 1) + self.labels
        return self.take(np.sort(np.unique(pairs, return_index=True)[1]))

    def split(self, items: Sequence[T]) -> list[Sequence[T]]:
        """Divide a value for each entry among the documents."""
        return [items[first:end] for first, end in pairwise(self.offsets.tolist())]

    def names(self, labels: Sequence[str]) -> list[list[str]]:
        """Return each document's labels by name."""
        return cast(list[list[str]], self.split([labels[n] for n in self.labels.tolist()]))


@dataclass(frozen=True)
class Scores:
    """Scores from 0 to 1, or logits. A label that a document does not keep scores 0.

    Every document has equally many slots, each for one label, in rising order of the labels.
    Where the slots hold all labels, the scores are dense.
    """

    values: np.ndarray  # float32[documents, slots]
    labels: np.ndarray  # int[documents, slots], or [1, slots] if all documents have the same
    label_count: int

    @classmethod
    def dense(cls, values: np.ndarray) -> Self:
        """Take [documents, labels] values."""
        count = values.shape[1]
        return cls(values.astype(np.float32, copy=False), np.arange(count)[None], count)

    @classmethod
    def of_matrix(cls, matrix: sparse.csr_array) -> Self:
        """Take the entries of a sparse [documents, labels] matrix, which must not be negative."""
        (documents, count), sizes = matrix.shape, np.diff(matrix.indptr)
        if count <= FEW_LABELS:
            return cls.dense(matrix.toarray())
        slots = np.arange(sizes.max(initial=1))
        is_filled = slots < sizes[:, None]
        values, labels = np.full(is_filled.shape, -2, np.float32), np.zeros(is_filled.shape, int)
        values[is_filled], labels[is_filled] = matrix.data, matrix.indices
        spare = cls(np.full((documents, len(slots)), -1, np.float32), slots[None], count)
        filled = cls.highest([cls(values, labels, count), spare], len(slots))
        return filled.with_values(filled.values.clip(min=0))

    @classmethod
    def highest(cls, several: Sequence[Self], slots: int) -> Self:
        """Keep each document's best labels, by the highest value that any of `several` gives."""
        values = np.hstack([scores.values for scores in several])
        labels = np.hstack([scores.all_labels for scores in several])
        order = np.lexsort((-values, labels))
        values, labels = np.take_along_axis(values, order, 1), np.take_along_axis(labels, order, 1)
        values[:, 1:][labels[:, 1:] == labels[:, :-1]] = -np.inf
        return cls(values, labels, several[0].label_count).best(slots)

    @classmethod
    def concatenate(cls, blocks: Iterable[Self]) -> Self:
        """Put one block's documents after another's. There must be at least one block."""
        blocks = list(blocks)
        values = np.concatenate([block.values for block in blocks])
        if blocks[0].is_dense:
            return cls.dense(values)
        labels = np.concatenate([block.all_labels for block in blocks], dtype=np.int32)
        return cls(values, labels, blocks[0].label_count)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        labels = self.labels if len(self.labels) == 1 else self.labels[rows]
        return replace(self, values=self.values[rows], labels=labels)

    @property
    def is_dense(self) -> bool:
        """Whether every label has a slot."""
        return self.values.shape[1] == self.label_count

    @property
    def all_labels(self) -> np.ndarray:
        """The slots' labels as int[documents, slots], even where documents share them."""
        return np.broadcast_to(self.labels, self.values.shape)

    def with_values(self, values: np.ndarray) -> Self:
        """Return other [documents, slots] values for the same labels."""
        return replace(self, values=values.astype(np.float32, copy=False))

    def sigmoid(self) -> Self:
        """Turn log odds into scores."""
        return self.with_values(expit(self.values))

    def blocks(self) -> Iterator[slice]:
        """Divide the documents, so that work on one block takes little memory."""
        height = max(BLOCK_CELLS // self.values.shape[1], 1)
        return (slice(first, first + height) for first in range(0, max(len(self), 1), height))

    def top(self, count: int) -> np.ndarray:
        """Return int[documents, up to `count`]: each document's best slots, the highest first."""
        # A float32 leaves a float64's lowest bits free. With the slot in those, nothing but the
        # numbers needs sorting, which is several times quicker.
        width, limit = self.values.shape[1], np.finfo(np.float32).max
        keys = self.values.clip(-limit, limit).astype(np.float64, order="C")
        keys.view(np.int64)[:] |= np.arange(width)[::-1]
        if count < width:
            keys.partition(width - count)
        return width - 1 - (np.sort(keys[:, -count:]).view(np.int64)[:, ::-1] & _FREE_BITS)

    def best(self, count: int) -> Self:
        """Keep up to `count` labels of each document."""
        if count >= self.values.shape[1]:
            return self
        slots = np.sort(self.top(count))
        values, labels = (np.take_along_axis(a, slots, 1) for a in (self.values, self.all_labels))
        return replace(self, values=values, labels=labels)

    def compact(self, kept: int) -> Self:
        """Return as much as is worth holding for many documents: all, or each one's best `kept`."""
        return self if self.label_count <= FEW_LABELS else self.best(kept)

    def slots_of(self, rows: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the slots of some (row, label) pairs, and whether each has one."""
        rows, labels = np.broadcast_arrays(rows, labels)
        if self.is_dense:
            return labels, np.ones(labels.shape, bool)
        keys = (np.arange(len(self))[:, None] * self.label_count + self.labels).ravel()
        wanted = rows.astype(np.int64) * self.label_count + labels
        places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return places % self.values.shape[1], keys[places] == wanted

    def at(self, rows: np.ndarray, labels: np.ndarray, missing: Any = 0) -> np.ndarray:
        """Return the values of some (row, label) pairs, and `missing` for those without a slot."""
        slots, has_slot = self.slots_of(rows, labels)
        return np.where(has_slot, self.values[rows, slots], missing)

    def of_labels(self, labels: np.ndarray, missing: Any = 0) -> Self:
        """Return the values of other int[documents or 1, slots] labels."""
        values = self.at(np.arange(len(self))[:, None], labels, missing)
        return replace(self.with_values(values), labels=labels)

    def marks(self, matrix: sparse.csr_array) -> np.ndarray:
        """Return bool[documents, slots]: which of the slots a 0/1 [documents, labels] has."""
        rows, labels = coordinates(matrix)
        slots, has_slot = self.slots_of(rows, labels)
        marks = np.zeros(self.values.shape, bool)
        marks[rows[has_slot], slots[has_slot]] = True
        return marks

    def matrix(self, marks: np.ndarray) -> sparse.csr_array:
        """Return the labels of the slots that bool[documents, slots] marks, as a 0/1 matrix."""
        labels, starts = self.all_labels[marks], np.append(0, np.cumsum(marks.sum(axis=1)))
        shape = len(self), self.label_count
        return sparse.csr_array((np.ones(len(labels), np.int32), labels, starts), shape)

    def rank(self, marks: np.ndarray) -> RankedLabels:
        """Return each document's marked labels, from the highest value down."""
        rows, slots = np.divmod(np.flatnonzero(marks), marks.shape[1])
        values = self.values[rows, slots]
        order = np.lexsort((-values, rows))
        return RankedLabels(rows, self.all_labels[rows, slots][order], values[order], len(self))

    def toarray(self) -> np.ndarray:
        """Return float32[documents, labels]."""
        if self.is_dense:
            return self.values
        full = np.zeros((len(self), self.label_count), np.float32)
        np.put_along_axis(full, self.all_labels, self.values, 1)
        return full

    def save(self, path: Path) -> None:
        """Write the values as an .npy file, and unless they are dense their labels beside it."""
        files = {} if self.is_dense else {_labels_file(path): self.all_labels}
        for name, content in (files | {path: self.values}).items():
            with replacing(name) as partial, partial.open("wb") as file:
                np.save(file, content)

    @classmethod
    def load(cls, path: Path, label_count: int, kept: int) -> Self:
        """Read what `save` wrote."""
        values = _load_array(path)
        if values.shape[1] == label_count:
            return cls.dense(values).compact(kept)
        return cls(values, _load_array(_labels_file(path)), label_count)


def labels_to_keep(given: np.ndarray) -> int:
    """Return how many labels to keep for each document, from how many some documents have."""
    return max(math.ceil(_ROOM * np.percentile(given, _USUAL_PERCENTILE)), KEPT_LABELS)


def coordinates(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of a matrix's entries, in the order in which it stores them."""
    columns = matrix.indices.copy()  # SciPy sorts its own in place, even for a comparison.
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), columns


def has_entries(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Tell for each (row, column) pair whether a matrix has an entry there."""
    (own_rows, own_columns), width = coordinates(matrix), matrix.shape[1]
    return np.isin(rows * width + columns, own_rows * width + own_columns)


def label_matrix(
    lists: Iterable[Iterable[str]], labels: Sequence[str]
) -> tuple[sparse.csr_array, Counter[str]]:
    """Return 0/1 [lists, labels], and how often each name outside `labels` was met."""
    numbers = {name: number for number, name in enumerate(labels)}
    unknown: Counter[str] = Counter()
    columns, ends = array("i"), array("q", [0])
    for names in lists:
        for name in names:
            if name in numbers:
                columns.append(numbers[name])
            else:
                unknown[name] += 1
        ends.append(len(columns))
    entries = (np.ones(len(columns), np.int32), np.array(columns, np.int32), np.array(ends))
    return sparse.csr_array(entries, shape=(len(ends) - 1, len(labels))), unknown


def _labels_file(path: Path) -> Path:
    return path.with_suffix(".labels.npy")


def _load_array(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            return np.load(file)
    except (OSError, ValueError, EOFError) as error:
        raise damaged(path, error) from error
