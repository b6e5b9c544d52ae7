"""One pass over the corpus. Texts and tokens go to disk; a few numbers a document stay."""

import hashlib
from array import array
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import feather
from scipy import sparse

from textclf.corpus.document import Document, chunked
from textclf.system import console
from textclf.system.pool import Pool
from textclf.text.tokenizer import Tokenizer, Tokens

_CHUNKS_WORTH_PROCESSES = 3


class Chunk(NamedTuple):
    """Some consecutive documents on disk. Any process can work on them."""

    stem: Path
    rows: slice

    def documents(self) -> pa.Table:
        return self._read("documents")

    def store(self, documents: list[Document]) -> None:
        ids, texts, labels, _ = zip(*documents, strict=True)
        columns = {"id": pa.array(ids, pa.string()), "text": pa.array(texts, pa.string())}
        self._write("documents", columns | {"labels": pa.array(labels, pa.list_(pa.string()))})

    def tokenize(self, tokenizer: Tokenizer) -> tuple[np.ndarray, bytes]:
        """Store the tokens. Return the lengths before cutting, and 16 bytes of hash for each."""
        texts = self.documents()["text"].to_pylist()
        tokens = tokenizer.split(texts)
        self._write("distinct", {"token": tokens.distinct})
        self._write("indices", {"index": tokens.indices})
        self._write("lengths", {"cut": tokens.lengths, "full": tokens.full_lengths})
        return tokens.full_lengths, b"".join(
            hashlib.sha256(t.encode()).digest()[:16] for t in texts
        )

    def tokens(self) -> Tokens:
        columns = (*self._read("indices").columns, *self._read("lengths").columns)
        distinct = self._read("distinct")["token"].combine_chunks()
        return Tokens(distinct, *(column.to_numpy() for column in columns))

    def _write(self, kind: str, columns: dict[str, object]) -> None:
        feather.write_feather(pa.table(columns), f"{self.stem}.{kind}", "uncompressed")

    def _read(self, kind: str) -> pa.Table:
        return feather.read_table(f"{self.stem}.{kind}", memory_map=False, use_threads=False)


class Spool:
    """A corpus in chunks in a scratch folder."""

    def __init__(self, folder: Path, tokenizer: Tokenizer, pool: Pool) -> None:
        self.folder = folder
        self.tokenizer = tokenizer
        self.pool = pool
        self.chunks: list[Chunk] = []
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
        """Take in documents, tokenizing on other cores meanwhile. Return their rows."""
        first = len(self)
        pending: deque[Future[tuple[np.ndarray, bytes]]] = deque()

        def collect(leave: int) -> None:
            while len(pending) > leave:
                lengths, hashes = pending.popleft().result()
                self._full_lengths.append(lengths)
                self._hashes += hashes

        with console.progress("Reading") as advance:
            for own in chunked(documents):
                chunk = Chunk(self.folder / str(len(self)), slice(len(self), len(self) + len(own)))
                chunk.store(own)
                self.chunks.append(chunk)
                if len(self.chunks) == _CHUNKS_WORTH_PROCESSES:
                    self.pool.grow()
                pending.append(self.pool.submit(chunk.tokenize, self.tokenizer))
                self._note(own)
                advance(len(own))
                collect(leave=8 * self.pool.size)
            collect(leave=0)
        return slice(first, len(self))

    def _note(self, documents: list[Document]) -> None:
        numbers = self._label_numbers
        for document in documents:
            self._labels.extend(
                [numbers.setdefault(name, len(numbers)) for name in document.labels]
            )
            self._label_ends.append(len(self._labels))
            self._keys.append(self._key_numbers.setdefault(document.key, len(self._key_numbers)))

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
