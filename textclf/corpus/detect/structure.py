"""Labels that are really a structure: bit strings, names with grades, and runs of numbers.

Where its meaning is plain it is read. Otherwise the job stops, since a model would learn nonsense.
"""

import re
import shlex
from collections import Counter
from typing import Any

from textclf.config import spelt
from textclf.corpus.labels import BadLabels, NeedsThreshold, Notation, threshold_advice
from textclf.corpus.limits import EXCERPT, Unreadable
from textclf.corpus.marks import name_and_grade

_BITS = re.compile("[01]+")
_FEWEST_BITS = 3  # 10 and 11 could well be classes.
_FEWEST_KINDS = 3
_RUN_OF_NUMBERS = re.compile(r"\d[\d.]*(?:(?P<separator>[ ,;|]) *\d[\d.]*)+")
_MANY_RUNS = 0.2  # of the distinct labels
_MANY_GRADED = 0.05  # of the cells
_AS_WRITTEN = "If they are names as they stand, type data.label_threshold=0."


def bit_string_length(texts: Counter[str], like: Notation | None, threshold: float | None) -> int:
    """Return the length of cells such as `0101`, or 0 if they are not of that kind."""
    if not texts or not all(map(_BITS.fullmatch, texts)):
        return 0
    length = max(map(len, texts))
    if like and like.bits >= length:
        return like.bits
    has_leading_zero = any(len(text) > 1 and text[0] == "0" for text in texts)
    if length == min(map(len, texts)):
        return length if has_leading_zero or length >= _FEWEST_BITS <= len(texts) else 0
    if length < _FEWEST_BITS or len(texts) < _FEWEST_KINDS:
        return 0
    if threshold is None:
        raise Unreadable(
            f"labels such as {max(texts, key=len)[:EXCERPT]} look like rows of 0 and 1 that have "
            f"lost their leading zeros. To read them so, type data.label_threshold=1. {_AS_WRITTEN}"
        )
    return length


def with_structure(
    cells: list[Any], notation: Notation, like: Notation | None, is_separator_typed: bool
) -> Notation:
    """Return the notation, with `graded_names` if the labels that it reads are such."""
    rows = _readable(cells, notation)
    labels = list(dict.fromkeys(name for row in rows for name in row))
    if not is_separator_typed:
        _check_for_runs(labels)
    pairs = [pair for name in labels if (pair := name_and_grade(name))]
    if not pairs or len(pairs) < len(labels):
        return notation
    graded = notation._replace(graded_names=True)
    if notation.threshold or (like and like.graded_names):
        return graded
    names, grades = {name for name, _ in pairs}, {grade for _, grade in pairs}
    names_every_label = len(names) > 1 and all(len(row) == len(names) for row in rows if row)
    if names_every_label and grades <= {0, 1}:
        return graded
    are_shares = max(grades) <= 1 and len(grades) > 1
    if len(names) > 1 and (names_every_label or are_shares or grades == {1}):
        raise Unreadable(
            f"labels such as {labels[0][:EXCERPT]!r} look like a name and its grade. "
            f"If they are, {threshold_advice(grades)} {_AS_WRITTEN}"
        )
    return notation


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
