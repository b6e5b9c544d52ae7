"""Small tables about labels: descriptions, maps, hierarchies and rules.

They are opened as a corpus is, and their names are spelt as a corpus's labels are. Each says what
its columns may be called. A header is optional, and settles the columns' order.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from textclf.config import DataConfig
from textclf.corpus.cells import SQL_NULL, as_text, is_number, word_count
from textclf.corpus.detect import names
from textclf.corpus.detect.header import MOST_TITLE_ROWS
from textclf.corpus.formats import open_table
from textclf.corpus.labels import BadLabels, Notation, label_key
from textclf.corpus.limits import Unreadable
from textclf.corpus.rows import Row
from textclf.corpus.source import located
from textclf.errors import DataError
from textclf.system.sheets import unguard_cell

Words = frozenset[str]


def words_of(line: str) -> Words:
    """Return the words by which a column's name is known."""
    return frozenset(line.split())


# What a column of labels is called, the surest first.
LABEL_WORDS = (
    frozenset().union(*names.LABELS),
    words_of("name names term concept subject type thema bezeichnung nom nombre nome 名称"),
    words_of("code codes id key uri notation kürzel código 代码"),
)
_FILLERS = words_of("of the its short long full en pref")
_WHOLE_NUMBER = re.compile(r"-?\d+\.0")
_HEADING_WORDS = 2


class SideRow(NamedTuple):
    """One row, with a cell for each column."""

    line: int
    cells: list[Any]

    def text(self, column: int) -> str:
        """Return a cell as text."""
        text = unguard_cell(as_text(self.cells[column]))
        return "" if text == SQL_NULL else text


class SideTable(NamedTuple):
    """A whole table."""

    place: str  # its key and its file, for messages
    header: list[str] | None
    rows: list[SideRow]
    is_mapping: bool = False  # It was one JSON object, with a row for each field.

    @property
    def width(self) -> int:
        """How many columns there are."""
        return len(self.header or (self.rows[0].cells if self.rows else ()))

    def columns_called(self, words: Words) -> list[int]:
        """Return the columns whose names have any of some words."""
        return [n for n, name in enumerate(self.header or ()) if not words.isdisjoint(_stem(name))]

    def label_column(self, taken: Collection[int] = (), known: Collection[str] = ()) -> int:
        """Return the free column with most `known` labels, or else the best named or the first."""
        free = [column for column in range(self.width) if column not in taken]
        named = [column for words in LABEL_WORDS for column in self.columns_called(words)]
        keys = set(map(label_key, known))

        def hits(column: int) -> int:
            return sum(label_key(name) in keys for own in self.names(column) for name in own)

        return max([*(column for column in named if column in free), *free], key=hits)

    def names(self, column: int, separators: tuple[str, ...] = ()) -> list[tuple[str, ...]]:
        """Return each row's labels in a column, in any notation that a corpus may have."""
        texts = [row.text(column) for row in self.rows]
        has_points = all(_WHOLE_NUMBER.fullmatch(text) for text in texts if is_number(text))
        notation = Notation(separators, whole_numbers=has_points)
        found: list[tuple[str, ...]] = []
        for row, text in zip(self.rows, texts, strict=True):
            found.append((text,))
            with suppress(BadLabels):  # A name may well look like a broken list.
                cell = row.cells[column]
                own = notation if is_number(text) else notation._replace(whole_numbers=False)
                found[-1] = own.read(cell if isinstance(cell, list) else text)
        return found

    def error(self, fault: str, row: SideRow | None = None) -> DataError:
        """Return an error that says where a fault is."""
        return DataError(f"{self.place}{f':{row.line}' if row and row.line else ''}: {fault}")


