"""Write predictions as JSON Lines, CSV, TSV, Parquet or a workbook, after the input's columns."""

from __future__ import annotations

import io
import itertools
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
import orjson

from textclf.corpus.own_columns import as_array, plain
from textclf.model.answers import Answers, Explanations
from textclf.scoring.scores import FEW_LABELS, RankedLabels
from textclf.system import arrow, file_formats, log
from textclf.system.sheets import Sheet, cell_text, json_line, label_cell
from textclf.system.workbooks import workbook
from textclf.text.columns import Strings

SCORE_PREFIX = "score:"  # before a label's name in a header
PREDICTED = "predicted_"  # before a field's name, where the input has a column of that name
# How JSON Lines or a table starts if it holds predictions alone.
BARE_START = re.compile(
    rb'{"id":"([^"\\]|\\.)*","labels":\[("([^"\\]|\\.)*",?)*\],"scores":{.*}(,"\w+":\w+)*}\n'
    rb'|(\xef\xbb\xbf)?"?id"?[,\t]"?labels"?([,\t]"?(review|explanations)"?)*'
    rb'([,\t](score:[^,\t\r]*|"score:([^"]|"")*"))+\r\n'
    rb"|(\xef\xbb\xbf)?id[,\t]labels[,\t]scores([,\t](review|explanations))*\r\n"
)
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')
_ROW_GROUP = 8192
_COLUMN_WIDTH = 18
_MOST_SCORE_COLUMNS = 16_000  # about all that a spreadsheet opens


class Block(NamedTuple):
    """Some answers, ready to be added to their file."""

    content: Any  # bytes, or for Parquet a table, or for a workbook rows
    guarded_cells: int = 0


Encode = Callable[[Answers], Block]
Write = Callable[[Block], object]


@dataclass(frozen=True)
class OutputColumns:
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


def encoder(format_: str, columns: OutputColumns) -> Encode:
    """Return a function that does the slow part of writing answers, which any process can do."""
    if format_ == file_formats.JSON_LINES:
        is_bare = not (columns.keeps_own or "explanations" in columns.fields)
        return _bare_json_lines(columns.labels) if is_bare else _json_lines(columns)
    if format_ == file_formats.PARQUET:
        return partial(_arrow_table, columns, Strings.of(columns.labels).to_arrow())
    if format_ == file_formats.WORKBOOK:
        return partial(_workbook_rows, columns)
    return partial(_delimited_rows, columns, file_formats.DELIMITERS[format_])


@contextmanager
def writing(file: IO[bytes], format_: str, columns: OutputColumns) -> Iterator[Write]:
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


