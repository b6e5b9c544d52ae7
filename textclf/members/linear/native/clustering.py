"""The labels' centroids, and one round of dividing them in two."""

import numpy as np

from textclf.native.arrays import Matrix
from textclf.native.compiler import kernel


@kernel
def sum_documents(
    matrix: Matrix,
    starts: np.ndarray,
    rows: np.ndarray,
    least: float,
    sums: np.ndarray,
    touched: np.ndarray,
    result: Matrix,
) -> None:
    """Sum each label's documents, keep the largest features, and scale them to a length of 1.

    starts, rows: int64, each label's rows of the matrix
    least: the smallest value of the matrix that counts
    sums, touched: float32 zeros and int32 scratch, [features]
    result: with room for equally many features for each label
    """
    room = len(result.columns) // (len(starts) - 1)
    end = result.starts[0] = 0
    for label in range(len(starts) - 1):
        count, floor = 0, 0.0
        for row in rows[starts[label] : starts[label + 1]]:
            for entry in range(matrix.starts[row], matrix.starts[row + 1]):
                if matrix.values[entry] >= least:
                    touched[count] = feature = matrix.columns[entry]
                    count += sums[feature] == 0
                    sums[feature] += matrix.values[entry]
        first, length, kept = end, 0.0, count
        while kept > room:
            floor, kept = max(1.25 * floor, least), 0
            for feature in touched[:count]:
                kept += sums[feature] > floor
        for feature in touched[:count]:
            if sums[feature] > floor:
                result.columns[end], result.values[end] = feature, sums[feature]
                length, end = length + sums[feature] ** 2, end + 1
            sums[feature] = 0
        for entry in range(first, end):
            result.values[entry] /= np.sqrt(length)
        result.starts[label + 1] = end


@kernel
def compare_halves(
    centroids: Matrix, labels: np.ndarray, cut: int, means: np.ndarray, leanings: np.ndarray
) -> None:
    """Write how much nearer each label is to the mean of those from `cut` on than of those before.

    means: float32[features, 2], zeros before and after
    """
    before = after = 1e-20  # the squares of the means' lengths
    for place, label in enumerate(labels):
        side, growth = int(place >= cut), 0.0
        for entry in range(centroids.starts[label], centroids.starts[label + 1]):
            feature, value = centroids.columns[entry], centroids.values[entry]
            growth += value * (2 * means[feature, side] + value)
            means[feature, side] += value
        before, after = before + growth * (1 - side), after + growth * side
    for place, label in enumerate(labels):
        to_first = to_second = np.float32(0)
        for entry in range(centroids.starts[label], centroids.starts[label + 1]):
            feature, value = centroids.columns[entry], centroids.values[entry]
            to_first += means[feature, 0] * value
            to_second += means[feature, 1] * value
        # A label would otherwise be held on its side by its own share of that mean.
        own = int(centroids.starts[label + 1] > centroids.starts[label])
        to_first, to_second = to_first - own * (place < cut), to_second - own * (place >= cut)
        leanings[place] = to_second / np.sqrt(after) - to_first / np.sqrt(before)
    for label in labels:
        for feature in centroids.columns[centroids.starts[label] : centroids.starts[label + 1]]:
            means[feature, 0] = means[feature, 1] = 0
