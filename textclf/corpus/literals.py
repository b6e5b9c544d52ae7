"""Lists and objects that Python, JSON, NumPy, R or PostgreSQL wrote into a cell as text."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from textclf.corpus.limits import EXCERPT

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_CONSTRUCTOR = re.compile(  # array(['a'], dtype=object), c("a")
    r"(?:np\.)?(?:array|tensor|list|set|frozenset|c)\((.*?)(?:,\s*dtype=[^()]*)?\)", re.S
)
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_QUOTED}|[^()]*)\)")  # np.str_('a')
_QUOTED_ITEM = re.compile(rf"\s*[ub]?({_QUOTED})\s*,?")
_BARE_ITEM = re.compile(r"""\s*([^,'"\s][^,]*),?""")
_NO_NAME = re.compile(r"\.\.\.|[:\[{]")  # how an ellipsis, a value or a nested list starts
_QUOTED_LIST_START = re.compile(r"""(\[|\{|\(|\w+\(\[?)\s*([ub]?['"]|np\.|[\]})])""")
_OBJECT_START = re.compile(rf"\[?\s*\{{\s*({_QUOTED})\s*:")
_CLOSING_BRACKETS = {"[": "]", "(": ")", "{": "}"}


class BadLiteral(ValueError):
    """Text that starts as a list or object, but cannot be read as one."""


def is_bracketed(text: str) -> bool:
    """Tell text inside a pair of brackets, or inside a call such as `array(...)`."""
    return _has_brackets(text) or bool(_CONSTRUCTOR.fullmatch(text))


def is_surely_list(text: str) -> bool:
    """Tell a list that is empty or has quoted items, and so cannot be one label's name."""
    return bool(_QUOTED_LIST_START.match(text))


def is_object(text: str) -> bool:
    """Tell an object, or a list of objects, by how it starts."""
    return bool(_OBJECT_START.match(text))


def parse_object(text: str) -> Any:
    """Read an object, or a list of objects, as JSON or Python writes it."""
    for parse in (json.loads, ast.literal_eval):
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return parse(text)
    raise _not_whole(text)


def parse_list(text: str) -> list[str]:
    """Return a list's items as text, whether or not they are quoted."""
    bracketed = _without_constructors(text)
    if not _has_brackets(bracketed):
        raise BadLiteral(f"the list {text[:EXCERPT]!r} is not closed")
    inner = bracketed[1:-1].strip()
    items = inner.split() if _is_spaced_numbers(inner) else _split_items(inner)
    if items is None or "..." in items:  # NumPy prints only the ends of a long array.
        raise _not_whole(text)
    return items


def _has_brackets(text: str) -> bool:
    return _CLOSING_BRACKETS.get(text[:1]) == text[-1:]


def _without_constructors(text: str) -> str:
    if "np." in text and not text.startswith("np."):
        text = _NUMPY_SCALAR.sub(r"\1", text)
    call = _CONSTRUCTOR.fullmatch(text)
    if not call:
        return text
    arguments = call[1]
    return arguments if is_bracketed(arguments) else f"[{arguments}]"


def _is_spaced_numbers(inner: str) -> bool:
    """Tell the inside of `[1 2. 3]`, as NumPy prints numbers."""
    if re.search("""[,'"]""", inner):
        return False
    return all(word[-1] in "0123456789." for word in inner.split())


def _split_items(inner: str) -> list[str] | None:
    """Return the items between a list's brackets, or None if one of them is no name."""
    items, position = [], 0
    while position < len(inner):
        if match := _QUOTED_ITEM.match(inner, position):
            items.append(_unquote(match[1]))
        elif (match := _BARE_ITEM.match(inner, position)) and not _NO_NAME.match(match[1]):
            items.append(match[1])
        else:
            return None
        position = match.end()
    return items


def _unquote(item: str) -> str:
    if "\\" not in item:
        return item[1:-1]
    # JSON may escape a slash, and writes a rare character as a pair of surrogates.
    literal = item.replace("\\/", "/") if item.startswith('"') else item
    try:
        with warnings.catch_warnings(action="ignore"):
            text = ast.literal_eval(literal)
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except (ValueError, SyntaxError):
        raise BadLiteral(f"{item[:EXCERPT]} has a broken escape") from None


def _not_whole(text: str) -> BadLiteral:
    return BadLiteral(f"{text[:EXCERPT]!r} is not a whole list of names")
