"""From a block of distinct tokens to their share of the gates, and back.

A token's vector is projected once for the whole batch, however often the token occurs.
"""

import numpy as np

from textclf.members.lstm.native.dropout import (
    EMBEDDING_SITE,
    WORD_SITE,
    mask,
    mask_key,
    whole_mask,
)
from textclf.members.lstm.native.records import (
    GATES,
    GROUP,
    PROJECTION_LAYER,
    RECURRENT_LAYER,
    TOKENS,
    Batch,
    Dropout,
    Network,
    Plan,
    Scratch,
)
from textclf.native.compiler import inlined, kernel
from textclf.native.operands import BLOCK
from textclf.native.prefetching import enqueue_rows, prefetch
from textclf.native.products import fold, multiply, quantize
from textclf.native.target import LANES
from textclf.native.vectors import load, store

_LOOKAHEAD = 4  # rows that are fetched from memory before their turn


@kernel
def project(
    network: Network, plan: Plan, batch: Batch, scratch: Scratch, dropout: Dropout, block: int
) -> None:
    """Look a block's tokens up, and write `vectors @ kernel + bias` for them."""
    width, last = network.shape.width, plan.counts[TOKENS] - 1
    weights, queue = network.layers[PROJECTION_LAYER].forward, scratch.queue
    for first in range(block * BLOCK, block * BLOCK + plan.token_block_rows[block], GROUP):
        for row in range(first, first + GROUP):
            id_ = plan.tokens[min(row, last)]  # The last rows are filled up with a repeat.
            _drop_out(batch.vectors, row, network.embedding, id_, id_, dropout)
            quantize(scratch.operand, row - first, batch.vectors, row, 0, width)
            enqueue_rows(queue, network.embedding, plan.tokens[min(row + GROUP, last)], 1)
        enqueue_rows(queue, batch.vectors, first + GROUP, GROUP)
        enqueue_rows(queue, batch.projected, first, GROUP)
        multiply(scratch.rows, 0, scratch.operand, 0, weights, queue)
        for row in range(GROUP):
            for j in range(0, batch.projected.shape[1], LANES):
                total = load(scratch.rows, row, j) + load(network.bias, 0, j)
                store(batch.projected, first + row, j, total)


@kernel
def project_backward(
    network: Network, plan: Plan, batch: Batch, scratch: Scratch, dropout: Dropout, block: int
) -> None:
    """Write the gradient of a block's vectors, and keep what the kernel's gradient needs."""
    layer, width = network.layers[PROJECTION_LAYER], batch.projected.shape[1]
    start, rows, tokens = block * BLOCK, plan.token_block_rows[block], plan.counts[TOKENS]
    d_projected, queue = scratch.rows, scratch.queue
    for j in range(0, width, LANES):
        store(batch.d_bias, block, j, 0)
    for first in range(start, start + rows, GROUP):
        for token in range(first, first + GROUP):
            for j in range(0, width, LANES):
                store(d_projected, 0, j, 0)
            if token < tokens:
                _sum_occurrences(d_projected, network, plan, token)
            for j in range(0, width, LANES):
                store(
                    batch.d_bias, block, j, load(batch.d_bias, block, j) + load(d_projected, 0, j)
                )
            quantize(layer.d_outputs, token, d_projected, 0, 0, width)
        enqueue_rows(queue, batch.d_vectors, first + GROUP, GROUP)
        enqueue_rows(queue, batch.vectors, first, GROUP)
        enqueue_rows(queue, layer.d_outputs.values, first + GROUP, GROUP)
        starts, d_gates = plan.occurrence_starts, network.layers[RECURRENT_LAYER].d_outputs.values
        upcoming = starts[min(first + GROUP, tokens)]
        for place in range(upcoming, min(starts[min(first + 2 * GROUP, tokens)], upcoming + BLOCK)):
            enqueue_rows(queue, d_gates, plan.occurrences[0, place], 1)
        multiply(batch.d_vectors, first, layer.d_outputs, first, layer.backward, queue)
        for token in range(first, min(first + GROUP, tokens)):
            _drop_out(batch.d_vectors, token, batch.d_vectors, token, plan.tokens[token], dropout)
    fold(layer.inputs, block, rows, batch.vectors, start, 0, layer.d_outputs)


@inlined
def _sum_occurrences(total: np.ndarray, network: Network, plan: Plan, token: int) -> None:
    """Add the gates' gradients at all of a token's slots to total[0]."""
    gates = GATES * network.shape.units
    last = plan.occurrence_starts[plan.counts[TOKENS]] - 1
    for direction in range(network.shape.directions):
        d_gates, offset = network.layers[RECURRENT_LAYER + direction].d_outputs, direction * gates
        for place in range(plan.occurrence_starts[token], plan.occurrence_starts[token + 1]):
            slot = plan.occurrences[direction, place]
            ahead = plan.occurrences[direction, min(place + _LOOKAHEAD, last)]
            scale = d_gates.scales[slot]
            for j in range(0, gates, LANES):
                prefetch(d_gates.values, ahead, j)
                sum_ = load(total, 0, offset + j) + load(d_gates.values, slot, j) * scale
                store(total, 0, offset + j, sum_)


@inlined
def _drop_out(
    target: np.ndarray, target_row: int, source: np.ndarray, row: int, id_: int, dropout: Dropout
) -> None:
    """Copy a row, with the dropout of whole words and within vectors that the token `id_` gets."""
    word = whole_mask(mask_key(dropout.seed, WORD_SITE, id_), dropout.words)
    key = mask_key(dropout.seed, EMBEDDING_SITE, id_)
    for j in range(0, target.shape[1], LANES):
        store(target, target_row, j, load(source, row, j) * mask(key, j, dropout.embedding) * word)
