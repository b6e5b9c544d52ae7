"""Find the columns that hold the labels: by name, or else by content.

Besides one column that lists them, labels come as *flags* (a 0/1 column for each label), *boxes*
(a column for each label, holding its name or nothing) or *slots* (`tag1`, `tag2`, a label in each).
"""

import re

from textclf.corpus.cells import as_flag, as_grade, as_text
from textclf.corpus.detect import names
from textclf.corpus.detect.flags import aspect_columns, check_for_gaps, flag_columns
from textclf.corpus.detect.grades import check_for_grades
from textclf.corpus.detect.refusals import (
    NoSuchColumn,
    listing,
    no_column,
    several_columns,
    typed,
)
from textclf.corpus.detect.shapes import LABEL_WORDS, Column, Columns, without
from textclf.corpus.limits import Unreadable

_KEY = "data.label_column"
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_SPARSE = 0.25  # A column with a smaller share filled may be an afterthought.
_SHARED_STOCK = 0.5  # the share of a later slot's names that the first slot has too
_SURE_TIERS = 2  # `labels` and `tags` outrank flags, but `category` does not.


def detect_label_columns(
    candidates: Columns, columns: Columns, threshold: float | None
) -> list[str]:
    """Return the label columns among the candidates. `columns` are all that the file has."""
    flags = flag_columns(candidates, threshold)
    if len(flags) > 1 and (restated := [n for n in candidates if _restates(n, flags, candidates)]):
        candidates = without(candidates, restated)
        flags = [name for name in flags if name not in restated]
    others = without(candidates, flags) if len(flags) > 1 else candidates
    filled = [name for name, column in others.items() if column.texts]
    named = names.best_fits(filled, names.LABELS)
    named = [name for name in named if not names.names_grades(name)] or named
    if len(flags) < 2:
        boxes = _box_columns(others)
        if boxes and set(named) <= set(boxes):
            return boxes
    worded = [name for name in _recurring(others, flags) if not others[name].is_figures]
    rivals = named or worded
    if len(flags) < 2 and not named and (aspects := aspect_columns(others)):
        return aspects
    if threshold is None and not any(_is_sure(name, others[name]) for name in rivals):
        check_for_grades(flags, rivals, without(candidates, rivals))
    if named:
        return _choose_by_name(named, others, flags)
    chosen = _choose_by_content(others, flags, columns)
    if len(flags) > 1:
        check_for_gaps(flags, candidates)
    return chosen


def _restates(name: str, flags: list[str], columns: Columns) -> bool:
    """Tell a column that repeats the flags: as one vector, or as the place of the highest."""
    column, others = columns[name], [columns[other].cells for other in flags if other != name]
    if (
        len(others) < 2
        or not column.texts
        or (name in flags and not names.fits(name, names.LABELS))
    ):
        return False
    is_vector, first_places = True, {0, 1}
    for cell, *row in zip(column.cells, *others, strict=True):
        grades = [as_grade(other) or float(bool(as_flag(other))) for other in row]
        text = as_text(cell)
        numbers = [float(n) for n in _NUMBER.findall(" ".join(text) if text.isdigit() else text)]
        is_vector = is_vector and numbers == grades
        highest = {str(n) for n, grade in enumerate(grades) if grade == max(grades)}
        first_places = {
            n for n in first_places if text.isdecimal() and str(int(text) - n) in highest
        }
        if not (is_vector or first_places):
            return False
    return True


def _box_columns(columns: Columns) -> list[str]:
    """Find a survey's boxes. Each is named after its label, or has no name and so a number."""
    order = list(columns)
    if all(name.isdigit() for name in order):
        return []
    possible = [name for name, column in columns.items() if _is_one_value_or_blank(column)]
    boxes = [name for name in possible if name.isdigit() or columns[name].texts[0] in name]
    if len(boxes) < 2:
        return []
    first, last = order.index(boxes[0]), order.index(boxes[-1])
    if first > 0 and boxes[0].isdigit() and order[first - 1] in possible:
        first -= 1  # A heading that spans the boxes gives its name to the first.
    return [name for name in order[first : last + 1] if name in possible or not columns[name].texts]


def _is_one_value_or_blank(column: Column) -> bool:
    has_blanks = len(column.texts) < len(column.cells)
    return len(column.distinct) == 1 and has_blanks and not column.is_flags


