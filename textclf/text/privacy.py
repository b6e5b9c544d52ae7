"""Which words may leave the training machine. Passwords and account numbers are rare words."""

import hashlib
import re

import numpy as np

from textclf.text.native import count_tokens

FEWEST_DOCUMENTS = 5  # that must have a word, for an export to name it
_LONG_NUMBER = re.compile(r"\d{6}")
_ADDRESS_OR_SPACED_NUMBER = re.compile(r"@|://|(\d\D*){6}")
_MASK = "<private>"  # starts a masked word. No text has such a token.
_MASK_DIGITS = 12
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")


def is_private(word: str, documents: int) -> bool:
    """Tell a word that few of the training documents have, or that holds a long number."""
    return documents < FEWEST_DOCUMENTS or has_long_number(word)


def is_private_cell(cell: str, documents: int) -> bool:
    """Tell the same of a whole cell, which may also be an address, or a number in several parts."""
    return documents < FEWEST_DOCUMENTS or bool(_ADDRESS_OR_SPACED_NUMBER.search(cell))


def has_long_number(word: str) -> bool:
    """Tell a word with as many digits in a row as a card or an account has."""
    return bool(_LONG_NUMBER.search(word))


def masked(word: str) -> str:
    """Return what stands for a private word: a hash, by which the word is still recognised."""
    return _MASK + hashlib.sha256(word.encode()).hexdigest()[:_MASK_DIGITS].translate(_AS_LETTERS)


def is_masked(token: str) -> bool:
    """Tell what `masked` returns from a word."""
    return token.startswith(_MASK)


def count_uses(indices: np.ndarray, lengths: np.ndarray, distinct: int) -> np.ndarray:
    """Return int32[2, distinct]: each token's uses and texts, given texts' tokens end to end."""
    counts = np.zeros((distinct, 3), np.int32)
    count_tokens(indices.astype(np.int32, copy=False), lengths.astype(np.int32), counts)
    return counts.T[:2].copy()
