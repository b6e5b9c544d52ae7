"""One spelling for a text, whatever its case, its width and the keyboard that typed it."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

from textclf.migrations import FIRST_WORD_RULES

RULES = 2  # Shards and models keep the number of the rules that folded and cut their words.
# Letters that keyboards, fonts or capitals make of one letter, once the case is folded.
_VARIANTS = {
    **dict(zip("ıёşţ", "iеșț", strict=True)),  # Turkish, Russian and Romanian
    **dict(zip("άέήίόύώ", "αεηιουω", strict=True)),  # Greek capitals have no accents.
    **dict(zip("يىكأإآ", "ییکااا", strict=True)),  # Arabic and Persian keyboards
    **dict(zip("٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "0123456789" * 2, strict=True)),
    "\N{MINUS SIGN}": "-",
    "\N{ARABIC PERCENT SIGN}": "%",
    "\N{ARABIC TATWEEL}": "",
    **dict.fromkeys(map(chr, range(0x064B, 0x0653)), ""),  # Arabic's optional vowels
}
_VARIANT = re.compile(f"[{''.join(_VARIANTS)}]")
_DOTTED_I = "i\N{COMBINING DOT ABOVE}"  # what folding makes of İ
INVISIBLE = re.compile("[\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
# Hangul composes by arithmetic, which Unicode's list of decompositions leaves out.
_HANGUL_FIRSTS = *range(0x1100, 0x1113), *range(0xAC00, 0xD7A4, 28)
_HANGUL_SECONDS = *range(0x1161, 0x1176), *range(0x11A8, 0x11C3)
_END_OF_COMPOSITIONS = 0x20000


def fold(text: str, rules: int = RULES) -> str:
    """Normalise a text (NFKC), and fold its case and the variants of its letters."""
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", text).casefold()
    if rules == FIRST_WORD_RULES:
        return text
    return _VARIANT.sub(lambda letter: _VARIANTS[letter[0]], text.replace(_DOTTED_I, "i"))


class Affinity(NamedTuple):
    """How normalising may tie a character to its neighbours. Where none is, each folds alone."""

    # The combining classes with which it starts and ends. Marks are sorted by those.
    first_class: int
    last_class: int
    joins: bool  # It may compose with an earlier character that `leads`.
    leads: bool

    @classmethod
    def of(cls, character: str) -> "Affinity":
        """Look a character up. ASCII needs no tables, which take a moment to make."""
        if character.isascii():
            return cls(0, 0, joins=False, leads=True)
        apart, whole = (unicodedata.normalize(form, character) for form in ("NFKD", "NFKC"))
        firsts, seconds = _compositions()
        classes = unicodedata.combining(apart[0]), unicodedata.combining(apart[-1])
        leads = not firsts.isdisjoint(map(ord, whole + apart))
        return cls(*classes, ord(apart[0]) in seconds, leads)


@cache
def _compositions() -> tuple[set[int], set[int]]:
    """Return the first and the second code points of all pairs that may compose."""
    characters = map(chr, range(_END_OF_COMPOSITIONS))
    found = (own.split() for own in filter(None, map(unicodedata.decomposition, characters)))
    pairs = [[int(code, 16) for code in own] for own in found if own[1:] and own[0].isalnum()]
    firsts, seconds = zip(*pairs, strict=True)
    return {*firsts, *_HANGUL_FIRSTS}, {*seconds, *_HANGUL_SECONDS}
