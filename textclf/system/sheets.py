"""CSV and JSON in which users' text stays text, where a spreadsheet or a terminal could obey it."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import orjson

from textclf.system.storage import replacing

# Apostrophes before a formula match too, so that guarding can always be undone.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NEGATIVE_NUMBER = re.compile(r"-([\d.,]+([eE][-+]?\d+)?%?)?")  # or a lone dash
_DECIMALS = 6
_LINE_END = "\r\n"
# In UTF-8: delete, the C1 controls, and the marks that change the direction of writing.
_OBEYED = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9]")


class Formatted(NamedTuple):
    """A workbook's number or date, with the way that it is shown."""

    value: Any
    number_format: str


def cell_text(cell: Any) -> str:
    """Spell a typed value for a cell that can only hold text."""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if cell is None else str(cell)


def guard_cell(text: str) -> str:
    """Put an apostrophe before what could be a formula, in a way that `unguard_cell` can undo."""
    if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def unguard_cell(cell: str) -> str:
    """Remove the apostrophe that `guard_cell` put before a cell, if it did."""
    if cell.startswith("'") and _FORMULA.match(cell):
        return cell[1:]
    return cell


def label_cell(labels: Sequence[str]) -> str:
    """Put labels in one cell: joined with `|`, or as a JSON list where that could be misread."""
    if any("|" in name or name.startswith("[") for name in labels):
        return json.dumps(list(labels), ensure_ascii=False)
    return "|".join(labels)


class Sheet:
    """Writes rows of CSV in UTF-8, guarding every cell of text.

    is_ascii: False adds a byte order mark, without which Excel misreads UTF-8
    """

    def __init__(self, file: IO[bytes], is_ascii: bool, delimiter: str = ",") -> None:
        self._file = file
        self._delimiter = delimiter
        self.guarded_cells = 0
        if not is_ascii:
            file.write(codecs.BOM_UTF8)

    def add(self, row: Iterable[object], numbers: np.ndarray | None = None) -> None:
        """Write one row, and after it an array of further cells, which are blank where NaN."""
        cells = [self._guarded(cell) if isinstance(cell, str) else cell for cell in row]
        # Some countries' spreadsheets split at `;`, which would start a cell in mid-text.
        could_split = any(isinstance(cell, str) and (";" in cell or "\t" in cell) for cell in cells)
        quoting: Any = csv.QUOTE_NONNUMERIC if could_split else csv.QUOTE_MINIMAL
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter, quoting=quoting).writerow(cells)
        self._file.write(line.getvalue().removesuffix(_LINE_END).encode(errors="replace"))
        if numbers is not None and len(numbers):
            # as JSON, which is ten times quicker than `csv` at spelling them
            spelt = b"," + orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
            self._file.write(spelt.replace(b"null", b"").replace(b",", self._delimiter.encode()))
        self._file.write(_LINE_END.encode())

    def _guarded(self, text: str) -> str:
        cell = guard_cell(text)
        self.guarded_cells += cell != text
        return cell


def write_table(path: Path, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Write a CSV file, whole or not at all."""
    with replacing(path) as partial, partial.open("wb") as file:
        sheet = Sheet(file, all(str(cell).isascii() for row in rows for cell in row))
        for row in (header, *rows):
            sheet.add(round(cell, _DECIMALS) if isinstance(cell, float) else cell for cell in row)


def json_line(value: Any) -> bytes:
    """Return a value as one line of JSON, with every control character as an escape."""
    line = orjson.dumps(value, cell_text, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
    if line.isascii() and b"\x7f" not in line:
        return line
    return _OBEYED.sub(lambda match: b"\\u%04x" % ord(match[0].decode()), line)
