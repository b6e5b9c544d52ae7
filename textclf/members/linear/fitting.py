"""Fit the linear member: choose its cost, and then fit blocks of similar labels."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from textclf.members.base import Guess
from textclf.members.linear.clustering import similar_order
from textclf.members.linear.member import LinearMember
from textclf.members.linear.native import add_columns
from textclf.members.linear.rounding import Weights
from textclf.members.linear.svm import Examples, Fit, fit_block
from textclf.members.linear.vectors import Vectors, unlabelled_vectors
from textclf.native.arrays import Matrix
from textclf.native.target import LANES
from textclf.scoring.guesses import GuessedRule, count_near_best, soft_labels, standardise
from textclf.system import log
from textclf.system.pool import in_parallel
from textclf.text.texts import Texts

_FEWEST_WEIGHTS, _MOST_WEIGHTS = 2_000_000, 16_000_000
_WEIGHTS_AN_ENTRY = 3  # between those two, so that a small corpus gives a small model

_LETTERS_WEIGHT = 0.7  # in a guess, beside an encoder's opinion
_SHARPNESS = 1.5  # by which a guess's margin is multiplied, to give a label from 0 to 1

# Choosing the SVM's cost.
_COSTS = (0.2, 0.5, 1.2)
_USUAL_COST = 0.5
_COST_FALL = 0.5  # The best cost falls with this power of the number of documents.
_LABELS_TRIED = 16
_MOST_ENTRIES_TRIED = 5_000_000
_SHARE_FITTED = 0.75
_FEWEST_HELD_OUT_LABELS = 50
_COST_STREAM = 4  # tells this use of the seed from the others


def fit(vectors: Vectors, cost: float, seed: int, threads: int) -> LinearMember:
    """Fit every label on every document."""
    features, matrix, truth = vectors
    examples = Examples.of(matrix, np.arange(truth.shape[0]), truth, features.width, seed)
    # A pass visits the documents that matter to any label of its block, so those should be alike.
    order = similar_order(matrix, examples.truth, features.width, [LANES], threads)
    most = np.clip(_WEIGHTS_AN_ENTRY * len(matrix.values), _FEWEST_WEIGHTS, _MOST_WEIGHTS) // len(
        order
    )
    with log.progress("Fitting the baseline", len(order), "labels") as advance:
        weights, bias = _fit_labels(examples, order, cost, int(most), threads, advance)
    return LinearMember(features, Weights.of(weights), bias)


def guess(
    described: Sequence[str],
    texts: Texts,
    so_far: np.ndarray,
    characters: bool,
    seed: int,
    threads: int,
) -> Guess:
    """Fit every label on the texts that are most like its description, as `Trainer.guess` asks."""
    features, matrix = unlabelled_vectors(texts, described, characters)
    rows = matrix.as_scipy(features.width)
    names = rows[len(texts) :]
    # What all descriptions share, such as "is the text about", tells none of them apart.
    names.data *= np.log((1 + len(described)) / np.bincount(names.indices)[names.indices])
    likeness = so_far + _LETTERS_WEIGHT * standardise((rows[: len(texts)] @ names.T).toarray())
    likeness /= likeness.std() or 1
    near_best = count_near_best(likeness)
    margins = GuessedRule.of(likeness, near_best).margins(likeness)
    truth = sparse.csr_array(soft_labels(_SHARPNESS * margins))
    return Guess(fit(Vectors(features, matrix, truth), _USUAL_COST, seed, threads), near_best)


def _fit_labels(
    examples: Examples,
    labels: np.ndarray,
    cost: float,
    most: int,
    threads: int,
    advance: log.Advance,
) -> Fit:
    """Fit blocks of labels in the order given. The result has them in rising order."""
    blocks, fits = np.split(labels, range(LANES, len(labels), LANES)), []
    for one in in_parallel(lambda block: fit_block(examples, block, cost, most), blocks, threads):
        fits.append(one)
        advance(len(one.bias))
    places, bias = np.argsort(np.argsort(labels)), np.concatenate([one.bias for one in fits])
    ends = np.zeros(len(examples.frequency) + 1, np.int64)
    for one in fits:
        ends += one.weights.indptr
    whole = Matrix.empty(0, ends[-1])._replace(starts=ends)
    free = ends[:-1].copy()
    for first in range(0, len(labels), LANES):
        add_columns(Matrix.of(fits.pop(0).weights), places[first:], free, whole)
    return Fit(whole.as_scipy(len(labels)), bias[np.argsort(labels)])


def choose_cost(vectors: Vectors, seed: int, threads: int) -> float:
    """Try each cost on some labels, holding out a quarter of the training documents."""
    (_, matrix, truth), features = vectors, vectors.features.width
    share = min(_MOST_ENTRIES_TRIED / max(len(matrix.values), 1), 1)
    draws = np.random.default_rng([seed, _COST_STREAM]).random(truth.shape[0]) / share
    held_out = np.flatnonzero((draws >= _SHARE_FITTED) & (draws < 1))
    support = np.cumsum(truth.sum(axis=0))  # frequent labels are likelier to be tried
    marks = np.linspace(0, support[-1], _LABELS_TRIED + 2)[1:-1]
    tried = np.unique(np.searchsorted(support, marks))
    expected = truth[held_out][:, tried].toarray()
    if expected.sum() < _FEWEST_HELD_OUT_LABELS:
        return _USUAL_COST
    trial = Examples.of(matrix, np.flatnonzero(draws < _SHARE_FITTED), truth, features, seed)
    unseen = matrix.as_scipy(features)[held_out]

    def merit(cost: float) -> float:
        weights, bias = _fit_labels(trial, tried, cost, features, 1, lambda _: None)
        margins = unseen @ weights.toarray() + bias
        is_hit = expected.ravel()[np.argsort(-margins.ravel(), kind="stable")] > 0
        precision = np.cumsum(is_hit) / np.arange(1, len(is_hit) + 1)
        return float(precision[is_hit].mean())  # the average precision

    best = _COSTS[int(np.argmax(list(in_parallel(merit, _COSTS, threads))))]
    return round(best * share**_COST_FALL, 2)
