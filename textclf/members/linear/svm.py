"""One label's support vector machine, fitted on the documents that matter to it.

Only documents inside the margin shape an SVM. So each is fitted on an active set, a guess at those
documents, which is then corrected from the margins of all of them.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

_MOST_FITTED = 16_000_000  # entries in one fit, of which liblinear makes copies
_TOLERANCE, _MOST_ITERATIONS = 0.1, 200  # of liblinear's solver
_NAME_WEIGHT = 3  # documents that a label's name counts for
_CONSTANT_BIAS = 1.5  # for a label that every document has, and negated for one that none has
_LEAST_WEIGHT = 1e-4  # Smaller weights are dropped.
_EPSILON = 1e-6

# The active set.
_MOST_ROUNDS = 3
_NEGATIVES_PER_POSITIVE, _FEWEST_NEGATIVES = 2, 500  # in the first round
_GROWTH, _FEWEST_CANDIDATES = 4, 4000  # in later rounds
_VIOLATING_MARGIN = 0.9  # A document with a smaller margin should have been active.
_TOLERATED_VIOLATIONS = 0.01  # as a share of the active documents
_ACTIVE_HEAD_START = 0.1  # of margin, so that active documents stay unless they are well clear


class Corpus(NamedTuple):
    """The training documents, which all labels' fits share."""

    matrix: sparse.csr_array  # float32[documents, features]
    frequency: np.ndarray  # int[features], the documents that have each
    seed: int


class PrunedSVM(NamedTuple):
    """One label's largest weights, and its bias."""

    columns: np.ndarray  # int32[weights], their features, in rising order
    values: np.ndarray  # float32[weights]
    bias: float


def fit_pruned(
    corpus: Corpus, names: sparse.csr_array, truth: sparse.csc_array, cost: float, most: int
) -> list[PrunedSVM]:
    """Fit an SVM for each label, and keep its `most` largest weights.

    names: float32[labels, features], each label's name as a document
    truth: 0/1 [documents, labels]
    cost: the SVM's C
    """
    svms = []
    for label in range(truth.shape[1]):
        is_positive = truth[:, [label]].toarray().ravel() > 0
        weights, bias = _fit(corpus, names[[label]], is_positive, cost)
        columns = np.flatnonzero(abs(weights) > _LEAST_WEIGHT).astype(np.int32)
        if len(columns) > most:
            largest = np.argpartition(-abs(weights[columns]), most)[:most]
            columns = np.sort(columns[largest])
        svms.append(PrunedSVM(columns, weights[columns], bias))
    return svms


def _fit(
    corpus: Corpus, name: sparse.csr_array, is_positive: np.ndarray, cost: float
) -> tuple[np.ndarray, float]:
    """Fit one label's SVM, and return its float32[features] weights and its bias.

    name: float32[1, features], the label's name as a document
    is_positive: bool[documents]
    """
    matrix = corpus.matrix
    documents, features = matrix.shape
    if is_positive.all():
        return np.zeros(features, np.float32), _CONSTANT_BIAS
    if not is_positive.any():
        return np.zeros(features, np.float32), -_CONSTANT_BIAS

    rng = np.random.default_rng(corpus.seed)
    most_active = max(int(_MOST_FITTED * documents / max(matrix.nnz, 1)), 2)
    positives = is_positive.sum()
    # The first active set is drawn at random, with at most half its room for each class.
    is_active = is_positive & (rng.random(documents) < most_active / 2 / positives)
    positives_per_sampled = positives / max(is_active.sum(), 1)
    scale = _emphasis(corpus.frequency, matrix[is_active].indices, positives_per_sampled)
    is_active[np.argmax(is_positive)] = True
    negatives = min(max(_NEGATIVES_PER_POSITIVE * positives, _FEWEST_NEGATIVES), most_active // 2)
    is_active[rng.permutation(np.flatnonzero(~is_positive))[:negatives]] = True

    for _ in range(_MOST_ROUNDS):
        weights, bias = _fit_active(corpus, name, is_positive, is_active, scale, cost)
        margins = (matrix @ weights + bias) * np.where(is_positive, 1, -1)
        violations = (margins[~is_active] < _VIOLATING_MARGIN).sum()
        if violations <= _TOLERATED_VIOLATIONS * is_active.sum():
            break
        is_active = _next_active_set(margins, is_positive, is_active, most_active)
    return weights, bias


def _fit_active(
    corpus: Corpus,
    name: sparse.csr_array,
    is_positive: np.ndarray,
    is_active: np.ndarray,
    scale: np.ndarray,
    cost: float,
) -> tuple[np.ndarray, float]:
    """Fit on the active documents and the label's name, with features times `scale`.

    Returns the float32[features] weights for features that are not scaled, and the bias.
    """
    rows = sparse.vstack([corpus.matrix[is_active], name], format="csr")
    # Given float32, scikit-learn would copy the whole matrix to convert it.
    rows.data = (rows.data * scale[rows.indices]).astype(np.float64)
    targets = np.append(is_positive[is_active], True)
    sample_weights = np.append(np.ones(is_active.sum()), _NAME_WEIGHT if name.nnz else 0)
    svm = LinearSVC(
        C=cost, dual=True, tol=_TOLERANCE, max_iter=_MOST_ITERATIONS, random_state=corpus.seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm.fit(rows, targets, sample_weights)
    return svm.coef_[0].astype(np.float32) * scale, float(svm.intercept_[0])


def _next_active_set(
    margins: np.ndarray, is_positive: np.ndarray, was_active: np.ndarray, most_active: int
) -> np.ndarray:
    """Choose the documents furthest inside the margin, and every positive if there is room.

    All arrays, and the result, are [documents].
    """
    margins = np.where(was_active, margins - _ACTIVE_HEAD_START, margins)
    candidates = min(most_active, max(_GROWTH * int(was_active.sum()), _FEWEST_CANDIDATES))
    nearest = np.argsort(margins)[:candidates]
    is_active = np.zeros(len(margins), bool)
    is_active[nearest[margins[nearest] < 1]] = True
    if is_positive.sum() < most_active / 2:
        is_active |= is_positive
    # A fit needs a document of each class.
    negatives = np.flatnonzero(~is_positive)
    is_active[np.argmax(is_positive)] = True
    is_active[negatives[np.argmin(margins[negatives])]] = True
    return is_active


def _emphasis(frequency: np.ndarray, with_label: np.ndarray, times: float) -> np.ndarray:
    """Return float32[features] scales: the root of the naive Bayes log ratio, typically 1.

    frequency: int[features], the documents that have each
    with_label: the features of a sample of the label's documents, end to end
    times: how many of the label's documents each in the sample stands for
    """
    in_all = frequency.astype(np.float32)
    in_sample = np.bincount(with_label, minlength=len(frequency)).astype(np.float32)
    in_positives = in_sample * np.float32(times)
    in_negatives = np.maximum(in_all - in_positives, 0)
    in_positives, in_negatives = in_positives + 1, in_negatives + 1  # Laplace smoothing
    log_ratio = np.log(in_positives / in_negatives * (in_negatives.sum() / in_positives.sum()))
    evidence = abs(log_ratio) + np.float32(_EPSILON)
    typical_evidence = (evidence * in_all).sum() / max(int(frequency.sum()), 1)
    return np.sqrt(evidence / max(typical_evidence, _EPSILON))
