"""Tables with a column for each label, holding yes or no, or a share, count or grade."""

from collections import Counter
from collections.abc import Sequence

from textclf.corpus.cells import as_flag, as_grade, as_text
from textclf.corpus.detect import names
from textclf.corpus.detect.refusals import listing, typed
from textclf.corpus.detect.shapes import HIGHEST_GRADE, Column, Columns
from textclf.corpus.labels import threshold_advice
from textclf.corpus.limits import Unreadable

_KEY = "data.label_column"
_FILLED_FLAGS = 0.8  # Where a smaller share of a flag's cells is filled, blank means no.
_FEW_BOOLEANS = 0.25  # the share of true/false columns, among flags, that are not labels


def flag_columns(columns: Columns, threshold: float | None = None) -> list[str]:
    """Find the columns that each stand for one label. With a threshold, those of grades count."""
    flags = [
        name
        for name, column in columns.items()
        if column.is_flags or (threshold and _could_be_grades(name, column))
    ]
    if any(columns[name].is_filled_below(_FILLED_FLAGS) for name in flags):
        # Where blank means no, a rare label's column can be empty so far.
        flags = [
            name
            for name, column in columns.items()
            if name in flags or not (column.texts or name.isdigit())
        ]
    flags = [name for name in flags if not is_bookkeeping(name, columns)]
    # A few true/false columns among many of 0 and 1 say something else about the row.
    booleans = [name for name in flags if _style(columns[name]) == "true"]
    if len(booleans) <= _FEW_BOOLEANS * len(flags):
        flags = [name for name in flags if name not in booleans]
    remarks = [name for name in odd_ones(flags, columns) if _always_says_yes(columns[name])]
    return [name for name in flags if name not in remarks]


def is_bookkeeping(name: str, columns: Columns) -> bool:
    """Tell a column that is about the row or about another column, whatever it holds."""
    if names.rank(name, names.ID) == names.BEST or names.is_bookkeeping(name):
        return True
    subject = names.qualified_name(name)
    return bool(subject) and any(names.words(other) == subject for other in columns)


def odd_ones(flags: list[str], columns: Columns) -> list[str]:
    """Return the flags that spell yes and no otherwise than most of them do."""
    styles = {name: _style(columns[name]) for name in flags if columns[name].texts}
    for usual, count in Counter(styles.values()).most_common(1):
        if count > len(styles) / 2:
            return [name for name, style in styles.items() if style not in (usual, "")]
    return []


def are_flags(labels: list[str], columns: Columns, threshold: float | None) -> bool:
    """Tell whether label columns are flags. A lone `label` holds classes, even if 0 and 1.

    Raises Unreadable where reading them either way would make labels of figures.
    """
    filled = {name: columns[name] for name in labels if columns[name].texts}
    graded = [name for name, column in filled.items() if column.is_graded]
    if threshold and filled and all(c.grades or c.is_flags for c in filled.values()):
        return len(labels) > 1 or bool(graded) or not _names_classes(labels[0])
    if threshold is None and graded and _are_not_classes(filled):
        raise _grades_without_threshold(graded, columns)
    if len(labels) == 1 and _names_classes(labels[0]):
        return False
    flags = [name for name, column in filled.items() if column.is_flags]
    worded = [name for name, c in filled.items() if not (c.is_flags or c.is_figures)]
    if flags and worded and len({names.stem(name) for name in labels}) > 1 and threshold != 0:
        raise Unreadable(
            f"{listing(flags)} would be read as 0/1 and {listing(worded)} as names of labels, and "
            f"the two do not mix. Choose with {typed(_KEY, flags)} or {typed(_KEY, worded)}."
        )
    return len(flags) > len(filled) / 2


