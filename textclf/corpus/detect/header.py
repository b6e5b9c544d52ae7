"""Find where a grid's table starts, and whether its first row names the columns."""

import itertools
import re
from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

from textclf.config import DataConfig, as_list
from textclf.corpus.cells import as_flag, is_date, is_number, word_count
from textclf.corpus.detect import names
from textclf.corpus.detect.shapes import Column
from textclf.corpus.limits import Unreadable
from textclf.corpus.rows import Row
from textclf.corpus.tools import ADAPTERS

MOST_TITLE_ROWS = 30
_MOST_EXTRA_HEADER_ROWS = 2
_NAME_WORDS = 3  # A cell with more words is seldom a column's name...
_DOCUMENT_WORDS = 4  # ...and one with more than this suggests a document.
_PROSE_TO_NAME = 3  # Prose is at least this many times as long as its column's name.
_CHARACTERS_TO_SPLIT = 200
_CELLS_SHOWN = 6
_SENTENCE_END = re.compile(r"[.!?。]\s*$", re.MULTILINE)


class Header(NamedTuple):
    """The top of a table."""

    line: int  # where the table starts
    names: list[str] | None  # None if that line is already a document


class _Hint(Enum):
    """What one cell of the top row suggests, seen against the column below it."""

    NAME = auto()  # a word above figures or flags
    SHORT = auto()  # a few words above prose
    DATA = auto()  # like the cells below


def filled_rows(rows: list[Row]) -> list[Row]:
    """Keep the rows that could be read and are not blank."""
    return [row for row in rows if not row.fault and any(row.cells)]


def find_header(sample: list[Row], config: DataConfig) -> Header:
    """Find the header: as typed, by its familiar names, or by how it differs from the rest."""
    rows = filled_rows(sample)
    if config.header is not None:
        return _typed_header(rows, config.header)
    if not rows:
        return Header(0, None)
    if familiar := familiar_header(rows, config):
        return Header(familiar.line, familiar.cells)
    top, *below = rows[_count_titles(rows) :]
    return Header(top.line, top.cells if _stands_out(top, below) else None)


def extra_header_lines(body: list[Row]) -> set[int]:
    """Return the lines of the further header rows that a survey tool put above the documents."""
    for count, row in enumerate(body[:_MOST_EXTRA_HEADER_ROWS], 1):
        if any(adapter.ends_header(row.cells) for adapter in ADAPTERS):
            return {extra.line for extra in body[:count]}
    return set()


def has_row_names(header: list[str], body: list[Row]) -> bool:
    """Tell R's `write.table`, which numbers the rows and gives that column no header cell."""
    numbers = {row.cells[0] for row in body if row.cells[0].isdecimal()}
    return (
        len(body) > 1
        and len(numbers) == len(body)
        and all(len(row.cells) == len(header) + 1 for row in body)
        and any(row.cells[-1] for row in body)
        and not names.fits(header[0], names.ID)
    )


def familiar_header(rows: list[Row], config: DataConfig) -> Row | None:
    """Return the row near the top with the most names that were typed or that columns often have.

    rows: as `filled_rows` gives them
    """
    if not rows:
        return None
    typed = as_list(config.text_column) + as_list(config.label_column)
    typed_words = {names.words(name) for name in typed if not name.isdigit()}
    usual_cells = _usual_filled_cells(rows)
    best, best_count, full_rows = None, 0, 0
    for index, row in enumerate(rows[:MOST_TITLE_ROWS]):
        count = _count_familiar_names(row, rows[index + 1 :], typed_words)
        is_document = count < 2 and any(map(_suggests_document, row.cells))
        if count > best_count and not is_document and _filled_cells(row) >= min(usual_cells, 2):
            best, best_count = row, count
        if _filled_cells(row) >= max(usual_cells, 2) and not row.cells[0].endswith(":"):
            full_rows += 1
        # One full row may stand above the header, but documents are never passed over.
        if full_rows > 1 or (full_rows == 1 and (best is not None or is_document)):
            break
    return best


