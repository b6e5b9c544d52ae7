"""From counts of n-grams to TF-IDF, and on to margins."""

import numpy as np

from textclf.members.linear.rounding import Weights
from textclf.native.arrays import Matrix
from textclf.native.compiler import inlined, kernel
from textclf.native.prefetching import prefetch
from textclf.native.target import LANES
from textclf.native.vectors import load, store
from textclf.text.native import FIRST_CHARACTER_COLUMN

_LOOKAHEAD = 16  # entries whose memory is fetched before their turn


@kernel
def tally(matrix: Matrix, rows: np.ndarray, frequency: np.ndarray) -> None:
    """Add to int32[columns] how many of the int64 rows have each."""
    last = len(matrix.columns) - 1
    for row in rows:
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            prefetch(frequency, matrix.columns[min(entry + _LOOKAHEAD, last)])
            frequency[np.uint64(matrix.columns[entry])] += 1


@kernel
def weigh(counts: Matrix, places: np.ndarray, idf: np.ndarray, groups: int, result: Matrix) -> int:
    """Do what `Features.weigh` does, and return the number of entries.

    places: int32[hashed columns], one more than each one's feature, and 0 if it has none
    groups: 2 if there are runs of characters beside the words, which are normalised apart
    """
    last = len(counts.columns) - 1
    end = result.starts[0] = 0
    for row in range(len(counts.starts) - 1):
        first = end
        for entry in range(counts.starts[row], counts.starts[row + 1]):
            prefetch(places, counts.columns[min(entry + _LOOKAHEAD, last)])
            column, count = counts.columns[entry], counts.values[entry]
            feature = places[np.uint64(column)] - 1
            prefetch(idf, feature)
            value = np.float32(1) + np.log(count) if count > 1 else count
            result.columns[end] = feature
            result.values[end] = -value if column >= FIRST_CHARACTER_COLUMN else value  # as a mark
            end += feature >= 0
        words = runs = 0.0
        for entry in range(first, end):
            result.values[entry] = value = result.values[entry] * idf[result.columns[entry]]
            words, runs = words + max(value, 0) ** 2, runs + min(value, 0) ** 2
        of_words, of_runs = 1 / np.sqrt(groups * words), -1 / np.sqrt(groups * runs)
        for entry in range(first, end):
            result.values[entry] *= of_words if result.values[entry] > 0 else of_runs
        result.starts[row + 1] = end
    return end


@kernel
def multiply(
    texts: Matrix, weights: Weights, dense: np.ndarray, dense_rows: np.ndarray, result: np.ndarray
) -> None:
    """Add `texts @ weights` to float32[texts, padded labels].

    dense, dense_rows: the fuller rows of the weights again, and each feature's row there or -1
    """
    last = len(texts.columns) - 1
    for text in range(len(result)):
        for entry in range(texts.starts[text], texts.starts[text + 1]):
            far = texts.columns[min(entry + _LOOKAHEAD, last)]
            near = texts.columns[min(entry + _LOOKAHEAD // 2, last)]
            prefetch(dense_rows, far)
            prefetch(weights.starts, far)
            if dense_rows[near] < 0:
                prefetch(weights.columns, weights.starts[near])
                prefetch(weights.codes, weights.starts[near])
            else:
                for j in range(0, dense.shape[1], LANES):
                    prefetch(dense, dense_rows[near], j)
            feature, value = texts.columns[entry], texts.values[entry]
            row = dense_rows[feature]
            if row >= 0:
                for j in range(0, dense.shape[1], LANES):
                    store(result, text, j, load(result, text, j) + load(dense, row, j) * value)
            else:
                row_starts = weights.starts
                add_weights(
                    result[text], 0, weights, row_starts[feature], row_starts[feature + 1], value
                )


@inlined
def add_weights(
    sums: np.ndarray, shift: int, weights: Weights, first: int, end: int, factor: float
) -> None:
    """Add some entries times a factor, each to the sum at its column plus `shift`."""
    for entry in range(np.uint64(first), np.uint64(end)):
        sums[np.uint64(weights.columns[entry] + shift)] += (
            weights.levels[weights.codes[entry]] * factor
        )
