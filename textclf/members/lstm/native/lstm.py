"""One direction of the LSTM for one group of documents, forwards in time and back.

    i, f, g, o = sigmoid, sigmoid, tanh, sigmoid of (x @ kernel + bias + h_before @ recurrent)
    c = f * c_before + i * g
    h = o * tanh(c)

A name that starts with d_ is the gradient of the loss for the rest of the name.
"""

import numpy as np

from textclf.members.lstm.native.records import (
    GATES,
    GROUP,
    RECURRENT_LAYER,
    Batch,
    Group,
    Network,
    Plan,
    Scratch,
)
from textclf.native.compiler import inlined, kernel
from textclf.native.functions import sigmoid, tanh
from textclf.native.operands import BLOCK
from textclf.native.prefetching import enqueue, enqueue_rows
from textclf.native.products import fold, multiply, quantize
from textclf.native.target import LANES
from textclf.native.vectors import Vector, is_integer, load, store

_GATE_LEVELS = 32_767  # Gates lie from -1 to 1, and int16 keeps them in half the memory.


@kernel
def run_forward(
    network: Network, plan: Plan, batch: Batch, scratch: Scratch, group: Group, direction: int
) -> None:
    """Fill in the group's cells and hidden states, and its gates if there is room for those."""
    units, recurrent = network.shape.units, network.layers[RECURRENT_LAYER + direction].forward
    gates, cells, hidden, carried = scratch.gates, scratch.cells, scratch.hidden, scratch.rows
    projected, tokens, queue = batch.projected, plan.slot_tokens, scratch.queue
    first_unit, first_gate = direction * units, direction * GATES * units
    levels = _GATE_LEVELS if is_integer(gates) else 1
    for time in range(group.steps):
        for document in range(GROUP):
            row = time * GROUP + document
            quantize(scratch.operand, document, hidden, row, first_unit, units)
            token = tokens[direction, group.first_slot + row]
            enqueue(queue, projected, token, first_gate, GATES * units)
            enqueue(queue, cells, row + GROUP, first_unit, units)
            enqueue(queue, hidden, row + GROUP, first_unit, units)
            if len(gates):
                enqueue(queue, gates, row, first_gate, GATES * units)
        multiply(carried, 0, scratch.operand, 0, recurrent, queue)
        for document in range(GROUP):
            if time >= group.lengths[document]:
                break
            row = time * GROUP + document
            token = tokens[direction, group.first_slot + row]
            for j in range(0, units, LANES):
                i = sigmoid(_sum(projected, token, first_gate, carried, document, j))
                f = sigmoid(_sum(projected, token, first_gate, carried, document, j + units))
                g = tanh(_sum(projected, token, first_gate, carried, document, j + 2 * units))
                o = sigmoid(_sum(projected, token, first_gate, carried, document, j + 3 * units))
                c = f * load(cells, row, first_unit + j) + i * g
                store(cells, row + GROUP, first_unit + j, c)
                store(hidden, row + GROUP, first_unit + j, o)
                if len(gates):
                    store(gates, row, first_gate + j, i * levels)
                    store(gates, row, first_gate + j + units, f * levels)
                    store(gates, row, first_gate + j + 2 * units, g * levels)
                    store(gates, row, first_gate + j + 3 * units, o * levels)
            # A loop of its own, so that one vector's tanh need not wait for its gates.
            for j in range(first_unit, first_unit + units, LANES):
                h = load(hidden, row + GROUP, j) * tanh(load(cells, row + GROUP, j))
                store(hidden, row + GROUP, j, h)


@inlined
def _sum(
    projected: np.ndarray, token: int, first_gate: int, carried: np.ndarray, row: int, column: int
) -> Vector:
    """Return a gate before its activation: the token's share and the last state's."""
    return load(projected, token, first_gate + column) + load(carried, row, column)


@kernel
def run_backward(network: Network, scratch: Scratch, group: Group, direction: int) -> None:
    """From `scratch.d_hidden`, give the layer the gates' gradients and the states before them."""
    units, layer = network.shape.units, network.layers[RECURRENT_LAYER + direction]
    gates, cells, d_gates, queue = scratch.gates, scratch.cells, scratch.rows, scratch.queue
    d_hidden, d_state, d_cell = scratch.d_hidden, scratch.d_state, scratch.d_cell
    first_unit, first_gate = direction * units, direction * GATES * units
    level = 1 / _GATE_LEVELS if is_integer(gates) else 1.0
    for document in range(GROUP):
        for j in range(0, units, LANES):
            store(d_state, document, j, 0)
            store(d_cell, document, j, 0)
    for time in range(group.steps - 1, -1, -1):
        slot = group.first_slot + time * GROUP
        for document in range(GROUP):
            row = time * GROUP + document
            enqueue(queue, gates, row - GROUP, first_gate, GATES * units)
            enqueue(queue, cells, row - GROUP, first_unit, units)
            enqueue(queue, d_hidden, row - GROUP, first_unit, units)
            enqueue(queue, scratch.hidden, row, first_unit, units)
            if time >= group.lengths[document]:
                for j in range(0, GATES * units, LANES):
                    store(d_gates, document, j, 0)
                continue
            for j in range(0, units, LANES):
                i = load(gates, row, first_gate + j) * level
                f = load(gates, row, first_gate + j + units) * level
                g = load(gates, row, first_gate + j + 2 * units) * level
                o = load(gates, row, first_gate + j + 3 * units) * level
                c_before = load(cells, row, first_unit + j)
                tanh_c = tanh(load(cells, row + GROUP, first_unit + j))
                d_h = load(d_hidden, row, first_unit + j) + load(d_state, document, j)
                d_c = load(d_cell, document, j) + d_h * o * (1 - tanh_c * tanh_c)
                store(d_gates, document, j, d_c * g * i * (1 - i))
                store(d_gates, document, j + units, d_c * c_before * f * (1 - f))
                store(d_gates, document, j + 2 * units, d_c * i * (1 - g * g))
                store(d_gates, document, j + 3 * units, d_h * tanh_c * o * (1 - o))
                store(d_cell, document, j, d_c * f)
        for document in range(GROUP):
            quantize(layer.d_outputs, slot + document, d_gates, document, 0, GATES * units)
        enqueue_rows(queue, layer.d_outputs.values, slot - GROUP, GROUP)
        enqueue_rows(queue, layer.inputs.values, slot, GROUP)
        multiply(d_state, 0, layer.d_outputs, slot, layer.backward, queue)
        if slot % BLOCK == 0:
            row, rows = time * GROUP, min((group.steps - time) * GROUP, BLOCK)
            fold(
                layer.inputs, slot // BLOCK, rows, scratch.hidden, row, first_unit, layer.d_outputs
            )
