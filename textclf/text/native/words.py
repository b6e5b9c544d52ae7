"""Cut folded texts into tokens in one pass, and number the distinct ones."""

import numpy as np

from textclf.native.compiler import inlined, kernel
from textclf.text.native import (
    ALONE,
    INVISIBLE,
    IS_DIGIT,
    IS_SPACE,
    IS_WORD,
    LETTER,
    MULTIPLIER,
    ROLE,
    STARTS_SIGN,
    Spellings,
)

_SPACE = ord(" ")
_FEWEST_SLOTS = 1024
_EMPTY = np.uint64(1)  # the hash of no characters. A free slot has 0.
_BITS, _INEXACT = np.uint64(7), np.uint64(1 << 63)
_AFTER_GRADE, _BEFORE_MINUS, _EYES, _TONGUES, _AFTER_FACE = (
    tuple(map(ord, signs)) for signs in (".,;:!?)/", "([:=", ":;=", "dp", ".,!?")
)


@kernel
def cut_words(
    texts: Spellings,
    classes: np.ndarray,
    distinct: Spellings,
    indices: np.ndarray,
    ends: np.ndarray,
    slots: np.ndarray,
) -> int:
    """Write each token's number to `indices` and each text's end there. Count the distinct tokens.

    texts: each followed by a line feed, and the first preceded by some
    classes: uint8[code points]
    distinct: gets their spellings, each followed by a space
    slots: uint64[a power of two over twice the most tokens, 2], scratch for hashes and numbers
    """
    codes, spelt = texts.codes, distinct.codes
    count = tokens = distinct.starts[0] = 0
    mask = min(_FEWEST_SLOTS, len(slots)) - 1
    slots[: mask + 1] = 0
    for text in range(len(texts.starts) - 1):
        at, last, first_token = texts.starts[text], texts.starts[text + 1], tokens
        end = start = distinct.starts[count]
        hashed = _EMPTY
        while at < last:
            kind = classes[codes[np.uint64(at)]]
            while kind & ROLE == LETTER:
                spelt[np.uint64(end)] = codes[np.uint64(at)]
                at, end, hashed = at + 1, end + 1, _hash(hashed, codes[np.uint64(at)])
                kind = classes[codes[np.uint64(at)]]
            if kind & ROLE == INVISIBLE:
                at += 1
                continue
            length = _suffix_length(codes, classes, at) if kind & STARTS_SIGN else 0
            if not length and end == start:  # Otherwise the word ends first.
                length = _sign_length(codes, classes, at) if kind & STARTS_SIGN else 0
                length = max(length, int(kind & ROLE == ALONE))
                at += not length
            elif not length:
                at += not (kind & STARTS_SIGN or kind & ROLE == ALONE)
            if length:  # A sign is spelt by its ends.
                spelt[end], spelt[end + 1] = codes[at], codes[at + length - 1]
                at, end = at + length, end + min(length, 2)
                hashed = _hash_of(spelt, start, end)
            if end > start or (at == last and tokens == first_token):
                spelt[end] = _SPACE
                number = _number(distinct, count, end, hashed, slots, mask)
                indices[np.uint64(tokens)], tokens = number, tokens + 1
                if number == count:
                    count += 1
                    distinct.starts[count] = end + 1
                    if 2 * count > mask and mask + 1 < len(slots):
                        mask = _grown(distinct, count, slots, mask)
                end = start = distinct.starts[count]
                hashed = _EMPTY
        ends[text] = tokens
    return count


@inlined
def _hash(hashed: np.uint64, code: int) -> np.uint64:
    """Add a character. Up to eight of ASCII are held exactly, so most words need no comparing."""
    is_exact = (hashed >> np.uint64(56)) | (np.uint64(code) >> _BITS) == 0
    return (
        hashed << _BITS | np.uint64(code)
        if is_exact
        else (hashed + np.uint64(code)) * MULTIPLIER | _INEXACT
    )


@kernel
def _hash_of(codes: np.ndarray, start: int, end: int) -> np.uint64:
    hashed = _EMPTY
    for code in codes[start:end]:
        hashed = _hash(hashed, code)
    return hashed


