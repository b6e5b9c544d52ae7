"""The marks between and inside the labels of a cell."""

import html.entities
import re

FASTTEXT_PREFIX = "__label__"
_PREFIXED = re.compile(r"__label__((?:(?!__label__)\S)+)")
_AFTER_A_NAME = ",;|"
_ENTITY = re.compile(r"&(#\d+|#x[\da-fA-F]+|\w+);")
_HIDDEN_SEMICOLON = "\ufdd0"  # a noncharacter, which no text holds
_ENDS_NAMES = ("#", "+")  # as in c# and c++
_NAME_AND_GRADE = re.compile(r"(.+?)\s*[-:=#]\s*(\d+\.?\d*|\.\d+)")


def prefixed_names(text: str) -> list[str]:
    """Return the names that follow fastText's prefix, however they are joined."""
    return [name.rstrip(_AFTER_A_NAME) for name in _PREFIXED.findall(text)]


def name_and_grade(item: str) -> tuple[str, float] | None:
    """Read `billing-1` or `billing:0.75`, and return None for anything else."""
    pair = _NAME_AND_GRADE.fullmatch(item)
    return (pair[1], float(pair[2])) if pair else None


def hide_entities(text: str) -> str:
    """Hide the semicolon that ends `&amp;` and its kin, since that separates nothing."""
    return _ENTITY.sub(_hide, text) if "&" in text else text


def show_entities(text: str) -> str:
    """Undo `hide_entities`."""
    return text.replace(_HIDDEN_SEMICOLON, ";")


def _hide(entity: re.Match[str]) -> str:
    is_real = entity[1].startswith("#") or f"{entity[1]};" in html.entities.html5
    return f"&{entity[1]}{_HIDDEN_SEMICOLON}" if is_real else entity[0]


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
