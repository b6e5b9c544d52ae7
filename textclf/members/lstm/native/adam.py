"""Adam, on chosen rows of a matrix."""

import numpy as np

from textclf.members.lstm.native.records import NO_GRADIENT, ROWS_A_TASK, Update
from textclf.members.lstm.weights import ADAM_BETA_1, ADAM_BETA_2, ADAM_EPSILON
from textclf.native.compiler import kernel
from textclf.native.prefetching import prefetch
from textclf.native.target import LANES
from textclf.native.tasks import NO_TASK, first_task, flush_denormals, next_task, restore_flags
from textclf.native.vectors import load, splat, sqrt, store

_LOOKAHEAD = 2  # rows that are fetched from memory before their turn


@kernel
def apply_adam(board: np.ndarray, updates: tuple[Update, ...], rate: float) -> None:
    """Apply the updates, each of which is a phase with a task for ROWS_A_TASK rows."""
    flags = flush_denormals()
    for phase in range(len(updates)):
        task = first_task(board, phase)
        while task != NO_TASK:
            _update_rows(updates[phase], task * ROWS_A_TASK, rate)
            task = next_task(board, phase)
    restore_flags(flags)


@kernel
def _update_rows(update: Update, start: int, rate: float) -> None:
    weights, firsts, seconds, rows, gradients, gradient_rows = update
    for number in range(start, min(start + ROWS_A_TASK, len(rows))):
        row, source = rows[number], gradient_rows[number]
        ahead = rows[min(number + _LOOKAHEAD, len(rows) - 1)]
        for j in range(0, weights.shape[1], LANES):
            prefetch(weights, ahead, j)
            prefetch(firsts, ahead, j)
            prefetch(seconds, ahead, j)
            gradient = splat(0) if source == NO_GRADIENT else load(gradients, source, j)
            first = load(firsts, row, j) * ADAM_BETA_1 + gradient * (1 - ADAM_BETA_1)
            second = load(seconds, row, j) * ADAM_BETA_2 + gradient * gradient * (1 - ADAM_BETA_2)
            store(firsts, row, j, first)
            store(seconds, row, j, second)
            decrease = first * rate / (sqrt(second) + ADAM_EPSILON)
            store(weights, row, j, load(weights, row, j) - decrease)
