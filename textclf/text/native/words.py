"""Fold each text, put zeros between its tokens, and number the distinct ones."""

from typing import Any
from zlib import crc32

import numpy as np

from textclf.native.compiler import inlined, kernel
from textclf.native.octets import load_eight, lowest_bit, nonzero_bits, store_eight
from textclf.text.native import (
    BLOCK,
    CODE_BITS,
    FIRST_CLASS,
    FOLDED,
    IS_KNOWN,
    IS_TOO_LONG,
    JOINS,
    LAST_CLASS,
    LEADS,
    LENGTH_SHIFT,
    LONGEST_FOLD,
    MULTIPLIER,
    SIGN_BIT,
    TANGLED,
    Alphabet,
    Cut,
    Scratch,
    Spellings,
)
from textclf.text.native.signs import sign_length, suffix_length

_MARGIN = 8  # line feeds around a text, as far as anything looks past its ends
_HEAD_BYTES = 16
_ORDINARY = IS_KNOWN | LEADS | 1  # the traits of nearly every character, with or without LEADS
_ONE, _ALL, _HIGH_BITS = np.uint64(1), np.uint64(2**64 - 1), np.uint64(0x8080808080808080)
_SIGN, _LENGTH = np.uint64(SIGN_BIT), np.uint64(LENGTH_SHIFT)
_CRC_MASK = 2**32 - 1
_CRC_STEPS = np.array([crc32(bytes([byte]), _CRC_MASK) ^ _CRC_MASK for byte in range(256)])


@kernel
def cut_words(
    texts: Spellings, states: np.ndarray, alphabet: Alphabet, scratch: Scratch, cut: Cut
) -> int:
    """Fill in `cut`, and count the distinct tokens. It stops once half of the slots are in use.

    states: uint8[texts]. The result is wrong if any becomes TANGLED, or any block is unknown.
    """
    count = tokens = letters = 0
    scratch.codes[:_MARGIN] = ord("\n")
    for text in range(len(states)):
        data = texts.data[texts.starts[text] : texts.starts[text + 1]]
        end, is_tangled = _fold(data, states[text] == FOLDED, alphabet.folds, scratch)
        if is_tangled:
            states[text] = TANGLED
        scratch.codes[end : end + _MARGIN] = ord("\n")
        size = _space(end, alphabet, scratch)
        for at in range(_MARGIN, end, 8):
            for spelling in _look_up(alphabet.letters, scratch.codes, at):
                letters = _append(cut.letters.data, letters, spelling)
        for edge in range(0, _find_edges(scratch.spaced, size, scratch.edges), 2):
            start, stop = scratch.edges[np.uint64(edge)], scratch.edges[np.uint64(edge + 1)]
            number = _number(scratch, start, stop - start, cut, count)
            cut.indices[np.uint64(tokens)], tokens = number, tokens + 1
            if number == count:
                count += 1
                if count == len(scratch.heads):
                    return count
        cut.starts[text + 1], cut.letters.starts[text + 1] = tokens, letters
    return count


