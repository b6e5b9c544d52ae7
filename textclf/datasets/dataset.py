"""Some rows of the shards: what a member learns from, and what it is scored on."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from scipy import sparse

from textclf.corpus.documents import Documents, exclude
from textclf.datasets.settings import Rules
from textclf.datasets.shards import DOCUMENTS, Shards
from textclf.datasets.split import NOT_TEST, PARTS, TRAIN
from textclf.datasets.tables import CELLS, MODEL_LABELS, PLACE, documents_in, texts_in
from textclf.system import arrow
from textclf.system.parquet import open_parquet
from textclf.text.identity import KeySet, document_keys
from textclf.text.native import SIGNATURE_SIZE
from textclf.text.near_copies import find_near_copies, signatures_of
from textclf.text.texts import PIECE_BYTES, PIECE_ROWS, Texts, rebatch

_MOST_HELD_BYTES = 100_000_000
_MOST_UNLABELLED, _MOST_UNLABELLED_CHARACTERS = 30_000, 30_000_000
T = TypeVar("T")
ByRow = TypeVar("ByRow", bound=Any)  # an array or a sparse matrix, with a row for each document


@dataclass(frozen=True, eq=False)
class Dataset:
    """Documents with their labels, in the corpus's order. A large corpus stays on disk.

    `dataset[rows]` is a view that copies nothing, and all views share one cache.
    """

    shards: Shards
    rows: np.ndarray  # int[documents], rising: their rows in documents.parquet
    _cache: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, shards: Shards) -> Self:
        """Take every document of some shards."""
        return cls(shards, np.arange(shards.manifest.documents))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, rows=self.rows[rows])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.shards, self.rows)

    def part(self, *names: str) -> Self:
        """Return the documents in some of the parts "train", "valid" and "test"."""
        return self[np.isin(self.parts, [PARTS.index(name) for name in names])]

    def has(self, others: Self) -> np.ndarray:
        """Return bool[others]: which of some documents of the same shards are among these."""
        return np.isin(others.rows, self.rows)

    def without(self, others: Self) -> Self:
        """Return the documents that are not among `others`."""
        return self[~others.has(self)]

    def without_copies(self, others: Self) -> Self:
        """Return the documents that are neither among `others` nor copies of those."""
        return self[~np.isin(self.groups, others.groups)]

    def without_suggested(self) -> Self:
        """Leave out the training documents that `suggest` chose, which are never held out."""
        return self[~self.is_suggested | (self.parts != TRAIN)]

    def sample(self, most: int) -> Self:
        """Return up to `most` documents, evenly spaced."""
        return self[:: max(math.ceil(len(self) / most), 1)]

    @property
    def labels(self) -> list[str]:
        """The names of the labels to learn, in the order of `truth`'s columns."""
        return self.shards.labels

    @property
    def truth(self) -> sparse.csr_array:
        """The given labels, as 0/1 [documents, labels]."""
        return self.memoize("truth", self._read_truth)[self.rows]

    @property
    def is_suggested(self) -> np.ndarray:
        """bool[documents]: those that `suggest` chose for being hard."""
        if not self.shards.manifest.summary.suggested:
            return np.zeros(len(self), bool)
        return self._column("suggested")

    @property
    def kept_labels(self) -> int:
        """How many of a document's best labels are worth holding, where not all can be."""
        return self.shards.manifest.summary.kept_labels

    @property
    def frequencies(self) -> np.ndarray:
        """The share of the documents that have each label, float[labels], never 0 or 1."""
        return (self.truth.sum(axis=0) + 0.5) / (len(self) + 1)

    @property
    def characters(self) -> np.ndarray:
        """Each text's length, int[documents]."""

        def read() -> np.ndarray:
            texts = (table["text"] for table in self.whole._tables("text"))
            return np.concatenate([arrow.compute.utf8_length(own).to_numpy() for own in texts])

        return self.memoize("characters", read)[self.rows]

    @property
    def keys(self) -> np.ndarray:
        """Each document's `document_key`, uint64[documents]."""
        rules = self._rules
        if rules.guards or (rules.cleans and not self.shards.feature_columns):
            return self._column("key")
        pieces = self.whole.pieces()
        return self.memoize("keys", lambda: np.hstack([*map(document_keys, pieces)]))[self.rows]

    @property
    def groups(self) -> np.ndarray:
        """int[documents], equal for the copies and near copies that are held out together."""
        if self._rules.guards:
            return self._column("group")
        return self._column("key") if self._rules.cleans else self.keys

    @property
    def signatures(self) -> np.ndarray:
        """What near copies are found by, uint32[documents, hashes]."""
        if not self._rules.guards:
            return np.vstack([*map(signatures_of, self.pieces() if self else [Texts.of([])])])
        column = self._read("signature").combine_chunks()
        flat = np.frombuffer(column.buffers()[1], np.uint32, len(column) * SIGNATURE_SIZE)
        return flat.reshape(-1, SIGNATURE_SIZE)[self.rows]

    def is_among(self, keys: np.ndarray) -> np.ndarray:
        """Return bool[documents]: those that are in the `KeySet` of some keys."""
        if not (self.shards.feature_columns and self):
            return np.isin(self.keys, keys)
        return np.concatenate(list(map(KeySet(keys).has, self.pieces())))

    def batches(self) -> Iterator[Documents]:
        """Stream the documents."""
        summary = self.shards.manifest.summary
        marks = ["suggested"] * bool(summary.suggested) + [MODEL_LABELS] * bool(
            summary.model_labelled
        )
        return map(
            documents_in,
            self._tables("id", "labels", *marks, *self._place_columns, *self._text_columns),
        )

    def pieces(self, most_bytes: int = PIECE_BYTES, most_rows: int = PIECE_ROWS) -> Iterator[Texts]:
        """Stream the texts, with their cells, some at a time."""
        return rebatch(map(texts_in, self._tables(*self._text_columns)), most_bytes, most_rows)

    def texts(self) -> Iterator[str]:
        """Stream the texts one by one."""
        return chain.from_iterable(self.pieces())

    def read_texts(self) -> Texts:
        """Return all texts at once, with their cells."""
        return Texts.concat(list(map(texts_in, self._tables(*self._text_columns))))

    def token_ids(self, excerpt: int | None = None) -> list[bytes]:
        """Return each document's int32 ids from the TFRecords: all, the first few or the last.

        excerpt: how many, negative for the last
        """
        size = excerpt * np.dtype(np.int32).itemsize if excerpt else 0
        kept = slice(size, None) if size <= 0 else slice(size)
        by_row = self.shards.token_ids((PARTS[part] for part in np.unique(self.parts)), kept)
        return [by_row[row] for row in self.rows.tolist()]

    def unlabelled_texts(self) -> Texts:
        """Return a sample of the shards' unlabelled texts, but none that is also in any part."""

        def read() -> Texts:
            every = math.ceil(self.shards.manifest.summary.unlabelled / _MOST_UNLABELLED) or 1
            new = exclude((own[::every] for own in self.shards.unlabelled()), self.whole.keys)
            return Texts.concat([own.texts for own in new]).sample(_MOST_UNLABELLED_CHARACTERS)

        return self.memoize("unlabelled", read)

    def model_labelled(self) -> Documents:
        """Return the documents that only a language model has labelled, to be learnt from.

        Those that copy a document which may be held out are left out, or they would flatter it.
        """

        def read() -> Documents:
            batches = (own[own.is_model_labelled] for own in self.shards.unlabelled())
            found = Documents.concat([Documents.of([]), *exclude(batches, self.whole.keys)])
            held_out = self.whole.without_suggested().signatures
            found = found[~find_near_copies(signatures_of(found.texts), held_out)]
            answers = found.model_labels.map(lambda own: own or ())
            return replace(found, labels=self.shards.manifest.relabelling.map(answers))

        return self.memoize("model-labelled", read)

    def ids(self) -> list[str]:
        """Return the ids."""
        return [id_ for table in self._tables("id") for id_ in table["id"].to_pylist()]

    def cached(self, name: Hashable, compute: Callable[[Self], ByRow]) -> ByRow:
        """Return `compute(self)`, for work on each text alone that does not depend on the labels.

        It is done once, for all documents outside the test part, and every fold takes its rows.
        """
        learnable = self.whole.part(*NOT_TEST)
        if not learnable.has(self).all():
            return compute(self)
        by_row = self.memoize(name, lambda: compute(learnable))
        return by_row[np.searchsorted(learnable.rows, self.rows)]

    def memoize(self, name: Hashable, compute: Callable[[], T]) -> T:
        """Return anything that all views may share, such as an encoder, and compute it once."""
        if name not in self._cache:
            self._cache[name] = compute()
        return self._cache[name]

    @property
    def whole(self) -> Self:
        """Every document of the same shards."""
        return replace(self, rows=np.arange(self.shards.manifest.documents))

    @property
    def _rules(self) -> Rules:
        return self.shards.manifest.settings.rules

    @property
    def _place_columns(self) -> list[str]:
        """Those of them that the shards have. Up to fd152fd, they had none."""

        def read() -> list[str]:
            with open_parquet(*self.shards.readable(DOCUMENTS)) as parquet:
                return [name for name in PLACE if name in parquet.schema_arrow.names]

        return self.memoize(PLACE, read)

    @property
    def _text_columns(self) -> list[str]:
        return ["text", CELLS] if self.shards.feature_columns else ["text"]

    @property
    def parts(self) -> np.ndarray:
        """Each document's index into PARTS, int8[documents]."""

        def read() -> np.ndarray:
            return (
                arrow.compute.index_in(self._read("split"), arrow.array(PARTS))
                .to_numpy()
                .astype(np.int8)
            )

        return self.memoize("split", read)[self.rows]

    def _column(self, name: str) -> np.ndarray:
        return self.memoize(name, lambda: self._read(name).to_numpy())[self.rows]

    def _read(self, name: str) -> arrow.ChunkedArray:
        """Read a column of all of the shards' documents."""
        with open_parquet(*self.shards.readable(DOCUMENTS)) as parquet:
            return parquet.read([name], use_threads=False)[name]

    def _read_truth(self) -> sparse.csr_array:
        lists = self._read("labels")
        numbers = arrow.compute.index_in(
            arrow.compute.list_flatten(lists), arrow.array(self.labels, arrow.string())
        )
        columns, rows = (
            numbers.fill_null(-1).to_numpy(),
            arrow.compute.list_parent_indices(lists).to_numpy(),
        )
        places = rows[columns >= 0], columns[columns >= 0]
        shape = len(lists), len(self.labels)
        return sparse.csr_array((np.ones(len(places[0]), np.int32), places), shape)

    def _tables(self, *columns: str) -> Iterator[arrow.Table]:
        """Read some columns of these documents, one of Parquet's row groups at a time."""
        with open_parquet(*self.shards.readable(DOCUMENTS)) as parquet:
            groups = list(map(parquet.metadata.row_group, range(parquet.num_row_groups)))
            starts = np.cumsum([0, *(group.num_rows for group in groups)])
            row_bytes = sum(group.total_byte_size for group in groups) / starts[-1]
            held = self._held_rows(row_bytes)
            bounds, held_bounds = (np.searchsorted(rows, starts) for rows in (self.rows, held.rows))
            for number in np.flatnonzero(np.diff(bounds)).tolist():
                own, kept = (
                    rows[edges[number] : edges[number + 1]] - starts[number]
                    for rows, edges in ((self.rows, bounds), (held.rows, held_bounds))
                )
                for name in (name for name in columns if (name, number) not in held.columns):
                    column = parquet.read_row_group(number, [name], use_threads=False)[name]
                    held.columns[name, number] = _take(column, kept)
                get = held.columns.get if held.is_lasting else held.columns.pop
                table = arrow.table({name: get((name, number)) for name in columns})
                yield _take(table, np.searchsorted(kept, own))

    def _held_rows(self, row_bytes: float) -> _Held:
        """Return where these rows stay in memory once they are read, as far as there is room.

        That is all of a modest corpus. Of a large one it is the small views, such as the validation
        part and samples, since each pass over those would read the whole file.
        """
        views: list[_Held] = self.memoize(_Held, list)
        if found := next((own for own in views if np.isin(self.rows, own.rows).all()), None):
            return found
        room = _MOST_HELD_BYTES / row_bytes - sum(len(own.rows) for own in views)
        rows = self.whole.rows if self.shards.manifest.documents <= room else self.rows
        held = _Held(rows, {}, is_lasting=len(rows) <= room)
        if held.is_lasting:
            views.append(held)
        return held


class _Held(NamedTuple):
    """The columns of some rows that have been read."""

    rows: np.ndarray
    columns: dict[tuple[str, int], Any]  # by name and row group
    is_lasting: bool


def _take(table: Any, places: np.ndarray) -> Any:
    return table if len(places) == len(table) else table.take(places)
