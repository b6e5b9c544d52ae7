"""Work out how a column writes its labels, from the evidence of its cells."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

from textclf.config import character
from textclf.corpus.labels import NOTHING, OBJECTS, BadLabels, Notation, is_bracketed, list_items
from textclf.corpus.limits import Unreadable
from textclf.corpus.shapes import as_text, flag

_SURE = ("|", "\n", "\t", ";", "；", "｜")
_LIKELY = (",", "，", "、")
_UNLIKELY = (" & ", " ", "/", "+", "#", "::")
_WHOLE = re.compile(r"""\[['"]|<.*>$""")
_VECTOR = re.compile(r"[01](?:\.0+)?(?:([ ,;|]) *[01](?:\.0+)?)+")


def detect_notation(rows: list[list[Any]], given: str | None, like: Notation | None) -> Notation:
    """rows: the label columns' cells

    like: the notation of a related file, which settles what this one leaves open
    """
    cells = [cell for row in rows for cell in row]
    lists = [cell for cell in cells if isinstance(cell, list)]
    texts = Counter(t for c in cells if not isinstance(c, list | dict) and (t := as_text(c)))
    for nothing in NOTHING:
        del texts[nothing]
    bracketed = [text for text in texts if is_bracketed(text)]
    brackets = not given and 2 * len(bracketed) > len(texts)
    for text in bracketed if brackets else ():
        with suppress(BadLabels):
            lists.append(list_items(text))
    separators: tuple[str, ...]
    if given:
        separators = () if given == "none" else (character(given) or given,)
    elif mark := _vector_mark(texts):
        separators = (mark,)
    else:
        loose = Counter(
            {t: n for t, n in texts.items() if not (_WHOLE.match(t) or OBJECTS.match(t))}
        )
        try:
            separators = () if brackets else _separators(loose)
        except Unreadable:
            if like is None:
                raise
            separators = ()
        separators = separators or (like.separators if like else ())
    positions = _are_vectors(lists) or bool(separators and _vector_mark(texts))
    notation = Notation(separators, brackets, positions=positions)
    found: set[str] = set()
    for cell in cells:
        with suppress(BadLabels):
            found.update(notation.read(cell))
    whole = bool(found) and all(re.fullmatch(r"-?\d+(\.0?)?", name) for name in found)
    return notation._replace(whole_numbers=whole)


def _vector_mark(texts: Counter[str]) -> str:
    """Return the separator of vectors that have no brackets, such as `0 1 1`."""
    matches = [match for text in texts if (match := _VECTOR.fullmatch(text))]
    if not matches or len(matches) < len(texts):
        return ""
    mark = matches[0][1]
    return mark if _are_vectors([_split(text, mark) for text in texts]) else ""


def _are_vectors(lists: list[list[Any]]) -> bool:
    """A list of label ids never repeats one, and a row of zeros and ones does."""
    if len(set(map(len, lists))) != 1 or any(flag(x) is None for items in lists for x in items):
        return False
    return any(len(set(map(flag, items))) < len(items) for items in lists)


def _separators(cells: Counter[str]) -> tuple[str, ...]:
    def uses(mark: str) -> int:
        return sum(mark in cell for cell in cells)

    present = [mark for mark in _SURE + _LIKELY if uses(mark)]
    if not present:
        return next(((mark,) for mark in _UNLIKELY if _divides(cells, mark)), ())
    if present[0] == ";" and uses(";#") == uses(";") and not any(c[0] == "#" for c in cells):
        return (";#",)  # SharePoint's
    first, *others = present
    if first in _LIKELY and not _divides(cells, first):
        return ()
    pieces = Counter(piece for cell in cells.elements() for piece in _split(cell, first))
    found = [first, *(mark for mark in others if _alone(pieces, mark) >= 0.75)]
    usual = max([*others, " "], key=lambda mark: (uses(mark) > 10 * uses(first), mark != " "))
    if len(found) == 1 and uses(usual) > 10 * uses(first) and _divides(pieces, usual):
        found.append(usual)  # the first was only a slip of the hand
    return tuple(found)


def _split(cell: str, mark: str) -> list[str]:
    return [piece.strip() for piece in cell.split(mark) if piece.strip()]


def _alone(cells: Counter[str], mark: str) -> float:
    """Return the share of the pieces around `mark` that are also whole cells."""
    pieces = [piece for cell in cells if mark in cell for piece in _split(cell, mark)]
    return sum(piece in cells for piece in pieces) / max(len(pieces), 1)


def _divides(cells: Counter[str], mark: str) -> bool:
    """Labels recur alone and in new company. The words of one name keep to each other."""
    joined = [cell for cell in cells if mark in cell]
    alone = _alone(cells, mark)
    if mark in _UNLIKELY and all(len(_split(cell, mark)) < 2 for cell in joined):
        return False  # C++ and C# are not C
    if not joined or alone >= 0.75 or (mark in _UNLIKELY and mark != " "):
        return alone >= 0.75
    company = Counter(piece for cell in cells for piece in set(_split(cell, mark)))
    pieces = [piece for cell in joined for piece in _split(cell, mark)]
    mixed = sum(company[piece] > 1 for piece in pieces) / max(len(pieces), 1)
    settled = sum(cells[cell] for cell in joined) >= 3 * len(joined)  # the same few, many times
    if mark == " ":
        if mixed >= 0.5 and (len(cells) > 1.5 * len(company) or (not settled and alone > 0)):
            return True
        if alone <= 0.25 and len(cells) <= len(company) and (settled or mixed < 0.7):
            return False
    elif mixed >= 0.4 or not settled or not any(f"{mark} " in cell for cell in joined):
        return True
    typed = "space" if mark == " " else mark
    raise Unreadable(
        f"{joined[0][:60]!r} could be one label or several. "
        f"Type data.label_separator={typed} for several, or data.label_separator=none for one."
    )
