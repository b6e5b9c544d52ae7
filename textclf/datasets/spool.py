"""One pass over the corpus. Texts and tokens go to chunks; a few numbers a document stay."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from textclf.corpus.document import Document
from textclf.datasets.chunks import Chunk, Numbered, StoredChunk, by_chunk, store_chunks, texts_in
from textclf.system import log
from textclf.system.pool import Pool
from textclf.text.native import SIGNATURE_SIZE
from textclf.text.tokenizer import Tokenizer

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

    def __init__(
        self, folder: Path, tokenizer: Tokenizer, key_of: Callable[[str], int], pool: Pool
    ) -> None:
        self.folder = folder
        self.tokenizer = tokenizer
        self.pool = pool
        self.chunks: list[Chunk] = []
        self.unlabelled: list[Chunk] = []
        self._full_lengths = array("i")
        self._key_of, self._document_keys = key_of, array("Q")
        self._signatures = array("I")
        self._is_suggested, self._is_blank = array("b"), array("b")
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
        calls = ((chunk, self.tokenizer, self._key_of) for chunk in self._labelled(chunks))
        for summary in self.pool.map(Chunk.tokenize, calls, _PENDING_CHUNKS_A_WORKER):
            self._full_lengths.frombytes(summary.full_lengths.astype(np.int32).tobytes())
            self._document_keys.frombytes(summary.keys.tobytes())
            self._signatures.frombytes(summary.signatures.tobytes())
        return slice(first_row, len(self))

    def _labelled(self, chunks: Iterable[StoredChunk]) -> Iterator[Chunk]:
        """Note each chunk, and pass on those that have labels."""
        with log.progress("Reading") as advance:
            for chunk, labels in chunks:
                advance(chunk.size)
                if not labels:
                    self.unlabelled.append(chunk)
                    continue
                self.chunks.append(chunk)
                self._labels.extend(labels.names)
                self._label_counts.frombytes(labels.counts.tobytes())
                self._keys.extend(labels.keys)
                self._is_suggested.frombytes(labels.is_suggested.tobytes())
                self._is_blank.frombytes(labels.is_blank.tobytes())
                yield chunk

    def full_lengths(self) -> np.ndarray:
        """Return int32[documents], each text's number of tokens before cutting."""
        return np.array(self._full_lengths)

    def document_keys(self) -> np.ndarray:
        """Return uint64[documents], equal where documents are the same."""
        return np.array(self._document_keys)

    def signatures(self) -> np.ndarray:
        """Return uint32[documents, hashes], alike for near copies."""
        return np.array(self._signatures).reshape(-1, SIGNATURE_SIZE)

    def is_blank(self) -> np.ndarray:
        """Return bool[documents]: those for whose labels nothing was entered."""
        return np.array(self._is_blank, bool)

    def texts(self, is_wanted: np.ndarray) -> Iterator[str]:
        """Yield the texts of the documents for which bool[documents] is True."""
        for chunk, own in by_chunk(self.chunks, is_wanted):
            if own.any():
                yield from texts_in(chunk.documents().filter(own))

    def is_suggested(self) -> np.ndarray:
        """Return bool[documents]: those that a model chose for being hard."""
        return np.array(self._is_suggested, bool)

    def remove(self, is_removed: np.ndarray, sets_aside: bool = False) -> None:
        """Take out the documents for which bool[documents] is True, or make them unlabelled."""
        pieces, self.chunks = by_chunk(self.chunks, is_removed), []
        for chunk, own in pieces:
            if sets_aside and own.any():
                self.unlabelled.append(chunk.some(own, "aside"))
            if not own.all():
                self.chunks.append(chunk.some(~own, "kept") if own.any() else chunk)
        _keep(self._labels.numbers, np.repeat(~is_removed, self._label_counts))
        _keep(self._signatures, np.repeat(~is_removed, SIGNATURE_SIZE))
        numbers = self._full_lengths, self._document_keys, self._label_counts, self._keys.numbers
        for values in (*numbers, self._is_suggested, self._is_blank):
            _keep(values, ~is_removed)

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


def _keep(values: array, is_kept: np.ndarray) -> None:
    values[:] = array(values.typecode, np.array(values)[is_kept].tobytes())
