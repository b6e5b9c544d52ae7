"""The labels in one cell."""

import ast
import json
import re
import unicodedata
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from textclf.corpus.shapes import as_text, flag

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_WRAPPED = re.compile(
    r"(?:np\.)?(?:array|list|set|frozenset|c)\((.*?)(?:,\s*dtype=[^()]*)?\)", re.S
)
_SCALAR = re.compile(rf"np\.\w+\(({_QUOTED}|[^()]*)\)")
_ITEM = re.compile(rf"\s*[ub]?({_QUOTED})\s*,?")
_ANGLED = re.compile(r"(\s*<[^<>]+>)+")
_ALWAYS_A_LIST = re.compile(r"""(\[|\{|\(|\w+\(\[?)\s*([ub]?['"]|np\.|[\]})])""")
OBJECTS = re.compile(rf"\[?\s*\{{\s*({_QUOTED})\s*:")
NOTHING = ("\\N", "character(0)")  # as SQL dumps and R write it
_PAIRS = {"[": "]", "(": ")", "{": "}"}


class BadLabels(ValueError):
    """A cell that does not follow its column's notation."""


class Notation(NamedTuple):
    separators: tuple[str, ...] = ()
    brackets: bool = False  # [a, b] is a list even though its items have no quotes
    whole_numbers: bool = False  # 3.0 is 3
    positions: bool = False  # [0, 1, 1] means the labels 1 and 2

    def read(self, cell: Any) -> tuple[str, ...]:
        """Items of a real list are never split further."""
        if isinstance(cell, list) and {str}.issuperset(map(type, cell)):
            return _read_names(self, tuple(cell))
        if isinstance(cell, dict) and list(map(type, cell.values())) == [list]:
            return self._tidy(*cell.values())
        if isinstance(cell, dict):
            return self._tidy([name for name, value in cell.items() if read_flag(value)])
        if isinstance(cell, list | tuple):
            return self._tidy(cell)
        return _read_text(self, as_text(cell))

    def _tidy(self, items: Any) -> tuple[str, ...]:
        if self.positions:
            return tuple(str(place) for place, item in enumerate(items) if read_flag(item))
        found: list[str] = []
        for item in items:
            if isinstance(item, list) and {str}.issuperset(map(type, item)):
                found.extend(self._tidy(item))
            elif isinstance(item, dict) and isinstance(item.get("name"), str):
                found.extend(self._tidy([item["name"]]))
            elif isinstance(item, list | dict):
                raise BadLabels(f"{str(item)[:60]} is not a label's name")
            elif name := as_text(item):
                if not name.isascii():
                    name = unicodedata.normalize("NFC", name).replace("\xa0", " ")
                found.append(name.removesuffix(".0").rstrip(".") if self.whole_numbers else name)
        return tuple(dict.fromkeys(found))


def read_flag(cell: Any) -> bool:
    value = flag(cell)
    if value is None:
        raise BadLabels(f"{as_text(cell)[:60]!r} is neither 0 nor 1")
    return value


def is_bracketed(text: str) -> bool:
    return _PAIRS.get(text[:1]) == text[-1:] or bool(_WRAPPED.fullmatch(text))


@lru_cache(16_384)
def _read_names(notation: Notation, items: tuple[str, ...]) -> tuple[str, ...]:
    return notation._tidy(items)


@lru_cache(16_384)
def _read_text(notation: Notation, text: str) -> tuple[str, ...]:
    if text in NOTHING:
        return ()
    if OBJECTS.match(text):
        return notation.read(_objects(text))
    if _ALWAYS_A_LIST.match(text) or (notation.brackets and text.startswith(("[", "{"))):
        return notation._tidy(list_items(text))
    if notation.brackets and is_bracketed(text):
        return notation._tidy(list_items(text))
    if _ANGLED.fullmatch(text) and not notation.separators:
        return notation._tidy(re.findall("<([^<>]+)>", text))
    if not notation.separators:
        return notation._tidy([text])
    marks = "|".join(r"\s" if mark == " " else re.escape(mark) for mark in notation.separators)
    items = re.findall(rf"""\s*(?:"([^"]*)"|'([^']*)'|(.*?))\s*(?:{marks}|$)""", text, re.S)
    return notation._tidy(["".join(groups) for groups in items])


def _objects(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return parse(text)
    raise BadLabels(f"{text[:60]!r} is not a whole list of names")


def list_items(text: str) -> list[str]:
    """Read a list as Python, JSON, NumPy, R or PostgreSQL writes it."""
    whole = text
    text = _SCALAR.sub(r"\1", text) if "np." in text and not text.startswith("np.") else text
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1] if is_bracketed(wrapped[1]) else f"[{wrapped[1]}]"
    if _PAIRS.get(text[:1]) != text[-1:]:
        raise BadLabels(f"the list {whole[:60]!r} is not closed")
    inner, items, at = text[1:-1].strip(), [], 0
    bare = re.compile(r"""\s*([^,'"\s][^,]*),?""")
    if not re.search("""[,'"]""", inner) and all(w[-1] in "0123456789." for w in inner.split()):
        items, at = inner.split(), len(inner)  # NumPy's numbers
    while at < len(inner):
        if match := _ITEM.match(inner, at):
            items.append(_unquoted(match[1]))
        elif (match := bare.match(inner, at)) and not re.match(r"\.\.\.|[:\[{]", match[1]):
            items.append(match[1])
        else:
            raise BadLabels(f"{whole[:60]!r} is not a whole list of names")
        at = match.end()
    if "..." in items:
        raise BadLabels(f"{whole[:60]!r} is not a whole list of names")
    return items


def _unquoted(item: str) -> str:
    if "\\" not in item:
        return item[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):
            text = ast.literal_eval(item.replace("\\/", "/") if item[0] == '"' else item)
        return text.encode("utf-16", "surrogatepass").decode("utf-16")  # JSON's escaped pairs
    except (ValueError, SyntaxError):
        raise BadLabels(f"{item[:60]} has a broken escape") from None
