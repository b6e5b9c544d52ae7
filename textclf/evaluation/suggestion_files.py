"""Documents with proposed labels, in files that a person corrects and `train` reads back."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from textclf.corpus.exports.suggestions import REASON
from textclf.system import console
from textclf.system.sheets import Sheet, label_cell

_COLUMNS = ("id", "text", "labels", REASON)
_NO_LABELS = "[]"  # A blank could mean that the row was not looked at.
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_CELL_CHARACTERS = 32_767  # Excel holds no more.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
_COLUMN_WIDTHS = {"A": 18, "B": 90, "C": 30, "D": 40}


class Suggestion(NamedTuple):
    """One row."""

    id: str
    text: str
    labels: list[str]
    reason: str


def write_suggestions(file: IO[bytes], name: Path | None, rows: Sequence[Suggestion]) -> None:
    """Write in the format that the file's name asks for, by default JSON Lines."""
    suffix = name.suffix.lower() if name else ""
    records = [dict(zip(_COLUMNS, row, strict=True)) for row in rows]
    cells = [(id_, text, label_cell(labels) or _NO_LABELS, why) for id_, text, labels, why in rows]
    if suffix in _DELIMITERS:
        sheet = Sheet(file, all("".join(row).isascii() for row in cells), _DELIMITERS[suffix])
        for row in (_COLUMNS, *cells):
            sheet.add(row)
    elif suffix == ".xlsx":
        _write_workbook(file, cells)
    elif suffix == ".parquet":
        types = pa.string(), pa.string(), pa.list_(pa.string()), pa.string()
        pq.write_table(
            pa.Table.from_pylist(records, pa.schema(zip(_COLUMNS, types, strict=True))), file
        )
    elif suffix == ".json":
        file.write(orjson.dumps(list(map(_label_studio_task, rows)), option=orjson.OPT_INDENT_2))
    else:
        file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in records)


def _label_studio_task(row: Suggestion) -> dict[str, Any]:
    """Offer the labels as a prediction, so that only what a person submits is read back."""
    choice = {"from_name": "labels", "to_name": "text", "type": "choices"}
    return {
        "data": {"id": row.id, "text": row.text, REASON: row.reason},
        "annotations": [],
        "predictions": [{"result": [choice | {"value": {"choices": row.labels}}]}],
    }


def _write_workbook(file: IO[bytes], rows: Sequence[tuple[str, ...]]) -> None:
    import openpyxl
    from openpyxl.styles import Alignment

    if cut := [row[0] for row in rows if len(row[1]) > _CELL_CHARACTERS]:
        console.warn(
            f"Excel cuts these texts at {_CELL_CHARACTERS:,} characters: {', '.join(cut)}. "
            "For whole texts, name a .jsonl file."
        )
    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    for number, row in enumerate((_COLUMNS, *rows), 1):
        for column, text in enumerate(row, 1):
            escaped = _NOT_IN_XML.sub(lambda control: f"_x{ord(control[0]):04X}_", text)
            cell = sheet.cell(number, column, escaped)
            cell.data_type, cell.number_format = "s", "@"  # never a formula, a number or a date
            cell.alignment = Alignment(wrap_text=True, vertical="top")
    for letter, width in _COLUMN_WIDTHS.items():
        sheet.column_dimensions[letter].width = width
    sheet.freeze_panes = "A2"
    book.save(file)
