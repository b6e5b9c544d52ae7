"""What a word is, in any script. Compiled code follows these rules, and is tested against them.

Text is folded first. A token is then a run of letters, digits and marks; one character of a script
written without spaces; one pictograph; one of `!` and `?`; or a sign that belongs to a word, as in
`c++`, `$40` and `:)`.
"""

import re
import unicodedata
from collections.abc import Sequence
from enum import StrEnum

from textclf.migrations import FIRST_WORD_RULES
from textclf.text.folding import INVISIBLE, RULES, fold

Span = tuple[int, int]  # a start and an end in a text, in code points
_CodeRanges = Sequence[tuple[int, int]]  # first and last code points
UNSPACED_LETTERS = (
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


class _Role(StrEnum):
    """What a character does in a text. Each role is one letter, so that a regex can match roles."""

    SEPARATOR = "s"  # ends a word
    INVISIBLE = "i"  # is dropped, and does not end a word
    ALONE = "a"  # is a token by itself
    LETTER = "l"  # is part of a word


_TOKEN_ROLES = re.compile(
    f"{_Role.ALONE}{_Role.INVISIBLE}*|{_Role.LETTER}[{_Role.LETTER}{_Role.INVISIBLE}]*"
)


FIRST_OF_SIGN = re.compile("[-+#%$¢-¥\u20a0-\u20c0:;=<]")
# In folded text. It starts with a set of characters, which lets `re` skip quickly to each.
_SIGN = re.compile(
    FIRST_OF_SIGN.pattern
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


_SPACING = _SpacingTable(UNSPACED_LETTERS + _IDEOGRAPHS)
_WHOLE_RUN_SPACING = _SpacingTable(_IDEOGRAPHS)
# For `bytes.translate`, which wants 256 entries: a space for each separator.
_ASCII_SPACING = bytes(ord(_SPACING[code].strip() or " ") for code in range(128)).ljust(256)


def tokens_of(text: str, whole_runs: bool = False, rules: int = RULES) -> list[str]:
    """Return one text's tokens. `words.split_words` explains the arguments."""
    spacing = _WHOLE_RUN_SPACING if whole_runs else _SPACING
    pieces: list[bytes] = []
    text, start = fold(text, rules), 0
    for sign in _SIGN.finditer(text) if rules > FIRST_WORD_RULES else ():
        gap = "" if sign["suffix"] is not None else " "
        pieces += (
            _space_words(text[start : sign.start()], spacing),
            f"{gap}{_token(sign)} ".encode(),
        )
        start = sign.end()
    return b"".join([*pieces, _space_words(text[start:], spacing)]).decode().split()


def _space_words(text: str, spacing: _SpacingTable) -> bytes:
    if text.isascii():  # the same result, thirty times sooner
        return text.encode().translate(_ASCII_SPACING).replace(b"!", b" ! ").replace(b"?", b" ? ")
    return text.translate(spacing).encode()


def _token(sign: re.Match[str]) -> str:
    """Spell a sign by its ends, so that `:-)))` is `:)`."""
    return sign[0][0] + sign[0][1:][-1:]


def spaced(character: str, whole_runs: bool) -> str:
    """Return what stands for a folded character, in a text that has spaces between its tokens."""
    return (_WHOLE_RUN_SPACING if whole_runs else _SPACING)[ord(character)]


def letters_of(folded: str) -> bytes:
    """Return what tells a folded text from others: all but its spacing, in UTF-8."""
    return INVISIBLE.sub("", "".join(folded.split())).encode(errors="replace")


def word_spans(text: str) -> dict[str, list[Span]]:
    """Return each distinct token, with the places where it stands in the text as written."""
    letters = {ord(c): fold(c) if len(fold(c)) == 1 else c for c in set(text)}
    roles = {code: _role(chr(code), _SPACING.lone_letters) for code in letters}
    by_role, signs = list(text.translate(roles)), list(_SIGN.finditer(text.translate(letters)))
    for sign in signs:
        by_role[sign.start() : sign.end()] = _Role.SEPARATOR * len(sign[0])
    by_end: dict[int, tuple[int, str]] = {}  # each token's start and its spelling
    for match in _TOKEN_ROLES.finditer("".join(by_role)):
        word = _space_words(fold(text[match.start() : match.end()]), _SPACING).strip().decode()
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