def _bare_json_lines(labels: Sequence[str]) -> Encode:
    """Spell the lines of `_json_lines` a column at a time, where they hold only short fields."""
    names = _as_json(Strings.of(labels))
    items, keys = Strings.zip(names, ","), Strings.zip(names, ":")
    flags = Strings.of([',"review":false', ',"review":true'])
    cautions = Strings.of(["}\n", ',"unfamiliar":true}\n'])

    def encode(answers: Answers) -> Block:
        chosen, shown, review = answers.chosen, answers.shown, answers.review
        spelt = orjson.dumps(shown.scores, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","
        data = np.frombuffer(spelt, np.uint8)
        numbers = Strings(data, np.append(0, np.flatnonzero(data == ord(",")) + 1))
        lines = Strings.zip(
            *('{"id":', _as_json(answers.documents.ids)),
            *(',"labels":[', _by_document(items[chosen.labels], chosen), "]"),
            *(',"scores":{', _by_document(Strings.zip(keys[shown.labels], numbers), shown), "}"),
            "" if review is None else flags[review.astype(int)],
            cautions[answers.unfamiliar.astype(int)],
        )
        return Block(lines.data.tobytes())

    return encode


def _as_json(strings: Strings) -> Strings:
    if not _NEEDS_ESCAPE.search(strings.data.data):
        return Strings.zip('"', strings, '"')
    return Strings.of_bytes([json_line(own)[:-1] for own in strings])


def _by_document(items: Strings, ranked: RankedLabels) -> Strings:
    """Join each document's items, which end with commas, and drop the last comma."""
    edges = items.offsets[ranked.offsets]
    return Strings.of_spans(items.data, edges[:-1], np.maximum(edges[1:] - 1, edges[:-1]))


def _json_lines(columns: OutputColumns) -> Encode:
    seen = set(columns.own)  # Standard input's columns become known only as they come.

    def line(prediction: Mapping[str, Any], own_row: dict[str, Any] | None) -> bytes:
        if not columns.keeps_own:
            return json_line(prediction)
        own = {name: plain(cell) for name, cell in (own_row or {}).items()}
        seen.update(own)
        ours = {name: prediction[field_] for field_, name in columns.names(seen).items()}
        if "unfamiliar" in prediction:
            ours[_prefix(["unfamiliar"], {name.casefold() for name in seen}) + "unfamiliar"] = True
        try:
            return json_line(own | ours)
        except orjson.JSONEncodeError:  # a very long number, or bytes that are not text
            spelt = {name: orjson.Fragment(json.dumps(own[name], default=str)) for name in own}
            return json_line(spelt | ours)

    return lambda own: Block(b"".join(map(line, own.predictions(), own.documents.own_rows)))


def _arrow_table(columns: OutputColumns, labels: arrow.Array, answers: Answers) -> Block:
    documents, chosen, shown = answers.documents, answers.chosen, answers.shown
    ours = {
        "id": documents.ids.to_arrow(),
        "labels": arrow.ListArray.from_arrays(chosen.offsets, labels.take(chosen.labels)),
        "scores": arrow.MapArray.from_arrays(
            shown.offsets, labels.take(shown.labels), shown.scores
        ),
        "review": answers.review,
        "explanations": answers.explanations,
    }
    own = [as_array(documents, name, kind) for name, kind in columns.own_types.items()]
    arrays = [*own, *(ours[field_] for field_ in columns.names(columns.own))]
    return Block(arrow.table(arrays, schema=_arrow_schema(columns)))


def _arrow_schema(columns: OutputColumns) -> arrow.Schema:
    text, number = arrow.string(), arrow.float32()
    spans = arrow.list_(arrow.list_(arrow.int32()))
    word = arrow.struct({"word": text, "weight": number, "spans": spans})
    types = {
        "id": text,
        "labels": arrow.list_(text),
        "scores": arrow.map_(text, number),
        "review": arrow.bool_(),
        "explanations": arrow.map_(text, arrow.list_(word)),
    }
    ours = {name: types[field_] for field_, name in columns.names(columns.own).items()}
    return arrow.schema({**columns.own_types, **ours})


def _parquet(file: IO[bytes], columns: OutputColumns) -> Iterator[Write]:
    waiting: arrow.Table = _arrow_schema(columns).empty_table()

    def write(block: Block) -> None:
        nonlocal waiting
        waiting = arrow.concat_tables([waiting, block.content])
        while len(waiting) > _ROW_GROUP:
            writer.write_table(waiting[:_ROW_GROUP].combine_chunks())
            waiting = waiting[_ROW_GROUP:]

    with arrow.parquet.ParquetWriter(file, waiting.schema, compression="zstd") as writer:
        yield write
        writer.write_table(waiting.combine_chunks())


def _delimited_rows(columns: OutputColumns, delimiter: str, answers: Answers) -> Block:
    lines = io.BytesIO()
    sheet = Sheet(lines, is_ascii=True, delimiter=delimiter)  # The header has any byte order mark.
    for cells, scores in _table_rows(columns, answers):
        values = map(plain, cells)
        sheet.add([v if isinstance(v, int | float) else cell_text(v) for v in values], scores)
    return Block(lines.getvalue(), sheet.guarded_cells)


def _delimited(file: IO[bytes], delimiter: str, columns: OutputColumns) -> Iterator[Write]:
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


def _workbook_rows(columns: OutputColumns, answers: Answers) -> Block:
    def row(cells: Sequence[Any], scores: np.ndarray) -> list[Any]:
        # By way of their shortest spelling, so that 0.93 does not show as 0.930000007.
        return [*cells, *orjson.loads(orjson.dumps(scores, option=orjson.OPT_SERIALIZE_NUMPY))]

    return Block(list(itertools.starmap(row, _table_rows(columns, answers))))


def _workbook(file: IO[bytes], columns: OutputColumns) -> Iterator[Write]:
    header = columns.header()

    def write(block: Block) -> None:
        for row in block.content:
            sheet.add(row)

    with workbook(file, [_COLUMN_WIDTH] * len(header)) as sheet:
        sheet.add(header)
        yield write


def _table_rows(columns: OutputColumns, answers: Answers) -> Iterator[tuple[Any, np.ndarray]]:
    """Yield each document's cells under the header, and its scores, with NaN for a blank."""
    documents, labels, shown = answers.documents, columns.labels, answers.shown
    ours: dict[str, Iterable[Any]] = {
        "id": documents.ids,
        "labels": map(label_cell, answers.chosen.names(labels)),
        "review": () if answers.review is None else answers.review.tolist(),
        "explanations": map(_explanation_cell, answers.explanations),
    }
    if not columns.has_score_columns:
        ours["scores"] = (json_line(own).decode().strip() for own in answers.scores_by_name())
        scores = np.empty((len(documents), 0), np.float32)
    elif len(labels) <= FEW_LABELS:
        scores = np.ascontiguousarray(answers.model.score_table(answers.scores))
    else:
        scores = np.full((len(documents), len(labels)), np.nan, np.float32)
        scores[shown.rows, shown.labels] = shown.scores
    own = ([(row or {}).get(name) for row in documents.own_rows] for name in columns.own)
    cells = [*own, *(ours[name] for name in columns.names(columns.own) if name in ours)]
    return zip(zip(*cells, strict=True), scores, strict=True)


def _explanation_cell(explanations: Explanations) -> str:
    return " | ".join(
        f"{label}: {', '.join(own['word'] for own in words)}"
        for label, words in explanations.items()
    )
