"""Fit LANES support vector machines at once, one in each lane of a vector.

Each minimises |w|² / 2 + C Σ max(0, 1 - y (w · x + b))², by coordinate descent on the dual
(Hsieh and others, 2008). A target between -1 and 1 is a margin to be met from either side, so its
dual variable may be negative.
All lanes share a document's trip to memory, which is what costs the time.
"""

import numpy as np

from textclf.members.linear.native import Problem
from textclf.native.arrays import CACHE_LINE_BYTES, Matrix
from textclf.native.compiler import inlined, kernel
from textclf.native.functions import log, maximum
from textclf.native.prefetching import prefetch
from textclf.native.target import LANES
from textclf.native.vectors import Vector, absolute, load, splat, store, total, where

_LOOKAHEAD = 24  # entries whose weights are fetched before their turn
_EPSILON = 1e-6
_SUMMED_AT_ONCE = 1024  # features, so that float32 sums over a million keep their digits


@kernel
def emphasise(matrix: Matrix, problem: Problem, documents: int, frequency: np.ndarray) -> None:
    """Set each feature's emphasis: the size of its naive Bayes log ratio, typically 1.

    The fit is then that of features times the root of their emphasis.

    documents: how many of the examples count, from the first
    frequency: int32[features], how many of those have each
    """
    counts, emphasis = problem.weights, problem.emphasis  # The weights are zeros again afterwards.
    all_positives, entries = splat(0), 0.0
    for example in range(documents):
        target = load(problem.targets, example, 0)
        is_positive = where(target == 0, 0, (target + 1) / 2)
        if total(is_positive):
            start, end = _entries(matrix, problem.rows[example])
            all_positives += is_positive * (end - start)
            for entry in range(start, end):
                _fetch_ahead(matrix, counts, entry)
                feature = matrix.columns[entry]
                store(counts, feature, 0, load(counts, feature, 0) + is_positive)
    for feature in range(len(counts)):
        entries += frequency[feature]
    odds = (entries - all_positives + len(counts)) / (all_positives + len(counts))
    typical = splat(0)
    for first in range(0, len(counts), _SUMMED_AT_ONCE):
        some = splat(0)
        for feature in range(first, min(first + _SUMMED_AT_ONCE, len(counts))):
            positives = load(counts, feature, 0)
            ratio = (positives + 1) / (frequency[feature] - positives + 1) * odds
            evidence = absolute(log(ratio)) + _EPSILON
            store(emphasis, feature, 0, evidence)
            store(counts, feature, 0, 0)
            some += evidence * frequency[feature]
        typical += some / max(entries, 1)
    factor = 1 / maximum(typical, splat(_EPSILON))
    for feature in range(len(counts)):
        store(emphasis, feature, 0, load(emphasis, feature, 0) * factor)


@kernel
def descend(matrix: Matrix, problem: Problem, order: np.ndarray, progress: np.ndarray) -> None:
    """Optimise each example's dual variables once, in the given int64 order.

    progress: float32[2, LANES], which gets the gain in the dual objective, and the sum of the duals
    """
    weights, emphasis, bias = problem.weights, problem.emphasis, load(problem.bias, 0, 0)
    columns, values, gain, duals = matrix.columns, matrix.values, splat(0), splat(0)
    for number in range(len(order)):
        example, softness = order[number], problem.softness[order[number]]
        upcoming = _fetch_examples(matrix, problem, order, number)
        first, end = _entries(matrix, problem.rows[example])
        target, dual = load(problem.targets, example, 0), load(problem.duals, example, 0)
        margin = bias + _product(matrix, first, end, problem, upcoming, total(dual) != 0)
        sign, goal = where(target > 0, 1, where(target < 0, -1, 0)), absolute(target)
        slope = sign * margin - goal + dual * softness
        wish = where(goal < 1, absolute(slope), dual)
        if not total(where(slope < 0, 1, wish)):
            continue
        if not problem.curvatures[example, 0]:
            store(
                problem.curvatures,
                example,
                0,
                1 + softness + _squares(matrix, first, end, emphasis),
            )
        curvature = load(problem.curvatures, example, 0)
        change = maximum(dual - slope / curvature, where(goal < 1, -np.inf, 0)) - dual
        duals += (dual + change) * goal
        gain -= change * (slope + change * curvature / 2)
        store(problem.duals, example, 0, dual + change)
        step = change * sign
        bias += step
        for entry in range(first, end):
            increase = load(emphasis, columns[entry], 0) * (step * values[entry])
            store(weights, columns[entry], 0, load(weights, columns[entry], 0) + increase)
    store(problem.bias, 0, 0, bias)
    store(progress, 0, 0, gain)
    store(progress, 1, 0, duals)


