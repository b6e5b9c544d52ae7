"""The arrays that compiled code works on.

Widths are padded with zeros, which stay zero in training. A batch is sorted by length and cut into
groups of GROUP documents, which go through time together. Whatever a group has for each token
stands in the row `time * GROUP + document`. In the batch's own arrays such a row is a *slot*, and
each group's slots start on a new block.
"""

from typing import NamedTuple

import numpy as np

from textclf.native.operands import ROWS, Blocks, Panels, Rows

GROUP = ROWS
GATES = 4  # input, forget, cell and output, side by side as in Keras
LAST, MEAN_MAX, ATTENTION = range(3)
POOLINGS = {"last": LAST, "mean_max": MEAN_MAX, "attention": ATTENTION}
# The places in `Network.layers`. The backward direction's layer follows the forward one's.
PROJECTION_LAYER, RECURRENT_LAYER, ATTENTION_LAYER = 0, 1, 3


class Shape(NamedTuple):
    """A network's padded sizes."""

    width: int  # of a token's vector
    units: int
    directions: int
    labels: int
    pooling: int
    states: int  # units of all directions
    features: int  # what pooling gives


class Layer(NamedTuple):
    """A product of inputs and weights, with what its gradient needs. An unused one is empty."""

    weights: np.ndarray  # float32[inputs, outputs]
    gradient: np.ndarray  # the same
    forward: Panels  # the weights
    backward: Panels  # their transpose
    inputs: Blocks  # one row for each slot, or for the projection each distinct token
    d_outputs: Rows  # likewise


class Network(NamedTuple):
    """The weights."""

    shape: Shape
    embedding: np.ndarray  # float32[vocabulary, width]
    layers: tuple[Layer, ...]  # the attention layer's outputs are all keys, then all votes
    bias: np.ndarray  # float32[1, directions * GATES * units]
    output: np.ndarray  # float32[features, labels]
    output_bias: np.ndarray  # float32[1, labels]
    d_output: np.ndarray
    label_weights: np.ndarray  # float32[2, labels]: of a false and a true label in the loss


class Dropout(NamedTuple):
    """The rates for one step, all zero in prediction."""

    seed: int = 0
    words: float = 0.0
    embedding: float = 0.0
    pooled: float = 0.0


class Plan(NamedTuple):
    """Where a batch's tokens are. All arrays are int32, and may be longer than they need be."""

    rows: np.ndarray  # [documents], each one's row in the batch as it came
    lengths: np.ndarray  # [documents], falling, and 0 for those that only fill the last group
    group_starts: np.ndarray  # [groups], their first slots
    block_rows: np.ndarray  # [blocks], how many of their slots are in use
    tokens: np.ndarray  # [distinct tokens], their ids
    token_block_rows: np.ndarray  # [blocks of those], how many of their rows are in use
    slot_tokens: np.ndarray  # [directions, slots], the distinct token that is read there
    occurrence_starts: np.ndarray  # [distinct tokens + 1], into `occurrences`
    occurrences: np.ndarray  # [directions, tokens], each distinct token's slots
    counts: np.ndarray  # at the places below


DOCUMENTS, BLOCKS, TOKENS, TOKEN_BLOCKS = range(4)


class Batch(NamedTuple):
    """What the phases of one batch hand to each other. Documents are in the plan's order."""

    vectors: np.ndarray  # float32[distinct tokens, width]
    d_vectors: np.ndarray  # the same
    projected: np.ndarray  # float32[distinct tokens, directions * GATES * units]
    d_bias: np.ndarray  # the same, summed over each block of tokens
    features: np.ndarray  # float32[documents, features]
    logits: np.ndarray  # float32[documents, labels], and in training then their gradient
    targets: np.ndarray  # the same
    losses: np.ndarray  # float32[documents]


class Scratch(NamedTuple):
    """One thread's own memory. What is not said to be otherwise is float32."""

    # For any task.
    rows: np.ndarray  # [GROUP, the widest of any layer]
    operand: Rows  # [GROUP, the most inputs of any layer]
    columns: np.ndarray  # [the deepest of any layer, TILE_COLUMNS]
    panel: np.ndarray  # [BLOCK, TILE_COLUMNS], as an operand
    queue: np.ndarray  # of memory to prefetch
    # For each of a group's tokens, in the order in which each direction reads them.
    gates: np.ndarray  # [tokens, directions * GATES * units], activated; int16 in that precision
    cells: np.ndarray  # [GROUP + tokens, states], starting with zeros
    hidden: np.ndarray  # likewise
    d_hidden: np.ndarray  # [tokens, states]
    # For each of its tokens, in the text's order.
    joined: np.ndarray  # [tokens, states]
    scores: np.ndarray  # [tokens, 2 * labels]
    # For each of its documents.
    d_state: np.ndarray  # [GROUP, states]
    d_cell: np.ndarray  # [GROUP, units]
    peak_times: np.ndarray  # [GROUP, states]
    d_features: np.ndarray  # [GROUP, features]
    attention_mask: np.ndarray  # [GROUP, states]
    top_keys: np.ndarray  # [GROUP, labels]
    attention_sums: np.ndarray  # [GROUP, labels]
    attended: np.ndarray  # [GROUP, labels]


class Group(NamedTuple):
    """One group of a batch."""

    first_document: int
    documents: int  # that are real
    first_slot: int
    steps: int  # its longest document's length
    lengths: np.ndarray  # int32[GROUP]


class Tasks(NamedTuple):
    """The tasks that are the same for every batch. Each row of an int64 table is one."""

    pack: np.ndarray  # a layer, whether its transpose is meant, and the piece's first column
    gather: np.ndarray  # a layer, and a region as `add_outer` takes it
    kernel: np.ndarray  # likewise


class Update(NamedTuple):
    """Some rows of a float32 matrix, with their gradient."""

    weights: np.ndarray
    first_moment: np.ndarray
    second_moment: np.ndarray
    rows: np.ndarray  # int32, distinct
    gradient: np.ndarray
    gradient_rows: np.ndarray  # int32, for each of `rows`: its row of `gradient`, or NO_GRADIENT


ROWS_A_TASK = 64  # of an update
NO_GRADIENT = -1
UNSEEN = -1  # the place of a token that the batch does not have
