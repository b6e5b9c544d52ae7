"""The one pass over a batch of texts, which folds them, cuts them into words and hashes those.

Documents' keys, signatures of near copies, token ids and n-grams all come from its `Words`.
"""

import itertools
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self
from zlib import crc32

import numpy as np

from textclf import native
from textclf.migrations import FIRST_WORD_RULES
from textclf.text import native as compiled
from textclf.text.columns import Coded, Strings, offsets_of
from textclf.text.folding import RULES, Affinity, fold
from textclf.text.native import BLOCK, Alphabet, Cut, Scratch, Spellings
from textclf.text.texts import Texts
from textclf.text.word_rules import FIRST_OF_SIGN, letters_of, spaced, tokens_of

# Common in any English text, and hardly words in other languages that are written in Latin letters.
_ENGLISH_WORDS = frozenset(
    {"the", "and", "of", "to", "that", "with", "this", "you", "it", "for", "are", "not", "from"}
    | {"have", "has", "how", "what", "can", "be", "my", "they", "said", "but", "at", "when"}
)
_LEAST_ENGLISH_SHARE = 0.06  # of the words. English prose has about 0.2.
_SAMPLE_CHARACTERS = 2000  # of each text
# Bounds on what one byte of a text becomes, and room for compiled code to go past an end.
_CODES_A_BYTE, _BYTES_A_BYTE, _SPARE = 2, 9, 128
_BYTES_A_SLOT, _FEWEST_SLOTS = 16, 256  # of the table of distinct words, at the first try


@dataclass(frozen=True)
class Words:
    """The tokens of some texts, end to end. A text without any has one empty token."""

    distinct: Strings  # in the order in which they first come
    hashes: np.ndarray  # uint32[distinct], the CRC-32 of each
    indices: np.ndarray  # int32[tokens], into `distinct`
    starts: np.ndarray  # int64[texts + 1], into `indices`
    letters: Strings | None = None  # each text's `letters_of`, if compiled code cut them

    @classmethod
    def of(cls, texts: Iterable[Sequence[str]]) -> Self:
        """Number each text's tokens."""
        lists = [tokens or [""] for tokens in texts]
        tokens = Coded.of(itertools.chain.from_iterable(lists))
        distinct = Strings.of(tokens.values)
        hashes = np.fromiter(map(crc32, distinct.views()), np.uint32, len(distinct))
        return cls(distinct, hashes, tokens.codes, offsets_of(np.array([*map(len, lists)], int)))

    @property
    def lengths(self) -> np.ndarray:
        """Each text's number of tokens, int32[texts]."""
        return np.diff(self.starts).astype(np.int32)


def split_words(texts: Sequence[str], whole_runs: bool = False, rules: int = RULES) -> Words:
    """Cut texts into tokens. For `Texts`, that is done only once.

    whole_runs: do not cut Thai and the like into letters. Chinese scores better cut.
    rules: the number of those that a model was made with
    """

    def split(own: Texts) -> Words:
        if native.obstacle():
            return Words.of(tokens_of(text, whole_runs, rules) for text in own)
        return _split_natively(own, whole_runs, rules)

    return Texts.of(texts).memoize((Words, whole_runs, rules), split)


