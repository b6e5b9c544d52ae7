"""Labels that come as shares, counts or grades, for which only the user knows the threshold."""

from collections.abc import Sequence

from textclf.corpus.cells import as_flag, as_grade, as_text
from textclf.corpus.detect import names
from textclf.corpus.detect.refusals import listing, typed
from textclf.corpus.detect.shapes import Column, Columns
from textclf.corpus.labels import threshold_advice
from textclf.corpus.limits import Unreadable

_KEY = "data.label_column"
_LOW_GRADE = 10  # A neighbour of 0/1 columns with higher numbers counts something else.
_FEWEST_AGAINST_A_RIVAL = 3  # columns of grades that make a column of names doubtful
_FEWEST_NAMED_APART = 4  # Columns of classes are few, or named alike.
_REPEATING_ROWS = 0.2
_EVERY_LABEL = 0.9  # the share of rows that list all labels, where grades say which apply


def grade_columns(columns: Columns) -> list[str]:
    """Find the columns that could hold a label's grades. A `rating` counts only in their midst."""
    numeric = [
        name
        for name, column in columns.items()
        if column.grades and not (_counts_rows(column) or names.is_bookkeeping(name, columns))
    ]
    sure = [place for place, name in enumerate(numeric) if not names.is_about_a_row(name)]
    return numeric[sure[0] : sure[-1] + 1] if sure else []


def check_for_grades(flags: list[str], rivals: list[str], candidates: Columns) -> None:
    """Stop where columns of grades seem to be labels. `rivals` hold names that could be, too."""
    graded = [name for name in grade_columns(candidates) if candidates[name].is_graded]
    others = [name for name in flags if name not in graded]
    if len(others) > 1:
        graded = _graded_among_flags(others, graded, candidates)
    else:
        together = {name: candidates[name] for name in graded + others}
        if len(together) < (_FEWEST_AGAINST_A_RIVAL if rivals else 2):
            return
        if all(name.isdigit() for name in graded) and not are_not_classes(together):
            return
        others = rivals[:1]
    if graded:
        raise without_threshold(graded, candidates, others)


def are_not_classes(columns: Columns) -> bool:
    """Tell grades from the numbers of classes, which are whole and come once in a row."""
    if not all(column.grades for column in columns.values()):
        return False
    are_named_apart = len(set(map(names.stem, columns))) >= _FEWEST_NAMED_APART
    return (
        are_named_apart or any(map(_holds_shares, columns.values())) or repeat_within_rows(columns)
    )


def repeat_within_rows(columns: Columns) -> bool:
    """Tell whether many rows have one value in two of these columns."""
    rows = zip(*(column.cells for column in columns.values()), strict=True)
    texts = [list(filter(None, map(as_text, row))) for row in rows]
    return sum(len(set(row)) < len(row) for row in texts) > _REPEATING_ROWS * len(texts)


def without_threshold(
    graded: list[str], columns: Columns, others: Sequence[str] = ()
) -> Unreadable:
    """Return the error. `others` are the columns that would be the labels without these."""
    grades = [grade for name in graded for grade in columns[name].grades]
    votes = [name for name in graded if not names.fits(name, names.LABELS)]
    rows = zip(*(columns[name].cells for name in votes), strict=True)
    winning = min((max(as_grade(cell) or 0 for cell in row) for row in rows), default=0)
    way_out = f"If they are labels' names, type data.label_threshold=0, and check {_KEY}."
    if others:
        way_out = f"Otherwise type {typed(_KEY, others)}."
    return Unreadable(
        f"there are numbers from {min(grades):g} to {max(grades):g} in {listing(graded)}. If they "
        f"are labels' shares, counts or grades, {threshold_advice(grades, winning)} {way_out}"
    )


def grades_beside(label: str, columns: Columns, threshold: float | None) -> str | None:
    """Find a column that says how far each name in the labels' column applies.

    Raises Unreadable if it needs a threshold, since rows name labels that they do not have.
    """
    listed = columns[label]
    for name, column in columns.items():
        if name == label or not names.names_grades(name) or column.has_lists != listed.has_lists:
            continue
        if not listed.has_lists:  # A long table. `score` is too often something else.
            if column.is_flags and names.stem(name) in (("value",), ("applies",), ("present",)):
                return name
            continue
        rows = [cell for cell in column.cells if isinstance(cell, list)]
        lengths = [len(cell) for cell in listed.cells if isinstance(cell, list) and cell]
        items = [item for row in rows for item in row]
        if not items or [len(row) for row in rows if row] != lengths:
            continue
        if all(as_flag(item) is not None for item in items):
            return name
        grades = [grade for item in items if (grade := as_grade(item)) is not None]
        if grades and threshold:
            return name
        if grades and threshold is None and (min(grades) <= 0 or _lists_every_label(listed)):
            raise Unreadable(
                f"{name!r} grades each name in {label!r}. To take only those that apply, "
                f"{threshold_advice(grades)} To take them all, type data.label_threshold=0."
            )
    return None


def _lists_every_label(column: Column) -> bool:
    rows = [set(map(as_text, cell)) for cell in column.cells if isinstance(cell, list)]
    labels = set().union(*rows)
    return sum(row == labels for row in rows) >= _EVERY_LABEL * len(rows)


def _are_whole(grades: list[float]) -> bool:
    return all(grade.is_integer() for grade in grades)


def _counts_rows(column: Column) -> bool:
    return len(column.distinct) == len(column.cells) and _are_whole(column.grades)


def _holds_shares(column: Column) -> bool:
    is_pairs_of_flags = column.distinct <= {"0", "1", "0,0", "0,1", "1,0", "1,1"}
    return max(column.grades) <= 1 and not _are_whole(column.grades) and not is_pairs_of_flags


def _graded_among_flags(flags: list[str], graded: list[str], columns: Columns) -> list[str]:
    """Return the graded columns that can say no: amid the flags, or beside them with low grades."""
    order = list(columns)
    graded = [name for name in graded if not names.is_about_a_row(name)]
    graded = [n for n in graded if min(columns[n].grades) <= 0 or columns[n].is_filled_below(1)]
    low = [name for name in graded if max(columns[name].grades) <= _LOW_GRADE]
    first, last = order.index(flags[0]), order.index(flags[-1])
    while first > 0 and order[first - 1] in low:
        first -= 1
    while last + 1 < len(order) and order[last + 1] in low:
        last += 1
    return [name for name in order[first : last + 1] if name in graded]
