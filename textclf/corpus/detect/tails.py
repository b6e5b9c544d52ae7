"""Tables whose rows end in as many cells as they have labels."""

from textclf.corpus.detect import names
from textclf.corpus.detect.shapes import LABEL_WORDS, Column
from textclf.corpus.rows import Row

_FEWEST_UNEVEN = 2  # rows that are not of the usual width
_KNOWN_NAMES = 0.6  # the least share of the longer rows' first labels that also end some row


def tail_start(rows: list[Row], header: list[str] | None) -> int | None:
    """Return the index of the first label's cell, or None if the rows do not end in such a tail.

    A text with unquoted commas makes uneven rows too, but its pieces are not labels elsewhere.

    rows: those below the header, none of them faulty or blank
    """
    widths = [len(row.cells) for row in rows]
    if not rows or len(rows) - max(map(widths.count, set(widths))) < _FEWEST_UNEVEN:
        return None
    starts = range(1, min(widths) + 1)
    if header:  # at the last column, or at the first of tag1, tag2, tag3
        first = [names.stem(name) for name in header].index(names.stem(header[-1]))
        starts = range(max(first, 1), first + 1)
    return next((start for start in starts if _are_labels(rows, start)), None)


def _are_labels(rows: list[Row], start: int) -> bool:
    tails = [list(filter(None, row.cells[start:])) for row in rows]
    firsts = Column([tail[0] for tail in tails if len(tail) > 1])
    lasts = {tail[-1] for tail in tails if tail}
    labels = Column([name for tail in tails for name in tail])
    are_names = labels.recurs and labels.words <= LABEL_WORDS and not labels.is_flags
    return are_names and firsts.mostly(lasts.__contains__, _KNOWN_NAMES)


def fold_tail(row: Row, start: int) -> Row:
    """Return a row with its tail as one cell, which is a list unless it is blank."""
    if row.fault or len(row.cells) < start:
        return row
    tail = list(filter(None, row.cells[start:])) or ""
    return row._replace(cells=[*row.cells[:start], tail], as_written=None)
