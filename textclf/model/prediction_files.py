"""Write predictions as JSON Lines, CSV, TSV, Parquet or a workbook, after the input's columns."""

from __future__ import annotations

import io
import itertools
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
import orjson

from textclf.corpus.document import Document
from textclf.corpus.own_columns import as_array, plain
from textclf.model.classifier import Prediction
from textclf.scoring.scores import FEW_LABELS
from textclf.system import arrow, file_formats, log
from textclf.system.sheets import Sheet, cell_text, json_line, label_cell
from textclf.system.workbooks import workbook

SCORE_PREFIX = "score:"  # before a label's name in a header
PREDICTED = "predicted_"  # before a field's name, where the input has a column of that name
# How JSON Lines or a table starts if it holds predictions alone.
BARE_START = re.compile(
    rb'{"id":"([^"\\]|\\.)*","labels":\[("([^"\\]|\\.)*",?)*\],"scores":{.*}(,"review":\w+)?}\n'
    rb'|(\xef\xbb\xbf)?"?id"?[,\t]"?labels"?([,\t]"?(review|explanations)"?)*'
    rb'([,\t](score:[^,\t\r]*|"score:([^"]|"")*"))+\r\n'
    rb"|(\xef\xbb\xbf)?id[,\t]labels[,\t]scores([,\t](review|explanations))*\r\n"
)
_ROW_GROUP = 8192
_COLUMN_WIDTH = 18
_MOST_SCORE_COLUMNS = 16_000  # about all that a spreadsheet opens


class Answer(NamedTuple):
    """All that is written of one document."""

    document: Document
    prediction: Prediction
    scores: np.ndarray  # float32[slots], which are all labels where those are few


class Block(NamedTuple):
    """Some answers, ready to be added to their file."""

    content: Any  # bytes, or for Parquet a table, or for a workbook rows
    guarded_cells: int = 0


Encode = Callable[[Sequence[Answer]], Block]
Write = Callable[[Block], object]


@dataclass(frozen=True)
class Columns:
    """What a file of predictions holds."""

    labels: list[str]
    fields: Sequence[str]  # of a `Prediction`
    keeps_own: bool = False
    own: Mapping[str, str] = field(default_factory=dict)  # the header of each, by its name
    own_types: Mapping[str, arrow.DataType] = field(default_factory=dict)  # for Parquet
    is_ascii: bool = True  # of the own columns

    def names(self, own: Collection[str]) -> dict[str, str]:
        """Return a name for each field that no own column has. An own `id` stands for ours."""
        taken = {name.casefold() for name in own}
        fields = [name for name in self.fields if name != "id" or name not in taken]
        return {name: _prefix([name], taken) + name for name in fields}

    @property
    def has_score_columns(self) -> bool:
        """Whether a table has a column for each label. If not, one cell has the scores as JSON."""
        return len(self.labels) <= _MOST_SCORE_COLUMNS

    def header(self) -> list[str]:
        """Return a table's first row."""
        if not self.has_score_columns:
            return [*self.own.values(), *self.names(self.own).values()]
        names = [name for field_, name in self.names(self.own).items() if field_ != "scores"]
        scores = [SCORE_PREFIX + label for label in self.labels]
        prefix = _prefix(scores, {name.casefold() for name in self.own})
        return [*self.own.values(), *names, *(prefix + name for name in scores)]


def encoder(format_: str, columns: Columns) -> Encode:
    """Return a function that does the slow part of writing answers, which any process can do."""
    if format_ == file_formats.JSON_LINES:
        return _json_lines(columns)
    if format_ == file_formats.PARQUET:
        return partial(_arrow_table, columns)
    if format_ == file_formats.WORKBOOK:
        return partial(_workbook_rows, _TableRows(columns))
    return partial(_delimited_rows, _TableRows(columns), file_formats.DELIMITERS[format_])


@contextmanager
def writing(file: IO[bytes], format_: str, columns: Columns) -> Iterator[Write]:
    """Yield a function that adds a block from `encoder` to the file."""
    if format_ == file_formats.JSON_LINES:
        yield lambda block: file.write(block.content)
    elif format_ == file_formats.PARQUET:
        yield from _parquet(file, columns)
    elif format_ == file_formats.WORKBOOK:
        yield from _workbook(file, columns)
    else:
        yield from _delimited(file, file_formats.DELIMITERS[format_], columns)


def _prefix(names: Sequence[str], taken: Collection[str]) -> str:
    prefixes = (PREDICTED * count for count in itertools.count())
    return next(p for p in prefixes if not any((p + name).casefold() in taken for name in names))


def _json_lines(columns: Columns) -> Encode:
    seen = set(columns.own)  # Standard input's columns become known only as they come.

    def line(answer: Answer) -> bytes:
        if not columns.keeps_own:
            return json_line(answer.prediction)
        own = {name: plain(cell) for name, cell in (answer.document.columns or {}).items()}
        seen.update(own)
        prediction: Mapping[str, Any] = answer.prediction
        ours = {name: prediction[field_] for field_, name in columns.names(seen).items()}
        try:
            return json_line(own | ours)
        except orjson.JSONEncodeError:  # a very long number, or bytes that are not text
            spelt = {name: orjson.Fragment(json.dumps(own[name], default=str)) for name in own}
            return json_line(spelt | ours)

    return lambda answers: Block(b"".join(map(line, answers)))


