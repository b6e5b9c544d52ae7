"""Fit the linear member in bounded memory: choose documents and features, then fit each label."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import joblib
import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.metrics import average_precision_score

from textclf.corpus.document import Document, chunked
from textclf.members.linear.features import Features
from textclf.members.linear.member import LinearMember
from textclf.members.linear.svm import Corpus, fit_pruned
from textclf.shards.folder import Shards
from textclf.shards.split import rarity
from textclf.system import console
from textclf.system.machine import release_memory, usable_memory
from textclf.text.ngrams import WIDTH, count_ngrams

# Bounds. An entry is the count of one n-gram in one document.
_MOST_ENTRIES = 60_000_000
_MOST_CHARACTER_WORK = 5e9  # entries times labels, past which character runs are left out
_MOST_FEATURES = 1_000_000
_MOST_WEIGHTS = 16_000_000
_CHUNK_CHARACTERS = 1_000_000

# Choosing the documents.
_PROBE_DOCUMENTS, _PROBE_CHARACTERS = 200, 20_000  # from which the entries are estimated
_RARE_DOCUMENTS = 200  # A label with fewer has its documents favoured in a sample.

# Workers.
_MOST_WORKERS = 4
_OWN_BYTES, _WORKER_BYTES = 1_200_000_000, 850_000_000  # at the bounds above
_WORK_WORTH_PROCESSES = 5e7  # entries times labels
_MOST_TASKS = 100
_WORKER_IDLE_SECONDS = 5

# Choosing the SVM's cost.
_COSTS = (0.2, 0.5, 1.2)
_USUAL_COST = 0.5
_LABELS_TRIED = 16
_MOST_ENTRIES_TRIED = 12_000_000
_SHARE_FITTED = 0.75
_FEWEST_HELD_OUT_LABELS = 50

_SAMPLE_STREAM, _COST_STREAM = 3, 4  # tell these uses of the seed from the others


def train_baseline(shards: Shards, seed: int, cores: int) -> LinearMember:
    """Fit the linear member on the training part."""
    truth = shards.truth("train").matrix
    is_chosen, characters = _plan(shards, truth, seed)
    pairs = zip(is_chosen, shards.documents("train"), strict=True)
    documents = int(is_chosen.sum())
    counts = _count((document for keep, document in pairs if keep), documents, characters)
    counts.append(_count_names(shards.labels, truth, characters))
    features = _choose_features(counts, documents)
    for number, chunk in enumerate(counts):  # in place, to hold one copy
        counts[number] = features.weigh(chunk)
    names = counts.pop()
    with tempfile.TemporaryDirectory(prefix="textclf-") as folder:
        # Mapped from a file, the one copy serves this process and every worker.
        joblib.dump(sparse.vstack(counts, format="csr"), Path(folder, "matrix"))
        del counts
        release_memory()
        matrix = joblib.load(Path(folder, "matrix"), mmap_mode="r")
        weights, bias = _fit_labels(matrix, names, truth[is_chosen].tocsc(), seed, cores)
    return LinearMember(features, weights, bias)


def _plan(shards: Shards, truth: sparse.csr_array, seed: int) -> tuple[np.ndarray, bool]:
    """Return which documents fit the bound, and whether character runs do too."""
    sizes, probe, stride = [], [], max(truth.shape[0] // _PROBE_DOCUMENTS, 1)
    for number, document in enumerate(shards.documents("train")):
        sizes.append(len(document.text) + 1)
        if number % stride == 0:
            probe.append(document.text[:_PROBE_CHARACTERS])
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
        console.say(f"To bound memory, the baseline takes {is_chosen.sum():,} of the documents.")
    return is_chosen, False


def _count(documents: Iterable[Document], total: int, characters: bool) -> list[sparse.csr_array]:
    counts = []
    with console.progress("Counting n-grams", total) as advance:
        for chunk in chunked(documents, characters=_CHUNK_CHARACTERS):
            counts.append(count_ngrams([document.text for document in chunk], characters))
            advance(len(chunk))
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
    frequency = _document_frequency(*counts)
    least = max(np.partition(frequency, -_MOST_FEATURES)[-_MOST_FEATURES] + 1, 1)
    columns = np.flatnonzero(frequency >= min(least, frequency.max())).astype(np.int32)
    idf = 1 + np.log((1 + documents) / (1 + frequency[columns].clip(max=documents)))
    return Features(columns, idf.astype(np.float32))


def _fit_labels(
    matrix: sparse.csr_array,
    names: sparse.csr_array,
    truth: sparse.csc_array,
    seed: int,
    cores: int,
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return float32[features, labels] weights and float32[labels] biases."""
    labels = truth.shape[1]
    corpus = Corpus(matrix, _document_frequency(matrix), seed)
    workers = 1
    if matrix.nnz * labels > _WORK_WORTH_PROCESSES:
        workers = min(cores, max((usable_memory() - _OWN_BYTES) // _WORKER_BYTES, 1), _MOST_WORKERS)
    # Processes, since liblinear has one random generator for all threads. They share `corpus`.
    with Parallel(workers, return_as="generator", idle_worker_timeout=_WORKER_IDLE_SECONDS) as pool:
        cost, most = _choose_cost(pool, corpus, names, truth), _MOST_WEIGHTS // labels
        tasks = (
            delayed(fit_pruned)(corpus, names[group], truth[:, group], cost, most)
            for group in np.array_split(np.arange(labels), min(labels, _MOST_TASKS))
        )
        fits = []
        with console.progress("Fitting the baseline", labels, "labels") as advance:
            for group in pool(tasks):
                fits += group
                advance(len(group))
    columns, values, biases = zip(*fits, strict=True)
    ends = np.cumsum([0, *map(len, values)], dtype=np.int32)
    entries = (np.concatenate(values), np.concatenate(columns), ends)
    weights = sparse.csc_array(entries, (matrix.shape[1], labels)).tocsr()
    return weights, np.array(biases, np.float32)


def _choose_cost(
    pool: Parallel, corpus: Corpus, names: sparse.csr_array, truth: sparse.csc_array
) -> float:
    """Try each cost on some labels, holding out a quarter of the training documents."""
    rng = np.random.default_rng([corpus.seed, _COST_STREAM])
    share = min(_MOST_ENTRIES_TRIED / max(corpus.matrix.nnz, 1), 1)
    draws = rng.random(truth.shape[0]) / share
    is_fitted, is_held_out = draws < _SHARE_FITTED, (draws >= _SHARE_FITTED) & (draws < 1)
    support = np.cumsum(truth.sum(axis=0))  # frequent labels are likelier to be tried
    marks = np.linspace(0, support[-1], _LABELS_TRIED + 2)[1:-1]
    tried = np.unique(np.searchsorted(support, marks))
    expected = truth[is_held_out][:, tried].toarray()
    if expected.sum() < _FEWEST_HELD_OUT_LABELS:
        return _USUAL_COST
    fitted, held_out = corpus.matrix[is_fitted], corpus.matrix[is_held_out]
    trial = Corpus(fitted, _document_frequency(fitted), corpus.seed)
    answers = truth[is_fitted][:, tried]
    merits = []
    for fits in pool(delayed(fit_pruned)(trial, names[tried], answers, c, WIDTH) for c in _COSTS):
        margins = [held_out[:, columns] @ values + bias for columns, values, bias in fits]
        merits.append(average_precision_score(expected.ravel(), np.stack(margins, 1).ravel()))
    return _COSTS[int(np.argmax(merits))]


def _document_frequency(*matrices: sparse.csr_array) -> np.ndarray:
    """Count, for each column, the rows that have it."""
    frequency = np.zeros(matrices[0].shape[1], np.int32)
    for matrix in matrices:
        np.add.at(frequency, matrix.indices, np.int32(1))
    return frequency
