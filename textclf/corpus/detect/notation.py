"""Work out how a column writes its labels, from the evidence of its cells."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

from textclf.config import character
from textclf.corpus import literals
from textclf.corpus.cells import as_flag, as_grade, as_text
from textclf.corpus.detect.separators import detect_separators, split_cell
from textclf.corpus.detect.structure import bit_string_length, find_padding, with_structure
from textclf.corpus.labels import (
    EMPTY_MARKERS,
    FASTTEXT_PREFIX,
    BadLabels,
    Notation,
    threshold_advice,
)
from textclf.corpus.limits import Unreadable

_QUOTED_LIST_OR_TAGS = re.compile(r"""\[['"]|<.*>$""")
_BARE_VECTOR = re.compile(
    r"\d+(?:\.\d+)?(?:(?P<separator>[ ,;|]|[-_](?=[01]\b|[01]_)) *\d+(?:\.\d+)?)+"
)
_REPEATING_VECTORS = 0.2  # the least share of rows of counts in which a number comes twice
_WHOLE_NUMBER = re.compile(r"-?\d+(\.0?)?")


def detect_notation(
    rows: list[list[Any]], given: str | None, related: Notation | None, threshold: float | None
) -> Notation:
    """Return the notation that explains these cells.

    rows: each row's cells in the label columns
    given: what was typed for data.label_separator
    related: the notation of a related file, which settles what this one leaves open
    threshold: as data.label_threshold gives it
    """
    cells = [cell for row in rows for cell in row]
    texts = _count_texts(cells)
    bracketed = [text for text in texts if literals.is_bracketed(text)]
    brackets = not given and len(bracketed) > len(texts) / 2
    vector_separator = _vector_separator(texts, threshold)

    if (
        threshold != 0
        and given != "none"
        and (bits := bit_string_length(texts, related, threshold))
    ):
        return Notation(positions=True, bits=bits, threshold=threshold)

    separators: tuple[str, ...]
    if given == "none":
        separators = ()
    elif given:
        separators = (character(given) or given,)
    elif vector_separator:
        separators = (vector_separator,)
    elif brackets:
        separators = related.separators if related else ()
    else:
        separators = _separators(texts, related)

    lists = [cell for cell in cells if isinstance(cell, list)]
    if brackets:
        lists += _parse_lists(bracketed)
    if separators and vector_separator:
        lists += [split_cell(text, vector_separator) for text in texts]
    positions = _are_vectors(lists, threshold)
    notation = Notation(separators, brackets, positions=positions, threshold=threshold)
    if threshold != 0 and not positions:
        items = [[item for cell in row for item in notation.items(cell)] for row in rows]
        padding = related.padding if related and related.padding else find_padding(items)
        notation = notation._replace(padding=padding)
        notation = with_structure(cells, notation, related, is_separator_typed=bool(given))
    return notation._replace(whole_numbers=_are_whole_numbers(cells, notation))


def suggestion_notation(rows: list[list[Any]], related: Notation | None) -> Notation:
    """Return how corrected suggestions are read: as written, or as the user's own file has it."""
    texts = _count_texts([cell for row in rows for cell in row])
    own = related.separators if related and not related.positions else ()
    if not any("|" in text for text in texts):  # A labelling tool may have rewritten them.
        with suppress(Unreadable):
            own += tuple(mark for mark in detect_separators(texts) if mark not in " ,")
    return Notation(tuple(dict.fromkeys(("|", *own))))


def _count_texts(cells: list[Any]) -> Counter[str]:
    """Count the cells that are neither real lists nor empty."""
    texts = (as_text(cell) for cell in cells if not isinstance(cell, list | dict))
    return Counter(text for text in texts if text and text not in EMPTY_MARKERS)


def _separators(texts: Counter[str], related: Notation | None) -> tuple[str, ...]:
    plain = {
        text: count
        for text, count in texts.items()
        if not (_QUOTED_LIST_OR_TAGS.match(text) or literals.is_object(text))
        and FASTTEXT_PREFIX not in text
    }
    if related is None:
        return detect_separators(Counter(plain))
    try:
        return detect_separators(Counter(plain)) or related.separators
    except Unreadable:
        return related.separators


def _parse_lists(texts: list[str]) -> list[list[str]]:
    lists = []
    for text in texts:
        with suppress(literals.BadLiteral):  # It is reported when its row is read.
            lists.append(literals.parse_list(text))
    return lists


def _vector_separator(texts: Counter[str], threshold: float | None) -> str | None:
    """Return the separator if all cells are vectors without brackets, such as `0 1 1`."""
    matches = [match for text in texts if (match := _BARE_VECTOR.fullmatch(text))]
    if not matches or len(matches) < len(texts):
        return None
    separator = matches[0]["separator"]
    vectors = [split_cell(text, separator) for text in texts]
    return separator if _are_vectors(vectors, threshold) else None


def _are_vectors(lists: list[list[Any]], threshold: float | None) -> bool:
    """Tell rows of flags or grades from lists of label ids, which are whole and never repeat.

    Raises Unreadable for grades without a threshold.
    """
    if len({len(items) for items in lists}) != 1:
        return False
    flags = [[as_flag(item) for item in items] for items in lists]
    if not any(None in vector for vector in flags):
        return any(len(set(vector)) < len(vector) for vector in flags)
    grades = [grade for items in lists for item in items if (grade := as_grade(item)) is not None]
    if threshold == 0 or len(lists[0]) < 2 or len(grades) < len(lists) * len(lists[0]):
        return False
    repeating = sum(len(set(items)) < len(items) for items in lists)
    if max(grades) > 1 and repeating < _REPEATING_VECTORS * len(lists):
        return False
    if threshold is None:
        raise Unreadable(
            f"the labels are rows of {len(lists[0])} numbers. If each is one label's share, count "
            f"or grade, {threshold_advice(grades)} If they are names, type data.label_threshold=0."
        )
    return True


def _are_whole_numbers(cells: list[Any], notation: Notation) -> bool:
    labels: set[str] = set()
    for cell in cells:
        with suppress(BadLabels):
            labels.update(notation.read(cell))
    return bool(labels) and all(_WHOLE_NUMBER.fullmatch(label) for label in labels)
