"""From counts of n-grams to TF-IDF, and on to margins."""

import numpy as np

from textclf.members.linear.native import SPARE_ENTRIES
from textclf.members.linear.rounding import Weights
from textclf.native.arrays import CACHE_LINE_BYTES, Matrix
from textclf.native.compiler import inlined, kernel
from textclf.native.prefetching import prefetch
from textclf.native.target import LANES
from textclf.native.vectors import load, splat, store
from textclf.text.native import FIRST_CHARACTER_COLUMN

_LOOKAHEAD = 16  # entries whose memory is fetched before their turn
_DAMPED = 1 + np.log(np.arange(256, dtype=np.float32).clip(1))  # each small count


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
            prefetch(places, counts.columns[np.uint64(min(entry + 2 * _LOOKAHEAD, last))])
            column, count = counts.columns[np.uint64(entry)], counts.values[np.uint64(entry)]
            feature = places[np.uint64(column)] - 1
            prefetch(idf, feature)
            value = (
                _DAMPED[np.uint64(count)] if count < len(_DAMPED) else np.float32(1) + np.log(count)
            )
            result.columns[np.uint64(end)] = feature
            # The sign marks a run.
            result.values[np.uint64(end)] = -value if column >= FIRST_CHARACTER_COLUMN else value
            end += feature >= 0
        words = runs = 0.0
        values, features = result.values[first:end], result.columns[first:end]
        for entry in range(len(values)):
            values[entry] = value = values[entry] * idf[np.uint64(features[entry])]
            words, runs = words + max(value, 0) ** 2, runs + min(value, 0) ** 2
        of_words, of_runs = 1 / np.sqrt(groups * words), -1 / np.sqrt(groups * runs)
        for entry in range(len(values)):
            values[entry] *= of_words if values[entry] > 0 else of_runs
        result.starts[row + 1] = end
    return end


@kernel
def multiply(
    texts: Matrix,
    weights: Weights,
    head: tuple[np.ndarray, float],
    scratch: tuple[np.ndarray, np.ndarray],
    result: np.ndarray,
) -> None:
    """Add `texts @ weights` to float32[texts, padded labels].

    head: from `Weights.dense_head`
    scratch: int32 and float32 [2, a text's entries and SPARE_ENTRIES], all zeros
    """
    (dense, scale), (rows, values) = head, scratch
    for text in range(len(result)):
        # Sorting the entries into two lists first spares a branch that nothing could predict.
        fuller = others = 0
        for entry in range(texts.starts[text], texts.starts[text + 1]):
            feature, value = texts.columns[np.uint64(entry)], texts.values[np.uint64(entry)]
            prefetch(weights.starts, feature)
            rows[0, np.uint64(fuller)], values[0, np.uint64(fuller)] = feature, value * scale
            rows[1, np.uint64(others)], values[1, np.uint64(others)] = feature, value
            fuller, others = fuller + (feature < len(dense)), others + (feature >= len(dense))
        for feature in rows[1, :others]:
            prefetch(weights.columns, weights.starts[np.uint64(feature)])
            prefetch(weights.codes, weights.starts[np.uint64(feature)])
        for place in range(fuller, fuller + 4):
            rows[0, place], values[0, place] = 0, 0
        for first in range(0, fuller, 4):
            _add_four_rows(result, text, dense, rows[0, first:], values[0, first:])
        for place in range(others):
            start, end = weights.starts[rows[1, place]], weights.starts[rows[1, place] + 1]
            add_weights(result[text], 0, weights, start, end, values[1, place])


@inlined
def _add_four_rows(
    result: np.ndarray, text: int, dense: np.ndarray, rows: np.ndarray, factors: np.ndarray
) -> None:
    for ahead in range(SPARE_ENTRIES - 4, SPARE_ENTRIES):
        for j in range(0, dense.shape[1], CACHE_LINE_BYTES // dense.itemsize):
            prefetch(dense, rows[ahead], j)
        prefetch(dense, rows[ahead], dense.shape[1] - 1)
    a, b, c, d = splat(factors[0]), splat(factors[1]), splat(factors[2]), splat(factors[3])
    first, second, third, fourth = rows[0], rows[1], rows[2], rows[3]
    for j in range(0, dense.shape[1], LANES):
        sums = load(result, text, j) + load(dense, first, j) * a + load(dense, second, j) * b
        store(result, text, j, sums + load(dense, third, j) * c + load(dense, fourth, j) * d)


@inlined
def add_weights(
    sums: np.ndarray, shift: int, weights: Weights, first: int, end: int, factor: float
) -> None:
    """Add some entries times a factor, each to the sum at its column plus `shift`."""
    for entry in range(np.uint64(first), np.uint64(end)):
        sums[np.uint64(weights.columns[entry] + shift)] += (
            weights.levels[weights.codes[entry]] * factor
        )
