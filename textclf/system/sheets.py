"""CSV in which users' text stays text: a spreadsheet would run a cell that starts with `=`."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from typing import IO, Any

_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def guarded(text: str) -> str:
    """Put an apostrophe before what could be a formula, in a way that `unguarded` can undo."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def label_cell(labels: Sequence[str]) -> str:
    """Join with `|`, or write a JSON list where that could be misread."""
    is_plain = not any("|" in name or name.startswith("[") for name in labels)
    return "|".join(labels) if is_plain else json.dumps(list(labels), ensure_ascii=False)


class Sheet:
    """is_ascii: False adds a byte order mark, without which Excel misreads UTF-8"""

    def __init__(self, file: IO[bytes], is_ascii: bool, delimiter: str = ",") -> None:
        self._file = file
        self._delimiter = delimiter
        if not is_ascii:
            file.write(b"\xef\xbb\xbf")

    def write(self, line: str) -> None:
        self._file.write(line.encode(errors="replace"))

    def add(self, row: Iterable[object]) -> None:
        cells = [guarded(cell) if isinstance(cell, str) else cell for cell in row]
        # Some countries' spreadsheets split at `;`, which would start a cell in mid-text.
        is_risky = any(isinstance(cell, str) and (";" in cell or "\t" in cell) for cell in cells)
        quoting: Any = csv.QUOTE_NONNUMERIC if is_risky else csv.QUOTE_MINIMAL
        csv.writer(self, delimiter=self._delimiter, quoting=quoting).writerow(cells)
