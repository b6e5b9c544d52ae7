"""Labels that are really a structure: bit strings, names with grades, and runs of numbers.

Where its meaning is plain it is read. Otherwise the job stops, since a model would learn nonsense.
"""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from textclf.config import spelt
from textclf.corpus.cells import says_nothing
from textclf.corpus.labels import (
    BadLabels,
    NeedsThreshold,
    Notation,
    bits_in,
    name_and_grade,
    threshold_advice,
)
from textclf.corpus.limits import EXCERPT, Unreadable

_NEARLY_ALL = 0.9  # The others are then bad rows.
_HIGHEST_COUNT = 10
_MANY_PIECES = 0.3  # of the distinct labels
_FEWEST_BITS = 3  # 10 and 11 could well be classes.
_FEWEST_KINDS = 3
_RUN_OF_NUMBERS = re.compile(r"\d[\d.]*(?:(?P<separator>[ ,;|]) *\d[\d.]*)+")
_MANY_RUNS = 0.2  # of the distinct labels
_PADDING = re.compile(r"[-.?_*]+|\W?pad(ding)?\W?", re.IGNORECASE)
_MANY_GRADED = 0.05  # of the cells
_AS_WRITTEN = "If they are names as they stand, type data.label_threshold=0."


def bit_string_length(
    texts: Counter[str], related: Notation | None, threshold: float | None
) -> int:
    """Return the length of cells such as `0101`, or 0 if they are not of that kind."""
    found = {bits: count for text, count in texts.items() if (bits := bits_in(text))}
    if not found or sum(found.values()) < _NEARLY_ALL * texts.total():
        return 0
    length = max(map(len, found))
    if related and related.bits >= length:
        return related.bits
    if length == min(map(len, found)):  # Codes such as 100, 101 and 110 have no leading zero.
        return length if length > 1 and any(bits[0] == "0" for bits in found) else 0
    if length < _FEWEST_BITS or len(found) < _FEWEST_KINDS:
        return 0
    if threshold is None:
        raise Unreadable(
            f"labels such as {max(found, key=len)[:EXCERPT]} look like rows of 0 and 1 that have "
            f"lost their leading zeros. To read them so, type data.label_threshold=1. {_AS_WRITTEN}"
        )
    return length


def with_structure(
    cells: list[Any], notation: Notation, related: Notation | None, is_separator_typed: bool
) -> Notation:
    """Return the notation, with `graded_names` if the labels that it reads are such."""
    rows = [row for row in _readable(cells, notation) if row]
    uses = Counter(name for row in rows for name in row)
    if not (is_separator_typed or notation.separators):
        _check_for_runs(list(uses))
    _check_for_pieces(list(uses))
    pairs = {name: pair for name in uses if (pair := name_and_grade(name))}
    if not pairs or sum(uses[name] for name in pairs) < _NEARLY_ALL * uses.total():
        return notation
    graded = notation._replace(graded_names=True)
    if notation.threshold or (related and related.graded_names):
        return graded
    names, marks, grades = map(set, zip(*pairs.values(), strict=True))
    if len(names) < 2 or len(grades) < 2:
        return notation
    names_every_label = sum(len(row) == len(names) for row in rows) >= _NEARLY_ALL * len(rows)
    if names_every_label and grades == {0, 1}:
        return graded
    are_counts = marks <= set(":=(") and max(grades) <= _HIGHEST_COUNT and len(pairs) > len(names)
    if names_every_label or max(grades) <= 1 or are_counts:
        raise Unreadable(
            f"labels such as {next(iter(pairs))[:EXCERPT]!r} look like a name and its grade. "
            f"If they are, {threshold_advice(grades)} {_AS_WRITTEN}"
        )
    return notation


def find_padding(rows: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """Return what fills rows of labels up to one length, such as `NA`.

    It only ever trails. It is a word for nothing, or else comes twice in a row and never first.
    """
    width = max(map(len, rows), default=0)
    full = [row for row in rows if len(row) == width and all(row)]
    if width < 2 or len(full) < _NEARLY_ALL * len(rows):
        return ()
    followed = {name for row in rows for name, after in pairwise(row) if after not in ("", name)}
    trailing = {row[-1] for row in full if row[-1] != row[0]} - followed
    repeated, firsts = {row[-1] for row in full if row[-1] == row[-2]}, {row[0] for row in full}
    return tuple(
        name
        for name in sorted(trailing)
        if says_nothing(name) or _PADDING.fullmatch(name) or name in repeated - firsts
    )


def _check_for_pieces(labels: list[str]) -> None:
    """Stop where many labels open or close a bracket alone, as the pieces of a structure do."""
    pieces = [n for n in labels if sum(map(n.count, "([{")) != sum(map(n.count, ")]}"))]
    pieces = [name for name in pieces if sum(map(str.isalnum, name)) > 1]
    closes = any(name.endswith((")", "]", "}")) for name in pieces)
    if closes and len(pieces) >= max(_FEWEST_KINDS, _MANY_PIECES * len(labels)):
        raise Unreadable(
            f"labels such as {pieces[0][:EXCERPT]!r} are pieces of something that was not "
            "understood. If each cell is one label, type data.label_separator=none. If not, write "
            f"the cells as bug|app, or with grades as bug:0.75|app:0.2. {_AS_WRITTEN}"
        )


def _readable(cells: list[Any], notation: Notation) -> list[tuple[str, ...]]:
    """Read the cells, less a few bad ones, which are reported with their rows."""
    rows, graded = [], []
    for cell in cells:
        try:
            rows.append(notation.read(cell))
        except NeedsThreshold as error:
            graded.append(str(error))
        except BadLabels:
            continue
    if len(graded) > _MANY_GRADED * len(cells):
        raise Unreadable(graded[0])
    return rows


def _check_for_runs(labels: list[str]) -> None:
    runs = [run for name in labels if (run := _RUN_OF_NUMBERS.fullmatch(name))]
    if runs and len(runs) >= _MANY_RUNS * len(labels):
        raise Unreadable(
            f"{runs[0][0][:EXCERPT]!r} could be one label or several. Type "
            f"data.label_separator={shlex.quote(spelt(runs[0]['separator']))} for several, or "
            "data.label_separator=none for one."
        )
