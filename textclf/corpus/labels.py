"""The labels in one cell, and how their names are spelt."""

import html.entities
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from textclf.corpus import literals
from textclf.corpus.cells import SQL_NULL, as_flag, as_grade, as_text
from textclf.corpus.limits import EXCERPT
from textclf.corpus.rows import is_id_map
from textclf.text.folding import INVISIBLE, fold

FASTTEXT_PREFIX = "__label__"
_AFTER_A_NAME = ",;| \t\n"
_ENTITY = re.compile(r"&(?:amp;)*(#\d+|#x[\da-fA-F]+|\w+);")
_HIDDEN_SEMICOLON = "\ufdd0"  # a noncharacter, which no text holds
_LONGEST_PAIR = 200
_ENDS_NAMES = ("#", "+")  # as in c# and c++
_NAME_AND_GRADE = re.compile(
    r"(?P<name>.+?)(?P<mark>\s*(?::+|=>|[-=#(])\s*|[_ ])"
    r"(?P<grade>-?[\d.]+ ?%?|true|false|yes|no)\)?",
    re.IGNORECASE,
)
_BITS = re.compile(r"""(?:'|=")?([01]+)(?:\.0|")?""")  # also as spreadsheets and pandas save them
EMPTY_MARKERS = (SQL_NULL, "character(0)")  # as SQL dumps and R write "no labels"
_ANGLED = re.compile(r"(\s*<[^<>]+>)+")
_ADDRESS = re.compile(r"^<([^<>]+)>$")
_LABEL_SPACING = re.compile(r"(?<=\D)[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])|(?<=\w)\.$")
_CACHED_CELLS = 16_384  # The same few sets of labels fill most of a column.


def label_key(name: str) -> str:
    """Return what `Bug report`, `bug_report` and `BUG-REPORT.` share, and `c` and `c#` do not."""
    return _LABEL_SPACING.sub("", INVISIBLE.sub("", fold(_ADDRESS.sub(r"\1", name))))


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
    return (
        None if grade is None else GradedName(pair["name"], pair["mark"].strip()[:1], float(grade))
    )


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


class BadLabels(ValueError):
    """A cell that does not follow its column's notation."""

    def __init__(
        self, fault: str, remedy: str = "Mend the cell, or check data.label_column."
    ) -> None:
        super().__init__(f"{fault}. {remedy}")
        self.fault = fault


class NeedsThreshold(BadLabels):
    """A grade where 0 or 1 was expected."""


class Notation(NamedTuple):
    """How a column writes its labels."""

    separators: tuple[str, ...] = ()
    brackets: bool = False  # [a, b] is a list even though its items have no quotes
    whole_numbers: bool = False  # 3.0 is 3
    positions: bool = False  # [0, 1, 1] means the labels 1 and 2
    bits: int = 0  # the length of a vector that is written 011
    graded_names: bool = False  # `bug-1` and `app:0.25` are a name and its grade
    threshold: float | None = None  # the least grade that gives a label; 0 takes labels as written
    padding: tuple[str, ...] = ()  # what fills a row's unused places, and is no label

    def read(self, cell: Any) -> tuple[str, ...]:
        """Return a cell's distinct labels. Items of a real list are never split further."""
        if isinstance(cell, str):
            return _read_text(self, cell.strip())
        if _is_list_of_strings(cell):
            return _read_strings(self, tuple(cell))
        if isinstance(cell, dict):
            return _read_items(self, _object_items(self, cell))
        if isinstance(cell, list | tuple):
            return _read_items(self, cell)
        return _read_text(self, as_text(cell))

    def items(self, cell: Any) -> list[str]:
        """Return what a cell lists, as it is written and with any repeats."""
        if isinstance(cell, list | tuple):
            return list(map(as_text, cell))
        with suppress(BadLabels, literals.BadLiteral):
            items = [item.strip() for item in _split(self, as_text(cell))]
            return items[: -1 if len(items) > 1 and not items[-1] else None]
        return []