def check_for_grades(flags: list[str], candidates: Columns) -> None:
    """Stop where columns of grades seem to be labels, since only the user knows the threshold."""
    graded = [n for n, c in candidates.items() if c.is_graded and _could_be_grades(n, c)]
    graded = [name for name in graded if not is_bookkeeping(name, candidates)]
    if len(flags) > 1:
        graded = [
            name for name in _beside(flags, graded, candidates) if _has_zeros(candidates[name])
        ]
    elif (
        len(graded) + len(flags) < 2
        or any(
            column.recurs and not (column.is_figures or column.is_flags)
            for column in candidates.values()
        )
        or (
            all(name.isdigit() for name in graded)
            and not _are_not_classes({name: candidates[name] for name in graded + flags})
        )
    ):
        return
    if graded:
        others = [name for name in flags if name not in graded]
        raise _grades_without_threshold(graded, candidates, others if len(others) > 1 else [])


def check_for_gaps(flags: list[str], candidates: Columns) -> None:
    """Stop at a column in the midst of the flags that would be left out."""
    order = list(candidates)
    for name in order[order.index(flags[0]) : order.index(flags[-1])]:
        column = candidates[name]
        is_explained = is_bookkeeping(name, candidates) or names.is_about_a_row(name)
        if name not in flags and column.texts and not (column.is_flags or is_explained):
            odd = next(text for text in column.texts if as_flag(text) is None)
            raise Unreadable(
                f"the column {listing([name])} stands among the labels' columns, but holds "
                f"{listing([odd])}. If it is a label, write it as they are written. If not, type "
                f"{typed(_KEY, flags)}."
            )


def _names_classes(name: str) -> bool:
    return names.fits(name, names.LABELS) or name.isdigit()


def _could_be_grades(name: str, column: Column) -> bool:
    counts_rows = len(column.distinct) == len(column.cells) and _are_whole(column.grades)
    return bool(column.grades) and not counts_rows and not names.is_about_a_row(name)


def _are_whole(grades: list[float]) -> bool:
    return all(grade.is_integer() for grade in grades)


def _has_zeros(column: Column) -> bool:
    return 0 in column.grades or len(column.texts) < len(column.cells)


def _are_not_classes(columns: Columns) -> bool:
    """Numbers of classes are whole, and a row does not name one twice."""
    if not all(column.grades for column in columns.values()):
        return False
    if any(map(_holds_shares, columns.values())):
        return True
    for row in zip(*(column.cells for column in columns.values()), strict=True):
        texts = [text for cell in row if (text := as_text(cell))]
        if len(set(texts)) < len(texts):
            return True
    return False


def _holds_shares(column: Column) -> bool:
    is_pairs_of_flags = column.distinct <= {"0", "1", "0,0", "0,1", "1,0", "1,1"}
    return max(column.grades) <= 1 and not _are_whole(column.grades) and not is_pairs_of_flags


def _beside(flags: list[str], graded: list[str], columns: Columns) -> list[str]:
    """Return the graded columns among the flags, and those of low grades that adjoin them."""
    order = list(columns)
    low = [name for name in graded if max(columns[name].grades) <= HIGHEST_GRADE]
    first, last = order.index(flags[0]), order.index(flags[-1])
    while first > 0 and order[first - 1] in low:
        first -= 1
    while last + 1 < len(order) and order[last + 1] in low:
        last += 1
    return [name for name in order[first : last + 1] if name in graded]


def _grades_without_threshold(
    graded: list[str], columns: Columns, others: Sequence[str] = ()
) -> Unreadable:
    """Return the error. `others` are the columns that would be the labels without these."""
    grades = [grade for name in graded for grade in columns[name].grades]
    way_out = f"Otherwise type {typed(_KEY, others)}."
    if not others:
        way_out = f"If they are labels' names, type data.label_threshold=0, and check {_KEY}."
    return Unreadable(
        f"there are numbers up to {max(grades):g} in {listing(graded)}. If they are labels' "
        f"shares, counts or grades, {threshold_advice(grades)} {way_out}"
    )


def _style(column: Column) -> str:
    """Say how a column spells yes: "1" for any number, and "" if it never does."""
    if column.mostly(lambda text: as_grade(text) is not None):
        return "1"
    if column.mostly(lambda text: text.lower() in ("true", "false")):
        return "true"
    ayes = Counter(text.lower() for text in column.texts if as_flag(text))
    return max(ayes, key=ayes.__getitem__, default="")


def _always_says_yes(column: Column) -> bool:
    return all(map(as_flag, column.cells))
