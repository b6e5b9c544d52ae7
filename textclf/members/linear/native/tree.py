"""One level of the beam search through a label tree."""

import numpy as np

from textclf.members.linear.native.features import add_weights
from textclf.members.linear.rounding import Weights
from textclf.native.arrays import Matrix
from textclf.native.compiler import inlined, kernel
from textclf.native.prefetching import prefetch

_LOOKAHEAD = 8  # entries whose memory is fetched before their turn
_NEAR = 8  # weights, which are quicker to step over than to search


@kernel
def index_children(weights: Weights, features: np.ndarray, fan_out: int, index: np.ndarray) -> None:
    """Fill int32[features, parents + 1]: the entry at which each parent's children start."""
    for row in range(len(features)):
        at, end = weights.starts[features[row]], weights.starts[features[row] + 1]
        for parent in range(index.shape[1]):
            while at < end and weights.columns[at] < parent * fan_out:
                at += 1
            index[row, parent] = at


@kernel
def score_children(
    texts: Matrix,
    weights: Weights,
    index: np.ndarray,
    index_rows: np.ndarray,
    parents: np.ndarray,
    result: np.ndarray,
) -> None:
    """Add each text's products with the weights of its parents' children, and of no others.

    index, index_rows: from `index_children`, and each feature's row there or -1
    parents: int32[texts, beam], rising
    result: float32[texts, beam * children of a parent]
    """
    last, fan_out = len(texts.columns) - 1, result.shape[1] // parents.shape[1]
    for text in range(len(result)):
        sums, beam = result[text], parents[text]
        beam = beam[: _first_from(beam, 0, len(beam), index.shape[1] - 1)]
        for entry in range(texts.starts[text], texts.starts[text + 1]):
            far, near = (
                texts.columns[min(entry + _LOOKAHEAD, last)],
                texts.columns[min(entry + _LOOKAHEAD // 2, last)],
            )
            prefetch(weights.starts, far)
            prefetch(index_rows, far)
            _fetch_index(weights, index, index_rows[near], near, beam)
            _fetch_weights(weights, index, index_rows[texts.columns[min(entry + 1, last)]], beam)

            feature, value = texts.columns[entry], texts.values[entry]
            at, end, row = weights.starts[feature], weights.starts[feature + 1], index_rows[feature]
            for place in range(len(beam)):
                parent = beam[place]
                if row >= 0:
                    first = index[row, parent]
                    at = index[row, parent + 1]
                else:
                    first = _first_from(weights.columns, at, end, parent * fan_out)
                    at = _first_from(
                        weights.columns, first, min(end, first + fan_out), (parent + 1) * fan_out
                    )
                add_weights(sums, (place - parent) * fan_out, weights, first, at, value)
                if at == end:
                    break


@inlined
def _fetch_index(
    weights: Weights, index: np.ndarray, row: int, feature: int, beam: np.ndarray
) -> None:
    """Fetch what tells where a feature's weights lie, which for a short row is the row itself."""
    if row >= 0:
        for parent in beam:
            prefetch(index, row, parent)
    else:
        prefetch(weights.columns, weights.starts[feature])
        prefetch(weights.codes, weights.starts[feature])


@inlined
def _fetch_weights(weights: Weights, index: np.ndarray, row: int, beam: np.ndarray) -> None:
    for parent in beam[: len(beam) * (row >= 0)]:
        prefetch(weights.columns, index[row, parent])
        prefetch(weights.codes, index[row, parent])


@inlined
def _first_from(columns: np.ndarray, low: int, high: int, least: int) -> int:
    """Return the first place from `low` to `high` whose column is not below `least`."""
    while high - low > _NEAR:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if columns[np.uint64(middle)] < least else (low, middle)
    while low < high and columns[np.uint64(low)] < least:
        low += 1
    return low
