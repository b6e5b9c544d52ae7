"""The compiled code of `words`, `ngrams` and `near_copies`, which say what comes out."""

from typing import NamedTuple

import numpy as np

from textclf.native.program import Program

# What a character does in a text, in the lowest bits of its class, and further bits.
SEPARATOR, INVISIBLE, ALONE, LETTER = range(4)
ROLE, IS_WORD, IS_DIGIT, IS_SPACE, STARTS_SIGN, IS_KNOWN = 3, 4, 8, 16, 32, 64

BITS = 22  # of a hash that choose its column
FIRST_CHARACTER_COLUMN = 2**BITS  # Words and bigrams fill the columns before it.
LONGEST_CHARACTER_NGRAM = 5
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio

SIGNATURE_SIZE, NO_HASH = 24, np.uint32(2**32 - 1)  # which fills up a short text's signature


class Spellings(NamedTuple):
    """Some strings, end to end."""

    codes: np.ndarray  # uint32[characters]
    starts: np.ndarray  # int64[strings + 1]


cut_words = Program(f"{__name__}.words", "cut_words")
count_ngrams = Program(f"{__name__}.ngrams", "count_ngrams")
sign_texts = Program(f"{__name__}.near_copies", "sign_texts")
find_partners = Program(f"{__name__}.near_copies", "find_partners")
join_partners = Program(f"{__name__}.near_copies", "join_partners")
