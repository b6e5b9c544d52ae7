"""Tables with a column for each aspect, which holds a stance such as `positive`, or nothing."""

from collections import Counter

from textclf.corpus.cells import as_text, says_nothing
from textclf.corpus.detect import names
from textclf.corpus.detect.shapes import Columns

_MOST_STANCES = 7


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