def _typed_header(rows: list[Row], line: int) -> Header:
    if line == 0:
        return Header(0, None)
    for row in rows:
        if row.line == line:
            return Header(line, row.cells)
    raise Unreadable("no row starts on this line. Check data.header.", line)


def _count_familiar_names(row: Row, below: list[Row], typed_words: set[tuple[str, ...]]) -> int:
    count = 0
    for index, cell in enumerate(row.cells):
        is_sentence = cell.endswith((".", "!", "?")) and " " in cell
        if not cell or is_sentence:
            continue
        is_typed = bool(typed_words) and names.words(cell[:_CHARACTERS_TO_SPLIT]) in typed_words
        if (is_typed or names.is_familiar(cell)) and not _recurs_below(row, index, below):
            count += 1
    return count


def _recurs_below(row: Row, index: int, below: list[Row]) -> bool:
    """Tell whether a cell comes again in its column, other than in a repeat of its whole row."""
    return any(
        index < len(other.cells)
        and other.cells[index] == row.cells[index]
        and other.cells != row.cells
        for other in below
    )


def _suggests_document(cell: str) -> bool:
    return word_count(cell) > _DOCUMENT_WORDS or is_number(cell)


def _filled_cells(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _usual_filled_cells(rows: list[Row]) -> int:
    [(usual, _)] = Counter(map(_filled_cells, rows)).most_common(1)
    return usual


def _count_titles(rows: list[Row]) -> int:
    """A lone cell is a title only if it is set apart, since a document may have no label."""
    if _usual_filled_cells(rows) < 2:
        return 0
    titles = 0
    for count, (row, below) in enumerate(itertools.pairwise(rows[:MOST_TITLE_ROWS]), 1):
        if _filled_cells(row) > 1:
            break
        last_line = row.line + "".join(row.cells).count("\n")
        has_gap_below = below.line > last_line + 1
        if has_gap_below or len(row.cells) == 1 or row.cells[0].startswith("#"):
            titles = count
    return titles


def _stands_out(top: Row, below: list[Row]) -> bool:
    """Tell a header of unfamiliar names from a first document."""
    hints: set[_Hint] = set()
    for index, cell in enumerate(top.cells):
        if cell:
            column = Column([row.cells[index] for row in below if index < len(row.cells)])
            hints |= _hints(cell, column)
    if _Hint.NAME in hints:
        return _Hint.DATA not in hints or _Hint.SHORT in hints
    if _Hint.DATA in hints or not below:
        return False
    if _Hint.SHORT in hints and not _SENTENCE_END.search("\n".join(top.cells)):
        return True
    if len(top.cells) == 1 or any(word_count(cell) > _NAME_WORDS for cell in top.cells):
        return False
    raise Unreadable(
        f"{top.cells[:_CELLS_SHOWN]} could be column names or a document. "
        f"Type data.header={top.line} for names, or data.header=0 for a document.",
        top.line,
    )


def _hints(cell: str, column: Column) -> set[_Hint]:
    if column.is_figures or column.is_flags:
        is_figure = is_number(cell) or is_date(cell) or as_flag(cell) is not None
        return {_Hint.DATA} if is_figure else {_Hint.NAME}
    hints = set()
    if cell in column.distinct or (column.recurs and cell.split()[0] in _words_in(column)):
        hints.add(_Hint.DATA)
    if column.is_prose:
        if word_count(cell) <= column.words / _PROSE_TO_NAME:
            hints.add(_Hint.SHORT)
        elif word_count(cell) > _NAME_WORDS:
            hints.add(_Hint.DATA)
    return hints


def _words_in(column: Column) -> set[str]:
    starts = (text[:_CHARACTERS_TO_SPLIT] for text in column.texts)
    return {word for start in starts for word in re.split(r"[\s,;|]+", start)}
