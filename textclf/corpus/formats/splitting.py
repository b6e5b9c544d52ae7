"""Split delimited lines into cells, so that a stray quote never swallows other rows.

The `csv` module reads each row strictly. A row that it refuses, or that comes out at the wrong
width, gives back the further lines that it took, and is tried as careless programs write it.
"""

import codecs
import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from textclf.corpus.decoding import Line, Lines
from textclf.corpus.limits import MOST_CHARACTERS, Unreadable
from textclf.corpus.rows import Block, Row
from textclf.system import arrow

_LINE_OVERHEAD = 64  # what a line costs in memory beside its text, counted as characters
_UNCLOSED = (
    "a quote opens a cell and never closes it. Close it, and double any quote inside the cell, "
    "or type data.quoting=none if quotes are plain text."
)


class _Mask(NamedTuple):
    """Text that `csv` would misread, and the character that it is shown instead."""

    written: str
    stand_in: str  # a high surrogate, which decoded text never holds
    meaning: str


# With `escapechar`, csv would also drop the backslash in C:\temp.
_ESCAPES = [_Mask("\\\\", "\ud800", "\\"), _Mask('\\"', "\ud801", '"')]
_LONG_DELIMITER = "\ud802"  # csv takes only one character.


class _Record(NamedTuple):
    """One strict reading of a row."""

    cells: list[str] | None  # None if its quotes do not add up
    further_lines: list[Line]  # those taken after its first