def _are_slots(slots: list[str], columns: Columns) -> bool:
    """Slots draw on one stock of names, and unlike two opinions never agree within a row."""
    first, *later = (columns[name] for name in slots)
    if first.is_figures or first.is_flags:
        return False
    if not all(slot.mostly(lambda text: text in first.distinct, _SHARED_STOCK) for slot in later):
        return False
    for row in zip(*(columns[name].cells for name in slots), strict=True):
        labels = [text for cell in row if (text := as_text(cell))]
        if len(set(labels)) < len(labels):
            return False
    return True


def _recurring(columns: Columns, flags: list[str]) -> list[str]:
    """Find columns whose content looks like labels, preferring those that are no predictions."""
    recurring = [
        name
        for name, column in columns.items()
        if column.recurs and name not in flags and not names.fits(name, names.ID)
    ]
    return [name for name in recurring if not names.is_guess(name)] or recurring


def _choose_by_name(named: list[str], columns: Columns, flags: list[str]) -> list[str]:
    """Take the best-named column and its numbered siblings, unless others have as good a claim."""
    best = columns[named[0]]
    rank = names.rank(named[0], names.LABELS)
    siblings = [name for name in columns if names.stem(name) == names.stem(named[0])]
    if not set(named) <= set(siblings):
        if _are_slots(named, columns):
            return named
        raise _ambiguous(named)

    is_sparse = best.is_filled_below(_SPARSE) and not best.has_several
    if is_sparse and len(siblings) == 1 and rank != names.BEST:
        rivals = [name for name in _recurring(columns, flags) if name not in siblings]
        if rivals:
            raise _ambiguous(named + rivals)

    if len(flags) > 1 and not _is_sure(named[0], best):
        raise _flags_or_others(flags, named)
    return siblings + _overflow(siblings[-1], columns)


def _is_sure(name: str, column: Column) -> bool:
    """Tell a column whose name or lists outrank columns of flags or grades."""
    rank = names.rank(name, names.LABELS)
    has_sure_name = rank is not None and not rank.is_partial and rank.tier < _SURE_TIERS
    return has_sure_name or (column.has_several and not column.grades)


def _overflow(label: str, columns: Columns) -> list[str]:
    """Find the nameless columns after the labels' own, into which a row's further labels run."""
    order, found = list(columns), [label]
    for name in order[order.index(label) + 1 :]:
        column, before = columns[name], columns[found[-1]]
        pairs = zip(column.cells, before.cells, strict=True)
        follows = all(as_text(left) for cell, left in pairs if as_text(cell))
        is_names = column.words <= LABEL_WORDS and column.is_figures == before.is_figures
        if not (names.is_nameless(name) and column.texts and follows and is_names):
            break
        found.append(name)
    return found[1:]


def _choose_by_content(candidates: Columns, flags: list[str], columns: Columns) -> list[str]:
    """Take the flags, or the one column or set of slots that looks like labels."""
    recurring = _recurring(candidates, flags)
    lists = [name for name in recurring if candidates[name].has_several]
    if len(flags) > 1:
        if lists:
            raise _flags_or_others(flags, lists)
        return flags

    chosen = lists or recurring + flags
    if not chosen and len(columns) == 2:  # Whatever stands beside the text is its label.
        chosen = [
            name
            for name, column in candidates.items()
            if column.texts and not names.fits(name, names.ID)
        ]
    if len(chosen) > 1:
        are_siblings = len({names.stem(name) for name in chosen}) == 1
        if not (are_siblings and _are_slots(chosen, candidates)):
            if flags and flags[0] in chosen:
                raise _flags_or_others(flags, [name for name in chosen if name not in flags])
            raise _ambiguous(chosen)
    if not chosen:  # A well-named column may be empty so far.
        chosen = names.best_fits(candidates, names.LABELS)[:1]
    if not chosen:
        if list(columns) == ["text"]:
            raise NoSuchColumn(
                "no column seems to hold the labels, since each row is one text. If its first word "
                "is the label, type data.delimiter=space. If this is a table, check data.delimiter "
                "and data.header."
            )
        raise no_column("labels", columns, _KEY)
    return chosen


def _flags_or_others(flags: list[str], others: list[str]) -> Unreadable:
    return Unreadable(
        f"the labels could be the columns {listing(flags)}, or stand in {listing(others)}. "
        f"Choose with {typed(_KEY, flags)} or {typed(_KEY, others[:1])}."
    )


def _ambiguous(candidates: list[str]) -> Unreadable:
    return several_columns("labels", candidates, _KEY)