@kernel
def list_weights(weights: np.ndarray, least: np.ndarray, result: Matrix) -> None:
    """Write the weights that are larger than their lane's float32[1, LANES] as sparse rows."""
    end = 0
    for feature in range(len(weights)):
        if total(where(absolute(load(weights, feature, 0)) > load(least, 0, 0), 1, 0)):
            for lane in range(LANES):
                result.columns[end], result.values[end] = lane, weights[feature, lane]
                end += abs(weights[feature, lane]) > least[0, lane]
        result.starts[feature + 1] = end


@kernel
def add_columns(block: Matrix, columns: np.ndarray, free: np.ndarray, whole: Matrix) -> None:
    """Copy a block's rows to the int64[rows] places that are `free`, under other column numbers."""
    for row in range(len(free)):
        for entry in range(block.starts[row], block.starts[row + 1]):
            whole.columns[free[row]] = columns[block.columns[entry]]
            whole.values[free[row]] = block.values[entry]
            free[row] += 1


@inlined
def _entries(matrix: Matrix, row: int) -> tuple[np.uint64, np.uint64]:
    return np.uint64(matrix.starts[row]), np.uint64(matrix.starts[row + 1])


@inlined
def _fetch_ahead(matrix: Matrix, table: np.ndarray, entry: int) -> None:
    prefetch(
        table, matrix.columns[np.uint64(min(int(entry) + _LOOKAHEAD, len(matrix.columns) - 1))], 0
    )


@inlined
def _product(
    matrix: Matrix,
    first: np.uint64,
    end: np.uint64,
    problem: Problem,
    upcoming: np.uint64,
    will_change: bool,
) -> Vector:
    """Multiply some entries with the weights, and meanwhile fetch those of the next example.

    will_change: the weights probably will, so the emphasis is fetched too
    """
    columns, values, weights, one = matrix.columns, matrix.values, problem.weights, np.uint64(1)
    ahead = min(upcoming, np.uint64(len(columns)) - (end - first)) - first
    a, b, c, d, entry = splat(0), splat(0), splat(0), splat(0), first
    while entry + np.uint64(3) < end:  # four sums, since each addition waits for the one before
        second, third, fourth = entry + one, entry + np.uint64(2), entry + np.uint64(3)
        for place in (entry, second, third, fourth):
            prefetch(weights, columns[place + ahead], 0)
            prefetch(problem.emphasis, columns[place] * will_change, 0)
        a += load(weights, columns[entry], 0) * values[entry]
        b += load(weights, columns[second], 0) * values[second]
        c += load(weights, columns[third], 0) * values[third]
        d += load(weights, columns[fourth], 0) * values[fourth]
        entry = fourth + one
    for rest in range(entry, end):
        a += load(weights, columns[rest], 0) * values[rest]
    return (a + b) + (c + d)


@inlined
def _squares(matrix: Matrix, first: np.uint64, end: np.uint64, emphasis: np.ndarray) -> Vector:
    """Sum some entries' squares, each times its feature's emphasis."""
    even, odd = splat(0), splat(0)  # two sums, since each addition waits for the one before
    for entry in range(first, end):
        square = matrix.values[entry] * matrix.values[entry]
        even, odd = odd, even + load(emphasis, matrix.columns[entry], 0) * square
    return even + odd


@inlined
def _fetch_examples(matrix: Matrix, problem: Problem, order: np.ndarray, number: int) -> np.uint64:
    """Fetch what later examples need, one step of the way a turn. Return the next one's start."""
    last = len(order) - 1
    farthest = order[min(number + 4, last)]
    prefetch(problem.rows, farthest)
    prefetch(problem.softness, farthest)
    prefetch(problem.targets, farthest, 0)
    prefetch(problem.duals, farthest, 0)
    prefetch(problem.curvatures, farthest, 0)
    prefetch(matrix.starts, problem.rows[order[min(number + 3, last)]])
    first, end = _entries(matrix, problem.rows[order[min(number + 2, last)]])
    for entry in range(first, end, np.uint64(CACHE_LINE_BYTES // 4)):
        prefetch(matrix.columns, entry)
        prefetch(matrix.values, entry)
    return np.uint64(matrix.starts[problem.rows[order[min(number + 1, last)]]])
