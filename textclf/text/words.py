"""Words in any script.

Text is normalised (NFKC) and case-folded. A token is a run of letters, digits and marks; one
character of a script written without spaces; one pictograph; one of `!` and `?`; or a sign that
belongs to a word, as in `c++`, `$40` and `:)`.
"""

import itertools
import re
import sys
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property
from typing import Any, Self, TypeVar
from zlib import crc32

import numpy as np

from textclf import native
from textclf.corpus.document import folded
from textclf.migrations import FIRST_WORD_RULES
from textclf.text.native import (
    ALONE,
    INVISIBLE,
    IS_DIGIT,
    IS_KNOWN,
    IS_SPACE,
    IS_WORD,
    LETTER,
    SEPARATOR,
    STARTS_SIGN,
    Spellings,
    cut_words,
)

RULES = 2  # Shards and models keep the number of the rules that cut their words.
T = TypeVar("T")
Span = tuple[int, int]  # a start and an end in a text, in code points
_CodeRanges = Sequence[tuple[int, int]]  # first and last code points
_UNSPACED_LETTERS = (
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x1AAF),  # Tai scripts
    (0xA980, 0xA9DF),  # Javanese
)
_IDEOGRAPHS = (
    (0x2E80, 0x312F),  # radicals, kana, Bopomofo
    (0x31A0, 0xA4CF),  # Han, Yi
    (0xF900, 0xFAFF),  # Han
    (0x20000, 0x3FFFF),  # Han
)
_ZERO_WIDTH_SPACE = 0x200B
_VARIATION_SELECTORS = range(0xFE00, 0xFE10)
# Unicode's general categories.
_PICTOGRAPH_CATEGORY = "So"
_FORMAT_CATEGORY = "Cf"  # soft hyphens and joiners
_WORD_CATEGORIES = ("L", "N", "M")  # letters, numbers and marks
# Common in any English text, and hardly words in other languages that are written in Latin letters.
_ENGLISH_WORDS = frozenset(
    {"the", "and", "of", "to", "that", "with", "this", "you", "it", "for", "are", "not", "from"}
    | {"have", "has", "how", "what", "can", "be", "my", "they", "said", "but", "at", "when"}
)
_LEAST_ENGLISH_SHARE = 0.06  # of the words. English prose has about 0.2.
_SAMPLE_CHARACTERS = 2000  # of each text


class _Role(StrEnum):
    """What a character does in a text. Each role is one letter, so that a regex can match roles."""

    SEPARATOR = "s"  # ends a word
    INVISIBLE = "i"  # is dropped, and does not end a word
    ALONE = "a"  # is a token by itself
    LETTER = "l"  # is part of a word


_NATIVE_ROLES = dict(zip(_Role, (SEPARATOR, INVISIBLE, ALONE, LETTER), strict=True))
_BLOCK = 128  # code points that are described to compiled code at once
_MARGIN = "\n" * 4  # as far as a sign looks to either side
_TOKEN_ROLES = re.compile(
    f"{_Role.ALONE}{_Role.INVISIBLE}*|{_Role.LETTER}[{_Role.LETTER}{_Role.INVISIBLE}]*"
)


_FIRST_OF_SIGN = re.compile("[-+#%$¢-¥\u20a0-\u20c0:;=<]")
# In folded text. It starts with a set of characters, which lets `re` skip quickly to each.
_SIGN = re.compile(
    _FIRST_OF_SIGN.pattern
    + r"""
    (?:
      (?P<suffix>                                       # These end the word before them:
        (?<=\w\+)\+(?![^\W\d]|\+)                       # c++ and c++11
      | (?<=\w[+\#])(?![\w+\#])                         # c# and a+
      | (?:(?<=\b[a-z]-)|(?<=\b[a-c]{2}-)|(?<=\b[a-c]{3}-))(?![^\s.,;:!?)/])  # a- and bbb-
      )
    | (?<=-)(?<![^\s(\[:=]-)(?=\d)                      # -40
    | (?<=\d%)|(?<=\d\ %)                               # 40%
    | (?<=\$)(?=\ ?\d)|(?<=\d\$)|(?<=[¢-¥\u20a0-\u20c0])  # $40, 40$ and other currencies
    | (?:(?<=:)|(?<=[;=])(?<!\S[;=]))[-']?(?:\)+|\(+)(?![^\s.,!?])  # :) and ;-(
    | (?<=[:;])(?<!\S[:;])-?[dp](?![^\s.,!?])           # :d and ;p
    | (?<=<)(?<!\S<)3(?![^\s!])                         # <3
    )
    """,
    re.VERBOSE,
)


def _is_within(code: int, ranges: _CodeRanges) -> bool:
    return any(first <= code <= last for first, last in ranges)


