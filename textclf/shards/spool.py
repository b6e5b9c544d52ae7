"""One pass over the corpus. Texts and tokens go to disk; a few numbers a document stay."""

import hashlib
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import feather
from scipy import sparse

from textclf import console
from textclf.corpus.document import Document, chunked
from textclf.machine import usable_cores
from textclf.text.tokenizer import Tokenizer, Tokens

_MOST_THREADS = 8


class Spool:
    """A corpus in numbered chunks in a scratch folder."""

    def __init__(self, folder: Path, tokenizer: Tokenizer) -> None:
        self.folder = folder
        self._tokenizer = tokenizer
        self._spans: list[slice] = []
        self._full_lengths: list[np.ndarray] = []
        self._hashes = bytearray()
        self._label_numbers: dict[str, int] = {}
        self._labels = array("i")
        self._label_ends = array("q", [0])
        self._key_numbers: dict[str, int] = {}
        self._keys = array("i")

    def __len__(self) -> int:
        return len(self._label_ends) - 1

    def add(self, documents: Iterable[Document]) -> slice:
        """Take in documents, tokenizing on other threads meanwhile. Return their rows."""
        first = len(self)
        threads = min(usable_cores(), _MOST_THREADS)
        pending: deque[Future[np.ndarray]] = deque()
        with ThreadPoolExecutor(threads) as pool, console.progress("Reading") as advance:
            for chunk in chunked(documents):
                pending.append(pool.submit(self._store, len(self._spans), chunk))
                self._note(chunk)
                advance(len(chunk))
                if len(pending) > threads:
                    self._full_lengths.append(pending.popleft().result())
            self._full_lengths += [future.result() for future in pending]
        return slice(first, len(self))

    def _note(self, chunk: list[Document]) -> None:
        self._spans.append(slice(len(self), len(self) + len(chunk)))
        numbers = self._label_numbers
        for document in chunk:
            self._hashes += hashlib.sha256(document.text.encode()).digest()[:16]
            self._labels.extend(numbers.setdefault(name, len(numbers)) for name in document.labels)
            self._label_ends.append(len(self._labels))
            self._keys.append(self._key_numbers.setdefault(document.key, len(self._key_numbers)))

    def _store(self, number: int, chunk: list[Document]) -> np.ndarray:
        texts = [document.text for document in chunk]
        tokens = self._tokenizer.split(texts)
        documents = {
            "id": pa.array([document.id for document in chunk], pa.string()),
            "text": pa.array(texts, pa.string()),
            "labels": pa.array([document.labels for document in chunk], pa.list_(pa.string())),
        }
        for kind, columns in (
            ("documents", documents),
            ("distinct", {"token": tokens.distinct}),
            ("indices", {"index": tokens.indices}),
        ):
            feather.write_feather(pa.table(columns), self._path(number, kind), "uncompressed")
        return tokens.full_lengths

    def _path(self, number: int, kind: str) -> Path:
        return self.folder / f"{number}.{kind}"

    def _read(self, number: int, kind: str) -> pa.Table:
        return feather.read_table(self._path(number, kind), memory_map=False)

    def documents(self) -> Iterator[tuple[slice, pa.Table]]:
        for number, span in enumerate(self._spans):
            yield span, self._read(number, "documents")

    def tokens(self) -> Iterator[tuple[slice, Tokens]]:
        for number, (span, full) in enumerate(zip(self._spans, self._full_lengths, strict=True)):
            distinct = self._read(number, "distinct")["token"].combine_chunks()
            indices = self._read(number, "indices")["index"].to_numpy()
            lengths = np.minimum(full, self._tokenizer.max_tokens)
            yield span, Tokens(distinct, indices, lengths, full)

    def full_lengths(self) -> np.ndarray:
        return np.concatenate(self._full_lengths)

    def text_numbers(self) -> np.ndarray:
        """Return int[documents], equal where texts are identical."""
        return np.unique(np.frombuffer(self._hashes, "V16"), return_inverse=True)[1]

    def keys(self) -> tuple[list[str], np.ndarray]:
        """Return the distinct values of split.column, and int[documents] into those."""
        return list(self._key_numbers), np.array(self._keys)

    def labels(self) -> tuple[list[str], sparse.csr_array]:
        """Return the label names in order, and 0/1 [documents, labels]."""
        names = sorted(self._label_numbers)
        rank = np.argsort([self._label_numbers[name] for name in names]).astype(np.int32)
        columns = rank[np.array(self._labels, np.int32)]
        entries = (np.ones(len(columns), np.int32), columns, np.array(self._label_ends))
        return names, sparse.csr_array(entries, shape=(len(self), len(names)))
