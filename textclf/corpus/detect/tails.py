"""Tables whose rows end in as many cells as they have labels."""

from textclf.corpus.detect import names
from textclf.corpus.detect.shapes import Column
from textclf.corpus.rows import Row

_UNEVEN = 0.1  # the least share of rows that are not of the usual width
_KNOWN_NAMES = 0.6  # the least share of the longer rows' first labels that also end some row
_LABEL_WORDS = 4


def tail_start(rows: list[Row], header: list[str] | None) -> int | None:
    """Return the index of the first label's cell, or None if the rows do not end in such a tail.

    A text with unquoted commas makes uneven rows too, but its pieces are not labels elsewhere.

    rows: those below the header, none of them faulty or blank
    """
    widths = [len(row.cells) for row in rows]
    if not rows or max(map(widths.count, set(widths))) > (1 - _UNEVEN) * len(rows):
        return None
    if header and not names.fits(header[-1], names.LABELS):
        return None
    for start in [len(header) - 1] if header else range(1, min(widths) + 1):
        tails = [list(filter(None, row.cells[start:])) for row in rows]
        firsts = [tail[0] for tail in tails if len(tail) > 1]
        lasts = {tail[-1] for tail in tails if tail}
        labels = Column([name for tail in tails for name in tail])
        are_labels = labels.recurs and labels.words <= _LABEL_WORDS
        if (
            start
            and firsts
            and are_labels
            and Column(firsts).mostly(lasts.__contains__, _KNOWN_NAMES)
        ):
            return start
    return None


def folded(row: Row, start: int) -> Row:
    """Return a row with its tail as one cell, which is a list unless it is blank."""
    if row.fault or len(row.cells) < start:
        return row
    return row._replace(cells=[*row.cells[:start], list(filter(None, row.cells[start:])) or ""])
