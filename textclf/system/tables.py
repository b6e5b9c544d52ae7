"""Write a table of texts that is held in memory, for a spreadsheet."""

from collections.abc import Sequence
from typing import IO

from textclf.system.file_formats import DELIMITERS, WORKBOOK
from textclf.system.sheets import Sheet
from textclf.system.workbooks import workbook

SPREADSHEET_FORMATS = (*DELIMITERS, WORKBOOK)


def write_spreadsheet(
    file: IO[bytes],
    format_: str,
    rows: Sequence[Sequence[str]],
    widths: Sequence[int],
    wraps: bool = False,
) -> None:
    """Write rows, the header first. Only a workbook has column `widths`, and wraps its texts."""
    if format_ == WORKBOOK:
        with workbook(file, widths, wraps) as worksheet:
            for row in rows:
                worksheet.add(row)
    else:
        sheet = Sheet(file, all("".join(row).isascii() for row in rows), DELIMITERS[format_])
        for row in rows:
            sheet.add(row)
