"""The labels in one cell."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from textclf.corpus import literals
from textclf.corpus.cells import as_flag, as_text
from textclf.corpus.limits import EXCERPT

EMPTY_MARKERS = ("\\N", "character(0)")  # as SQL dumps and R write "no labels"
_ANGLED = re.compile(r"(\s*<[^<>]+>)+")
_CACHED_CELLS = 16_384  # The same few sets of labels fill most of a column.


class BadLabels(ValueError):
    """A cell that does not follow its column's notation."""


class Notation(NamedTuple):
    """How a column writes its labels."""

    separators: tuple[str, ...] = ()
    brackets: bool = False  # [a, b] is a list even though its items have no quotes
    whole_numbers: bool = False  # 3.0 is 3
    positions: bool = False  # [0, 1, 1] means the labels 1 and 2

    def read(self, cell: Any) -> tuple[str, ...]:
        """Return a cell's distinct labels. Items of a real list are never split further."""
        if isinstance(cell, str):
            return _read_text(self, cell.strip())
        if _is_list_of_strings(cell):
            return _read_strings(self, tuple(cell))
        if isinstance(cell, dict):
            return _read_items(self, _object_items(cell))
        if isinstance(cell, list | tuple):
            return _read_items(self, cell)
        return _read_text(self, as_text(cell))


def read_flag(cell: Any) -> bool:
    """Read a cell that must say yes or no."""
    flag = as_flag(cell)
    if flag is None:
        raise BadLabels(f"{as_text(cell)[:EXCERPT]!r} is neither 0 nor 1")
    return flag


def _is_list_of_strings(cell: Any) -> bool:
    return isinstance(cell, list) and {str}.issuperset(map(type, cell))


def _object_items(cell: dict[str, Any]) -> list[Any]:
    """Return the list that an object wraps, or else the names that it says yes to."""
    values = list(cell.values())
    if len(values) == 1 and isinstance(values[0], list):
        return values[0]
    return [name for name, value in cell.items() if read_flag(value)]


@lru_cache(_CACHED_CELLS)
def _read_strings(notation: Notation, items: tuple[str, ...]) -> tuple[str, ...]:
    return _read_items(notation, items)


@lru_cache(_CACHED_CELLS)
def _read_text(notation: Notation, text: str) -> tuple[str, ...]:
    if text in EMPTY_MARKERS:
        return ()
    try:
        if literals.is_object(text):
            return notation.read(literals.parse_object(text))
        return _read_items(notation, _split(notation, text))
    except literals.BadLiteral as error:
        raise BadLabels(str(error)) from None


def _split(notation: Notation, text: str) -> list[str]:
    if literals.is_surely_list(text):
        return literals.parse_list(text)
    if notation.brackets and (text.startswith(("[", "{")) or literals.is_bracketed(text)):
        return literals.parse_list(text)
    if notation.separators:
        return _split_at(notation.separators, text)
    if _ANGLED.fullmatch(text):
        return re.findall("<([^<>]+)>", text)
    return [text]


def _split_at(separators: tuple[str, ...], text: str) -> list[str]:
    """Split at any of the separators, except inside a quoted item."""
    separator = "|".join(r"\s" if mark == " " else re.escape(mark) for mark in separators)
    item = rf"""\s*(?:"([^"]*)"|'([^']*)'|(.*?))\s*(?:{separator}|$)"""
    return [double or single or bare for double, single, bare in re.findall(item, text, re.S)]


def _read_items(notation: Notation, items: Iterable[Any]) -> tuple[str, ...]:
    if notation.positions:
        return tuple(str(position) for position, item in enumerate(items) if read_flag(item))
    names: list[str] = []
    for item in items:
        if _is_list_of_strings(item):
            names.extend(_read_items(notation, item))
        elif isinstance(item, dict) and isinstance(item.get("name"), str):
            names.extend(_read_items(notation, [item["name"]]))
        elif isinstance(item, list | dict):
            raise BadLabels(f"{str(item)[:EXCERPT]} is not a label's name")
        elif name := as_text(item):
            names.append(_normalise(notation, name))
    return tuple(dict.fromkeys(names))


def _normalise(notation: Notation, name: str) -> str:
    if not name.isascii():
        name = unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ")
    if notation.whole_numbers:
        name = name.removesuffix(".0").rstrip(".")
    return name
