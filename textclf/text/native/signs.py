"""Match the signs that belong to a word, as `word_rules._SIGN` does, among folded code points."""

import numpy as np

from textclf.native.compiler import kernel
from textclf.text.native import IS_DIGIT, IS_SPACE, IS_WORD

_SPACE = ord(" ")
_AFTER_GRADE, _BEFORE_MINUS, _EYES, _TONGUES, _AFTER_FACE = (
    tuple(map(ord, signs)) for signs in (".,;:!?)/", "([:=", ":;=", "dp", ".,!?")
)


@kernel
def suffix_length(codes: np.ndarray, classes: np.ndarray, at: int) -> int:
    """Return the length of a sign that ends the word before it, or 0."""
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
def sign_length(codes: np.ndarray, classes: np.ndarray, at: int) -> int:
    """Return the length of a sign that is a token of its own, or 0."""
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
