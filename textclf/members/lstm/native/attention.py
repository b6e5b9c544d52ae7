"""Each label weighs the tokens' votes for it.

keys, votes = states @ key_kernel, states @ vote_kernel
attended = sum over time of softmax(keys) * votes
"""

from textclf.members.lstm.native.dropout import ATTENTION_SITE, mask, mask_key
from textclf.members.lstm.native.records import (
    ATTENTION_LAYER,
    GROUP,
    Batch,
    Dropout,
    Group,
    Network,
    Plan,
    Scratch,
)
from textclf.native.compiler import inlined, kernel
from textclf.native.functions import exp, maximum
from textclf.native.operands import BLOCK
from textclf.native.prefetching import enqueue_rows
from textclf.native.products import fold, multiply, quantize
from textclf.native.target import LANES
from textclf.native.vectors import absolute, load, splat, store, where

_BELOW_ANY_KEY = -1e30


@inlined
def _running(group: Group, position: int) -> int:
    """Count the documents that are longer than `position`, which are the group's first."""
    count = 0
    while count < group.documents and position < group.lengths[count]:
        count += 1
    return count


@inlined
def _reading_row(group: Group, document: int, position: int, is_backward: bool) -> int:
    """Return the row at which a direction read the token at a position in the text."""
    time = group.lengths[document] - 1 - position if is_backward else position
    return time * GROUP + document


@kernel
def attend(
    network: Network, plan: Plan, batch: Batch, scratch: Scratch, group: Group, dropout: Dropout
) -> None:
    """Add each label's attended vote to the group's logits.

    The softmax takes one pass: its sums are scaled down whenever a higher key comes.
    """
    shape, joined, scores, queue = network.shape, scratch.joined, scratch.scores, scratch.queue
    masks, top_keys = scratch.attention_mask, scratch.top_keys
    sums, attended = scratch.attention_sums, scratch.attended
    for document in range(group.documents):  # A document has one mask for all of its tokens.
        seed = mask_key(dropout.seed, ATTENTION_SITE, plan.rows[group.first_document + document])
        for j in range(0, shape.states, LANES):
            store(masks, document, j, mask(seed, j, dropout.pooled))
        for j in range(0, shape.labels, LANES):
            store(top_keys, document, j, _BELOW_ANY_KEY)
            store(sums, document, j, 0)
            store(attended, document, j, 0)
    for position in range(group.steps):
        first_row = position * GROUP % len(scores)  # Prediction keeps only the latest rows.
        running = _running(group, position)
        for document in range(running):
            for j in range(0, shape.states, LANES):
                row = _reading_row(group, document, position, j >= shape.units)
                state = load(scratch.hidden, row + GROUP, j) * load(masks, document, j)
                store(joined, first_row + document, j, state)
            quantize(scratch.operand, document, joined, first_row + document, 0, shape.states)
        enqueue_rows(queue, scratch.hidden, (position + 2) * GROUP, GROUP)
        enqueue_rows(queue, joined, first_row + GROUP, GROUP)
        enqueue_rows(queue, scores, first_row + GROUP, GROUP)
        multiply(
            scores, first_row, scratch.operand, 0, network.layers[ATTENTION_LAYER].forward, queue
        )
        for document in range(running):
            for j in range(0, shape.labels, LANES):
                key, top = load(scores, first_row + document, j), load(top_keys, document, j)
                ratio = exp(0 - absolute(key - top))
                earlier, weight = where(key > top, ratio, 1), where(key > top, 1, ratio)
                vote = load(scores, first_row + document, shape.labels + j)
                store(top_keys, document, j, maximum(key, top))
                store(sums, document, j, load(sums, document, j) * earlier + weight)
                store(attended, document, j, load(attended, document, j) * earlier + weight * vote)
    for document in range(group.documents):
        row = group.first_document + document
        for j in range(0, shape.labels, LANES):
            mean_vote = load(attended, document, j) / load(sums, document, j)
            store(attended, document, j, mean_vote)
            store(batch.logits, row, j, load(batch.logits, row, j) + mean_vote)


@kernel
def attend_backward(network: Network, batch: Batch, scratch: Scratch, group: Group) -> None:
    """Add attention's share to `scratch.d_hidden`, and keep what its weights' gradient needs."""
    shape, layer, scores = network.shape, network.layers[ATTENTION_LAYER], scratch.scores
    labels, d_scores, d_joined, queue = shape.labels, scratch.rows, scratch.d_state, scratch.queue
    d_sum = scratch.attention_sums  # becomes the gradient for the weighted sum of the votes
    for document in range(group.documents):
        for j in range(0, labels, LANES):
            d_logit = load(batch.logits, group.first_document + document, j)
            store(d_sum, document, j, d_logit / load(scratch.attention_sums, document, j))
    for position in range(group.steps - 1, -1, -1):  # The last are still in the cache.
        first_row, running = position * GROUP, _running(group, position)
        slot = group.first_slot + first_row
        for document in range(GROUP):
            for j in range(0, labels, LANES):
                d_key = d_vote = splat(0)
                if document < running:
                    key = load(scores, first_row + document, j)
                    vote = load(scores, first_row + document, labels + j)
                    weight = exp(key - load(scratch.top_keys, document, j))
                    d_vote = load(d_sum, document, j) * weight
                    d_key = d_vote * (vote - load(scratch.attended, document, j))
                store(d_scores, document, j, d_key)
                store(d_scores, document, labels + j, d_vote)
        for document in range(GROUP):
            quantize(layer.d_outputs, slot + document, d_scores, document, 0, 2 * labels)
        enqueue_rows(queue, scratch.d_hidden, first_row, GROUP)
        enqueue_rows(queue, scores, first_row - GROUP, GROUP)
        enqueue_rows(queue, layer.d_outputs.values, slot - GROUP, GROUP)
        enqueue_rows(queue, scratch.joined, first_row, GROUP)
        multiply(d_joined, 0, layer.d_outputs, slot, layer.backward, queue)
        for document in range(running):
            for j in range(0, shape.states, LANES):
                row = _reading_row(group, document, position, j >= shape.units)
                d_h = load(d_joined, document, j) * load(scratch.attention_mask, document, j)
                store(scratch.d_hidden, row, j, load(scratch.d_hidden, row, j) + d_h)
        if slot % BLOCK == 0:
            rows = min((group.steps - position) * GROUP, BLOCK)
            fold(layer.inputs, slot // BLOCK, rows, scratch.joined, first_row, 0, layer.d_outputs)
