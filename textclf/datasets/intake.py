"""The one pass over a corpus. Its texts and tokens go to disk, and a few numbers a row stay."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.corpus.documents import BATCH_BYTES, BATCH_ROWS, Documents, Labels
from textclf.corpus.relabelling import Relabelling
from textclf.corpus.spool import Chunk, Spool, read_flat, write_flat
from textclf.datasets.settings import Rules
from textclf.datasets.split import PARTS
from textclf.scoring.scores import label_matrix
from textclf.system import log
from textclf.system.pool import Pool
from textclf.text.columns import Coded, Columns, Strings
from textclf.text.near_copies import signatures_of
from textclf.text.texts import rebatch
from textclf.text.tokenizer import Tokenizer, Tokens

_TOKENS = ".tokens"  # the ending of the file beside a chunk's


@dataclass(frozen=True, eq=False)
class Corpus(Columns):
    """The labelled documents, with what the split needs to know of each in memory."""

    sources: np.ndarray  # int8, rising, into PARTS: the corpus itself, or a ready-made part
    spool: Spool
    labels: Coded[Labels]
    split_values: Coded[str]
    is_blank: np.ndarray
    is_suggested: np.ndarray
    full_lengths: np.ndarray  # int32, in tokens, before cutting
    keys: np.ndarray  # uint64, equal where documents are the same
    signatures: np.ndarray  # uint32[documents, hashes], alike for near copies

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The rows of each source that has any, by the name of its part."""
        ends = np.searchsorted(self.sources, range(len(PARTS) + 1)).tolist()
        return {n: slice(a, b) for n, a, b in zip(PARTS, ends, ends[1:], strict=False) if a < b}

    def label_matrix(self, relabelling: Relabelling) -> tuple[list[str], sparse.csr_array]:
        """Return what the labels become: their sorted names, and 0/1 [documents, labels]."""
        labels = relabelling.map(self.labels)
        names = sorted(set().union(*labels.values))
        return names, label_matrix(labels.values, names)[0].sorted_indices()[labels.codes]


class StoredBatch(NamedTuple):
    """What one batch has left on disk."""

    labelled: Corpus
    unlabelled: Spool


@dataclass(frozen=True)
class Storer:
    """Stores and tokenizes batches of one source, which any process can do."""

    source: str
    tokenizer: Tokenizer
    rules: Rules

    def __call__(self, batch: Documents, path: Path) -> StoredBatch:
        """Write files whose names start with that of `path`."""
        unlabelled, spool = [], []
        if not batch.is_labelled.all():
            unlabelled = [Chunk.write(batch[~batch.is_labelled], path.with_suffix(".unlabelled"))]
            batch = batch[batch.is_labelled]
        tokens = self.tokenizer.split(batch.texts)
        if batch:
            spool = [Chunk.write(batch, path)]
            indices = tokens.indices.astype(np.min_scalar_type(len(tokens.distinct)))
            arrays = tokens.distinct.data, tokens.distinct.offsets, tokens.hashes, indices
            write_flat(path.with_suffix(_TOKENS), [*arrays, tokens.lengths, tokens.full_lengths])
        labelled = Corpus(
            np.full(len(batch), PARTS.index(self.source), np.int8),
            Spool(spool),
            batch.labels,
            batch.split_values,
            batch.is_blank,
            batch.is_suggested,
            tokens.full_lengths,
            self.rules.keys_of(batch.texts),
            signatures_of(batch.texts),
        )
        return StoredBatch(labelled, Spool(unlabelled))

    def calls(self, batches: Iterable[Documents], stem: Path) -> Iterator[tuple[Documents, Path]]:
        """Yield its arguments for a stream. The files' names start with that of `stem`."""
        paths = (stem.with_name(f"{stem.name}-{number}") for number in count())
        return zip(rebatch(batches, BATCH_BYTES, BATCH_ROWS), paths, strict=False)


def read_tokens(chunk: Chunk) -> Tokens:
    """Read the tokens of a chunk's documents."""
    (*spelt, hashes, indices, lengths, full_lengths), _ = read_flat(chunk.path.with_suffix(_TOKENS))
    if not (rows := chunk.is_taken).all():
        indices = indices[np.repeat(rows, lengths)]
    return Tokens(Strings(*spelt), hashes, indices, lengths[rows], full_lengths[rows])


class Intake:
    """Takes the sources of a corpus into a scratch folder, in the order of PARTS."""

    def __init__(self, folder: Path, tokenizer: Tokenizer, rules: Rules, pool: Pool) -> None:
        self.folder, self.tokenizer, self.pool, self._rules = folder, tokenizer, pool, rules
        self._stored: list[StoredBatch] = []
        self._stems = (folder / str(number) for number in count())

    def storer(self, source: str) -> Storer:
        """Return what stores the batches of a source."""
        return Storer(source, self.tokenizer, self._rules)

    def new_stem(self) -> Path:
        """Return how the names of some further files can start."""
        return next(self._stems)

    def add(self, batches: Iterable[Documents], source: str) -> None:
        """Have the pool store a stream of documents."""
        store = self.storer(source)
        self.add_stored(self.pool.map(store, store.calls(batches, self.new_stem())))

    def add_stored(self, stored: Iterable[StoredBatch]) -> None:
        """Take in what a `storer` has stored."""
        with log.progress("Reading") as advance:
            for own in stored:
                self._stored.append(own)
                advance(len(own.labelled) + len(own.unlabelled))

    def finish(self) -> StoredBatch:
        """Return all that was taken in."""
        stored = self._stored or [self.storer(PARTS[0])(Documents.of([]), self.new_stem())]
        labelled, unlabelled = zip(*stored, strict=True)
        self._stored = []
        return StoredBatch(Corpus.concat(labelled), Spool.concat(unlabelled))
