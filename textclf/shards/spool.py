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
_MOST_PENDING_CHUNKS_PER_WORKER = 8
_HASH_BYTES = 16


class ChunkSummary(NamedTuple):
    """What stays in memory of a chunk's texts."""

    full_lengths: np.ndarray  # int32[documents], in tokens, before cutting
    text_hashes: bytes  # _HASH_BYTES for each document, end to end


class Chunk(NamedTuple):
    """Some consecutive documents on disk. Any process can work on them."""

    stem: Path  # the path of its files, without their suffixes
    rows: slice  # of the whole corpus

    def documents(self) -> pa.Table:
        """Read the documents, as the columns `id`, `text` and `labels`."""
        return self._read("documents")

    def store(self, documents: list[Document]) -> None:
        """Write the documents to disk."""
        columns = {
            "id": pa.array([document.id for document in documents], pa.string()),
            "text": pa.array([document.text for document in documents], pa.string()),
            "labels": pa.array([document.labels for document in documents], pa.list_(pa.string())),
        }
        self._write("documents", columns)

    def tokenize(self, tokenizer: Tokenizer) -> ChunkSummary:
        """Tokenize the stored documents, and write their tokens to disk."""
        texts = self.documents()["text"].to_pylist()
        tokens = tokenizer.split(texts)
        self._write("distinct", {"token": tokens.distinct})
        self._write("indices", {"index": tokens.indices})
        self._write("lengths", {"cut": tokens.lengths, "full": tokens.full_lengths})
        hashes = (hashlib.sha256(text.encode()).digest()[:_HASH_BYTES] for text in texts)
        return ChunkSummary(tokens.full_lengths, b"".join(hashes))

    def tokens(self) -> Tokens:
        """Read the tokens that `tokenize` wrote."""
        lengths = self._read("lengths")
        return Tokens(
            distinct=self._read("distinct")["token"].combine_chunks(),
            indices=self._read("indices")["index"].to_numpy(),
            lengths=lengths["cut"].to_numpy(),
            full_lengths=lengths["full"].to_numpy(),
        )

    def _write(self, suffix: str, columns: dict[str, object]) -> None:
        feather.write_feather(pa.table(columns), f"{self.stem}.{suffix}", "uncompressed")

    def _read(self, suffix: str) -> pa.Table:
        return feather.read_table(f"{self.stem}.{suffix}", memory_map=False, use_threads=False)


class Spool:
    """A corpus in chunks in a scratch folder, with what splitting needs to know in memory."""

    def __init__(self, folder: Path, tokenizer: Tokenizer, pool: Pool) -> None:
        self.folder = folder
        self.tokenizer = tokenizer
        self.pool = pool
        self.chunks: list[Chunk] = []
        self.unlabelled: list[Chunk] = []  # whose rows count among themselves
        self._full_lengths: list[np.ndarray] = []
        self._text_hashes = bytearray()
        # Labels and keys are numbered in the order in which they first appear.
        self._label_numbers: dict[str, int] = {}
        self._labels = array("i")  # every document's label numbers, end to end
        self._label_ends = array("q", [0])  # where in those each document's labels end
        self._key_numbers: dict[str, int] = {}
        self._keys = array("i")  # each document's key number

    def __len__(self) -> int:
        return len(self._label_ends) - 1

    def add(self, documents: Iterable[Document]) -> slice:
        """Take in documents, tokenizing on other cores. Return the labelled ones' rows."""
        first_row = len(self)
        pending: deque[Future[ChunkSummary]] = deque()
        with console.progress("Reading") as advance:
            for mixed in chunked(documents):
                advance(len(mixed))
                batch = self._set_unlabelled_aside(mixed)
                if not batch:
                    continue
                chunk = self._store_chunk(batch)
                if len(self.chunks) == _CHUNKS_WORTH_PROCESSES:
                    self.pool.start_processes()
                pending.append(self.pool.submit(chunk.tokenize, self.tokenizer))
                self._record_labels_and_keys(batch)
                if len(pending) > _MOST_PENDING_CHUNKS_PER_WORKER * self.pool.size:
                    self._record_summary(pending.popleft().result())
            while pending:
                self._record_summary(pending.popleft().result())
        return slice(first_row, len(self))

    @property
    def unlabelled_count(self) -> int:
        """How many documents have been set aside."""
        return self.unlabelled[-1].rows.stop if self.unlabelled else 0

    def _set_unlabelled_aside(self, documents: list[Document]) -> list[Document]:
        """Store the unlabelled documents, and return the others."""
        if aside := [document for document in documents if not document.is_labelled]:
            first = self.unlabelled_count
            chunk = Chunk(self.folder / f"unlabelled-{first}", slice(first, first + len(aside)))
            chunk.store(aside)
            self.unlabelled.append(chunk)
        return [document for document in documents if document.is_labelled]

    def _store_chunk(self, documents: list[Document]) -> Chunk:
        first_row = len(self)
        chunk = Chunk(self.folder / str(first_row), slice(first_row, first_row + len(documents)))
        chunk.store(documents)
        self.chunks.append(chunk)
        return chunk

    def _record_labels_and_keys(self, documents: list[Document]) -> None:
        label_numbers, key_numbers = self._label_numbers, self._key_numbers
        for document in documents:
            for name in document.labels:
                self._labels.append(label_numbers.setdefault(name, len(label_numbers)))
            self._label_ends.append(len(self._labels))
            self._keys.append(key_numbers.setdefault(document.key, len(key_numbers)))

    def _record_summary(self, summary: ChunkSummary) -> None:
        self._full_lengths.append(summary.full_lengths)
        self._text_hashes += summary.text_hashes

    def full_lengths(self) -> np.ndarray:
        """Return int32[documents], each text's number of tokens before cutting."""
        return np.concatenate(self._full_lengths)

    def text_numbers(self) -> np.ndarray:
        """Number the distinct texts. Returns int[documents], equal where texts are identical."""
        hashes = np.frombuffer(self._text_hashes, f"V{_HASH_BYTES}")
        _, numbers = np.unique(hashes, return_inverse=True)
        return numbers

    def keys(self) -> tuple[list[str], np.ndarray]:
        """Return the distinct values of split.column, and int[documents] into those."""
        return list(self._key_numbers), np.array(self._keys)

    def labels(self) -> tuple[list[str], sparse.csr_array]:
        """Return the sorted label names, and 0/1 [documents, labels]."""
        names = sorted(self._label_numbers)
        numbers_by_column = [self._label_numbers[name] for name in names]
        columns_by_number = np.argsort(numbers_by_column).astype(np.int32)
        columns = columns_by_number[np.array(self._labels, np.int32)]
        entries = (np.ones(len(columns), np.int32), columns, np.array(self._label_ends))
        return names, sparse.csr_array(entries, shape=(len(self), len(names)))
