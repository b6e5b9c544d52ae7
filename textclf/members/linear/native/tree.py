"""One level of the beam search through a label tree."""

import numpy as np

from textclf.native.arrays import Matrix
from textclf.native.compiler import inlined, kernel
from textclf.native.prefetching import prefetch

_LOOKAHEAD = 8  # entries whose memory is fetched before their turn
_NEAR = 8  # weights, which are quicker to step over than to search


@kernel
def score_children(texts: Matrix, weights: Matrix, parents: np.ndarray, result: np.ndarray) -> None:
    """Add each text's products with the weights of its parents' children, and of no others.

    weights: [features, nodes], with rising columns in each row
    parents: int32[texts, beam], rising
    result: float32[texts, beam * children of a parent]
    """
    last, fan_out = len(texts.columns) - 1, result.shape[1] // parents.shape[1]
    for text in range(len(result)):
        sums = result[text]
        for entry in range(texts.starts[text], texts.starts[text + 1]):
            prefetch(weights.starts, texts.columns[min(entry + 2 * _LOOKAHEAD, last)])
            upcoming = weights.starts[texts.columns[min(entry + _LOOKAHEAD, last)]]
            prefetch(weights.columns, upcoming)
            prefetch(weights.values, upcoming)
            feature, value = texts.columns[entry], texts.values[entry]
            at, end = weights.starts[feature], weights.starts[feature + 1]
            for place in range(parents.shape[1]):
                first = parents[text, place] * fan_out
                at = _first_from(weights.columns, at, end, first)
                if at == end:
                    break
                while at < end and weights.columns[np.uint64(at)] < first + fan_out:
                    slot = weights.columns[np.uint64(at)] - first + place * fan_out
                    sums[np.uint64(slot)] += weights.values[np.uint64(at)] * value
                    at += 1


@inlined
def _first_from(columns: np.ndarray, low: int, high: int, least: int) -> int:
    """Return the first place from `low` to `high` whose column is not below `least`."""
    while high - low > _NEAR:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if columns[np.uint64(middle)] < least else (low, middle)
    while low < high and columns[np.uint64(low)] < least:
        low += 1
    return low
