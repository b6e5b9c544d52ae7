"""Fit the linear member in bounded memory: choose documents and features, then fit each label."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

import numpy as np
from scipy import sparse

from textclf.corpus.document import Document, chunked
from textclf.datasets.dataset import Dataset
from textclf.datasets.split import rarity
from textclf.members.linear import LinearTrainer
from textclf.members.linear.member import LEVELS, Features, LinearMember, nearest_levels
from textclf.members.linear.native.solver import Matrix
from textclf.members.linear.svm import Examples, PrunedSVM, fit_labels
from textclf.system import log
from textclf.system.machine import release_memory, usable_memory
from textclf.text.ngrams import WIDTH, count_ngrams

T = TypeVar("T")
R = TypeVar("R")

# Bounds. An entry is the count of one n-gram in one document.
_MOST_ENTRIES = 60_000_000
_MOST_CHARACTER_WORK = 5e9  # entries times labels, past which character runs are left out
_MOST_FEATURES = 1_000_000
_FEWEST_WEIGHTS, _MOST_WEIGHTS = 2_000_000, 16_000_000
_WEIGHTS_AN_ENTRY = 3  # between those two, so that a small corpus gives a small model
_CHUNK_CHARACTERS = 1_000_000
_MOST_CACHED_TOKENS = 1_000_000  # of a corpus whose counts are kept for further folds

# Choosing the documents.
_PROBE_DOCUMENTS, _PROBE_CHARACTERS = 200, 20_000  # from which the entries are estimated
_RARE_DOCUMENTS = 200  # A label with fewer has its documents favoured in a sample.

# Threads.
_MOST_THREADS = 16
_OWN_BYTES, _THREAD_BYTES = 1_200_000_000, 200_000_000  # at the bounds above

# Choosing the SVM's cost.
_COSTS = (0.2, 0.5, 1.2)
_USUAL_COST = 0.5
_LABELS_TRIED = 16
_MOST_ENTRIES_TRIED = 12_000_000
_SHARE_FITTED = 0.75
_FEWEST_HELD_OUT_LABELS = 50

_SAMPLE_STREAM, _COST_STREAM = 3, 4  # tell these uses of the seed from the others


def fit(trainer: LinearTrainer, train: Dataset) -> tuple[LinearMember, float]:
    """Return the member, and the cost that it was given."""
    is_chosen, characters_fit = _plan(train, trainer.seed)
    train, characters, threads = (
        train[is_chosen],
        characters_fit and trainer.characters,
        _threads(trainer),
    )
    documents, truth = len(train), train.truth
    if sum(split.tokens for split in train.shards.manifest.splits.values()) <= _MOST_CACHED_TOKENS:
        counts = [train.cached(("n-grams", characters), partial(_count_all, characters, threads))]
    else:
        counts = _count(train, characters, threads)
    counts.append(_count_names(train.labels, truth, characters))
    features = _choose_features(counts, documents)
    matrix = _weighed(counts, features, threads)
    release_memory()
    examples = _examples(matrix, np.arange(documents), truth.tocsc(), features, trainer.seed)
    cost = trainer.cost or _choose_cost(examples, features, threads)
    return LinearMember(features, *_fit_all(examples, features, cost, threads), threads), cost


def _threads(trainer: LinearTrainer) -> int:
    with_memory = max((usable_memory() - _OWN_BYTES) // _THREAD_BYTES, 1)
    return min(trainer.cores, with_memory, _MOST_THREADS)


def _plan(train: Dataset, seed: int) -> tuple[np.ndarray, bool]:
    """Return which documents fit the bound, and whether character runs do too."""
    sizes, truth = [len(text) + 1 for text in train.texts()], train.truth
    probe = [text[:_PROBE_CHARACTERS] for text in train.sample(_PROBE_DOCUMENTS).texts()]
    probe_size = sum(len(text) + 1 for text in probe)
    word_entries = count_ngrams(probe, False).nnz / probe_size  # for each character
    all_entries = count_ngrams(probe, True).nnz / probe_size
    if all_entries * sum(sizes) < min(_MOST_ENTRIES / 2, _MOST_CHARACTER_WORK / truth.shape[1]):
        return np.ones(len(sizes), bool), True
    draws = np.random.default_rng([seed, _SAMPLE_STREAM]).random(len(sizes))
    order = np.argsort(draws / np.maximum(_RARE_DOCUMENTS * rarity(truth), 1))
    is_chosen = np.zeros(len(sizes), bool)
    is_chosen[order[np.cumsum(np.array(sizes)[order]) * word_entries <= _MOST_ENTRIES]] = True
    if not is_chosen.all():
        log.info(f"To bound memory, the baseline takes {is_chosen.sum():,} of the documents.")
    return is_chosen, False


def _count_all(characters: bool, threads: int, dataset: Dataset) -> sparse.csr_array:
    return sparse.vstack(_count(dataset, characters, threads), "csr")


def _count(dataset: Dataset, characters: bool, threads: int) -> list[sparse.csr_array]:
    def count(chunk: list[Document]) -> sparse.csr_array:
        return count_ngrams([document.text for document in chunk], characters)

    counts = []
    with log.progress("Counting n-grams", len(dataset)) as advance:
        for counted in _mapped(
            count, chunked(dataset.documents(), characters=_CHUNK_CHARACTERS), threads
        ):
            counts.append(counted)
            advance(counted.shape[0])
    return counts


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


def _choose_features(counts: list[sparse.csr_array], documents: int) -> Features:
    """Keep the n-grams that the most documents have."""
    frequency = np.zeros(WIDTH, np.int32)
    for chunk in counts:
        np.add.at(frequency, chunk.indices, np.int32(1))
    seen, least = frequency[frequency > 0], 1
    if len(seen) >= _MOST_FEATURES:
        least = np.sort(seen)[-_MOST_FEATURES] + 1
    columns = np.flatnonzero(frequency >= min(least, frequency.max())).astype(np.int32)
    idf = 1 + np.log((1 + documents) / (1 + frequency[columns].clip(max=documents)))
    return Features(columns, idf.astype(np.float32))


def _weighed(counts: list[sparse.csr_array], features: Features, threads: int) -> Matrix:
    """Turn chunks of counts into one matrix of TF-IDF, and empty their list to spare memory."""
    room = sum(chunk.nnz for chunk in counts)  # Pages that are not needed are never touched.
    columns, values = np.empty(room, np.int32), np.empty(room, np.float32)
    starts = [np.zeros(1, np.int64)]
    taken = (counts.pop(0) for _ in range(len(counts)))
    for chunk in _mapped(features.weigh, taken, threads):
        first = starts[-1][-1]
        columns[first : first + chunk.nnz] = chunk.indices
        values[first : first + chunk.nnz] = chunk.data
        starts.append(first + chunk.indptr[1:].astype(np.int64))
    entries = starts[-1][-1]
    return Matrix(np.concatenate(starts), columns[:entries], values[:entries])


def _examples(
    matrix: Matrix, documents: np.ndarray, truth: sparse.csc_array, features: Features, seed: int
) -> Examples:
    """Take some documents of the matrix, in rising order, and count how many have each feature."""
    is_taken = np.zeros(len(matrix.starts) - 1, bool)
    is_taken[documents] = True
    frequency = np.zeros(len(features.idf), np.int32)
    np.add.at(frequency, matrix.features[np.repeat(is_taken, np.diff(matrix.starts))], np.int32(1))
    return Examples(matrix, documents, truth, frequency.astype(np.float32), seed)


def _fit_all(
    examples: Examples, features: Features, cost: float, threads: int
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return float32[features, labels] weights and float32[labels] biases."""
    labels = examples.truth.shape[1]
    # Labels that are about equally common need about equally many passes, so they go together.
    order = np.argsort(-examples.truth.sum(axis=0), kind="stable")
    weights = max(_WEIGHTS_AN_ENTRY * len(examples.matrix.values), _FEWEST_WEIGHTS)
    svms = {}
    with log.progress("Fitting the baseline", labels, "labels") as advance:
        fits = fit_labels(examples, order, cost, min(weights, _MOST_WEIGHTS) // labels, threads)
        for label, svm in zip(order, fits, strict=True):
            svms[label] = svm
            advance(1)
    in_order = [svms[label] for label in range(labels)]
    biases = np.array([svm.bias for svm in in_order], np.float32)
    return _as_matrix(in_order, features).tocsr(), biases


def _as_matrix(svms: list[PrunedSVM], features: Features) -> sparse.csc_array:
    """Join the SVMs, with their weights rounded to what is stored."""
    values = np.concatenate([LEVELS[nearest_levels(svm.values)] for svm in svms])
    columns = np.concatenate([svm.columns for svm in svms])
    ends = np.cumsum([0, *(len(svm.values) for svm in svms)], dtype=np.int32)
    return sparse.csc_array((values, columns, ends), (len(features.idf), len(svms)))


def _choose_cost(examples: Examples, features: Features, threads: int) -> float:
    """Try each cost on some labels, holding out a quarter of the training documents."""
    matrix, truth = examples.matrix, examples.truth
    rng = np.random.default_rng([examples.seed, _COST_STREAM])
    share = min(_MOST_ENTRIES_TRIED / max(len(matrix.values), 1), 1)
    draws = rng.random(truth.shape[0]) / share
    held_out = np.flatnonzero((draws >= _SHARE_FITTED) & (draws < 1))
    support = np.cumsum(truth.sum(axis=0))  # frequent labels are likelier to be tried
    marks = np.linspace(0, support[-1], _LABELS_TRIED + 2)[1:-1]
    tried = np.unique(np.searchsorted(support, marks))
    expected = truth[:, tried].toarray()[held_out]
    if expected.sum() < _FEWEST_HELD_OUT_LABELS:
        return _USUAL_COST
    trial = _examples(matrix, np.flatnonzero(draws < _SHARE_FITTED), truth, features, examples.seed)
    entries = matrix.values, matrix.features, matrix.starts.astype(np.int32)
    unseen = sparse.csr_array(entries, (len(matrix.starts) - 1, len(features.idf)))[held_out]

    def merit(cost: float) -> float:
        svms = list(fit_labels(trial, tried, cost, WIDTH, 1))
        margins = np.stack([unseen @ _dense(svm, features) + svm.bias for svm in svms], axis=1)
        is_hit = expected.ravel()[np.argsort(-margins.ravel(), kind="stable")] > 0
        precision = np.cumsum(is_hit) / np.arange(1, len(is_hit) + 1)
        return float(precision[is_hit].mean())  # the average precision

    return _COSTS[int(np.argmax(list(_mapped(merit, _COSTS, threads))))]


def _dense(svm: PrunedSVM, features: Features) -> np.ndarray:
    weights = np.zeros(len(features.idf), np.float32)
    weights[svm.columns] = svm.values
    return weights


def _mapped(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Map on threads, in order, reading no further ahead than keeps them busy."""
    with log.thread_pool(threads) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
