"""Write suggestion files, which `corpus/tools/suggestions.py` reads back."""

import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import orjson

from textclf.corpus.documents import Document
from textclf.corpus.layout import Layout
from textclf.corpus.own_columns import plain
from textclf.corpus.tools.suggestions import COLUMNS, LABELLED_BY, MODEL_LABELS, PROPOSED, REASON
from textclf.system import arrow, file_formats
from textclf.system.file_formats import DELIMITERS, write_spreadsheet
from textclf.system.sheets import Sheet, cell_text, json_line, label_cell
from textclf.system.workbooks import workbook
from textclf.text.texts import Cells

_NO_LABELS = "[]"  # A blank could mean that the row was not looked at.
_MARK, LABELS_SHEET = "x", "labels"
_COLUMN_WIDTHS, _FURTHER_WIDTH, _LABEL_WIDTHS = (18, 90, 30, 9, 40), 18, (36, 90)
_OURS = (*COLUMNS, LABELLED_BY, MODEL_LABELS)
_OWN = "own_"  # before the name of a user's column that one of ours has too


class Suggestion(NamedTuple):
    """One row."""

    id: str
    text: str
    labels: list[str] | None  # None where a language model gave no usable answer
    reason: str
    cells: Cells = {}  # noqa: RUF012  (in all further columns)
    is_checked: bool = False

    @classmethod
    def of(cls, document: Document, labels: Iterable[str], reason: str) -> Self:
        """Propose labels for a document."""
        return cls(document.id, document.text, list(labels), reason, document.cells)


def own_cells(document: Document, layout: Layout | None) -> dict[str, str]:
    """Return the cells of the user's row that a suggestion's first columns do not hold."""
    used = {*layout.text, *layout.labels, layout.id, *layout.features.values()} if layout else ()
    own = {name: cell for name, cell in (document.own_row or {}).items() if name not in used}
    spelt = {_OWN * (n.casefold() in _OURS) + n: cell_text(plain(cell)) for n, cell in own.items()}
    return {**document.cells, **spelt}


def labels_cell(labels: Sequence[str] | None) -> str:
    """Spell a row's labels."""
    return "" if labels is None else label_cell(labels) or _NO_LABELS


def further_columns(rows: Iterable[Suggestion]) -> list[str]:
    """Name the columns that some rows have after the usual ones."""
    return list(dict.fromkeys(name for row in rows for name in row.cells))


def write_suggestions(
    file: IO[bytes],
    name: Path | None,
    rows: Sequence[Suggestion],
    descriptions: Mapping[str, str] | None = None,
) -> None:
    """Write in the format that the file's name asks for, by default JSON Lines.

    descriptions: of every label, which a workbook gets as a second sheet
    """
    format_, further = file_formats.format_of(name), further_columns(rows)
    header, cells = [*COLUMNS, *further], (_cells(row, further) for row in rows)
    if format_ == file_formats.WORKBOOK:
        widths = [*_COLUMN_WIDTHS, *[_FURTHER_WIDTH] * len(further)]
        with workbook(file, widths, wraps=True) as sheet:
            sheet.add_all([header, *cells])
            if descriptions:
                second = sheet.add_sheet(LABELS_SHEET, _LABEL_WIDTHS)
                second.add_all([("label", "description"), *descriptions.items()])
    elif format_ in DELIMITERS:
        write_spreadsheet(file, format_, [header, *cells], ())
    elif format_ == file_formats.PARQUET:
        text, records = arrow.string(), [_record(row, further) for row in rows]
        types = text, text, arrow.list_(text), arrow.bool_(), *[text] * (1 + len(further))
        schema = arrow.schema(zip(header, types, strict=True))
        arrow.parquet.write_table(arrow.Table.from_pylist(records, schema), file)
    elif name and name.suffix.lower() == ".json":
        file.write(orjson.dumps(list(map(_label_studio_task, rows)), option=orjson.OPT_INDENT_2))
    else:
        file.write(further_lines(format_, rows, further))


def further_lines(format_: str, rows: Sequence[Suggestion], further: Sequence[str]) -> bytes:
    """Return rows as they can be appended to CSV, TSV or JSON Lines with these further columns."""
    if format_ not in DELIMITERS:
        return b"".join(json_line(_record(row, further)) for row in rows)
    sheet = Sheet(lines := io.BytesIO(), is_ascii=True, delimiter=DELIMITERS[format_])
    for row in rows:
        sheet.add(_cells(row, further))
    return lines.getvalue()


def _cells(row: Suggestion, further: Sequence[str]) -> list[str]:
    first = row.id, row.text, labels_cell(row.labels), _MARK * row.is_checked, _reason(row)
    return [*first, *(row.cells.get(name, "") for name in further)]


def _record(row: Suggestion, further: Sequence[str]) -> dict[str, Any]:
    first = zip(COLUMNS, (row.id, row.text, row.labels, row.is_checked, _reason(row)), strict=True)
    return dict(first) | {name: row.cells.get(name, "") for name in further}


def _reason(row: Suggestion) -> str:
    """Repeat the proposed labels, which shows later whether anyone has changed them."""
    return f"{row.reason}{PROPOSED}{labels_cell(row.labels or ())}"


def _label_studio_task(row: Suggestion) -> dict[str, Any]:
    """Offer the labels as a prediction, so that only what a person submits is read back."""
    choice = {"from_name": "labels", "to_name": "text", "type": "choices"}
    return {
        "data": {"id": row.id, "text": row.text, REASON: _reason(row), **row.cells},
        "annotations": [],
        "predictions": [{"result": [choice | {"value": {"choices": row.labels}}]}],
    }
