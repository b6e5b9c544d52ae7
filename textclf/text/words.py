"""Words in any script.

Text is normalised (NFKC) and case-folded. A token is a run of letters, digits and marks; one
character of a script written without spaces; one pictograph; or one of `!` and `?`.
"""

import re
import unicodedata
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from textclf.text import arrow

Span = tuple[int, int]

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


class _Spacing(dict[int, str]):
    """A `str.translate` table, filled as it is used, that leaves spaces between tokens."""

    def __init__(self, unspaced: Sequence[tuple[int, int]]) -> None:
        self._unspaced = unspaced

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if character in "!?" or category == "So":
            spaced = f" {character} "
        elif (category == "Cf" and code != 0x200B) or 0xFE00 <= code <= 0xFE0F:
            spaced = ""  # soft hyphens, joiners and variation selectors do not end a word
        elif category[0] not in "LNM":
            spaced = " "
        elif any(first <= code <= last for first, last in self._unspaced):
            spaced = f" {character} "
        else:
            spaced = character
        self[code] = spaced
        return spaced


_SPACING, _RUN_SPACING = _Spacing(_UNSPACED_LETTERS + _IDEOGRAPHS), _Spacing(_IDEOGRAPHS)
_ASCII = bytes(ord(_SPACING[code].strip().lower() or " ") for code in range(128)) + bytes(128)


def _spaced(text: str, spacing: _Spacing) -> bytes:
    if text.isascii():  # the same result, thirty times sooner
        return text.encode().translate(_ASCII).replace(b"!", b" ! ").replace(b"?", b" ? ").strip()
    return unicodedata.normalize("NFKC", text).casefold().translate(spacing).encode().strip()


def is_unspaced_letter(token: str) -> bool:
    return len(token) == 1 and any(first <= ord(token) <= last for first, last in _UNSPACED_LETTERS)


def split_words(texts: Sequence[str], whole_runs: bool = False) -> pa.ListArray:
    """Return each text's tokens. A text without any gets one empty token, never an empty list.

    whole_runs: do not cut Thai and the like into letters. Chinese scores better cut.
    """
    spacing = _RUN_SPACING if whole_runs else _SPACING
    return pc.ascii_split_whitespace(arrow.strings([_spaced(text, spacing) for text in texts]))


def word_spans(text: str) -> dict[str, list[Span]]:
    """Return each distinct token, with the places where it stands in the text as written."""
    kinds = {}  # between tokens, invisible, a token alone, or a letter
    for character in set(text):
        spaced = _SPACING[ord(character)]
        kinds[ord(character)] = " " if spaced == " " else "_l?a"[len(spaced)]
    spans: dict[str, list[Span]] = {}
    for match in re.finditer("a_*|l[l_]*", text.translate(kinds)):
        word = _spaced(text[match.start() : match.end()], _SPACING).decode()
        spans.setdefault(word, []).append(match.span())
    spans.pop("", None)
    return spans