def _arrow_table(columns: Columns, answers: Sequence[Answer]) -> Block:
    documents = [answer.document for answer in answers]
    predictions: list[Mapping[str, Any]] = [answer.prediction for answer in answers]
    arrays = {name: as_array(documents, name, kind) for name, kind in columns.own_types.items()}
    for field_, name in columns.names(columns.own).items():
        arrays[name] = arrow.array([found[field_] for found in predictions], _arrow_type(field_))
    return Block(arrow.table(arrays))


def _arrow_type(field_: str) -> arrow.DataType:
    text, number = arrow.string(), arrow.float32()
    spans = arrow.list_(arrow.list_(arrow.int32()))
    word = arrow.struct({"word": text, "weight": number, "spans": spans})
    return {
        "id": text,
        "labels": arrow.list_(text),
        "scores": arrow.map_(text, number),
        "review": arrow.bool_(),
        "explanations": arrow.map_(text, arrow.list_(word)),
    }[field_]


def _parquet(file: IO[bytes], columns: Columns) -> Iterator[Write]:
    waiting: arrow.Table = _arrow_table(columns, []).content

    def write(block: Block) -> None:
        nonlocal waiting
        waiting = arrow.concat_tables([waiting, block.content])
        while len(waiting) > _ROW_GROUP:
            writer.write_table(waiting[:_ROW_GROUP].combine_chunks())
            waiting = waiting[_ROW_GROUP:]

    with arrow.parquet.ParquetWriter(file, waiting.schema, compression="zstd") as writer:
        yield write
        writer.write_table(waiting.combine_chunks())


def _delimited_rows(rows: _TableRows, delimiter: str, answers: Sequence[Answer]) -> Block:
    lines = io.BytesIO()
    sheet = Sheet(lines, is_ascii=True, delimiter=delimiter)  # The header has any byte order mark.
    for answer in answers:
        cells = map(plain, rows.cells(answer))
        spelt = [cell if isinstance(cell, int | float) else cell_text(cell) for cell in cells]
        sheet.add(spelt, rows.scores(answer))
    return Block(lines.getvalue(), sheet.guarded_cells)


def _delimited(file: IO[bytes], delimiter: str, columns: Columns) -> Iterator[Write]:
    header = columns.header()
    sheet = Sheet(file, columns.is_ascii and "".join(header).isascii(), delimiter)
    sheet.add(header)

    def write(block: Block) -> None:
        file.write(block.content)
        sheet.guarded_cells += block.guarded_cells

    yield write
    if columns.own and sheet.guarded_cells:
        log.info(
            f"{sheet.guarded_cells:,} cells that a spreadsheet would run as formulas got an "
            "apostrophe in front. An .xlsx output holds them as they are."
        )


def _workbook_rows(rows: _TableRows, answers: Sequence[Answer]) -> Block:
    def row(answer: Answer) -> list[Any]:
        # By way of their shortest spelling, so that 0.93 does not show as 0.930000007.
        scores = orjson.loads(orjson.dumps(rows.scores(answer), option=orjson.OPT_SERIALIZE_NUMPY))
        return [*rows.cells(answer), *scores]

    return Block(list(map(row, answers)))


def _workbook(file: IO[bytes], columns: Columns) -> Iterator[Write]:
    header = columns.header()

    def write(block: Block) -> None:
        for row in block.content:
            sheet.add(row)

    with workbook(file, [_COLUMN_WIDTH] * len(header)) as sheet:
        sheet.add(header)
        yield write


class _TableRows:
    """Lays answers out under `Columns.header`."""

    def __init__(self, columns: Columns) -> None:
        self._own, self._fields = columns.own, columns.names(columns.own)
        labels = columns.labels if columns.has_score_columns else []
        self._numbers = {label: number for number, label in enumerate(labels)}

    def cells(self, answer: Answer) -> list[Any]:
        """Return the cells before the scores."""
        document, prediction, _ = answer
        reasons = [
            f"{label}: {', '.join(word['word'] for word in words)}"
            for label, words in prediction.get("explanations", {}).items()
        ]
        ours = {
            "id": prediction["id"],
            "labels": label_cell(prediction["labels"]),
            "review": prediction.get("review"),
            "explanations": " | ".join(reasons),
        }
        if not self._numbers:
            ours["scores"] = json_line(prediction["scores"]).decode().strip()
        own = map((document.columns or {}).get, self._own)
        return [*own, *(ours[name] for name in self._fields if name in ours)]

    def scores(self, answer: Answer) -> np.ndarray:
        """Return float32[labels], with NaN for a cell that stays blank."""
        if len(self._numbers) <= FEW_LABELS:
            return np.ascontiguousarray(answer.scores[: len(self._numbers)])
        shown = [self._numbers[label] for label in answer.prediction["scores"]]
        scores = np.full(len(self._numbers), np.nan, np.float32)
        scores[shown] = list(answer.prediction["scores"].values())
        return scores
