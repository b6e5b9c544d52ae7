"""One support vector machine for each label, fitted a vector's worth of labels at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.members.linear.member import SMALLEST
from textclf.members.linear.native.solver import WEIGHTS, Matrix, Problem, descend, emphasise
from textclf.native.arrays import zeros
from textclf.native.target import LANES
from textclf.system import log

_NAME_WEIGHT = 3  # documents that a label's name counts for
_CONSTANT_BIAS = 1.5  # for a label that every document has, and negated for one that none has
_TOLERANCE = 0.01  # A pass that gains less than this share of the objective is the last.
_MOST_PASSES = 50
_SAMPLED_FEATURES = 20_000  # from which the size of the smallest weight to keep is estimated
_SAMPLE_MARGIN = 1.2


class Examples(NamedTuple):
    """What some labels are fitted on."""

    matrix: Matrix  # the documents, and after them one row for each label's name
    documents: np.ndarray  # int64, the rows to learn from
    truth: sparse.csc_array  # 0/1 [all documents, labels]
    frequency: np.ndarray  # float32[features], how many of `documents` have each
    seed: int


class PrunedSVM(NamedTuple):
    """One label's largest weights, and its bias."""

    columns: np.ndarray  # int32[weights], their features, in rising order
    values: np.ndarray  # float32[weights]
    bias: float


def fit_labels(
    examples: Examples, labels: np.ndarray, cost: float, most: int, threads: int
) -> Iterator[PrunedSVM]:
    """Yield an SVM with C = `cost` for each of the labels, with its `most` largest weights."""
    blocks = [labels[first : first + LANES] for first in range(0, len(labels), LANES)]
    pool = log.thread_pool(threads)
    try:
        for svms in pool.map(lambda block: _fit_block(examples, block, cost, most), blocks):
            yield from svms
    finally:
        pool.shutdown(cancel_futures=True)


def _fit_block(examples: Examples, labels: np.ndarray, cost: float, most: int) -> list[PrunedSVM]:
    problem, documents = _pose(examples, labels, cost), len(examples.documents)
    emphasise(examples.matrix, problem, documents, examples.frequency)
    rng, progress = np.random.default_rng(examples.seed), zeros((2, LANES))
    for _ in range(_MOST_PASSES):
        descend(examples.matrix, problem, rng.permutation(len(problem.rows)), progress)
        gain, duals = progress
        if (gain <= _TOLERANCE * duals / 2).all():  # At the optimum, the objective is half the sum.
            break
    svms = _pruned(problem, len(labels), most)
    positives = (problem.targets[:documents] > 0).sum(axis=0)
    for lane in range(len(labels)):
        if positives[lane] in (0, documents):
            bias = _CONSTANT_BIAS if positives[lane] else -_CONSTANT_BIAS
            svms[lane] = PrunedSVM(np.empty(0, np.int32), np.empty(0, np.float32), bias)
    return svms


def _pose(examples: Examples, labels: np.ndarray, cost: float) -> Problem:
    """Set up the documents as examples for all of the labels, and each name for its own."""
    documents, lanes = len(examples.documents), len(labels)
    name_rows = examples.truth.shape[0] + labels
    rows = np.concatenate([examples.documents, name_rows]).astype(np.int64)
    targets = zeros((len(rows), LANES))
    is_true = examples.truth[:, labels].astype(bool).toarray()[examples.documents]
    targets[:documents, :lanes] = np.where(is_true, np.float32(1), np.float32(-1))
    starts = examples.matrix.starts
    has_name = starts[name_rows + 1] > starts[name_rows]
    targets[documents:, :lanes] = np.diag(has_name)
    weights = np.repeat([1, _NAME_WEIGHT], [documents, lanes])
    softness = (1 / (2 * cost * weights)).astype(np.float32)
    table = zeros((len(examples.frequency), 2 * LANES))
    return Problem(rows, targets, softness, zeros(targets.shape), table, zeros((1, LANES)))


def _pruned(problem: Problem, lanes: int, most: int) -> list[PrunedSVM]:
    """Keep each lane's largest weights. A sample rules most of the others out cheaply."""
    weights = problem.table[:, WEIGHTS : WEIGHTS + lanes]
    least = np.full(lanes, SMALLEST, np.float32)
    if (share := _SAMPLE_MARGIN * most / len(weights)) < 1:
        sample = abs(weights[:: max(len(weights) // _SAMPLED_FEATURES, 1)])
        least = np.maximum(least, np.quantile(sample, 1 - share, axis=0), dtype=np.float32)
    is_candidate = ((weights > least) | (weights < -least)).T.copy()
    svms = []
    for lane in range(lanes):
        columns = np.flatnonzero(is_candidate[lane]).astype(np.int32)
        values = weights[columns, lane]
        if len(columns) > most:
            largest = np.sort(np.argpartition(-abs(values), most)[:most])
            columns, values = columns[largest], values[largest]
        svms.append(PrunedSVM(columns, values, float(problem.bias[0, lane])))
    return svms