def read_flag(cell: Any, threshold: float | None) -> bool:
    """Read a cell that must say yes or no, or with a threshold may hold a grade."""
    if threshold and (grade := as_grade(cell)) is not None:
        return grade >= threshold
    flag = as_flag(cell)
    if flag is None:
        fault = f"{as_text(cell)[:EXCERPT]!r} is neither 0 nor 1"
        if (grade := as_grade(cell)) is None:
            raise BadLabels(fault)
        raise NeedsThreshold(
            fault, f"If it is a share, count or grade, {threshold_advice([grade])}"
        )
    return flag


def threshold_advice(grades: Iterable[float], winning: float = 0) -> str:
    """End a sentence with what to type for labels that have these grades.

    winning: the fewest votes that a row's best label has. A stray vote should give no label.
    """
    values = set(grades)
    least, most = min(values), max(values)
    likely: float = 0.5 if most <= 1 else max(winning, 1)
    if least >= 1 and least < most:  # A scale from 1 to 5 gives a label in its upper half.
        likely = (least + most) // 2 + 1
    return f"type data.label_threshold={likely:g}, or whatever is the least that gives a label."


def _is_list_of_strings(cell: Any) -> bool:
    return isinstance(cell, list) and {str}.issuperset(map(type, cell))


def _object_items(notation: Notation, cell: dict[str, Any]) -> list[Any]:
    """Return an object's one list, its names if they stand under ids, or those with a yes."""
    values = list(cell.values())
    if len(values) == 1 and isinstance(values[0], list):
        return values[0]
    if is_id_map(cell) and any(as_flag(v) is None and as_grade(v) is None for v in values):
        return values
    return [name for name, value in cell.items() if read_flag(value, notation.threshold)]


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
    if notation.bits and text:
        bits = bits_in(text)
        if not bits or len(bits) > notation.bits:
            raise BadLabels(f"{text[:EXCERPT]!r} is not {notation.bits} digits of 0 and 1")
        return list(bits.zfill(notation.bits))
    if FASTTEXT_PREFIX in text and not literals.is_bracketed(text):
        return prefixed_names(text)
    if notation.brackets and (text.startswith(("[", "{")) or literals.is_bracketed(text)):
        return literals.parse_list(text)
    if notation.separators:
        return split_at(notation.separators, text)
    if _ANGLED.fullmatch(text):
        return re.findall("<([^<>]+)>", text)
    return [text]


def _read_items(notation: Notation, items: Iterable[Any]) -> tuple[str, ...]:
    if notation.positions:
        flags = (read_flag(item, notation.threshold) for item in items)
        return tuple(str(position) for position, flag in enumerate(flags) if flag)
    names: list[str] = []
    for item in items:
        if _is_list_of_strings(item):
            names.extend(_read_items(notation, item))
        elif isinstance(item, dict) and isinstance(item.get("name"), str):
            names.extend(_read_items(notation, [item["name"]]))
        elif isinstance(item, list | dict):
            raise BadLabels(f"{str(item)[:EXCERPT]} is not a label's name")
        elif (name := _name_in(notation, as_text(item))) and name not in notation.padding:
            names.append(_normalise(notation, name))
    return tuple(dict.fromkeys(names))


def _name_in(notation: Notation, item: str) -> str:
    """Return the label that an item gives, or "" if it gives none."""
    if not (notation.graded_names and item):
        return item.removeprefix(FASTTEXT_PREFIX)
    pair = name_and_grade(item)
    if not pair:
        raise BadLabels(f"{item[:EXCERPT]!r} has no grade, unlike the other labels")
    return pair.name if read_flag(pair.grade, notation.threshold) else ""


def _normalise(notation: Notation, name: str) -> str:
    if not name.isascii():
        name = unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ")
    if notation.whole_numbers:
        name = name.removesuffix(".0").rstrip(".")
    return name
