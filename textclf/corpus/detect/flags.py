"""Wide tables: a column for each label that holds yes or no, or for each aspect a stance."""

from collections import Counter
from typing import Any

from textclf.corpus.cells import as_flag, as_grade, as_text, says_nothing
from textclf.corpus.detect import grades, names
from textclf.corpus.detect.names import is_bookkeeping
from textclf.corpus.detect.refusals import listing, typed
from textclf.corpus.detect.shapes import Column, Columns
from textclf.corpus.limits import Unreadable

_KEY = "data.label_column"
_FILLED_FLAGS = 0.8  # Where a smaller share of a flag's cells is filled, blank means no.
_BITS_BESIDE = 0.5  # the share of 0 and 1 from which a neighbour seems to be a label
_FEW_BOOLEANS = 0.25  # the share of true/false columns, among flags, that are not labels
_MOST_STANCES = 7


def flag_columns(columns: Columns, threshold: float | None = None) -> list[str]:
    """Find the columns that each stand for one label. With a threshold, those of grades count."""
    graded = grades.grade_columns(columns) if threshold else []
    flags = [name for name, column in columns.items() if column.is_flags or name in graded]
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


def odd_ones(flags: list[str], columns: Columns) -> list[str]:
    """Return the flags that spell yes and no otherwise than most of them do."""
    styles = {name: _style(columns[name]) for name in flags if columns[name].texts}
    for usual, count in Counter(styles.values()).most_common(1):
        if count > len(styles) / 2:
            return [name for name, style in styles.items() if style not in (usual, "")]
    return []


def are_flags(labels: list[str], columns: Columns, threshold: float | None) -> bool:
    """Tell whether label columns are flags. A lone `label` holds classes, even if 0 and 1.

    Raises Unreadable where reading them either way would make labels of the cells' values.
    """
    filled = {name: columns[name] for name in labels if columns[name].texts}
    graded = [name for name, column in filled.items() if column.is_graded]
    if threshold and filled and all(c.grades or c.is_flags for c in filled.values()):
        return len(labels) > 1 or bool(graded) or not _names_classes(labels[0])
    if threshold is None and graded and grades.are_not_classes(filled):
        raise grades.without_threshold(graded, columns)
    if len(labels) == 1 and _names_classes(labels[0]):
        return False
    flags = [name for name, column in filled.items() if column.is_flags or column.grades]
    if threshold != 0 and len({names.stem(n) for n in labels if not names.is_nameless(n)}) > 1:
        _check_for_values(flags, filled)
    return sum(column.is_flags for column in filled.values()) > len(filled) / 2


def _check_for_values(flags: list[str], filled: Columns) -> None:
    """Stop at differently named columns whose cells are no names of labels."""
    worded = [name for name, column in filled.items() if not (name in flags or column.is_figures)]
    if flags and worded:
        raise Unreadable(
            f"{listing(flags)} would be read as 0/1 and {listing(worded)} as names of labels, and "
            f"the two do not mix. Choose with {typed(_KEY, flags)} or {typed(_KEY, worded)}."
        )
    values = sorted({text for column in filled.values() for text in column.distinct})
    is_scale = len(values) < len(filled) and grades.repeat_within_rows(filled)
    if is_scale and not all(column.is_flags for column in filled.values()):
        raise Unreadable(
            f"the columns {listing(filled)} hold {listing(values)}, which would become the labels. "
            "Write them as 0 and 1, or as numbers with data.label_threshold=N. If they are meant "
            "as labels, type data.label_threshold=0."
        )


def check_for_gaps(flags: list[str], candidates: Columns) -> None:
    """Stop at a column that would be left out: amid the flags, or beside them and like them."""
    order = list(candidates)
    first, last = order.index(flags[0]), order.index(flags[-1])
    for place, name in enumerate(order):
        column = candidates[name]
        is_beside = place in (first - 1, last + 1) and column.mostly(_is_bit, _BITS_BESIDE)
        if name in flags or not column.texts or not (first < place < last or is_beside):
            continue
        if not (column.is_flags or is_bookkeeping(name, candidates) or names.is_about_a_row(name)):
            odd = next(text for text in column.texts if as_flag(text) is None)
            raise Unreadable(
                f"the column {listing([name])} stands among the labels' columns, but holds "
                f"{listing([odd])}. If it is a label, write it as they are written. If not, type "
                f"{typed(_KEY, flags)}."
            )


def is_written_like(cell: Any, flags: list[str], columns: Columns) -> bool:
    """Tell whether a cell says yes or no as any of the flags do."""
    styles = {_style(columns[name]) for name in flags if name in columns}
    return as_flag(cell) is not None and _style(Column([cell])) in {"", *styles}


def _is_bit(text: str) -> bool:
    return text in ("0", "1")


def _names_classes(name: str) -> bool:
    return names.fits(name, names.LABELS) or name.isdigit()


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


def aspect_columns(columns: Columns) -> list[str]:
    """Find the columns of words that draw on one small stock, if they are aspects."""
    stocks = {
        name: {text for text in column.distinct if not says_nothing(text)}
        for name, column in columns.items()
        if len(column.distinct) <= _MOST_STANCES and not column.is_figures
    }
    uses = Counter(text for stock in stocks.values() for text in stock)
    found = [name for name, stock in stocks.items() if any(uses[text] > 1 for text in stock)]
    return found if are_aspects(found, columns) else []


def are_aspects(labels: list[str], columns: Columns) -> bool:
    """Tell them from slots, which fill from the left and never hold one name twice in a row."""
    filled = {name: columns[name] for name in labels if columns[name].texts}
    if len(filled) < 2 or len({names.stem(name) for name in filled}) < len(filled):
        return False
    if any(names.fits(name, names.LABELS) or names.is_about_a_row(name) for name in filled):
        return False
    if any(names.is_nameless(n) or c.has_several or c.is_flags for n, c in filled.items()):
        return False
    stances = [{text for text in c.distinct if not says_nothing(text)} for c in filled.values()]
    all_stances = set().union(*stances)
    if len(all_stances) > _MOST_STANCES or len(all_stances) == sum(map(len, stances)):
        return False
    for row in zip(*(column.cells for column in filled.values()), strict=True):
        values = [text for text in map(as_text, row) if not says_nothing(text)]
        if len(set(values)) < len(values) or (values and says_nothing(as_text(row[0]))):
            return True
    return False
