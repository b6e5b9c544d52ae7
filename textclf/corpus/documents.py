"""`Documents`: the batch of columns that every reader yields, and every later stage takes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from textclf.text.columns import Coded, Columns, Strings
from textclf.text.identity import KeySet
from textclf.text.texts import Cells, Texts

Labels = tuple[str, ...]  # of one document
BATCH_ROWS, BATCH_BYTES = 8192, 4_000_000  # of text. A batch ends once it has reached either.


class Document(NamedTuple):
    """One row of `Documents`, for what is read or shown row by row."""

    id: str
    text: str
    labels: Labels = ()
    cells: Cells = {}  # noqa: RUF012  (in the feature columns)
    split_value: str = ""  # in split.column or audit.by
    is_labelled: bool = True  # False where nobody has decided on its labels yet
    is_blank: bool = False  # Nothing was entered for its labels.
    is_suggested: bool = False  # A model chose it for being hard, so it is never held out.
    own_row: dict[str, Any] | None = None  # as the file holds it, if that was asked for
    # A language model's answer. Unless a person has given labels too, the document is unlabelled.
    model_labels: Labels | None = None
    file: str = ""  # that it was read from, by the name that generated ids have
    row: int = 0  # in that file, counted as for those ids

    @property
    def place(self) -> str:
        """Its file and row, if they are known."""
        return f"{self.file}:{self.row}" if self.file else ""


@dataclass(frozen=True, eq=False)
class Documents(Columns):
    """A column for each field of a `Document`. The texts carry the cells."""

    ids: Strings
    texts: Texts
    labels: Coded[Labels]
    split_values: Coded[str]
    is_labelled: np.ndarray
    is_blank: np.ndarray
    is_suggested: np.ndarray
    own_rows: np.ndarray  # of objects
    model_labels: Coded[Labels | None]
    files: Coded[str]
    rows: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[Document]) -> Documents:
        """Turn rows into columns."""
        by_field = list(zip(*rows, strict=True)) or [()] * len(Document._fields)
        ids, texts, labels, cells, split_values, *marks, own_rows, answers, files, numbers = (
            by_field
        )
        columns = Strings.of(ids), Texts.of(texts, cells), Coded.of(labels), Coded.of(split_values)
        is_labelled, is_blank, is_suggested = np.array(marks, bool)
        others = (
            np.array(own_rows, object),
            Coded.of(answers),
            Coded.of(files),
            np.array(numbers, int),
        )
        return cls(*columns, is_labelled, is_blank, is_suggested, *others)

    @classmethod
    def of_texts(cls, ids: Iterable[str], texts: Texts, **columns: Any) -> Documents:
        """Take some columns. The others get the defaults of a `Document`."""
        count = len(texts)
        usual: dict[str, Any] = {
            "labels": Coded.repeat((), count),
            "split_values": Coded.repeat("", count),
            "is_labelled": np.ones(count, bool),
            "is_blank": np.zeros(count, bool),
            "is_suggested": np.zeros(count, bool),
            "own_rows": np.empty(count, object),
            "model_labels": Coded.repeat(None, count),
            "files": Coded.repeat("", count),
            "rows": np.zeros(count, int),
        }
        return cls(Strings.of(ids), texts, **usual | columns)

    @property
    def sizes(self) -> np.ndarray:
        """Each text's number of bytes."""
        return self.texts.sizes

    @property
    def is_model_labelled(self) -> np.ndarray:
        """bool[documents]: those that a language model has labelled, and no person."""
        return self.model_labels.where(lambda own: own is not None) & ~self.is_labelled

    def __iter__(self) -> Iterator[Document]:
        marks = (own.tolist() for own in (self.is_labelled, self.is_blank, self.is_suggested))
        first = self.ids, self.texts, self.labels, self.texts.cells_by_row(), self.split_values
        last = self.own_rows, self.model_labels, self.files, self.rows.tolist()
        return map(Document, *first, *marks, *last)


def gather(items: Iterable[Document | Documents]) -> Iterator[Documents]:
    """Gather single rows into batches, and pass whole batches on, all in order."""
    rows: list[Document] = []
    size = 0
    for item in items:
        if isinstance(item, Document):
            rows.append(item)
            size += len(item.text)
        if rows and (isinstance(item, Documents) or len(rows) == BATCH_ROWS or size > BATCH_BYTES):
            yield Documents.of(rows)
            rows, size = [], 0
        if isinstance(item, Documents):
            yield item
    if rows:
        yield Documents.of(rows)


def exclude(batches: Iterable[Documents], keys: np.ndarray) -> Iterator[Documents]:
    """Leave out the documents that are in the `KeySet` of some keys."""
    known = KeySet(keys)
    return (batch[~known.has(batch.texts)] for batch in batches)
