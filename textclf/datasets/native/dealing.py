"""Give each group of documents to the part that most lacks its labels."""

import numpy as np

from textclf.native.arrays import Matrix
from textclf.native.compiler import exact_kernel


@exact_kernel
def deal(
    counts: Matrix,
    sizes: np.ndarray,
    order: np.ndarray,
    weights: tuple[np.ndarray, float],
    targets: tuple[np.ndarray, np.ndarray],
    state: tuple[np.ndarray, np.ndarray],
    parts: np.ndarray,
) -> None:
    """Fill in those of int8[groups] `parts` that are -1, in the given order of the groups.

    counts, sizes: each group's labels, and its number of documents
    weights: of a deficit in each label, and in documents
    targets: each part's size, and its share of all
    state: each part's room, and zeros for its deficit in each label
    """
    (label_weights, size_weight), (target_sizes, shares), (room, deficits) = weights, targets, state
    dealt = 0
    for group in order:
        size, first, end = sizes[group], counts.starts[group], counts.starts[group + 1]
        dealt += size
        best, least_overflow, most_need = -1, 0, 0.0
        for part in range(len(room)):
            if not target_sizes[part]:
                continue
            need = (shares[part] * dealt - target_sizes[part] + room[part]) * size * size_weight
            for entry in range(first, end):
                label, count = counts.columns[entry], np.float64(counts.values[entry])
                deficits[part, label] += shares[part] * count
                need += deficits[part, label] * count * label_weights[label]
            overflow = max(size - room[part], 0)
            is_needier = overflow == least_overflow and need >= most_need
            if best < 0 or overflow < least_overflow or is_needier:
                best, least_overflow, most_need = part, overflow, need
        if parts[group] < 0:
            parts[group] = best
        room[parts[group]] -= size
        for entry in range(first, end):
            deficits[parts[group], counts.columns[entry]] -= counts.values[entry]