@kernel
def _fold(
    data: np.ndarray, is_folded: bool, folds: np.ndarray, scratch: Scratch
) -> tuple[Any, bool]:
    """Write a text's folded code points after the margin. Return their end, and any tangle."""
    codes, at, end = scratch.codes, 0, np.int64(_MARGIN)
    before: Any = 0  # the last combining class
    leads: Any = False  # as `Affinity` has it
    is_tangled = False
    while at < len(data):
        code = np.int64(data[np.uint64(at)])
        if code < 0x80 and at + 8 <= len(data) and not load_eight(data, at) & _HIGH_BITS:
            for place in range(8):
                byte = np.uint32(data[np.uint64(at + place)])
                codes[np.uint64(end + place)] = byte + 32 * (ord("A") <= byte <= ord("Z"))
            at, end, before, leads = at + 8, end + 8, 0, True
            continue
        at += 1
        if code >= 0x80:
            more = 1 + (code >= 0xE0) + (code >= 0xF0)
            code &= 0x3F >> more
            for _ in range(more):
                code, at = code << 6 | data[np.uint64(at)] & 0x3F, at + 1
        folded, traits = np.int64(folds[np.uint64(code), 0]), np.int64(folds[np.uint64(code), 1])
        if traits | LEADS == _ORDINARY and not is_folded:
            codes[np.uint64(end)], end, before, leads = folded, end + 1, 0, traits == _ORDINARY
            continue
        if not traits & IS_KNOWN:
            scratch.unknown_blocks[code // BLOCK] = 1
        if is_folded:
            folded, traits = code, np.int64(1)
        for place in range(LONGEST_FOLD):
            codes[np.uint64(end + place)] = folded >> CODE_BITS * place & (1 << CODE_BITS) - 1
        end += traits & LONGEST_FOLD
        own = traits >> FIRST_CLASS & 0xFF
        if traits & IS_TOO_LONG or 0 < own < before or (traits & JOINS and leads):
            is_tangled = True
        before, leads = traits >> LAST_CLASS, (traits & LEADS > 0) | (leads & (own > 0))
    return end, is_tangled


@kernel
def _space(end: int, alphabet: Alphabet, scratch: Scratch) -> int:
    """Spell the folded text as its tokens, and return their size."""
    codes, spaced, size, at = scratch.codes, scratch.spaced, 0, _MARGIN
    while at < end:
        for spelling in _look_up(alphabet.tokens, codes, at):
            if spelling & _SIGN:
                break
            size, at = _append(spaced, size, spelling), at + 1
        else:
            continue
        suffix = suffix_length(codes, alphabet.classes, at)
        length = suffix or sign_length(codes, alphabet.classes, at)
        spaced[size] = 0
        size += not suffix
        if length:  # A sign is spelt by its ends.
            size = _append(spaced, size, alphabet.letters[codes[at]])
            if length > 1:
                size = _append(spaced, size, alphabet.letters[codes[at + length - 1]])
            spaced[size] = 0
            size += 1
        at += max(length, 1)
    return size


@inlined
def _look_up(table: np.ndarray, codes: np.ndarray, at: int) -> tuple[np.uint64, ...]:
    """Return eight characters' entries. Reading them before any is written is thrice as quick."""
    own = codes[at : at + 8]
    first = table[own[0]], table[own[1]], table[own[2]], table[own[3]]
    return (*first, table[own[4]], table[own[5]], table[own[6]], table[own[7]])


@inlined
def _append(data: np.ndarray, end: int, packed: np.uint64) -> int:
    store_eight(data, end, packed)
    return end + int(np.int64(packed >> _LENGTH))


@kernel
def _find_edges(spaced: np.ndarray, size: int, edges: np.ndarray) -> int:
    """Write where each token starts and ends, and count those. No token counts as an empty one."""
    spaced[size : size + 64] = 0
    count, last = 0, np.uint64(0)
    edges[:2] = 0
    for first in range(0, size + 1, 64):
        bits = nonzero_bits(spaced, first)
        changes, last = bits ^ (bits << _ONE | last), bits >> np.uint64(63)
        while changes:
            edges[np.uint64(count)], count = first + lowest_bit(changes), count + 1
            changes &= changes - _ONE
    return max(count, 2)


@inlined
def _bytes_at(data: np.ndarray, start: int, size: int) -> np.uint64:
    """Read up to eight of the `size` bytes from a start."""
    value = load_eight(data, start) & _ALL >> np.uint64(64 - 8 * min(max(size, 1), 8))
    return value if size > 0 else np.uint64(0)


@inlined
def _number(scratch: Scratch, start: int, size: int, cut: Cut, count: int) -> int:
    """Return a token's number. A new one gets the next after `count`, and is noted."""
    spaced, slots, heads = scratch.spaced, scratch.slots, scratch.heads
    first, second = _bytes_at(spaced, start, size), _bytes_at(spaced, start + 8, size - 8)
    hashed = (first * MULTIPLIER ^ second ^ first >> np.uint64(29)) * MULTIPLIER
    for at in range(_HEAD_BYTES, size, 8):
        hashed = (hashed >> np.uint64(29) ^ _bytes_at(spaced, start + at, size - at)) * MULTIPLIER
    mask = np.uint64(len(slots) - 1)
    slot = hashed >> np.uint64(34) & mask
    while slots[slot]:
        known = slots[slot] - 1
        has_head = (heads[np.uint64(known), 0] == first) & (heads[np.uint64(known), 1] == second)
        if has_head and (size < _HEAD_BYTES or _is_spelt(cut, known, spaced, start, size)):
            return known
        slot = slot + _ONE & mask
    slots[slot], heads[count, 0], heads[count, 1] = count + 1, first, second
    _note(cut, count, spaced[start : start + size])
    return count


@inlined
def _is_spelt(cut: Cut, number: int, spaced: np.ndarray, start: int, size: int) -> bool:
    """Tell whether a known word goes on as a token does after their heads."""
    data, own = cut.distinct.data, cut.distinct.starts[number]
    is_same = cut.distinct.starts[number + 1] - own == size
    for at in range(_HEAD_BYTES, size if is_same else 0, 8):
        is_same &= _bytes_at(data, own + at, size - at) == _bytes_at(spaced, start + at, size - at)
    return is_same


@kernel
def _note(cut: Cut, number: int, word: np.ndarray) -> None:
    """Keep a new word's spelling and its CRC-32."""
    end, crc = cut.distinct.starts[number], _CRC_MASK
    for byte in word:
        cut.distinct.data[np.uint64(end)], end = byte, end + 1
        crc = _CRC_STEPS[np.uint64((crc ^ byte) & 0xFF)] ^ crc >> 8
    cut.distinct.starts[number + 1], cut.hashes[number] = end, crc ^ _CRC_MASK
