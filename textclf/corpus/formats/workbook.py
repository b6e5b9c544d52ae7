"""The sheet of an .xlsx workbook that holds the documents."""

import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

from textclf.config import DataConfig
from textclf.corpus.formats import grid
from textclf.corpus.formats.row import Row, Table
from textclf.corpus.limits import Unreadable, check_expansion
from textclf.corpus.shapes import Column, as_text

_ESCAPE = re.compile("_x(00[01][0-9A-F])_")  # how Excel stores control characters


def is_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def read(path: Path, config: DataConfig) -> Table:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_expansion(sum(part.file_size for part in archive.infolist()), path.stat().st_size)
    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        book = openpyxl.load_workbook(BytesIO(path.read_bytes()), read_only=True, data_only=True)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    name = config.sheet or _choose(sheets)
    if name not in sheets:
        raise Unreadable(f"no sheet {name!r}; found {list(sheets)}. Choose with data.sheet=NAME.")
    table = grid.with_header("Excel workbook", _rows(sheets[name]), config, ragged=True)
    table.facts["data.sheet"] = name + (f" (of {len(sheets)})" if len(sheets) > 1 else "")
    return table


def _choose(sheets: dict[str, Any]) -> str:
    """Take the one sheet that has a column of prose, and more columns if several do."""

    def merit(sheet: Any) -> tuple[bool, ...]:
        rows = [row.cells for row in itertools.islice(_rows(sheet), 200)]
        columns = [Column(cells) for cells in itertools.zip_longest(*rows)]
        filled = [column for column in columns if len(column.texts) > 1]
        prose = any(column.is_prose for column in filled)
        labels = any(column.recurs or column.is_flags for column in filled)
        return prose and labels, prose and len(filled) > 1, prose, bool(filled)

    merits = {name: merit(sheet) for name, sheet in sheets.items()}
    best = [name for name in merits if merits[name] == max(merits.values())]
    if len(best) != 1:
        raise Unreadable(f"the sheets {best} could each be the data. Choose with data.sheet=NAME.")
    return best[0]


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs declare a wrong size
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        texts = (_ESCAPE.sub(lambda m: chr(int(m[1], 16)), as_text(cell)) for cell in cells)
        yield Row(number, [text.replace("\r\n", "\n") for text in texts])