class Splitter:
    """Iterates over rows whose cells are lists of stripped strings.

    quoting: whether quotes enclose cells, as in data.quoting
    width: the number of cells to expect, or 0 if that is not known
    """

    def __init__(
        self,
        lines: Iterable[Line],
        delimiter: str,
        quoting: str,
        width: int = 0,
    ) -> None:
        self._lines = iter(lines)
        self._given_back: deque[Line] = deque()
        self._delimiter = delimiter
        self._quoting = quoting
        self._width = width
        self._number = self._last_line = 0  # of the last row, and of the last line that was taken
        self._borders = list(f'{delimiter}\n"'.encode())  # what may stand outside a quote
        self.needed_quotes = 0  # rows that only quoting explains
        self.stray_quotes = 0  # rows that only its absence explains

        csv_delimiter = delimiter
        self._delimiter_masks = []
        if len(delimiter) > 1:
            csv_delimiter = _LONG_DELIMITER
            self._delimiter_masks = [_Mask(delimiter, _LONG_DELIMITER, delimiter)]
        self._dialect = csv.reader(
            [], delimiter=csv_delimiter, skipinitialspace=True, strict=True
        ).dialect
        csv.field_size_limit(max(csv.field_size_limit(), MOST_CHARACTERS))

        csv_mark = re.escape(csv_delimiter)
        closing_quote = rf'(?<!")(?:"")*+"|(?:^|{csv_mark}) *+""'  # an odd run, or an empty cell
        self._padding = re.compile(rf"({closing_quote}) +(?={csv_mark}|$)")

        mark = re.escape(delimiter)
        self._loose_cell = re.compile(rf'(?: *"(.*?)" *|(.*?)){mark}')
        self._up_to_last_closing = re.compile(rf'.*" *{mark}')

    def __iter__(self) -> Iterator[Row]:
        while line := self._next_line():
            line_number, text = line
            cells = self._split(line_number, text)
            self._number = number = self._number + 1
            if cells is None:
                yield Row(line_number, number, text, _UNCLOSED)
            elif self._width == 1 and len(cells) > 1:  # In a lone column, delimiters are text.
                yield Row(line_number, number, [text.strip()], "", [text])
            else:
                yield Row(line_number, number, list(map(str.strip, cells)), "", cells)

    def next_block(self, source: Lines, last: int) -> Block | None:
        """Have Arrow split the next lines of the source, if they follow RFC 4180 to the letter."""
        is_in_step = (last, source.number) == (self._number, self._last_line)
        is_plain = self._width > 1 and len(self._delimiter.encode()) == 1 and self._delimiter != " "
        if self._given_back or not (is_in_step and is_plain and arrow.is_installed()):
            return None
        if (data := source.ahead()) is None:
            return None
        breaks = ends = np.flatnonzero(data == ord("\n"))
        if self._quoting != "none" and len(quotes := np.flatnonzero(data == ord('"'))):
            ends = breaks[np.searchsorted(quotes, breaks) % 2 == 0]
            quotes = quotes[quotes < ends.max(initial=0)]
            outside = data[np.append(quotes[::2] - 1, quotes[1::2] + 1)]
            is_trusted = self._quoting == "standard" or self.needed_quotes
            if not (is_trusted and len(ends) and np.isin(outside, self._borders).all()):
                return None
        table = _split_by_arrow(data[: ends[-1] + 1], self._delimiter, self._quoting, self._width)

        def skip() -> None:
            source.skip(ends[-1] + 1, int(np.searchsorted(breaks, ends[-1])) + 1)
            self._number, self._last_line = self._number + len(ends), source.number

        return Block(table, _stripped, skip) if table and len(table) == len(ends) else None

    def _next_line(self) -> Line | None:
        if self._given_back:
            return self._given_back.popleft()
        if line := next(self._lines, None):
            self._last_line, _ = line
        return line

    def _give_back(self, record: _Record) -> None:
        self._given_back.extendleft(reversed(record.further_lines))

    def _fits(self, cells: list[str] | None) -> bool:
        """Tell whether there are cells for all columns, and beyond them only blank ones."""
        if cells is None:
            return False
        if not self._width or len(cells) == self._width:
            return True
        return len(cells) > self._width and not any(map(str.strip, cells[self._width :]))

    def _split(self, line_number: int, text: str) -> list[str] | None:
        """Return the cells of the row that starts with this line, or None if it has none."""
        if not text.strip(" "):
            return []
        if '"' not in text or self._quoting == "none":
            return text.split(self._delimiter)

        standard = self._parse_standard(text)
        if not self._fits(standard.cells):
            return self._split_careless(text, standard)
        if self._needs_quotes(text, standard):
            self.needed_quotes += 1
        elif standard.further_lines and self._quoting == "auto" and not self.needed_quotes:
            return self._split_ambiguous(line_number, text, standard)
        return standard.cells

    def _needs_quotes(self, text: str, record: _Record) -> bool:
        """Tell whether a record's lines would not each be a row if quotes were plain text."""
        delimiters = self._width - 1
        if delimiters < 1 or text.count(self._delimiter) != delimiters:
            return True
        further = (line for _, line in record.further_lines if line)
        return any(line.count(self._delimiter) != delimiters for line in further)

    def _split_ambiguous(self, line_number: int, text: str, record: _Record) -> list[str]:
        """Take lines that could be one row as several, if the file has other stray quotes."""
        if not self.stray_quotes:
            last_number, _ = record.further_lines[-1]
            raise Unreadable(
                f"lines {line_number} to {last_number} could be one row with a quoted cell, or "
                "rows with stray quotes. Type data.quoting=standard or data.quoting=none.",
                line_number,
            )
        self._give_back(record)
        return text.split(self._delimiter)

    def _split_careless(self, text: str, standard: _Record) -> list[str] | None:
        """Try escaped, undoubled and meaningless quotes. If none fits, keep the first reading."""
        self._give_back(standard)
        if '\\"' in text:
            escaped = self._parse_escaped(text)
            if self._fits(escaped.cells):
                return escaped.cells
            self._give_back(escaped)
        for cells in (self._split_loosely(text), text.split(self._delimiter)):
            if self._fits(cells):
                self.stray_quotes += 1
                return cells
        if standard.cells is not None:
            for _ in standard.further_lines:
                self._next_line()
        return standard.cells

    def _split_loosely(self, text: str) -> list[str]:
        """End a quoted cell at the first quote before a delimiter, whatever is inside it."""
        text += self._delimiter
        # Past the last closing quote, a search from every opening one would fail, and slowly.
        closed = self._up_to_last_closing.match(text)
        end = closed.end() if closed else 0
        matches = self._loose_cell.findall(text[:end])
        cells = [quoted.replace('""', '"') or bare for quoted, bare in matches]
        return cells + text[end:].split(self._delimiter)[:-1]

    def _parse_standard(self, text: str) -> _Record:
        """Read one row whose quotes are doubled."""
        return _unmasked(self._parse(text, self._delimiter_masks), self._delimiter_masks)

    def _parse_escaped(self, text: str) -> _Record:
        """Read one row whose quotes are escaped with backslashes, and so are not doubled."""
        masks = [*_ESCAPES, *self._delimiter_masks]
        record = self._parse(text, masks)
        if record.cells and '""' in text and any('"' in cell for cell in record.cells):
            return record._replace(cells=None)
        return _unmasked(record, masks)

    def _parse(self, text: str, masks: list[_Mask]) -> _Record:
        """Read one row strictly, except that spaces may follow a closing quote."""
        record = self._read_record(text, masks, is_padded=False)
        if record.cells is None:
            lines = [text, *(line for _, line in record.further_lines)]
            if any('" ' in line for line in lines):
                self._give_back(record)
                return self._read_record(text, masks, is_padded=True)
        return record

    def _read_record(self, text: str, masks: list[_Mask], is_padded: bool) -> _Record:
        """Hand `csv` this line, and as many more as it asks for. The cells are still masked."""
        further_lines: list[Line] = []
        lines = self._lines_from(text, further_lines)
        if masks:
            lines = (_masked(line, masks) for line in lines)
        if is_padded:
            lines = (self._padding.sub(r"\1", line) for line in lines)
        try:
            return _Record(next(csv.reader(lines, self._dialect)), further_lines)
        except csv.Error:
            return _Record(None, further_lines)

    def _lines_from(self, text: str, taken: list[Line]) -> Iterator[str]:
        """Yield this line and further ones up to the limit of a row, noting those in `taken`."""
        yield text + "\n"
        size = len(text)
        while size <= MOST_CHARACTERS and (line := self._next_line()):
            taken.append(line)
            _, text = line
            size += len(text) + _LINE_OVERHEAD
            yield text + "\n"


def _split_by_arrow(data: np.ndarray, delimiter: str, quoting: str, width: int) -> Any:
    """Return a table of strings, or None unless all rows are as wide, and are UTF-8."""
    if data[:3].tobytes() == codecs.BOM_UTF8:  # which Arrow would drop
        return None
    names, quote = list(map(str, range(width))), quoting != "none" and '"'
    with suppress(arrow.ArrowException):
        return arrow.csv.read_csv(
            arrow.reader_of(data.data),
            arrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            arrow.csv.ParseOptions(delimiter=delimiter, quote_char=quote, newlines_in_values=True),
            arrow.csv.ConvertOptions(column_types=dict.fromkeys(names, arrow.string())),
        )
    return None


def _stripped(table: Any) -> Iterator[dict[str, str]]:
    return ({name: cell.strip() for name, cell in row.items()} for row in table.to_pylist())


def _masked(text: str, masks: list[_Mask]) -> str:
    for mask in masks:
        text = text.replace(mask.written, mask.stand_in)
    return text


def _unmasked(record: _Record, masks: list[_Mask]) -> _Record:
    if record.cells is None or not masks:
        return record
    meanings = {ord(mask.stand_in): mask.meaning for mask in masks}
    return record._replace(cells=[cell.translate(meanings) for cell in record.cells])
