"""Documents that wait on disk, so that a stream of any size can be gone through again."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from textclf.corpus.documents import Documents
from textclf.text.columns import Coded, Rows, Strings
from textclf.text.texts import Texts

_WORD = 8  # bytes, at a multiple of which each array starts


def write_flat(path: Path, arrays: Sequence[np.ndarray], notes: Any = None) -> None:
    """Write arrays of one dimension as they are in memory, after a line of JSON."""
    header = orjson.dumps([notes, [(own.dtype.str, len(own)) for own in arrays]])
    with path.open("wb") as file:
        file.write(header + b" " * (-(len(header) + 1) % _WORD) + b"\n")
        for own in map(np.ascontiguousarray, arrays):
            file.write(own.data.cast("B"))
            file.write(bytes(-own.nbytes % _WORD))


def read_flat(path: Path) -> tuple[list[np.ndarray], Any]:
    """Return the arrays and the notes that `write_flat` wrote."""
    content, arrays = path.read_bytes(), []
    start = content.index(b"\n") + 1
    notes, shapes = orjson.loads(content[:start])
    for kind, size in shapes:
        arrays.append(own := np.frombuffer(content, kind, size, start))
        start += own.nbytes + -own.nbytes % _WORD
    return arrays, notes


class Chunk(NamedTuple):
    """Some of the documents of one file, which any process can read."""

    path: Path
    is_taken: np.ndarray  # bool[documents in the file]
    has_own_rows: bool  # They are pickled, so the folder must be a private one.

    @classmethod
    def write(cls, documents: Documents, path: Path) -> Chunk:
        """Store some documents."""
        texts, has_own_rows = documents.texts, any(documents.own_rows)
        coded: list[Coded[Any]] = [documents.labels, documents.model_labels, documents.split_values]
        coded.append(documents.files)
        coded += texts.cells.values()
        own_rows = np.frombuffer(pickle.dumps(documents.own_rows) * has_own_rows, np.uint8)
        arrays = [documents.ids.data, documents.ids.offsets, texts.data, texts.offsets, own_rows]
        arrays += [documents.is_labelled, documents.is_blank, documents.is_suggested]
        arrays.append(documents.rows)
        notes = [own.values for own in coded], list(texts.cells)
        write_flat(path, [*arrays, *(own.codes for own in coded)], notes)
        return cls(path, np.ones(len(documents), bool), has_own_rows)

    def read(self) -> Documents:
        """Read the documents that are taken."""
        arrays, ((label_lists, answers, *values), names) = read_flat(self.path)
        ids, texts, own_rows = Strings(*arrays[:2]), Strings(*arrays[2:4]), arrays[4]
        tuples = [
            [own if own is None else tuple(own) for own in lists]
            for lists in (label_lists, answers)
        ]
        coded: Iterable[Coded[Any]] = map(Coded, [*tuples, *values], arrays[9:])
        labels, model_labels, split_values, files, *cells = coded
        columns = ids, Texts(texts, dict(zip(names, cells, strict=True))), labels, split_values
        rows = pickle.loads(own_rows.data) if self.has_own_rows else np.empty(len(ids), object)
        documents = Documents(
            *columns, arrays[5], arrays[6], arrays[7], rows, model_labels, files, arrays[8]
        )
        return documents if self.is_taken.all() else documents[self.is_taken]

    @property
    def size(self) -> int:
        """How many documents are taken."""
        return int(self.is_taken.sum())


@dataclass(frozen=True)
class Spool:
    """A column of documents in chunks. Taking some rows keeps their order, and copies nothing."""

    chunks: list[Chunk]

    @classmethod
    def write(cls, batches: Iterable[Documents], folder: Path) -> Spool:
        """Read a stream to its end, into an empty folder."""
        return cls([Chunk.write(own, folder / str(n)) for n, own in enumerate(batches) if own])

    @classmethod
    def concat(cls, several: Sequence[Spool]) -> Spool:
        """Put one spool's documents after another's."""
        return cls(list(chain.from_iterable(own.chunks for own in several)))

    def __len__(self) -> int:
        return sum(chunk.size for chunk in self.chunks)

    def __getitem__(self, rows: Rows) -> Spool:
        is_wanted, chunks = np.zeros(len(self), bool), []
        is_wanted[rows] = True
        for chunk, span in self.spans():
            is_taken = chunk.is_taken.copy()
            is_taken[chunk.is_taken] = is_wanted[span]
            chunks.append(chunk._replace(is_taken=is_taken))
        return Spool([chunk for chunk in chunks if chunk.size])

    def spans(self) -> Iterator[tuple[Chunk, slice]]:
        """Yield each chunk with its rows."""
        first = 0
        for chunk in self.chunks:
            yield chunk, slice(first, first + chunk.size)
            first += chunk.size

    def ids(self) -> list[str]:
        """Return the ids."""
        return [id_ for batch in self.batches() for id_ in batch.ids]

    def batches(self) -> Iterator[Documents]:
        """Stream the documents."""
        return map(Chunk.read, self.chunks)
