"""Work out how a column writes its labels, from the evidence of its cells."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

from textclf.config import character
from textclf.corpus import literals
from textclf.corpus.cells import as_flag, as_text
from textclf.corpus.detect.separators import detect_separators, split_cell
from textclf.corpus.labels import EMPTY_MARKERS, BadLabels, Notation
from textclf.corpus.limits import Unreadable

_QUOTED_LIST_OR_TAGS = re.compile(r"""\[['"]|<.*>$""")
_BARE_VECTOR = re.compile(r"[01](?:\.0+)?(?:(?P<separator>[ ,;|]) *[01](?:\.0+)?)+")
_WHOLE_NUMBER = re.compile(r"-?\d+(\.0?)?")


def detect_notation(rows: list[list[Any]], given: str | None, like: Notation | None) -> Notation:
    """Return the notation that explains these cells.

    rows: each row's cells in the label columns
    given: what was typed for data.label_separator
    like: the notation of a related file, which settles what this one leaves open
    """
    cells = [cell for row in rows for cell in row]
    texts = _count_texts(cells)
    bracketed = [text for text in texts if literals.is_bracketed(text)]
    brackets = not given and len(bracketed) > len(texts) / 2
    vector_separator = _vector_separator(texts)

    separators: tuple[str, ...]
    if given == "none":
        separators = ()
    elif given:
        separators = (character(given) or given,)
    elif vector_separator:
        separators = (vector_separator,)
    elif brackets:
        separators = like.separators if like else ()
    else:
        separators = _separators(texts, like)

    lists = [cell for cell in cells if isinstance(cell, list)]
    if brackets:
        lists += _parse_lists(bracketed)
    positions = _are_vectors(lists) or bool(separators and vector_separator)
    notation = Notation(separators, brackets, positions=positions)
    return notation._replace(whole_numbers=_are_whole_numbers(cells, notation))


def _count_texts(cells: list[Any]) -> Counter[str]:
    """Count the cells that are neither real lists nor empty."""
    texts = (as_text(cell) for cell in cells if not isinstance(cell, list | dict))
    return Counter(text for text in texts if text and text not in EMPTY_MARKERS)


def _separators(texts: Counter[str], like: Notation | None) -> tuple[str, ...]:
    plain = {
        text: count
        for text, count in texts.items()
        if not _QUOTED_LIST_OR_TAGS.match(text) and not literals.is_object(text)
    }
    if like is None:
        return detect_separators(Counter(plain))
    try:
        return detect_separators(Counter(plain)) or like.separators
    except Unreadable:
        return like.separators


def _parse_lists(texts: list[str]) -> list[list[str]]:
    lists = []
    for text in texts:
        with suppress(literals.BadLiteral):  # It is reported when its row is read.
            lists.append(literals.parse_list(text))
    return lists


def _vector_separator(texts: Counter[str]) -> str | None:
    """Return the separator if all cells are vectors without brackets, such as `0 1 1`."""
    matches = [match for text in texts if (match := _BARE_VECTOR.fullmatch(text))]
    if not matches or len(matches) < len(texts):
        return None
    separator = matches[0]["separator"]
    return separator if _are_vectors([split_cell(text, separator) for text in texts]) else None


def _are_vectors(lists: list[list[Any]]) -> bool:
    """A list of label ids never repeats one, and a row of zeros and ones does."""
    if len({len(items) for items in lists}) != 1:
        return False
    vectors = [[as_flag(item) for item in items] for items in lists]
    if any(None in vector for vector in vectors):
        return False
    return any(len(set(vector)) < len(vector) for vector in vectors)


def _are_whole_numbers(cells: list[Any], notation: Notation) -> bool:
    labels: set[str] = set()
    for cell in cells:
        with suppress(BadLabels):
            labels.update(notation.read(cell))
    return bool(labels) and all(_WHOLE_NUMBER.fullmatch(label) for label in labels)
