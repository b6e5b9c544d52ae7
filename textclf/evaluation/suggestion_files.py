"""Documents with proposed labels, in files that a person corrects and `train` reads back."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from textclf.corpus.exports.suggestions import CHECKED, PROPOSED, REASON
from textclf.system import file_formats
from textclf.system.json_text import json_line
from textclf.system.sheets import label_cell
from textclf.system.tables import SPREADSHEET_FORMATS, write_spreadsheet

_COLUMNS = ("id", "text", "labels", CHECKED, REASON)
_NO_LABELS = "[]"  # A blank could mean that the row was not looked at.
_COLUMN_WIDTHS = (18, 90, 30, 9, 40)


class Suggestion(NamedTuple):
    """One row."""

    id: str
    text: str
    labels: list[str]
    reason: str


def write_suggestions(file: IO[bytes], name: Path | None, rows: Sequence[Suggestion]) -> None:
    """Write in the format that the file's name asks for, by default JSON Lines."""
    format_ = file_formats.format_of(name)
    records = [dict(zip(_COLUMNS, (*row[:3], False, _reason(row)), strict=True)) for row in rows]
    cells = [(row.id, row.text, _cell(row.labels), "", _reason(row)) for row in rows]
    if format_ in SPREADSHEET_FORMATS:
        write_spreadsheet(file, format_, [_COLUMNS, *cells], _COLUMN_WIDTHS, wraps=True)
    elif format_ == file_formats.PARQUET:
        types = pa.string(), pa.string(), pa.list_(pa.string()), pa.bool_(), pa.string()
        pq.write_table(
            pa.Table.from_pylist(records, pa.schema(zip(_COLUMNS, types, strict=True))), file
        )
    elif name and name.suffix.lower() == ".json":
        file.write(orjson.dumps(list(map(_label_studio_task, rows)), option=orjson.OPT_INDENT_2))
    else:
        file.writelines(map(json_line, records))


def _cell(labels: list[str]) -> str:
    return label_cell(labels) or _NO_LABELS


def _reason(row: Suggestion) -> str:
    """Repeat the proposed labels, which shows later whether anyone has changed them."""
    return f"{row.reason}{PROPOSED}{_cell(row.labels)}"


def _label_studio_task(row: Suggestion) -> dict[str, Any]:
    """Offer the labels as a prediction, so that only what a person submits is read back."""
    choice = {"from_name": "labels", "to_name": "text", "type": "choices"}
    return {
        "data": {"id": row.id, "text": row.text, REASON: _reason(row)},
        "annotations": [],
        "predictions": [{"result": [choice | {"value": {"choices": row.labels}}]}],
    }
