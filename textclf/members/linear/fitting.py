"""Train the linear baseline: one support vector machine for each label, in bounded memory."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.metrics import average_precision_score

from textclf.config import Config
from textclf.corpus.document import chunked
from textclf.errors import Damaged
from textclf.members.checkpoints import BASELINE_FIGURES, FORMAT_VERSION
from textclf.members.linear.member import Features, Linear
from textclf.members.linear.svm import Corpus, fit_pruned
from textclf.model.model import LINEAR
from textclf.shards.folder import Shards
from textclf.shards.split import rarity
from textclf.system import console
from textclf.system.machine import release_memory, usable_cores, usable_memory
from textclf.system.storage import read_json, write_json
from textclf.text.ngrams import WIDTH, count_ngrams

_MOST_ENTRIES = 60_000_000  # counts of an n-gram in a document
_MOST_CHARACTER_WORK = 5e9  # entries times labels, past which character runs are left out
_MOST_FEATURES = 1_000_000
_MOST_WEIGHTS = 16_000_000
_MOST_WORKERS = 4
_OWN_BYTES, _WORKER_BYTES = 1_200_000_000, 850_000_000  # at the bounds above
_CHUNK_CHARACTERS = 1_000_000
_COSTS = (0.2, 0.5, 1.2)
_LABELS_TRIED = 16
_MOST_TRIED = 12_000_000  # entries


def keep_baseline(shards: Shards, config: Config, folder: Path) -> None:
    """Leave the baseline in `folder`, unless it is there from before a stop."""
    with suppress(Damaged):
        Linear.load(folder / LINEAR)
        read_json(folder / BASELINE_FIGURES, FORMAT_VERSION)
        return
    console.say("Training the linear baseline.")
    start = time.perf_counter()
    train_baseline(shards, config.seed, config.threads or usable_cores()).save(folder / LINEAR)
    release_memory()
    seconds = time.perf_counter() - start
    write_json(folder / BASELINE_FIGURES, FORMAT_VERSION, {"train_seconds": seconds})
    console.say(f"Trained the linear baseline in {seconds:,.1f} s.")


def train_baseline(shards: Shards, seed: int, cores: int) -> Linear:
    truth = shards.truth("train")[1]
    chosen, characters = _plan(shards, truth, seed)
    documents = (d for keep, d in zip(chosen, shards.documents("train"), strict=True) if keep)
    counts, frequency = [], np.zeros(WIDTH, np.int32)
    with console.progress("Counting n-grams", int(chosen.sum())) as advance:
        for chunk in chunked(documents, characters=_CHUNK_CHARACTERS):
            counts.append(count_ngrams([document.text for document in chunk], characters))
            np.add.at(frequency, counts[-1].indices, np.int32(1))
            advance(len(chunk))
    # A label's name is one more example of it, which matters most where it has few others.
    counts.append(count_ngrams(shards.labels, characters))
    is_word = [any(map(str.isalpha, name)) for name in shards.labels]
    counts[-1].data *= np.repeat(is_word & (truth.sum(axis=0) > 0), np.diff(counts[-1].indptr))
    counts[-1].eliminate_zeros()
    np.add.at(frequency, counts[-1].indices, np.int32(1))
    least = max(np.partition(frequency, -_MOST_FEATURES)[-_MOST_FEATURES] + 1, 1)
    columns = np.flatnonzero(frequency >= min(least, frequency.max())).astype(np.int32)
    idf = 1 + np.log((1 + chosen.sum()) / (1 + frequency[columns].clip(max=chosen.sum())))
    features = Features(columns, idf.astype(np.float32))
    for number, part in enumerate(counts):
        counts[number] = features.weigh(part)
    names = counts.pop()
    with tempfile.TemporaryDirectory(prefix="textclf-") as folder:
        # Mapped from a file, the one copy serves this process and every worker.
        joblib.dump(sparse.vstack(counts, format="csr"), Path(folder, "matrix"))
        del counts
        release_memory()
        matrix = joblib.load(Path(folder, "matrix"), mmap_mode="r")
        return Linear(features, *_fit_labels(matrix, names, truth[chosen].tocsc(), seed, cores))


def _plan(shards: Shards, truth: sparse.csr_array, seed: int) -> tuple[np.ndarray, bool]:
    """Return which documents fit the bound, and whether character runs do too."""
    sizes, probe, every = [], [], max(truth.shape[0] // 200, 1)
    for number, document in enumerate(shards.documents("train")):
        sizes.append(len(document.text) + 1)
        if number % every == 0:
            probe.append(document.text[:20_000])
    words, both = (
        count_ngrams(probe, characters).nnz / sum(len(text) + 1 for text in probe)
        for characters in (False, True)
    )
    if both * sum(sizes) < min(_MOST_ENTRIES / 2, _MOST_CHARACTER_WORK / truth.shape[1]):
        return np.ones(len(sizes), bool), True
    keys = np.random.default_rng([seed, 3]).random(len(sizes)) / np.maximum(200 * rarity(truth), 1)
    order, chosen = np.argsort(keys), np.zeros(len(sizes), bool)
    chosen[order[np.cumsum(np.array(sizes)[order]) * words <= _MOST_ENTRIES]] = True
    if not chosen.all():
        console.say(f"To bound memory, the baseline takes {chosen.sum():,} of the documents.")
    return chosen, False


def _fit_labels(
    matrix: sparse.csr_array,
    names: sparse.csr_array,
    truth: sparse.csc_array,
    seed: int,
    cores: int,
) -> tuple[sparse.csr_array, np.ndarray]:
    labels = truth.shape[1]
    corpus = Corpus(matrix, _frequency(matrix), seed)
    room = max((usable_memory() - _OWN_BYTES) // _WORKER_BYTES, 1)
    workers = min(cores, room, _MOST_WORKERS) if matrix.nnz * labels > 5e7 else 1
    # Processes, since liblinear has one random generator for all threads. They share `corpus`.
    with Parallel(workers, return_as="generator", idle_worker_timeout=5) as pool:
        cost = _choose_cost(pool, corpus, names, truth)
        jobs = (
            delayed(fit_pruned)(
                corpus, names[group], truth[:, group], cost, _MOST_WEIGHTS // labels
            )
            for group in np.array_split(np.arange(labels), min(labels, 100))
        )
        found = []
        with console.progress("Fitting the baseline", labels, "labels") as advance:
            for group in pool(jobs):
                found += group
                advance(len(group))
    columns, values, biases = zip(*found, strict=True)
    ends = np.cumsum([0, *map(len, values)], dtype=np.int32)
    weights = (np.concatenate(values), np.concatenate(columns), ends)
    return sparse.csc_array(weights, (matrix.shape[1], labels)).tocsr(), np.array(
        biases, np.float32
    )


def _choose_cost(
    pool: Parallel, corpus: Corpus, names: sparse.csr_array, truth: sparse.csc_array
) -> float:
    """Try each cost on some labels, holding out a quarter of the training documents."""
    rng = np.random.default_rng([corpus.seed, 4])
    share = min(_MOST_TRIED / max(corpus.matrix.nnz, 1), 1)
    draws = rng.random(truth.shape[0]) / share
    fitted, held = draws < 0.75, (draws >= 0.75) & (draws < 1)
    support = np.cumsum(truth.sum(axis=0))  # frequent labels are likelier to be tried
    tried = np.unique(
        np.searchsorted(support, np.linspace(0, support[-1], _LABELS_TRIED + 2)[1:-1])
    )
    expected = truth[held][:, tried].toarray()
    if expected.sum() < 50:
        return _COSTS[1]
    part, unseen = corpus.matrix[fitted], corpus.matrix[held]
    trial, answers = Corpus(part, _frequency(part), corpus.seed), truth[fitted][:, tried]
    merits = []
    for found in pool(delayed(fit_pruned)(trial, names[tried], answers, c, WIDTH) for c in _COSTS):
        margins = np.stack([unseen[:, columns] @ values + b for columns, values, b in found], 1)
        merits.append(average_precision_score(expected.ravel(), margins.ravel()))
    return _COSTS[int(np.argmax(merits))]


def _frequency(matrix: sparse.csr_array) -> np.ndarray:
    counts = np.zeros(matrix.shape[1], np.int32)
    np.add.at(counts, matrix.indices, np.int32(1))
    return counts
