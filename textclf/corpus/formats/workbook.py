"""The sheet of an .xlsx workbook that holds the documents."""

import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from textclf.config import DataConfig
from textclf.corpus.cells import as_text
from textclf.corpus.detect.shapes import Column
from textclf.corpus.formats import grid
from textclf.corpus.limits import Unreadable, check_expansion
from textclf.corpus.rows import Row, Table
from textclf.corpus.tools.suggestions import REASON
from textclf.system.sheets import Formatted

_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F)_")  # how Excel stores control characters
_FORMATTED = (int, float, date, time, timedelta)
_CHECKED_ROWS = 200


class _Merit(NamedTuple):
    """How much a sheet looks like a corpus. Earlier fields weigh more."""

    has_suggestions: bool
    has_prose_and_labels: bool
    has_prose_and_more: bool
    has_prose: bool
    has_anything: bool


def is_workbook(path: Path) -> bool:
    """Tell a workbook from any other zip archive."""
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        return "xl/workbook.xml" in archive.namelist()


def read(path: Path, config: DataConfig) -> Table:
    """Open the sheet that was typed, or else the one that looks most like a corpus."""
    import openpyxl

    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        check_expansion(sum(part.file_size for part in archive.infolist()), path.stat().st_size)
    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        book = openpyxl.load_workbook(BytesIO(path.read_bytes()), read_only=True, data_only=True)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    name = config.sheet or _choose_sheet(sheets)
    if name not in sheets:
        raise Unreadable(f"no sheet {name!r}; found {list(sheets)}. Choose with data.sheet=NAME.")
    table = grid.read("Excel workbook", _rows(sheets[name]), config, is_ragged=True)
    table.facts["data.sheet"] = f"{name} (of {len(sheets)})" if len(sheets) > 1 else name
    return table


def _choose_sheet(sheets: dict[str, Any]) -> str:
    merits = {name: _merit(sheet) for name, sheet in sheets.items()}
    best = [name for name, merit in merits.items() if merit == max(merits.values())]
    if len(best) != 1:
        raise Unreadable(f"the sheets {best} could each be the data. Choose with data.sheet=NAME.")
    return best[0]


def _merit(sheet: Any) -> _Merit:
    rows = [row.cells for row in itertools.islice(_rows(sheet), _CHECKED_ROWS)]
    columns = [Column(cells) for cells in itertools.zip_longest(*rows)]
    filled = [column for column in columns if len(column.texts) > 1]
    has_prose = any(column.is_prose for column in filled)
    has_labels = any(column.recurs or column.is_flags for column in filled)
    is_ours = any(REASON in cells for cells in rows[:1])
    return _Merit(
        is_ours, has_prose and has_labels, has_prose and len(filled) > 1, has_prose, bool(filled)
    )


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs declare a wrong size.
    for number, cells in enumerate(sheet.iter_rows(), 1):
        values = [_value(cell.value) for cell in cells]
        written = [
            Formatted(value, cell.number_format) if isinstance(value, _FORMATTED) else value
            for cell, value in zip(cells, values, strict=True)
        ]
        texts = [as_text(value).replace("\r\n", "\n") for value in values]
        yield Row(number, number, texts, "", written)


def _value(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), cell)