def _role(character: str, lone_letters: _CodeRanges) -> _Role:
    """Return a character's role, given the letters that are tokens by themselves."""
    code, category = ord(character), unicodedata.category(character)
    if character in "!?" or category == _PICTOGRAPH_CATEGORY:
        return _Role.ALONE
    if code == _ZERO_WIDTH_SPACE:
        return _Role.SEPARATOR
    if category == _FORMAT_CATEGORY or code in _VARIATION_SELECTORS:
        return _Role.INVISIBLE
    if not category.startswith(_WORD_CATEGORIES):
        return _Role.SEPARATOR
    return _Role.ALONE if _is_within(code, lone_letters) else _Role.LETTER


class _SpacingTable(dict[int, str]):
    """A `str.translate` table, filled as it is used, that leaves spaces between tokens."""

    def __init__(self, lone_letters: _CodeRanges) -> None:
        self.lone_letters = lone_letters

    def __missing__(self, code: int) -> str:
        character = chr(code)
        replacements = {
            _Role.SEPARATOR: " ",
            _Role.INVISIBLE: "",
            _Role.ALONE: f" {character} ",
            _Role.LETTER: character,
        }
        self[code] = replacements[_role(character, self.lone_letters)]
        return self[code]


_SPACING = _SpacingTable(_UNSPACED_LETTERS + _IDEOGRAPHS)
_WHOLE_RUN_SPACING = _SpacingTable(_IDEOGRAPHS)
# For `bytes.translate`, which wants 256 entries: a space for each separator.
_ASCII_SPACING = bytes(ord(_SPACING[code].strip() or " ") for code in range(128)).ljust(256)


def _space_tokens(text: str, spacing: _SpacingTable, rules: int) -> bytes:
    """Return a text's tokens in UTF-8, with nothing but spaces between them."""
    pieces: list[bytes] = []
    text, start = _folded(text, rules), 0
    for sign in _SIGN.finditer(text) if rules > FIRST_WORD_RULES else ():
        gap = "" if sign["suffix"] is not None else " "
        pieces += (
            _space_words(text[start : sign.start()], spacing),
            f"{gap}{_token(sign)} ".encode(),
        )
        start = sign.end()
    return b"".join([*pieces, _space_words(text[start:], spacing)])


def _folded(text: str, rules: int) -> str:
    return (
        folded(text) if rules > FIRST_WORD_RULES else unicodedata.normalize("NFKC", text).casefold()
    )


def _space_words(text: str, spacing: _SpacingTable) -> bytes:
    if text.isascii():  # the same result, thirty times sooner
        return text.encode().translate(_ASCII_SPACING).replace(b"!", b" ! ").replace(b"?", b" ? ")
    return text.translate(spacing).encode()


def _token(sign: re.Match[str]) -> str:
    """Spell a sign by its ends, so that `:-)))` is `:)`."""
    return sign[0][0] + sign[0][1:][-1:]


def is_unspaced_letter(token: str) -> bool:
    """Tell whether a token is one letter of an alphabet written without spaces, such as Thai."""
    return len(token) == 1 and _is_within(ord(token), _UNSPACED_LETTERS)


@dataclass(frozen=True)
class Words:
    """The tokens of some texts, end to end. A text without any has one empty token."""

    distinct: list[str]  # in the order in which they first come
    indices: np.ndarray  # int32[tokens], into `distinct`
    starts: np.ndarray  # int64[texts + 1], into `indices`

    @classmethod
    def of(cls, texts: Iterable[Sequence[str]]) -> Self:
        """Number each text's tokens."""
        numbers: dict[str, int] = defaultdict(itertools.count().__next__)
        indices, starts = array("i"), [0]
        for tokens in texts:
            indices.extend(map(numbers.__getitem__, tokens or [""]))
            starts.append(len(indices))
        return cls(list(numbers), np.array(indices, np.int32), np.array(starts, np.int64))

    @property
    def lengths(self) -> np.ndarray:
        """Each text's number of tokens, int32[texts]."""
        return np.diff(self.starts).astype(np.int32)

    @cached_property
    def hashes(self) -> np.ndarray:
        """Each distinct token's CRC-32, uint32[distinct]."""
        return np.fromiter(
            map(crc32, map(str.encode, self.distinct)), np.uint32, len(self.distinct)
        )

    def lists(self) -> list[list[str]]:
        """Return each text's tokens."""
        tokens = [self.distinct[index] for index in self.indices.tolist()]
        return [tokens[first:last] for first, last in itertools.pairwise(self.starts.tolist())]


class Texts(list[str]):
    """Texts that several members read. What they work out through `shared` is done only once."""

    def __init__(self, texts: Iterable[str]) -> None:
        super().__init__(texts)
        self.results: dict[Hashable, Any] = {}


def shared(texts: Sequence[str], name: Hashable, compute: Callable[[Sequence[str]], T]) -> T:
    """Return `compute(texts)`, which `Texts` keep under a name. It must not be changed."""
    known = texts.results if isinstance(texts, Texts) else {}
    if name not in known:
        known[name] = compute(texts)
    return known[name]


