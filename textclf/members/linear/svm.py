"""One support vector machine for each label, fitted a vector's worth of labels at a time."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.members.linear.native import Problem, descend, emphasise, list_weights, tally
from textclf.native.arrays import Matrix, zeros
from textclf.native.minifloats import LEVELS, SMALLEST, nearest_levels
from textclf.native.target import LANES

_NAME_WEIGHT = 3  # documents that a label's name counts for
_CONSTANT_BIAS = 1.5  # for a label that every document has, and negated for one that none has
_TOLERANCE = 0.01  # A pass that gains less than this share of the objective is the last.
# With more entries than this, one whole pass and a rougher end score as well.
_MANY_ENTRIES, _ROUGH_TOLERANCE = 10_000_000, 0.03
_FIRST_SHARE = 0.1  # of the documents without any of the labels, which the first pass visits
_MOST_PASSES = 10
_SAMPLED_FEATURES = 4000  # from which the size of the smallest weight to keep is estimated


class Examples(NamedTuple):
    """What some labels are fitted on."""

    matrix: Matrix  # the documents, and after them one row for each label's name
    documents: np.ndarray  # int64, the rows to learn from
    truth: sparse.csc_array  # [those rows, labels]: 0 or 1, or for a teacher's doubts between
    frequency: np.ndarray  # int32[features], how many of `documents` have each
    seed: int

    @classmethod
    def of(
        cls,
        matrix: Matrix,
        documents: np.ndarray,
        truth: sparse.csr_array,
        features: int,
        seed: int,
    ) -> "Examples":
        """Take some rows of a matrix, whose labels are the same rows of `truth`."""
        frequency = np.zeros(features, np.int32)
        tally(matrix, documents, frequency)
        return cls(matrix, documents, truth[documents].tocsc(), frequency, seed)


class Fit(NamedTuple):
    """Some labels' machines."""

    weights: sparse.csr_array  # float32[features, labels], rounded to what will be stored
    bias: np.ndarray  # float32[labels]


def fit_block(
    examples: Examples,
    labels: np.ndarray,
    cost: float,
    most: int,
    smallest: float = SMALLEST,
    is_rough: bool = False,
) -> Fit:
    """Fit up to LANES labels with C = `cost`, and keep about the `most` largest weights of each."""
    problem, documents = _pose(examples, labels, cost), len(examples.documents)
    emphasise(examples.matrix, problem, documents, examples.frequency)
    _solve(examples, problem, is_rough or len(examples.matrix.values) > _MANY_ENTRIES)
    least = np.full((1, LANES), smallest, np.float32)
    if most < len(problem.weights):
        sample = np.sort(
            abs(problem.weights[:: max(len(problem.weights) // _SAMPLED_FEATURES, 1)]), axis=0
        )
        least[0] = np.maximum(sample[-1 - most * len(sample) // len(problem.weights)], smallest)
    bias, positives = problem.bias[0, : len(labels)], examples.truth[:, labels].sum(axis=0)
    is_unknown = (positives == 0) & ~problem.targets[documents:].any(axis=1)  # even by its name
    for lane in np.flatnonzero(is_unknown | (positives == documents)):
        least[0, lane], bias[lane] = np.inf, _CONSTANT_BIAS if positives[lane] else -_CONSTANT_BIAS
    kept = Matrix.empty(len(problem.weights), problem.weights.size + 1)
    list_weights(problem.weights, least, kept)
    weights = kept.as_scipy(len(labels))
    weights.data, weights.indices = LEVELS[nearest_levels(weights.data)], weights.indices.copy()
    return Fit(weights, bias)


def _solve(examples: Examples, problem: Problem, is_rough: bool) -> None:
    """Go through the examples. Most passes visit only those that are within some label's margin."""
    rng, progress = np.random.default_rng(examples.seed), zeros((2, LANES))
    tolerance = _ROUGH_TOLERANCE if is_rough else _TOLERANCE

    def is_settled_by(is_visited: np.ndarray) -> bool:
        descend(examples.matrix, problem, rng.permutation(np.flatnonzero(is_visited)), progress)
        gain, duals = progress  # At the optimum, the objective is half the sum of the duals.
        return bool((gain <= tolerance * duals / 2).all())

    is_positive = _in_any_lane(problem.targets > 0)
    is_settled_by(is_positive | (rng.random(len(is_positive)) < _FIRST_SHARE))
    for _ in range(1 if is_rough else _MOST_PASSES):
        if is_settled_by(np.ones_like(is_positive)):
            break
        for _ in range(_MOST_PASSES):
            if is_settled_by(is_positive | _in_any_lane(problem.duals != 0)):
                break


def _in_any_lane(marks: np.ndarray) -> np.ndarray:
    """Do what `marks.any(axis=1)` does, eight lanes at a time."""
    return reduce(np.bitwise_or, marks.view(np.uint64).T) > 0


def _pose(examples: Examples, labels: np.ndarray, cost: float) -> Problem:
    """Set up the documents as examples for all of the labels, and each name for its own."""
    documents, lanes, truth = len(examples.documents), len(labels), examples.truth
    starts = examples.matrix.starts
    name_rows = len(starts) - 1 - truth.shape[1] + labels
    rows = np.concatenate([examples.documents, name_rows]).astype(np.int64)
    targets = zeros((len(rows), LANES))
    targets[:documents, :lanes] = -1
    for lane, label in enumerate(labels):
        own = slice(*truth.indptr[label : label + 2])
        targets[truth.indices[own], lane] = 2.0 * truth.data[own] - 1
    targets[documents:, :lanes] = np.diag(starts[name_rows + 1] > starts[name_rows])
    weights = np.repeat([1, _NAME_WEIGHT], [documents, lanes])
    softness, shape = (
        (1 / (2 * cost * weights)).astype(np.float32),
        (len(examples.frequency), LANES),
    )
    tables = zeros(shape), zeros(shape, np.uint16)
    return Problem(
        rows,
        targets,
        softness,
        zeros(targets.shape),
        zeros(targets.shape),
        *tables,
        zeros((1, LANES)),
    )
