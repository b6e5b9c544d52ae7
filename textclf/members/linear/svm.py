"""One label's support vector machine, fitted on the documents that matter to it."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

_MOST_FITTED = 16_000_000  # entries in one fit, of which liblinear makes copies
_ROUNDS = 3
_NAME_WEIGHT = 3  # documents that a label's name counts for


class Corpus(NamedTuple):
    matrix: sparse.csr_array  # float32[documents, features]
    frequency: np.ndarray  # int[features], the documents that have each
    seed: int


def fit_pruned(
    corpus: Corpus, names: sparse.csr_array, truth: sparse.csc_array, cost: float, most: int
) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """Return each label's `most` largest weights, as columns and values, and its bias."""
    found = []
    for label in range(truth.shape[1]):
        weights, bias = _fit(corpus, names[[label]], truth[:, [label]].toarray().ravel() > 0, cost)
        columns = np.flatnonzero(abs(weights) > 1e-4).astype(np.int32)
        if len(columns) > most:
            columns = np.sort(columns[np.argpartition(-abs(weights[columns]), most)[:most]])
        found.append((columns, weights[columns], bias))
    return found


def _fit(
    corpus: Corpus, name: sparse.csr_array, true: np.ndarray, cost: float
) -> tuple[np.ndarray, float]:
    """Only documents inside the margin shape an SVM, so fit on a guess at those and correct it."""
    matrix, rng = corpus.matrix, np.random.default_rng(corpus.seed)
    if true.all() or not true.any():
        return np.zeros(matrix.shape[1], np.float32), 1.5 if true.any() else -1.5
    room = max(int(_MOST_FITTED * len(true) / max(matrix.nnz, 1)), 2)
    active = true & (rng.random(len(true)) < room / 2 / max(true.sum(), 1))
    scale = _emphasis(corpus.frequency, matrix[active].indices, true.sum() / max(active.sum(), 1))
    active[np.argmax(true)] = True
    others = np.flatnonzero(~true)
    active[rng.permutation(others)[: min(max(2 * true.sum(), 500), room // 2)]] = True
    for _ in range(_ROUNDS):
        rows = sparse.vstack([matrix[active], name], format="csr")
        rows.data = (rows.data * scale[rows.indices]).astype(
            np.float64
        )  # or the SVM would copy all
        svm = LinearSVC(C=cost, dual=True, tol=0.1, max_iter=200, random_state=corpus.seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(
                rows,
                np.r_[true[active], True],
                np.r_[np.ones(active.sum()), _NAME_WEIGHT * bool(name.nnz)],
            )
        del rows
        weights, bias = svm.coef_[0].astype(np.float32) * scale, float(svm.intercept_[0])
        margins = (matrix @ weights + bias) * np.where(true, 1, -1)
        if (margins[~active] < 0.9).sum() <= 0.01 * active.sum():
            break
        margins[active] -= 0.1  # those in use stay unless they are well clear
        nearest = np.argsort(margins)[: min(room, max(4 * int(active.sum()), 4000))]
        active = true & (2 * true.sum() < room)
        active[nearest[margins[nearest] < 1]] = True
        active[[np.argmax(true), others[np.argmin(margins[others])]]] = True  # one of each
    return weights, bias


def _emphasis(frequency: np.ndarray, with_label: np.ndarray, times: float) -> np.ndarray:
    """Scale features by the root of their naive Bayes log ratio, to a typical size of 1.

    with_label: the features of a sample of the label's documents, each standing for `times`
    """
    inside = np.bincount(with_label, minlength=len(frequency)).astype(np.float32) * np.float32(
        times
    )
    inside, outside = inside + 1, np.maximum(frequency.astype(np.float32) - inside, 0) + 1
    evidence = abs(np.log(inside / outside * (outside.sum() / inside.sum()))) + np.float32(1e-6)
    typical = (evidence * frequency.astype(np.float32)).sum() / max(int(frequency.sum()), 1)
    return np.sqrt(evidence / max(typical, 1e-6))
