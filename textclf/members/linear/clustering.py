"""Group labels whose documents are alike, by halving them again and again."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse

from textclf.members.linear.native import compare_halves, sum_documents
from textclf.native.arrays import Matrix
from textclf.system.pool import in_parallel

_MOST_DOCUMENTS = 200  # of a label, that make its centroid
_CENTROID_FEATURES = 200
_TELLING = 0.7  # times the root mean square of the values: smaller ones are left out
_ROUNDS, _SETTLED = 8, 0.04  # the share of a half that may still change sides in the last round


def similar_order(
    matrix: Matrix, truth: sparse.csc_array, features: int, sizes: Sequence[int], threads: int
) -> np.ndarray:
    """Order the labels so that each run of any of the falling `sizes` is a cluster.

    Neighbouring clusters are alike too.

    truth: 0/1 [rows of the matrix, labels]
    """
    labels = np.arange(truth.shape[1])
    if len(labels) <= sizes[-1]:
        return labels
    centroids = _centroids(matrix, truth, features)

    def halve(size: int, groups: list[np.ndarray]) -> list[np.ndarray]:
        means = np.zeros((features, 2), np.float32)
        return [half for group in groups for half in _halves(centroids, group, size, means)]

    groups = [np.random.default_rng(0).permutation(labels)]
    for size in sizes:
        while len(groups) < len(labels) / size:
            share = math.ceil(len(groups) / threads)
            shares = (groups[first : first + share] for first in range(0, len(groups), share))
            results = in_parallel(partial(halve, size), shares, threads)
            groups = [group for halves in results for group in halves]
    return np.concatenate(groups)


def _centroids(matrix: Matrix, truth: sparse.csc_array, features: int) -> Matrix:
    sizes = np.diff(truth.indptr)
    taken = sizes.clip(max=_MOST_DOCUMENTS)
    starts = np.append(0, np.cumsum(taken))
    ranks = np.arange(starts[-1]) - np.repeat(starts[:-1], taken)
    places = np.repeat(truth.indptr[:-1], taken) + ranks * np.repeat(sizes, taken) // np.repeat(
        taken, taken
    )
    least = _TELLING * math.sqrt(len(matrix.starts) / max(len(matrix.values), 1))
    result = Matrix.empty(len(sizes), len(sizes) * _CENTROID_FEATURES)
    scratch = np.zeros(features, np.float32), np.empty(features + 1, np.int32)
    sum_documents(matrix, starts, truth.indices[places].astype(np.int64), least, *scratch, result)
    return result


def _halves(
    centroids: Matrix, labels: np.ndarray, size: int, means: np.ndarray
) -> list[np.ndarray]:
    """Divide labels by balanced 2-means. The first half is a whole number of clusters."""
    if len(labels) <= size:
        return [labels]
    cut, leanings = math.ceil(len(labels) / size) // 2 * size, np.empty(len(labels), np.float32)
    for _ in range(_ROUNDS):
        compare_halves(centroids, labels, cut, means, leanings)
        order = np.argsort(leanings, kind="stable")
        labels = labels[order]
        if (order[:cut] >= cut).mean() <= _SETTLED:
            break
    return [labels[:cut], labels[cut:]]
