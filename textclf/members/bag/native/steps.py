"""One document at a time, forwards and straight back, while its rows are in the nearest cache.

About half of the hidden units are off, and the output layer skips those.
"""

import numpy as np

from textclf.members.bag.native import BATCH, Network, Optimiser, Rates, Scratch
from textclf.native.arrays import CACHE_LINE_BYTES, Matrix
from textclf.native.compiler import inlined, kernel
from textclf.native.functions import sigmoid
from textclf.native.prefetching import prefetch
from textclf.native.target import LANES
from textclf.native.vectors import load, splat, sqrt, store, total

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.99, 1e-6
_A_LINE = CACHE_LINE_BYTES // 4  # entries
_MIXER = 0x9E3779B1
_STRETCH = 4 * LANES  # of a row, whose sums stay in registers


@kernel
def descend(
    documents: Matrix,
    truth: Matrix,
    order: np.ndarray,
    network: Network,
    optimiser: Optimiser,
    rates: Rates,
    scratch: Scratch,
) -> None:
    """Learn from the documents in an int64 order: Adagrad for the table, and Adam for the rest."""
    hidden, errors, kept_share = scratch.hidden, scratch.errors, 1 - rates.word_dropout
    for number in range(len(order)):
        row, upcoming = order[number], order[min(number + 1, len(order) - 1)]
        for entry in range(documents.starts[upcoming], documents.starts[upcoming + 1], _A_LINE):
            prefetch(documents.columns, entry)
            prefetch(documents.values, entry)
        entries = _choose_entries(
            documents, row, len(network.table), kept_share, rates.seed, scratch
        )
        _sum_rows(network.table, entries, scratch)
        for j in range(0, hidden.shape[1], LANES):
            store(hidden, 1, j, 0)
        units = _find_logits(network.kernel, scratch, errors, 0)
        for j in range(0, errors.shape[1], LANES):
            store(errors, 0, j, sigmoid(load(errors, 0, j)))
        for entry in range(truth.starts[row], truth.starts[row + 1]):
            errors[0, truth.columns[entry]] -= truth.values[entry]
        size = _back_through_kernel(network.kernel, optimiser.gradient, units, scratch)
        _update_rows(network.table, optimiser.squares, entries, size, rates.table, scratch)
        if number % BATCH == BATCH - 1 or number == len(order) - 1:
            _update_kernel(network.kernel, optimiser, rates.kernel)


@kernel
def predict(
    documents: Matrix, network: Network, scale: float, scratch: Scratch, logits: np.ndarray
) -> None:
    """Write float32[documents, labels]. `scale` is the factor that the table's values need."""
    for row in range(len(logits)):
        entries = _choose_entries(documents, row, len(network.table), 1.0, 0, scratch)
        for place in range(entries):
            scratch.values[place] *= scale
        _sum_rows(network.table, entries, scratch)
        _find_logits(network.kernel, scratch, logits, row)


@inlined
def _choose_entries(
    documents: Matrix, row: int, features: int, kept_share: float, seed: int, scratch: Scratch
) -> int:
    """List a random share of the entries that the table has, scaled to a unit vector on average."""
    count, squares, bound = np.uint64(0), np.float32(0), int(kept_share * 2**32)
    for entry in range(documents.starts[row], documents.starts[row + 1]):
        feature, value = documents.columns[np.uint64(entry)], documents.values[np.uint64(entry)]
        draw = (entry + seed) * _MIXER
        draw = ((draw ^ (draw >> 15)) * _MIXER >> 8) & (2**32 - 1)
        scratch.features[count], scratch.values[count] = feature, value
        squares += value * value * np.float32(feature < features)
        count += np.uint64((feature < features) & (draw < bound))
    factor = np.float32(1 / (kept_share * np.sqrt(np.maximum(squares, _EPSILON))))
    for place in range(count):
        scratch.values[place] *= factor
    return int(count)


