"""Write an Excel workbook, in which text is never a formula, a number or a date."""

import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import IO, Any

from textclf.system import log
from textclf.system.sheets import Formatted, cell_text

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384  # Excel's limits
_CELL_CHARACTERS = 32_767
_EXACT_INTEGERS = 10**15  # Excel rounds a longer number.
_FIRST_YEAR = 1900
_TEXT = "@"
_TIME_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}
_ROWS_NAMED = 10


class Worksheet:
    """Takes one row after another, and keeps none in memory."""

    def __init__(
        self, book: Any, widths: Sequence[int], wraps: bool, name: str | None = None
    ) -> None:
        self._book, self._sheet = book, book.add_worksheet(name)
        self._layout = {"text_wrap": True, "valign": "top"} if wraps else {}
        self._styles: dict[str, Any] = {}
        self._row = 0
        self.cut_rows: list[int] = []
        self._sheet.freeze_panes(1, 0)
        for column, width in enumerate(widths):
            self._sheet.set_column(column, column, width)

    def add(self, row: Iterable[object]) -> None:
        """Write one row. Numbers, dates and truth values keep their types."""
        for column, cell in enumerate(row):
            if type(cell) is float and math.isfinite(cell):  # as nearly all are, among scores
                self._sheet.write_number(self._row, column, cell)
            elif isinstance(cell, Formatted):
                self._write(column, cell.value, cell.number_format)
            elif cell is not None and cell != "":
                self._write(column, cell, None)
        self._row += 1

    def add_all(self, rows: Iterable[Iterable[object]]) -> None:
        """Write several rows."""
        for row in rows:
            self.add(row)

    def add_sheet(self, name: str, widths: Sequence[int]) -> "Worksheet":
        """Return a further sheet of the same workbook."""
        return Worksheet(self._book, widths, bool(self._layout), name)

    def _write(self, column: int, value: Any, number_format: str | None) -> None:
        sheet, row = self._sheet, self._row
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif _is_exact_number(value):
            sheet.write_number(row, column, value, number_format and self._style(number_format))
        elif _is_excel_time(value):
            usual = next(form for kind, form in _TIME_FORMATS.items() if isinstance(value, kind))
            sheet.write_datetime(row, column, value, self._style(number_format or usual))
        else:
            self._write_text(column, cell_text(value).encode(errors="replace").decode())

    def _write_text(self, column: int, text: str) -> None:
        if (fitting := cut_to_cell(text)) != text:
            self.cut_rows.append(self._row + 1)
            text = fitting
        style = self._style(_TEXT)
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML.
            self._sheet.write_rich_string(self._row, column, text[0], style, text[1:], style)
        else:
            self._sheet.write_string(self._row, column, text, style)

    def _style(self, number_format: str) -> Any:
        if number_format not in self._styles:
            properties = {"num_format": number_format, **self._layout}
            self._styles[number_format] = self._book.add_format(properties)
        return self._styles[number_format]


@contextmanager
def workbook(file: IO[bytes], widths: Sequence[int], wraps: bool = False) -> Iterator[Worksheet]:
    """Yield the sheet, which is written to the file if the block succeeds.

    widths: of the first columns, in characters
    """
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory(prefix="textclf-") as scratch:
        book = Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        yield (sheet := Worksheet(book, widths, wraps))
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError
    if rows := [str(row) for row in dict.fromkeys(sheet.cut_rows)]:
        log.warn(
            f"Excel holds {_CELL_CHARACTERS:,} characters in a cell, so longer texts are cut, in "
            f"row {log.some(rows, _ROWS_NAMED)}. For whole texts, name a .jsonl or .csv file."
        )


def cut_to_cell(text: str, spare: int = 0) -> str:
    """Return as much of a text as Excel's cell holds. It counts an emoji as two characters."""
    units = text[:_CELL_CHARACTERS].encode("utf-16-le", "surrogatepass")
    if len(units) <= 2 * (_CELL_CHARACTERS - spare) and len(text) <= _CELL_CHARACTERS:
        return text
    return units[: 2 * (_CELL_CHARACTERS - spare)].decode("utf-16-le", "ignore")


def _is_exact_number(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) < _EXACT_INTEGERS
    if isinstance(value, Decimal):
        return value.is_finite() and Decimal(str(float(value))) == value
    return isinstance(value, float) and math.isfinite(value)


def _is_excel_time(value: Any) -> bool:
    """Tell a date or time that Excel can hold: one without a zone, and not before its calendar."""
    if not isinstance(value, tuple(_TIME_FORMATS)) or getattr(value, "tzinfo", None):
        return False
    return getattr(value, "year", _FIRST_YEAR) >= _FIRST_YEAR
