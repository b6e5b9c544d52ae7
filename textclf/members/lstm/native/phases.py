"""The phases that a batch goes through. Every thread runs these, and takes its share of the tasks.

| Phase     | A task                                                                          |
| PACK      | lays one piece of a layer's weights out as an operand                           |
| PROJECT   | projects a block of distinct tokens                                             |
| RECUR     | takes a group forwards through time and straight back, while it is in the cache |
| GATHER    | sums one region of a layer's gradient, or the gradients of a block of tokens    |
| KERNEL    | sums one region of the projection's gradient                                    |

Each part of a gradient is summed by one task, so no thread keeps a copy of it.
"""

import numpy as np

from textclf.members.lstm.native.attention import attend, attend_backward
from textclf.members.lstm.native.embedding import project, project_backward
from textclf.members.lstm.native.lstm import run_backward, run_forward
from textclf.members.lstm.native.output import (
    add_output_gradient,
    compute_logits,
    compute_loss,
    output_backward,
)
from textclf.members.lstm.native.pooling import pool, pool_backward
from textclf.members.lstm.native.records import (
    ATTENTION,
    BLOCKS,
    DOCUMENTS,
    GROUP,
    PROJECTION_LAYER,
    TOKEN_BLOCKS,
    Batch,
    Dropout,
    Group,
    Network,
    Plan,
    Scratch,
    Tasks,
)
from textclf.native.compiler import inlined, kernel
from textclf.native.products import add_outer, pack
from textclf.native.tasks import (
    NO_TASK,
    first_task,
    flush_denormals,
    next_task,
    restore_flags,
    wait_for_phase,
)

PACK, PROJECT, RECUR, GATHER, KERNEL = range(5)


@kernel
def predict(
    board: np.ndarray, tasks: Tasks, network: Network, plan: Plan, batch: Batch, scratch: Scratch
) -> None:
    """Go through the first three phases, forwards only, which leaves `batch.logits`."""
    flags, dropout = flush_denormals(), Dropout(0, 0.0, 0.0, 0.0)
    for phase in range(len(board)):
        task = first_task(board, phase)
        while task != NO_TASK:
            if phase == PACK:
                _pack(network, scratch, tasks.pack, task)
            elif phase == PROJECT:
                project(network, plan, batch, scratch, dropout, task)
            else:
                _forward(network, plan, batch, scratch, _group(plan, task), dropout)
            task = next_task(board, phase)
        wait_for_phase(board, phase)
    restore_flags(flags)


@kernel
def add_gradients(
    board: np.ndarray,
    tasks: Tasks,
    network: Network,
    plan: Plan,
    batch: Batch,
    scratch: Scratch,
    dropout: Dropout,
    loss_scale: float,
) -> None:
    """Add a batch's gradients to those of the layers, and leave the others in `batch`."""
    flags = flush_denormals()
    for phase in range(len(board)):
        task = NO_TASK
        if phase != RECUR or len(scratch.gates):  # Only as many threads as groups have that room.
            task = first_task(board, phase)
        while task != NO_TASK:
            block = task - len(tasks.gather)  # for GATHER, whose longest tasks come first
            if phase == PACK:
                _pack(network, scratch, tasks.pack, task)
            elif phase == PROJECT:
                project(network, plan, batch, scratch, dropout, task)
            elif phase == RECUR:
                group = _group(plan, task)
                _forward(network, plan, batch, scratch, group, dropout)
                compute_loss(network, batch, group, loss_scale)
                _backward(network, plan, batch, scratch, group, dropout)
            elif phase == KERNEL or block < 0:
                table = tasks.kernel if phase == KERNEL else tasks.gather
                _add_layer_gradient(network, plan, scratch, table, task)
            elif block < plan.counts[TOKEN_BLOCKS]:
                project_backward(network, plan, batch, scratch, dropout, block)
            else:
                add_output_gradient(network, plan, batch, block - plan.counts[TOKEN_BLOCKS])
            task = next_task(board, phase)
        wait_for_phase(board, phase)
    restore_flags(flags)


@inlined
def _group(plan: Plan, number: int) -> Group:
    first = number * GROUP
    documents = min(plan.counts[DOCUMENTS] - first, GROUP)
    lengths = plan.lengths[first : first + GROUP]
    return Group(first, documents, int(plan.group_starts[number]), int(lengths[0]), lengths)


@inlined
def _pack(network: Network, scratch: Scratch, table: np.ndarray, task: int) -> None:
    layer, transposed, column = network.layers[table[task, 0]], table[task, 1] > 0, table[task, 2]
    panels = layer.backward if transposed else layer.forward
    pack(panels, column, layer.weights, transposed, scratch.columns)


@inlined
def _forward(
    network: Network, plan: Plan, batch: Batch, scratch: Scratch, group: Group, dropout: Dropout
) -> None:
    for direction in range(network.shape.directions):
        run_forward(network, plan, batch, scratch, group, direction)
    pool(network.shape, batch, scratch, group)
    compute_logits(network, plan, batch, group, dropout)
    if network.shape.pooling == ATTENTION:
        attend(network, plan, batch, scratch, group, dropout)


@inlined
def _backward(
    network: Network, plan: Plan, batch: Batch, scratch: Scratch, group: Group, dropout: Dropout
) -> None:
    output_backward(network, plan, batch, scratch, group, dropout)
    pool_backward(network.shape, scratch, group)
    if network.shape.pooling == ATTENTION:
        attend_backward(network, batch, scratch, group)
    for direction in range(network.shape.directions):
        run_backward(network, scratch, group, direction)


@inlined
def _add_layer_gradient(
    network: Network, plan: Plan, scratch: Scratch, table: np.ndarray, task: int
) -> None:
    layer = network.layers[table[task, 0]]
    region = table[task, 1], table[task, 2], table[task, 3], table[task, 4]
    block_rows, blocks = plan.block_rows, plan.counts[BLOCKS]
    if table[task, 0] == PROJECTION_LAYER:
        block_rows, blocks = plan.token_block_rows, plan.counts[TOKEN_BLOCKS]
    right = layer.d_outputs.values
    add_outer(
        layer.gradient,
        region,
        layer.inputs,
        right,
        block_rows,
        blocks,
        scratch.panel,
        scratch.queue,
    )