@inlined
def _sum_rows(table: np.ndarray, entries: int, scratch: Scratch) -> None:
    """Set the hidden layer to the weighted sum of the listed rows."""
    for place in range(entries):
        for j in range(0, table.shape[1], CACHE_LINE_BYTES // table.itemsize):
            prefetch(table, scratch.features[place], j)
    for j in range(0, table.shape[1], _STRETCH):
        a, b, c, d = splat(0), splat(0), splat(0), splat(0)
        for place in range(entries):
            feature, value = scratch.features[place], splat(scratch.values[place])
            a += load(table, feature, j) * value
            b += load(table, feature, j + LANES) * value
            c += load(table, feature, j + 2 * LANES) * value
            d += load(table, feature, j + 3 * LANES) * value
        store(scratch.hidden, 0, j, a)
        store(scratch.hidden, 0, j + LANES, b)
        store(scratch.hidden, 0, j + 2 * LANES, c)
        store(scratch.hidden, 0, j + 3 * LANES, d)


@inlined
def _find_logits(kernel: np.ndarray, scratch: Scratch, logits: np.ndarray, row: int) -> int:
    """Apply the ReLU and the output layer. Return how many units are active, and list them."""
    hidden, units, width, count = scratch.hidden, scratch.units, len(kernel) - 1, 0
    for unit in range(width):
        units[np.uint64(count)] = unit
        count += hidden[0, unit] > 0
    for j in range(0, kernel.shape[1], _STRETCH):
        a, b = load(kernel, width, j), load(kernel, width, j + LANES)
        c, d = load(kernel, width, j + 2 * LANES), load(kernel, width, j + 3 * LANES)
        for place in range(count):
            unit = units[place]
            value = splat(hidden[0, np.uint64(unit)])
            a += load(kernel, unit, j) * value
            b += load(kernel, unit, j + LANES) * value
            c += load(kernel, unit, j + 2 * LANES) * value
            d += load(kernel, unit, j + 3 * LANES) * value
        store(logits, row, j, a)
        store(logits, row, j + LANES, b)
        store(logits, row, j + 2 * LANES, c)
        store(logits, row, j + 3 * LANES, d)
    return count


@inlined
def _back_through_kernel(
    kernel: np.ndarray, gradient: np.ndarray, units: int, scratch: Scratch
) -> float:
    """Add to the output layer's gradient, set the hidden one's, and return its mean square."""
    hidden, errors, width, squares = scratch.hidden, scratch.errors, len(kernel) - 1, 0.0
    for place in range(units):
        unit = scratch.units[place]
        value, even, odd = splat(hidden[0, np.uint64(unit)]), splat(0), splat(0)
        for j in range(0, kernel.shape[1], LANES):
            error = load(errors, 0, j)
            even, odd = odd, even + load(kernel, unit, j) * error
            store(gradient, unit, j, load(gradient, unit, j) + error * value)
        hidden[1, np.uint64(unit)] = slope = total(even + odd)
        squares += slope * slope
    for j in range(0, kernel.shape[1], LANES):
        store(gradient, width, j, load(gradient, width, j) + load(errors, 0, j))
    return squares / width


@inlined
def _update_rows(
    table: np.ndarray, squares: np.ndarray, entries: int, size: float, rate: float, scratch: Scratch
) -> None:
    for place in range(entries):
        feature, value = np.uint64(scratch.features[place]), scratch.values[place]
        squares[feature] += value * value * np.float32(size)
        scratch.values[place] = np.float32(-rate) * value / np.sqrt(squares[feature])
    for j in range(0, table.shape[1], _STRETCH):
        a, b = load(scratch.hidden, 1, j), load(scratch.hidden, 1, j + LANES)
        c, d = load(scratch.hidden, 1, j + 2 * LANES), load(scratch.hidden, 1, j + 3 * LANES)
        for place in range(entries):
            row, step = scratch.features[place], splat(scratch.values[place])
            store(table, row, j, load(table, row, j) + a * step)
            store(table, row, j + LANES, load(table, row, j + LANES) + b * step)
            store(table, row, j + 2 * LANES, load(table, row, j + 2 * LANES) + c * step)
            store(table, row, j + 3 * LANES, load(table, row, j + 3 * LANES) + d * step)


@inlined
def _update_kernel(kernel: np.ndarray, optimiser: Optimiser, rate: float) -> None:
    for unit in range(len(kernel)):
        for j in range(0, kernel.shape[1], LANES):
            gradient = load(optimiser.gradient, unit, j)
            mean = _BETA_1 * load(optimiser.mean, unit, j) + (1 - _BETA_1) * gradient
            square = _BETA_2 * load(optimiser.square, unit, j) + (1 - _BETA_2) * gradient * gradient
            store(kernel, unit, j, load(kernel, unit, j) - rate * mean / (sqrt(square) + _EPSILON))
            store(optimiser.mean, unit, j, mean)
            store(optimiser.square, unit, j, square)
            store(optimiser.gradient, unit, j, 0)
