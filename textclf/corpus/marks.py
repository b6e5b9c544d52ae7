"""The marks between and inside the labels of a cell."""

import html.entities
import re
from typing import NamedTuple

from textclf.corpus.cells import as_flag, as_grade

FASTTEXT_PREFIX = "__label__"
_AFTER_A_NAME = ",;| \t\n"
_ENTITY = re.compile(r"&(?:amp;)*(#\d+|#x[\da-fA-F]+|\w+);")
_HIDDEN_SEMICOLON = "\ufdd0"  # a noncharacter, which no text holds
_LONGEST_PAIR = 200
_ENDS_NAMES = ("#", "+")  # as in c# and c++
_NAME_AND_GRADE = re.compile(
    r"(?P<name>.+?)(?P<mark>\s*[-:=#(]\s*|[_ ])(?P<grade>-?[\d.]+ ?%?|true|false|yes|no)\)?",
    re.IGNORECASE,
)
_BITS = re.compile(r"""(?:'|=")?([01]+)(?:\.0|")?""")  # also as spreadsheets and pandas save them


class GradedName(NamedTuple):
    """An item such as `billing-1` or `billing:0.75`."""

    name: str
    mark: str
    grade: float


def prefixed_names(text: str) -> list[str]:
    """Return the names that follow fastText's prefix, however they are joined."""
    return [name.strip(_AFTER_A_NAME) for name in text.split(FASTTEXT_PREFIX)]


def name_and_grade(item: str) -> GradedName | None:
    """Read a name with its grade, and return None for anything else."""
    if len(item) > _LONGEST_PAIR or not (pair := _NAME_AND_GRADE.fullmatch(item)):
        return None
    grade = (
        as_grade(pair["grade"]) if pair["grade"][-1] in "0123456789%" else as_flag(pair["grade"])
    )
    return None if grade is None else GradedName(pair["name"], pair["mark"].strip(), float(grade))


def bits_in(text: str) -> str | None:
    """Return the digits of a cell such as `0101`, and None for anything else."""
    bits = _BITS.fullmatch(text)
    return bits[1] if bits else None


def hide_entities(text: str) -> str:
    """Hide the semicolon that ends `&amp;` and its kin, since that separates nothing."""
    return _ENTITY.sub(_hide, text) if "&" in text else text


def show_entities(text: str) -> str:
    """Undo `hide_entities`."""
    return text.replace(_HIDDEN_SEMICOLON, ";")


def _hide(entity: re.Match[str]) -> str:
    is_real = entity[1].startswith("#") or f"{entity[1]};" in html.entities.html5
    return entity[0].replace(";", _HIDDEN_SEMICOLON, entity[0].count(";") - (not is_real))


def separator_pattern(mark: str) -> str:
    """Return a regular expression for a separator. In `c##java`, only the second `#` is one."""
    if mark in _ENDS_NAMES:
        return f"[{mark}](?![{mark}]|$)"
    return r"\s" if mark == " " else re.escape(mark)


def split_at(separators: tuple[str, ...], text: str) -> list[str]:
    """Split at any of the separators, except inside a quoted item."""
    separator = "|".join(map(separator_pattern, separators))
    item = rf"""\s*(?:"([^"]*)"|'([^']*)'|(.*?))\s*(?:{separator}|$)"""
    found = re.findall(item, hide_entities(text), re.S)
    return [show_entities(double or single or bare) for double, single, bare in found]
