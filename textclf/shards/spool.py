"""One pass over the corpus. Texts and tokens go to chunks; a few numbers a document stay."""

from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from textclf.corpus.document import Document
from textclf.shards.chunks import HASH_BYTES, Chunk, Numbered, StoredChunk, store_chunks
from textclf.system import console
from textclf.system.pool import Pool
from textclf.text.tokenizer import Tokenizer

_CHUNKS_WORTH_PROCESSES = 3
_PENDING_CHUNKS_A_WORKER = 8


class _Names:
    """The labels or keys of all chunks, numbered in the order in which they first appear."""

    def __init__(self) -> None:
        self.number_by_name: dict[str, int] = {}
        self.numbers = array("i")

    def extend(self, some: Numbered) -> None:
        known = self.number_by_name
        ours = np.array([known.setdefault(name, len(known)) for name in some.distinct], np.int32)
        self.numbers.frombytes(ours[some.numbers].tobytes())


class Spool:
    """A corpus in chunks in a scratch folder, with what splitting needs to know in memory."""

    def __init__(self, folder: Path, tokenizer: Tokenizer, pool: Pool) -> None:
        self.folder = folder
        self.tokenizer = tokenizer
        self.pool = pool
        self.chunks: list[Chunk] = []
        self.unlabelled: list[Chunk] = []
        self._full_lengths = array("i")
        self._text_hashes = bytearray()
        self._labels, self._keys = _Names(), _Names()
        self._label_counts = array("i")

    def __len__(self) -> int:
        return len(self._label_counts)

    @property
    def unlabelled_count(self) -> int:
        """How many documents have been set aside."""
        return sum(chunk.size for chunk in self.unlabelled)

    def new_stem(self) -> Path:
        """Return how the names of the next documents' chunks can start."""
        return self.folder / str(len(self.chunks) + len(self.unlabelled))

    def add(self, documents: Iterable[Document]) -> slice:
        """Take in documents. Return the labelled ones' rows."""
        return self.add_chunks(store_chunks(documents, self.new_stem()))

    def add_chunks(self, chunks: Iterable[StoredChunk]) -> slice:
        """Take in chunks, which the pool tokenizes. Return the labelled documents' rows."""
        first_row = len(self)
        calls = ((chunk, self.tokenizer) for chunk in self._labelled(chunks))
        for summary in self.pool.map(Chunk.tokenize, calls, _PENDING_CHUNKS_A_WORKER):
            self._full_lengths.frombytes(summary.full_lengths.astype(np.int32).tobytes())
            self._text_hashes += summary.hashes
        return slice(first_row, len(self))

    def _labelled(self, chunks: Iterable[StoredChunk]) -> Iterator[Chunk]:
        """Note each chunk, and pass on those that have labels."""
        with console.progress("Reading") as advance:
            for chunk, labels in chunks:
                advance(chunk.size)
                if not labels:
                    self.unlabelled.append(chunk)
                    continue
                self.chunks.append(chunk)
                self._labels.extend(labels.names)
                self._label_counts.frombytes(labels.counts.tobytes())
                self._keys.extend(labels.keys)
                if len(self.chunks) == _CHUNKS_WORTH_PROCESSES:
                    self.pool.start_processes()
                yield chunk

    def full_lengths(self) -> np.ndarray:
        """Return int32[documents], each text's number of tokens before cutting."""
        return np.array(self._full_lengths)

    def text_numbers(self) -> np.ndarray:
        """Number the distinct texts. Returns int[documents], equal where texts are identical."""
        hashes = np.frombuffer(self._text_hashes, f"V{HASH_BYTES}")
        _, numbers = np.unique(hashes, return_inverse=True)
        return numbers

    def keys(self) -> tuple[list[str], np.ndarray]:
        """Return the distinct values of split.column, and int[documents] into those."""
        return list(self._keys.number_by_name), np.array(self._keys.numbers)

    def labels(self) -> tuple[list[str], sparse.csr_array]:
        """Return the sorted label names, and 0/1 [documents, labels]."""
        names = sorted(self._labels.number_by_name)
        numbers_by_column = [self._labels.number_by_name[name] for name in names]
        columns_by_number = np.argsort(numbers_by_column).astype(np.int32)
        columns = columns_by_number[np.array(self._labels.numbers, np.int32)]
        ends = np.concatenate([[0], np.cumsum(self._label_counts, dtype=np.int64)])
        entries = (np.ones(len(columns), np.int32), columns, ends)
        return names, sparse.csr_array(entries, shape=(len(self), len(names)))
