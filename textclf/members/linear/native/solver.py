"""Fit LANES support vector machines at once, one in each lane of a vector.

Each minimises |w|² / 2 + C Σ max(0, 1 - y (w · x + b))², by coordinate descent on the dual
(Hsieh and others, 2008). All lanes share a document's trip to memory, which is what costs the time.
"""

from typing import NamedTuple

import numpy as np

from textclf.native.arrays import CACHE_LINE_BYTES
from textclf.native.compiler import Program, inlined
from textclf.native.functions import log, maximum
from textclf.native.prefetching import prefetch
from textclf.native.target import LANES
from textclf.native.vectors import absolute, load, splat, store, total, where

WEIGHTS, EMPHASIS = 0, LANES  # the columns of `Problem.table`
_LOOKAHEAD = 12  # entries whose rows of the table are fetched before their turn
_EPSILON = 1e-6
_SUMMED_AT_ONCE = 1024  # features, so that float32 sums over a million keep their digits


class Matrix(NamedTuple):
    """Documents by features, as compressed sparse rows."""

    starts: np.ndarray  # int64[documents + 1]
    features: np.ndarray  # int32[entries]
    values: np.ndarray  # float32[entries]


class Problem(NamedTuple):
    """The state of one set of labels. All arrays but `rows` are float32."""

    rows: np.ndarray  # int64[examples], of the matrix
    targets: np.ndarray  # [examples, LANES]: 1, -1, or 0 where an example is not for that label
    softness: np.ndarray  # [examples]: 1 / (2 C), where C includes the example's weight
    duals: np.ndarray  # [examples, LANES], starting at 0
    table: np.ndarray  # [features, 2 * LANES], starting at 0
    bias: np.ndarray  # [1, LANES], starting at 0


@Program
def emphasise(matrix: Matrix, problem: Problem, documents: int, frequency: np.ndarray) -> None:
    """Set each feature's emphasis: the size of its naive Bayes log ratio, typically 1.

    The fit is then that of features times the root of their emphasis.

    documents: how many of the examples count, from the first
    frequency: float32[features], how many of those have each
    """
    table = problem.table
    for example in range(documents):  # For now, the emphasis counts each label's documents.
        is_positive = where(load(problem.targets, example, 0) > 0, 1, 0)
        if total(is_positive):
            row = problem.rows[example]
            for entry in range(matrix.starts[row], matrix.starts[row + 1]):
                _fetch_ahead(matrix, table, entry)
                feature = matrix.features[entry]
                store(table, feature, EMPHASIS, load(table, feature, EMPHASIS) + is_positive)
    all_positives, entries = splat(0), 0.0
    for first in range(0, len(table), _SUMMED_AT_ONCE):
        some = splat(0)
        for feature in range(first, min(first + _SUMMED_AT_ONCE, len(table))):
            some += load(table, feature, EMPHASIS)
            entries += frequency[feature]
        all_positives += some
    odds = (entries - all_positives + len(table)) / (all_positives + len(table))
    typical = splat(0)
    for first in range(0, len(table), _SUMMED_AT_ONCE):
        some = splat(0)
        for feature in range(first, min(first + _SUMMED_AT_ONCE, len(table))):
            positives = load(table, feature, EMPHASIS)
            ratio = (positives + 1) / (frequency[feature] - positives + 1) * odds
            evidence = absolute(log(ratio)) + _EPSILON
            store(table, feature, EMPHASIS, evidence)
            some += evidence * frequency[feature]
        typical += some / max(entries, 1)
    factor = 1 / maximum(typical, splat(_EPSILON))
    for feature in range(len(table)):
        store(table, feature, EMPHASIS, load(table, feature, EMPHASIS) * factor)


@Program
def descend(matrix: Matrix, problem: Problem, order: np.ndarray, progress: np.ndarray) -> None:
    """Optimise each example's dual variables once, in the given int64 order.

    progress: float32[2, LANES], which gets the gain in the dual objective, and the sum of the duals
    """
    table, bias = problem.table, load(problem.bias, 0, 0)
    gain, duals = splat(0), splat(0)
    for number in range(len(order)):
        example, next_example = order[number], order[min(number + 1, len(order) - 1)]
        row, softness = problem.rows[example], problem.softness[example]
        _fetch_row(matrix, problem.rows[next_example])
        margin, curvature = bias, splat(1 + softness)
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            _fetch_ahead(matrix, table, entry)
            feature, value = matrix.features[entry], matrix.values[entry]
            margin += load(table, feature, WEIGHTS) * value
            curvature += load(table, feature, EMPHASIS) * (value * value)
        target, dual = load(problem.targets, example, 0), load(problem.duals, example, 0)
        slope = target * margin - absolute(target) + dual * softness
        change = maximum(dual - slope / curvature, splat(0)) - dual
        duals += dual + change
        if not total(absolute(change)):
            continue
        gain -= change * (slope + change * curvature / 2)
        store(problem.duals, example, 0, dual + change)
        step = change * target
        bias += step
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            feature = matrix.features[entry]
            increase = load(table, feature, EMPHASIS) * (step * matrix.values[entry])
            store(table, feature, WEIGHTS, load(table, feature, WEIGHTS) + increase)
    store(problem.bias, 0, 0, bias)
    store(progress, 0, 0, gain)
    store(progress, 1, 0, duals)


@inlined
def _fetch_ahead(matrix: Matrix, table: np.ndarray, entry: int) -> None:
    feature = matrix.features[min(entry + _LOOKAHEAD, len(matrix.features) - 1)]
    prefetch(table, feature, WEIGHTS)
    prefetch(table, feature, EMPHASIS)


@inlined
def _fetch_row(matrix: Matrix, row: int) -> None:
    for entry in range(matrix.starts[row], matrix.starts[row + 1], CACHE_LINE_BYTES // 4):
        prefetch(matrix.features, entry)
        prefetch(matrix.values, entry)
