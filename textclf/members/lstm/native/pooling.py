"""From a group's hidden states to one row of features for each document, and back.

Each direction gives its last state, or its mean and maximum, or beside attention its maximum.
The last state is treated as the maximum over that one time step.
"""

from textclf.members.lstm.native.records import (
    GROUP,
    LAST,
    MEAN_MAX,
    Batch,
    Group,
    Scratch,
    Shape,
)
from textclf.native.compiler import inlined, kernel
from textclf.native.functions import maximum
from textclf.native.target import LANES
from textclf.native.vectors import load, splat, store, where

_BELOW_ANY_STATE = -2


@inlined
def _feature_columns(shape: Shape, state: int) -> tuple[int, int]:
    """Return the columns of a state's mean, which only MEAN_MAX has, and of its other feature."""
    if shape.pooling != MEAN_MAX:
        return state, state
    mean = state + state // shape.units * shape.units
    return mean, mean + shape.units


@kernel
def pool(shape: Shape, batch: Batch, scratch: Scratch, group: Group) -> None:
    """Write the group's rows of `batch.features`."""
    features, peak_times = batch.features, scratch.peak_times
    for time in range(group.steps):  # outermost, so that the states are read in their order
        for document in range(group.documents):
            length, row = group.lengths[document], group.first_document + document
            if time >= length or (shape.pooling == LAST and time < length - 1):
                continue
            for j in range(0, shape.states, LANES):
                mean_column, column = _feature_columns(shape, j)
                h = load(scratch.hidden, (time + 1) * GROUP + document, j)
                is_first = time == 0 or shape.pooling == LAST
                peak = splat(_BELOW_ANY_STATE) if is_first else load(features, row, column)
                store(peak_times, document, j, where(h > peak, time, load(peak_times, document, j)))
                store(features, row, column, maximum(h, peak))
                if shape.pooling == MEAN_MAX:
                    mean = splat(0) if is_first else load(features, row, mean_column)
                    store(features, row, mean_column, mean + h * (1 / length))


@kernel
def pool_backward(shape: Shape, scratch: Scratch, group: Group) -> None:
    """Write `scratch.d_hidden` from `scratch.d_features`."""
    for time in range(group.steps):
        for document in range(group.documents):
            length = group.lengths[document]
            for j in range(0, shape.states, LANES):
                mean_column, column = _feature_columns(shape, j)
                chosen_time = load(scratch.peak_times, document, j)
                d_h = where(chosen_time == time, load(scratch.d_features, document, column), 0)
                if shape.pooling == MEAN_MAX:
                    d_h += load(scratch.d_features, document, mean_column) * (1 / length)
                store(scratch.d_hidden, time * GROUP + document, j, d_h)
