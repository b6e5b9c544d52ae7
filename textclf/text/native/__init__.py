"""The compiled code of `words`, `ngrams`, `near_copies` and `columns`, and what it is given."""

from typing import NamedTuple

import numpy as np

from textclf.native.program import Program
from textclf.text.folding import Affinity

BLOCK = 128  # code points that are described at once
IS_WORD, IS_DIGIT, IS_SPACE = 1, 2, 4  # the bits of a character's class
# A text's state: compiled code can fold it, its characters affect each other, or Python folded it.
PLAIN, TANGLED, FOLDED = range(3)
CODE_BITS, LONGEST_FOLD = 21, 3
# The bits of a fold's traits. The lowest two are its length, and two bytes hold combining classes.
IS_KNOWN, IS_TOO_LONG, JOINS, LEADS, FIRST_CLASS, LAST_CLASS = 4, 8, 16, 32, 8, 16
SIGN_BIT, LENGTH_SHIFT = 1 << 55, 56  # in a packed spelling, above its bytes

BITS = 22  # of a hash that choose its column
FIRST_CHARACTER_COLUMN = 2**BITS  # Words and bigrams fill the columns before it.
LONGEST_CHARACTER_NGRAM = 5
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio

SIGNATURE_SIZE, NO_HASH = 24, np.uint32(2**32 - 1)  # which fills up a short text's signature
NEIGHBOURS = 6  # that a text is compared with, among those that share one of its hashes


class Spellings(NamedTuple):
    """Some strings, end to end."""

    data: np.ndarray  # uint8 for UTF-8, or uint32 for code points
    starts: np.ndarray  # int64[strings + 1]


class Alphabet(NamedTuple):
    """Tables with a row for each code point."""

    folds: np.ndarray  # uint64[code points, 2], from `describe_fold`
    tokens: np.ndarray  # uint64: `word_rules.spaced`, packed, with zeros for its spaces
    letters: np.ndarray  # uint64: `word_rules.letters_of`, packed
    classes: np.ndarray  # uint8


class Scratch(NamedTuple):
    """The room that `cut_words` works in. The first three hold one text at a time."""

    codes: np.ndarray  # uint32: the folded text
    spaced: np.ndarray  # uint8: its tokens in UTF-8, with zeros between them
    edges: np.ndarray  # int32: where each of those starts and ends
    slots: np.ndarray  # int32[a power of two]: a hash table of words' numbers from 1; all zeros
    heads: np.ndarray  # uint64[slots / 2, 2]: each distinct word's first 16 bytes
    unknown_blocks: np.ndarray  # uint8: is set for those that the alphabet lacks


class Cut(NamedTuple):
    """What `cut_words` fills in: the fields of `Words`."""

    distinct: Spellings
    hashes: np.ndarray
    indices: np.ndarray
    starts: np.ndarray
    letters: Spellings


def pack(spelling: bytes, starts_sign: bool = False) -> int:
    """Put up to six bytes and their number into one."""
    return (
        int.from_bytes(spelling, "little") | SIGN_BIT * starts_sign | len(spelling) << LENGTH_SHIFT
    )


def describe_fold(folded: str, affinity: Affinity) -> tuple[int, int]:
    """Return the code points that a character folds to, and its traits."""
    codes = sum(ord(own) << CODE_BITS * place for place, own in enumerate(folded[:LONGEST_FOLD]))
    traits = IS_KNOWN | (len(folded) if len(folded) <= LONGEST_FOLD else IS_TOO_LONG)
    traits |= JOINS * affinity.joins | LEADS * affinity.leads
    return codes, traits | affinity.first_class << FIRST_CLASS | affinity.last_class << LAST_CLASS


copy_spans = Program(f"{__name__}.columns", "copy_spans")
cut_words = Program(f"{__name__}.words", "cut_words")
count_tokens = Program(f"{__name__}.columns", "count_tokens")
count_words = Program(f"{__name__}.ngrams", "count_words")
count_ngrams = Program(f"{__name__}.ngrams", "count_ngrams")
sign_texts = Program(f"{__name__}.near_copies", "sign_texts")
find_partners = Program(f"{__name__}.near_copies", "find_partners")
join_partners = Program(f"{__name__}.near_copies", "join_partners")