def read_side_table(path: Path, key: str, words: Words, known: Collection[str] = ()) -> SideTable:
    """Read a table of at least two columns.

    key: that names the file
    words: what its columns are called, apart from that of the labels
    known: the corpus's labels, if it has been read
    """
    if not path.is_file():
        raise DataError(f"{key}={path} is not a file. Check the path.")
    words, place = words.union(*LABEL_WORDS), f"{key}={path}"
    with located(place):
        table = open_table(path, DataConfig(header=0))
        rows = list(table.rows)
        if faulty := [row for row in rows if row.fault and not isinstance(row.cells, list)]:
            raise Unreadable(faulty[0].fault, faulty[0].line)
    fields = list(dict.fromkeys(name for row in rows if not row.fault for name in row.cells))
    if table.has_names and not table.is_bare and not all(map(str.isdigit, fields)):
        return _of_records(place, rows, fields, words)
    grid = [SideRow(r.line, r.cells if r.fault else list(r.cells.values())) for r in rows]
    top = _find_header(grid, words, known)
    header = None if top is None else list(map(as_text, grid[top].cells))
    found = SideTable(place, header, grid if top is None else grid[top + 1 :])
    return found._replace(rows=list(_even_rows(found)))


def spell_as_known(name: str, known: Collection[str], by_key: dict[str, str]) -> str:
    """Return the known label that differs from a name only in case or spacing, or else the name."""
    return name if name in known else by_key.get(label_key(name), name)


def _of_records(place: str, rows: Sequence[Row], fields: list[str], words: Words) -> SideTable:
    """Take records with named fields, or one object that maps each label to something."""
    if len(rows) == 1 and (len(fields) < 2 or not all(_is_heading(n, words) for n in fields)):
        pairs = [SideRow(rows[0].line, list(pair)) for pair in rows[0].cells.items()]
        return SideTable(place, None, pairs, is_mapping=True)
    return SideTable(place, fields, [SideRow(r.line, list(map(r.cells.get, fields))) for r in rows])


def _even_rows(table: SideTable) -> Iterator[SideRow]:
    """Fill up the rows that end early, and refuse any that run on."""
    widths = [_filled_width(row) for row in table.rows]
    if table.rows and max(len(row.cells) for row in table.rows) < 2:
        raise table.error(
            "this row is not two cells. Give it both, even if the second is blank.", table.rows[0]
        )
    width = len(table.header) if table.header else max(min(widths, default=0), 2)
    for row, own in zip(table.rows, widths, strict=True):
        if own > width:
            raise table.error(
                f"this row has {own} cells instead of {width}. Put quotes around a cell that holds "
                "the delimiter, or name every column in a header.",
                row,
            )
        yield row._replace(cells=[*row.cells, *[""] * width][:width])


def _filled_width(row: SideRow) -> int:
    return max((place for place, cell in enumerate(row.cells, 1) if as_text(cell)), default=0)


def _stem(name: str) -> tuple[str, ...]:
    """Return a name's words, with `subcategory` as two."""
    parts = (re.split(r"(?<=^sub)(?=\w{3})", word) for word in names.stem(name))
    return tuple(chain.from_iterable(parts))


def _is_heading(cell: str, words: Words) -> bool:
    own = {word for word in _stem(cell) if word not in _FILLERS}
    return bool(own) and (own <= words or {*names.stem(cell)} <= words)


def _find_header(rows: list[SideRow], words: Words, known: Collection[str]) -> int | None:
    """Return the place of the row that names the columns. Only titles can stand above it."""
    keys = set(map(label_key, known))
    for place, row in enumerate(rows[:MOST_TITLE_ROWS]):
        cells = [text for cell in row.cells if (text := as_text(cell))]
        if len(cells) < 2:
            continue
        headings = [_is_heading(cell, words) for cell in cells]
        if sum(headings) > 1:
            return place
        if label_key(cells[0]) in keys or any(word_count(c) > _HEADING_WORDS for c in cells):
            return None
        below = [as_text(other.cells[0]) for other in rows[place + 1 :]]
        is_above_codes = not is_number(cells[0]) and all(map(is_number, below))
        is_above_labels = not place and all(label_key(name) in keys for name in below)
        is_unlike = bool(below) and (is_above_codes or (is_above_labels and _is_title(cells)))
        return (
            place if is_unlike or any(headings[1:]) or (headings[0] and _is_title(cells)) else None
        )
    return None


def _is_title(cells: list[str]) -> bool:
    """Tell cells that are written as a header's are: all in one way, and without punctuation."""
    styles = {(cell[:1].isupper(), word_count(cell) > 1) for cell in cells}
    return len(styles) == 1 and not any(re.search(r"[,.;]", cell) for cell in cells)
