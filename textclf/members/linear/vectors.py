"""Documents as TF-IDF vectors, in bounded memory: which documents, and which n-grams."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.corpus.feature_columns import MOST_DOCUMENTS, FeatureColumns
from textclf.datasets.dataset import Dataset
from textclf.datasets.split import rarity
from textclf.members.base import Lessons
from textclf.members.linear.features import Features
from textclf.members.linear.native import tally
from textclf.native.arrays import Matrix
from textclf.system import log
from textclf.system.machine import release_memory
from textclf.system.pool import in_parallel
from textclf.text.bags import idf
from textclf.text.ngrams import WIDTH, count_ngrams

# Bounds. An entry is the count of one n-gram in one document.
_MOST_ENTRIES = 60_000_000
_MOST_CHARACTER_WORK = 5e9  # entries times labels, past which character runs are left out
_MOST_FEATURES = 1_000_000
_MOST_CACHED_TOKENS = 1_000_000  # of a corpus whose counts are kept for further folds

# Choosing the documents.
_PROBE_DOCUMENTS, _PROBE_CHARACTERS = 200, 20_000  # from which the entries are estimated
_RARE_DOCUMENTS = 200  # A label with fewer has its documents favoured in a sample.
_SAMPLE_STREAM = 3  # tells this use of the seed from the others


class Vectors(NamedTuple):
    """What a linear model learns from."""

    features: Features
    matrix: Matrix  # the documents, and after them one row for each label's name
    truth: sparse.csr_array  # [documents, labels], 0 or 1, or for a teacher's doubts between


class Material(NamedTuple):
    """What is known beside the labelled documents."""

    descriptions: Mapping[str, str]
    lessons: Lessons | None


def training_vectors(
    train: Dataset, characters: bool, seed: int, threads: int, material: Material
) -> Vectors:
    """Count and weigh the n-grams of as many documents as fit. Runs of characters must fit too."""
    lessons = material.lessons or Lessons([], np.empty(0, bool), train.truth[:0])
    is_chosen, characters_fit = _plan(
        train, seed, sum(len(text) for own in lessons.used_texts() for text in own)
    )
    train, characters = train[is_chosen], characters and characters_fit
    truth = sparse.vstack([train.truth, lessons.targets], "csr") if lessons.pieces else train.truth
    blocks = chain(
        _counts(train, characters, threads),
        (count_ngrams(piece, characters)[is_used] for piece, is_used in lessons.by_piece()),
        [_count_names(train.labels, material.descriptions, train.truth, characters)],
    )
    features, matrix = _weighed(blocks, truth.shape, 1 + bool(lessons.pieces), threads)
    if train.shards.feature_columns:
        sample = train.sample(MOST_DOCUMENTS)
        texts = sample.read_texts()
        table = FeatureColumns.learn(texts).stress_telling_values(texts, sample.truth)
        pieces = chain(train.pieces(), lessons.used_texts())
        cells = sparse.vstack([*map(table.encode, pieces)], "csr")
        cells.resize(sum(truth.shape), cells.shape[1])
        matrix = Matrix.of(sparse.hstack([matrix.as_scipy(features.width), cells], "csr"))
        features = replace(features, table=table)
    release_memory()
    return Vectors(features, matrix, truth)


def unlabelled_vectors(
    texts: Sequence[str], described: Sequence[str], characters: bool
) -> tuple[Features, Matrix]:
    """Return the features and the matrix of `Vectors`, for texts that have no labels yet."""
    blocks = (count_ngrams(own, characters) for own in (texts, described))
    return _weighed(blocks, (len(texts), len(described)), 1, 1)


def _weighed(
    blocks: Iterable[sparse.csr_array], shape: tuple[int, int], least: int, threads: int
) -> tuple[Features, Matrix]:
    """Choose n-grams that `least` rows have, and weigh them. `shape` is that of the truth."""
    matrix = Matrix.empty(sum(shape), _MOST_ENTRIES + _MOST_ENTRIES // 4)
    frequency, cuts = np.zeros(WIDTH, np.int32), [0]
    for block in blocks:
        tally(Matrix.of(block), np.arange(block.shape[0]), frequency)
        matrix = matrix.with_rows(cuts[-1], block)
        cuts.append(cuts[-1] + block.shape[0])
    features = _commonest(frequency, shape[0], least)

    # Weighing only drops entries, so each block goes back where the earlier ones have made room.
    counts = matrix._replace(starts=matrix.starts.copy())
    weighed = in_parallel(
        lambda rows: features.weigh(counts.rows(*rows, WIDTH)), pairwise(cuts), threads
    )
    for first, block in zip(cuts, weighed, strict=False):
        matrix.with_rows(first, block)
    return features, matrix.trim()


def vectors_of(dataset: Dataset, features: Features, threads: int) -> Iterator[sparse.csr_array]:
    """Stream any documents as blocks of float32[documents, features]."""
    if features.table:
        return in_parallel(features.of, dataset.pieces(), threads)
    return map(features.weigh, _counts(dataset, features.has_characters, threads))


def _counts(dataset: Dataset, characters: bool, threads: int) -> Iterator[sparse.csr_array]:
    """Stream blocks of counts. Those of a small corpus are made once, for all of its folds."""

    def counted(some: Dataset) -> Iterator[sparse.csr_array]:
        count = partial(count_ngrams, characters=characters)
        with log.progress("Counting n-grams", len(some)) as advance:
            for block in in_parallel(count, some.pieces(), threads):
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


def _plan(train: Dataset, seed: int, further: int) -> tuple[np.ndarray, bool]:
    """Return which documents fit the bound, and whether character runs do too.

    further: the characters of texts that will be learnt beside them
    """
    sizes, truth = train.characters + 1, train.truth
    probe = train.sample(_PROBE_DOCUMENTS).read_texts().shorten(_PROBE_CHARACTERS)
    probe_size = sum(len(text) + 1 for text in probe)
    word_entries = count_ngrams(probe, False).nnz / probe_size  # for each character
    all_entries = count_ngrams(probe, True).nnz / probe_size
    if all_entries * (sizes.sum() + further) < min(
        _MOST_ENTRIES / 2, _MOST_CHARACTER_WORK / truth.shape[1]
    ):
        return np.ones(len(sizes), bool), True
    draws = np.random.default_rng([seed, _SAMPLE_STREAM]).random(len(sizes))
    order = np.argsort(draws / np.maximum(_RARE_DOCUMENTS * rarity(truth), 1))
    is_chosen = np.zeros(len(sizes), bool)
    is_chosen[order[np.cumsum(sizes[order]) * word_entries <= _MOST_ENTRIES]] = True
    if not is_chosen.all():
        log.info(f"To bound memory, the baseline takes {is_chosen.sum():,} of the documents.")
    return is_chosen, False


def _count_names(
    labels: list[str], descriptions: Mapping[str, str], truth: sparse.csr_array, characters: bool
) -> sparse.csr_array:
    """Count each label's name as one more example of it, which matters where it has few others.

    A name without letters gets an empty row, and so does a label that training lacks, unless it
    has a description, which counts with its name.
    """
    counts = count_ngrams([f"{n} {descriptions.get(n, '')}" for n in labels], characters)
    has_letters = np.array([any(map(str.isalpha, name)) for name in labels])
    is_example = has_letters & (truth.sum(axis=0) > 0) | [n in descriptions for n in labels]
    counts.data[~np.repeat(is_example, np.diff(counts.indptr))] = 0
    counts.eliminate_zeros()
    return counts


def _commonest(frequency: np.ndarray, documents: int, least: int = 1) -> Features:
    """Keep the n-grams that the most documents have, in that order, which suits the cache."""
    columns = np.flatnonzero(frequency).astype(np.int32)
    counts = frequency[columns]
    least = min(least, counts.max())
    if len(counts) >= _MOST_FEATURES:
        least = min(np.partition(counts, -_MOST_FEATURES)[-_MOST_FEATURES] + 1, counts.max())
    columns, counts = columns[counts >= least], counts[counts >= least]
    order = np.argsort(~counts.clip(max=2**16 - 1).astype(np.uint16), kind="stable")  # a radix sort
    return Features(columns[order], idf(counts[order].clip(max=documents), documents))