@inlined
def _number(
    distinct: Spellings, count: int, end: int, hashed: np.uint64, slots: np.ndarray, mask: int
) -> int:
    """Return the number of the word that stands after `count` distinct ones, and note it if new."""
    spelt, start = distinct.codes, np.uint64(distinct.starts[np.uint64(count)])
    slot = hashed * MULTIPLIER >> np.uint64(36) & np.uint64(mask)
    while slots[slot, 0]:
        if slots[slot, 0] == hashed:
            if hashed < _INEXACT:
                return int(np.int64(slots[slot, 1]))
            other, differences = np.uint64(distinct.starts[slots[slot, 1]]), 0
            for place in range(np.uint64(end + 1) - start):
                differences |= spelt[other + place] ^ spelt[start + place]
            if not differences:
                return int(np.int64(slots[slot, 1]))
        slot = slot + np.uint64(1) & np.uint64(mask)
    slots[slot, 0], slots[slot, 1] = hashed, count
    return count


@kernel
def _grown(distinct: Spellings, count: int, slots: np.ndarray, mask: int) -> int:
    """Take more of the slots into use, and return their mask. Few slots stay in the cache."""
    mask = min(2 * (mask + 1), len(slots)) - 1
    slots[: mask + 1] = 0
    for number in range(count):
        end = distinct.starts[number + 1] - 1
        _number(
            distinct,
            number,
            end,
            _hash_of(distinct.codes, distinct.starts[number], end),
            slots,
            mask,
        )
    return mask


@kernel
def _suffix_length(codes: np.ndarray, classes: np.ndarray, at: int) -> int:
    """Match the signs that end the word before them, as `words._SIGN` does."""
    sign, after = codes[at], codes[at + 1]
    if not classes[codes[at - 1]] & IS_WORD:
        return 0
    if sign == ord("+") and after == ord("+"):
        is_letter = classes[codes[at + 2]] & (IS_WORD | IS_DIGIT) == IS_WORD
        return 0 if is_letter or codes[at + 2] == ord("+") else 2
    if sign == ord("+") or sign == ord("#"):
        return int(not (classes[after] & IS_WORD or after == ord("+") or after == ord("#")))
    if sign != ord("-") or not (classes[after] & IS_SPACE or after in _AFTER_GRADE):
        return 0
    for letters in range(1, 4):
        if not ord("a") <= codes[at - letters] <= ord("z"):
            return 0
        if letters > 1 and max(codes[at - letters], codes[at - 1]) > ord("c"):
            return 0
        if not classes[codes[at - letters - 1]] & IS_WORD:
            return 1
    return 0


@kernel
def _sign_length(codes: np.ndarray, classes: np.ndarray, at: int) -> int:
    """Match the signs that are tokens of their own, as `words._SIGN` does."""
    sign, before, after = codes[at], codes[at - 1], codes[at + 1]
    is_apart = classes[before] & IS_SPACE
    follows_digit, precedes_digit = classes[before] & IS_DIGIT, classes[after] & IS_DIGIT
    if sign == ord("-"):
        return int(precedes_digit > 0 and (is_apart > 0 or before in _BEFORE_MINUS))
    if sign == ord("%"):
        return int(
            follows_digit > 0 or (before == _SPACE and classes[codes[at - 2]] & IS_DIGIT > 0)
        )
    if sign == ord("$"):
        is_spaced = after == _SPACE and classes[codes[at + 2]] & IS_DIGIT > 0
        return int(follows_digit > 0 or precedes_digit > 0 or is_spaced)
    if sign == ord("<"):
        is_heart = is_apart > 0 and after == ord("3")
        return 2 * (
            is_heart and (classes[codes[at + 2]] & IS_SPACE > 0 or codes[at + 2] == ord("!"))
        )
    if sign not in _EYES:
        return int(sign > ord("~"))  # a currency
    mouth = at + 1 + (after == ord("-") or after == ord("'"))
    end = mouth + 1
    if codes[mouth] == ord(")") or codes[mouth] == ord("("):
        is_face = is_apart > 0 or sign == ord(":")
        while codes[end] == codes[mouth]:
            end += 1
    else:
        is_face = (
            is_apart > 0 and sign != ord("=") and after != ord("'") and codes[mouth] in _TONGUES
        )
    is_over = is_face and (classes[codes[end]] & IS_SPACE > 0 or codes[end] in _AFTER_FACE)
    return end - at if is_over else 0
