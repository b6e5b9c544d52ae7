"""Documents as TF-IDF vectors, in bounded memory: which documents, and which n-grams."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.corpus.document import chunked_texts
from textclf.datasets.dataset import Dataset
from textclf.datasets.split import rarity
from textclf.members.linear.features import Features
from textclf.members.linear.native import tally
from textclf.native.arrays import Matrix
from textclf.system import log
from textclf.system.machine import release_memory
from textclf.system.threads import in_parallel
from textclf.text.ngrams import WIDTH, count_ngrams
from textclf.text.words import Texts

# Bounds. An entry is the count of one n-gram in one document.
_MOST_ENTRIES = 60_000_000
_MOST_CHARACTER_WORK = 5e9  # entries times labels, past which character runs are left out
_MOST_FEATURES = 1_000_000
_CHUNK_CHARACTERS = 1_000_000
_MOST_CACHED_TOKENS = 1_000_000  # of a corpus whose counts are kept for further folds

# Choosing the documents.
_PROBE_DOCUMENTS, _PROBE_CHARACTERS = 200, 20_000  # from which the entries are estimated
_RARE_DOCUMENTS = 200  # A label with fewer has its documents favoured in a sample.
_SAMPLE_STREAM = 3  # tells this use of the seed from the others


class Vectors(NamedTuple):
    """What a linear model learns from."""

    features: Features
    matrix: Matrix  # the documents, and after them one row for each label's name
    truth: sparse.csr_array  # 0/1 [documents, labels]


def training_vectors(train: Dataset, characters: bool, seed: int, threads: int) -> Vectors:
    """Count and weigh the n-grams of as many documents as fit. Runs of characters must fit too."""
    is_chosen, characters_fit = _plan(train, seed)
    train, characters = train[is_chosen], characters and characters_fit
    matrix = Matrix.empty(len(train) + len(train.labels), _MOST_ENTRIES + _MOST_ENTRIES // 4)
    frequency, cuts = np.zeros(WIDTH, np.int32), [0]
    for block in _with_names(train, characters, threads):
        tally(Matrix.of(block), np.arange(block.shape[0]), frequency)
        matrix = matrix.with_rows(cuts[-1], block)
        cuts.append(cuts[-1] + block.shape[0])
    features = _commonest(frequency, len(train))
    # Weighing only drops entries, so each block goes back where the earlier ones have made room.
    counts = matrix._replace(starts=matrix.starts.copy())
    blocks = in_parallel(
        lambda rows: features.weigh(counts.rows(*rows, WIDTH)), pairwise(cuts), threads
    )
    for first, block in zip(cuts, blocks, strict=False):
        matrix.with_rows(first, block)
    release_memory()
    return Vectors(features, matrix.trimmed(), train.truth)


def vectors_of(dataset: Dataset, features: Features, threads: int) -> Iterator[sparse.csr_array]:
    """Stream any documents as blocks of float32[documents, features]."""
    return map(features.weigh, _counts(dataset, features.has_characters, threads))


def _with_names(train: Dataset, characters: bool, threads: int) -> Iterator[sparse.csr_array]:
    yield from _counts(train, characters, threads)
    yield _count_names(train.labels, train.truth, characters)


def _counts(dataset: Dataset, characters: bool, threads: int) -> Iterator[sparse.csr_array]:
    """Stream blocks of counts. Those of a small corpus are made once, for all of its folds."""

    def counted(some: Dataset) -> Iterator[sparse.csr_array]:
        chunks = map(Texts, chunked_texts(some.texts(), _CHUNK_CHARACTERS))
        with log.progress("Counting n-grams", len(some)) as advance:
            for block in in_parallel(partial(count_ngrams, characters=characters), chunks, threads):
                advance(block.shape[0])
                yield block

    if sum(part.tokens for part in dataset.shards.manifest.splits.values()) > _MOST_CACHED_TOKENS:
        return counted(dataset)
    return iter(
        [
            dataset.cached(
                ("n-grams", characters), lambda some: sparse.vstack([*counted(some)], "csr")
            )
        ]
    )


def _plan(train: Dataset, seed: int) -> tuple[np.ndarray, bool]:
    """Return which documents fit the bound, and whether character runs do too."""
    sizes, truth = train.characters + 1, train.truth
    probe = Texts(text[:_PROBE_CHARACTERS] for text in train.sample(_PROBE_DOCUMENTS).texts())
    probe_size = sum(len(text) + 1 for text in probe)
    word_entries = count_ngrams(probe, False).nnz / probe_size  # for each character
    all_entries = count_ngrams(probe, True).nnz / probe_size
    if all_entries * sizes.sum() < min(_MOST_ENTRIES / 2, _MOST_CHARACTER_WORK / truth.shape[1]):
        return np.ones(len(sizes), bool), True
    draws = np.random.default_rng([seed, _SAMPLE_STREAM]).random(len(sizes))
    order = np.argsort(draws / np.maximum(_RARE_DOCUMENTS * rarity(truth), 1))
    is_chosen = np.zeros(len(sizes), bool)
    is_chosen[order[np.cumsum(sizes[order]) * word_entries <= _MOST_ENTRIES]] = True
    if not is_chosen.all():
        log.info(f"To bound memory, the baseline takes {is_chosen.sum():,} of the documents.")
    return is_chosen, False


def _count_names(labels: list[str], truth: sparse.csr_array, characters: bool) -> sparse.csr_array:
    """Count each label's name as one more example of it, which matters where it has few others.

    A name without letters gets an empty row, and so does a label that training lacks.
    """
    counts = count_ngrams(labels, characters)
    has_letters = np.array([any(map(str.isalpha, name)) for name in labels])
    is_example = has_letters & (truth.sum(axis=0) > 0)
    counts.data[~np.repeat(is_example, np.diff(counts.indptr))] = 0
    counts.eliminate_zeros()
    return counts


def _commonest(frequency: np.ndarray, documents: int) -> Features:
    """Keep the n-grams that the most documents have, in that order, which suits the cache."""
    columns = np.flatnonzero(frequency).astype(np.int32)
    counts, least = frequency[columns], 1
    if len(counts) >= _MOST_FEATURES:
        least = min(np.partition(counts, -_MOST_FEATURES)[-_MOST_FEATURES] + 1, counts.max())
    columns, counts = columns[counts >= least], counts[counts >= least]
    order = np.argsort(~counts.clip(max=2**16 - 1).astype(np.uint16), kind="stable")  # a radix sort
    idf = 1 + np.log((1 + documents) / (1 + counts[order].clip(max=documents)))
    return Features(columns[order], idf.astype(np.float32))