def _split_natively(texts: Strings, whole_runs: bool, rules: int) -> Words:
    """Run the pass, and again after seeing to whatever it could not do."""
    alphabet, states = _alphabet(whole_runs, rules), np.zeros(len(texts), np.uint8)
    slots = _FEWEST_SLOTS << (len(texts.data) // (_BYTES_A_SLOT * _FEWEST_SLOTS)).bit_length()
    while True:
        scratch, cut = _allocate(texts, slots)
        count = compiled.cut_words(
            Spellings(texts.data, texts.offsets), states, alphabet, scratch, cut
        )
        if count == slots // 2:
            slots *= 4
        elif scratch.unknown_blocks.any():
            for block in np.flatnonzero(scratch.unknown_blocks).tolist():
                _describe_block(alphabet, block, whole_runs, rules)
        elif (states == compiled.TANGLED).any():
            tangled = np.flatnonzero(states == compiled.TANGLED)
            texts = texts.put(tangled, Strings.of(fold(text, rules) for text in texts[tangled]))
            states[tangled] = compiled.FOLDED
        else:
            distinct, letters = _trim(cut.distinct, count), _trim(cut.letters, len(texts))
            indices = cut.indices[: cut.starts[-1]]
            return Words(distinct, cut.hashes[:count], indices, cut.starts, letters)


def _allocate(texts: Strings, slots: int) -> tuple[Scratch, Cut]:
    """Make room for the most that texts can come to. Pages that are not needed cost nothing."""

    def spellings(count: int) -> Spellings:
        data = np.empty(_BYTES_A_BYTE * len(texts.data) + _SPARE, np.uint8)
        return Spellings(data, np.zeros(count + 1, np.int64))

    longest = int(texts.sizes.max(initial=0)) + _SPARE
    scratch = Scratch(
        codes=np.empty(_CODES_A_BYTE * longest, np.uint32),
        spaced=np.empty(_BYTES_A_BYTE * longest, np.uint8),
        edges=np.empty(2 * _CODES_A_BYTE * longest, np.int32),
        slots=np.zeros(slots, np.int32),
        heads=np.empty((slots // 2, 2), np.uint64),
        unknown_blocks=np.zeros((sys.maxunicode + 1) // BLOCK, np.uint8),
    )
    indices = np.empty(_CODES_A_BYTE * len(texts.data) + len(texts), np.int32)
    hashes, starts = np.empty(slots // 2, np.uint32), np.zeros(len(texts) + 1, np.int64)
    return scratch, Cut(spellings(slots // 2), hashes, indices, starts, spellings(len(texts)))


def _trim(spellings: Spellings, count: int) -> Strings:
    return Strings(spellings.data[: spellings.starts[count]], spellings.starts[: count + 1])


@cache
def _alphabet(whole_runs: bool, rules: int) -> Alphabet:
    """Return the tables for compiled code, which are filled as scripts are met."""
    size = sys.maxunicode + 1
    tokens, letters = np.zeros((2, size), np.uint64)
    alphabet = Alphabet(np.zeros((size, 2), np.uint64), tokens, letters, np.zeros(size, np.uint8))
    _describe_block(alphabet, 0, whole_runs, rules)
    return alphabet


def _describe_block(alphabet: Alphabet, block: int, whole_runs: bool, rules: int) -> None:
    """Describe some consecutive characters, and before them all that they fold to."""
    codes = range(block * BLOCK, (block + 1) * BLOCK)
    characters = list(map(chr, codes))
    folds = [fold(character, rules) for character in characters]
    for own in {*characters, *"".join(folds)}:
        is_sign = bool(rules > FIRST_WORD_RULES and FIRST_OF_SIGN.match(own))
        between = spaced(own, whole_runs).replace(" ", "\0").encode()
        alphabet.tokens[ord(own)] = compiled.pack(between, is_sign)
        alphabet.letters[ord(own)] = compiled.pack(letters_of(own))
        alphabet.classes[ord(own)] = (
            compiled.IS_WORD * (own.isalnum() or own == "_")
            | compiled.IS_DIGIT * own.isdecimal()
            | compiled.IS_SPACE * own.isspace()
        )
    entries = np.array([*map(compiled.describe_fold, folds, map(Affinity.of, characters))], "u8")
    for column in range(2):  # Other threads trust a character once its second column is there.
        alphabet.folds[codes.start : codes.stop, column] = entries[:, column]


def is_english(texts: Iterable[str]) -> bool:
    """Tell whether texts are mostly in English."""
    words = split_words([text[:_SAMPLE_CHARACTERS] for text in texts])
    uses = zip(words.distinct, np.bincount(words.indices).tolist(), strict=True)
    counts = Counter({token: count for token, count in uses if not token.isdigit()})
    return sum(counts[word] for word in _ENGLISH_WORDS) >= _LEAST_ENGLISH_SHARE * counts.total()