def split_words(texts: Sequence[str], whole_runs: bool = False, rules: int = RULES) -> Words:
    """Cut texts into tokens.

    whole_runs: do not cut Thai and the like into letters. Chinese scores better cut.
    """
    split = split_in_python if native.obstacle() else _split_natively
    return shared(texts, (Words, whole_runs, rules), lambda own: split(own, whole_runs, rules))


def split_in_python(texts: Sequence[str], whole_runs: bool, rules: int) -> Words:
    """Do what `split_words` does without compiled code, which is quicker for a single word."""
    spacing = _WHOLE_RUN_SPACING if whole_runs else _SPACING
    return Words.of(_space_tokens(text, spacing, rules).decode().split() for text in texts)


def _split_natively(texts: Sequence[str], whole_runs: bool, rules: int) -> Words:
    prepared = [_folded(text, rules) for text in texts]
    codes = code_points("\n".join([_MARGIN, *prepared, _MARGIN]))
    starts = np.cumsum([len(_MARGIN) + 1, *(len(text) + 1 for text in prepared)])
    classes = _classes(whole_runs, rules)
    for block in np.unique(codes[codes >= _BLOCK] // _BLOCK).tolist():
        _describe_block(classes, block, whole_runs, rules)
    # No token is shorter than a character. Pages that are not needed are never touched.
    indices, ends = np.empty(len(codes), np.int32), np.zeros(len(texts) + 1, np.int64)
    distinct = Spellings(np.empty(2 * len(codes), np.uint32), np.empty(len(codes) + 1, np.int64))
    slots = np.empty((2 << len(codes).bit_length(), 2), np.uint64)
    count = cut_words(Spellings(codes, starts), classes, distinct, indices, ends[1:], slots)
    spelt = distinct.codes[: distinct.starts[count]].tobytes().decode("utf-32-le")
    return Words(spelt.split(" ")[:-1], indices[: ends[-1]], ends)


def code_points(text: str) -> np.ndarray:
    """Return uint32[characters]."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


@cache
def _classes(whole_runs: bool, rules: int) -> np.ndarray:
    """Return uint8[code points] for compiled code, which is filled as scripts are met."""
    classes = np.zeros(sys.maxunicode + 1, np.uint8)
    _describe_block(classes, 0, whole_runs, rules)
    return classes


def _describe_block(classes: np.ndarray, block: int, whole_runs: bool, rules: int) -> None:
    def class_of(character: str) -> int:
        role = _role(character, (_WHOLE_RUN_SPACING if whole_runs else _SPACING).lone_letters)
        return (
            _NATIVE_ROLES[role]
            | IS_WORD * (character.isalnum() or character == "_")
            | IS_DIGIT * character.isdecimal()
            | IS_SPACE * character.isspace()
            | STARTS_SIGN * bool(rules > FIRST_WORD_RULES and _FIRST_OF_SIGN.match(character))
            | IS_KNOWN
        )

    first, last = block * _BLOCK, (block + 1) * _BLOCK
    if not classes[last - 1]:
        classes[first:last] = [class_of(chr(code)) for code in range(first, last)]


def word_spans(text: str) -> dict[str, list[Span]]:
    """Return each distinct token, with the places where it stands in the text as written."""
    letters = {ord(c): folded(c) if len(folded(c)) == 1 else c for c in set(text)}
    roles = {code: _role(chr(code), _SPACING.lone_letters) for code in letters}
    by_role, signs = list(text.translate(roles)), list(_SIGN.finditer(text.translate(letters)))
    for sign in signs:
        by_role[sign.start() : sign.end()] = _Role.SEPARATOR * len(sign[0])
    by_end: dict[int, tuple[int, str]] = {}  # each token's start and its spelling
    for match in _TOKEN_ROLES.finditer("".join(by_role)):
        word = _space_words(folded(text[match.start() : match.end()]), _SPACING).strip().decode()
        by_end[match.end()] = match.start(), word
    for sign in signs:
        alone = sign.start(), ""
        start, word = alone if sign["suffix"] is None else by_end.pop(sign.start(), alone)
        by_end[sign.end()] = start, word + _token(sign)
    spans: dict[str, list[Span]] = {}
    for end, (start, word) in sorted(by_end.items()):
        if word:
            spans.setdefault(word, []).append((start, end))
    return spans


def is_english(texts: Sequence[str]) -> bool:
    """Tell whether texts are mostly in English."""
    tokens = itertools.chain(*split_words([text[:_SAMPLE_CHARACTERS] for text in texts]).lists())
    counts = Counter(token for token in tokens if not token.isdigit())
    return sum(counts[word] for word in _ENGLISH_WORDS) >= _LEAST_ENGLISH_SHARE * counts.total()
