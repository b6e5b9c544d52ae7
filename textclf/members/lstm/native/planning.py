"""Work out a batch's `Plan`."""

import numpy as np

from textclf.members.lstm.native.records import (
    BLOCKS,
    DOCUMENTS,
    GROUP,
    TOKEN_BLOCKS,
    TOKENS,
    UNSEEN,
    Plan,
)
from textclf.native.compiler import kernel
from textclf.native.operands import BLOCK


@kernel
def make_plan(plan: Plan, ids: np.ndarray, places: np.ndarray, with_occurrences: bool) -> bool:
    """Fill in a plan whose rows, lengths and number of documents are set.

    ids: int32[batch, time], padded on the right
    places: int32[vocabulary], scratch that is all UNSEEN before and after
    Returns False, with the plan unusable, if an id lies outside the vocabulary.
    """
    _place_groups(plan)
    is_valid = _number_tokens(plan, ids, places)
    for token in range(plan.counts[TOKENS]):
        places[plan.tokens[token]] = UNSEEN
    if is_valid and with_occurrences:
        _list_occurrences(plan)
    return is_valid


@kernel
def _place_groups(plan: Plan) -> None:
    blocks = 0
    for group in range((plan.counts[DOCUMENTS] + GROUP - 1) // GROUP):
        plan.group_starts[group] = blocks * BLOCK
        blocks = _fill_blocks(plan.block_rows, blocks, plan.lengths[group * GROUP] * GROUP)
    plan.counts[BLOCKS] = blocks


@kernel
def _fill_blocks(block_rows: np.ndarray, block: int, rows: int) -> int:
    """Deal rows out to blocks from `block` on, in multiples of GROUP. Return the next free one."""
    for first in range(0, rows, BLOCK):
        block_rows[block] = (min(rows - first, BLOCK) + GROUP - 1) // GROUP * GROUP
        block += 1
    return block


@kernel
def _number_tokens(plan: Plan, ids: np.ndarray, places: np.ndarray) -> bool:
    """Number the distinct tokens as they come, and count each in the next `occurrence_starts`."""
    plan.counts[TOKENS] = count = 0
    for document in range(plan.counts[DOCUMENTS]):
        length, row = plan.lengths[document], plan.rows[document]
        first_slot = plan.group_starts[document // GROUP] + document % GROUP
        for time in range(length):
            id_ = ids[row, time]
            if not 0 <= id_ < len(places):
                return False
            if places[id_] == UNSEEN:
                places[id_], plan.tokens[count] = count, id_
                plan.counts[TOKENS] = count = count + 1
                plan.occurrence_starts[count] = 0
            token = places[id_]
            plan.occurrence_starts[token + 1] += 1
            plan.slot_tokens[0, first_slot + time * GROUP] = token
            if len(plan.slot_tokens) > 1:
                plan.slot_tokens[1, first_slot + (length - 1 - time) * GROUP] = token
    plan.counts[TOKEN_BLOCKS] = _fill_blocks(plan.token_block_rows, 0, count)
    return True


@kernel
def _list_occurrences(plan: Plan) -> None:
    """Sort the slots by token, by counting."""
    starts, total = plan.occurrence_starts, 0
    starts[0] = 0
    for token in range(1, plan.counts[TOKENS] + 1):  # Each count becomes the place to fill from.
        starts[token], total = total, total + starts[token]
    for document in range(plan.counts[DOCUMENTS]):
        length = plan.lengths[document]
        first_slot = plan.group_starts[document // GROUP] + document % GROUP
        for time in range(length):
            token = plan.slot_tokens[0, first_slot + time * GROUP]
            place = starts[token + 1]
            starts[token + 1] += 1
            plan.occurrences[0, place] = first_slot + time * GROUP
            if len(plan.occurrences) > 1:
                plan.occurrences[1, place] = first_slot + (length - 1 - time) * GROUP
