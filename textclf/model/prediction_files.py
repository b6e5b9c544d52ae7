"""Files of predictions: writing them as JSON Lines, CSV or Parquet, and reading any of those."""

import json
import math
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from textclf.config import DataConfig
from textclf.corpus.formats import open_table
from textclf.corpus.formats.row import peek, row_size
from textclf.corpus.labels import BadLabels
from textclf.corpus.limits import Unreadable
from textclf.corpus.notation import detect_notation
from textclf.corpus.shapes import as_text
from textclf.corpus.source import located
from textclf.model.classifier import Record
from textclf.system.sheets import Sheet, label_cell, unguarded

KINDS = {".csv": "CSV", ".tsv": "TSV", ".parquet": "Parquet"}  # and JSON Lines for any other
_SCORE = "score:"
_JSON_LINE = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
_ROW_GROUP = 8192
_WORD = pa.struct(
    {"word": pa.string(), "weight": pa.float32(), "spans": pa.list_(pa.list_(pa.int32()))}
)


@contextmanager
def writing(
    file: IO[bytes], kind: str | None, labels: list[str], explained: bool
) -> Iterator[Callable[[Record], object]]:
    if kind is None:
        yield lambda record: file.write(orjson.dumps(record, option=_JSON_LINE))
    elif kind == "Parquet":
        yield from _parquet(file, explained)
    else:
        yield _sheet(file, "," if kind == "CSV" else "\t", labels, explained)


def _parquet(file: IO[bytes], explained: bool) -> Iterator[Callable[[Record], None]]:
    name = pa.string()
    fields = {"id": name, "labels": pa.list_(name), "scores": pa.map_(name, pa.float32())}
    schema = pa.schema(
        fields | ({"explanations": pa.map_(name, pa.list_(_WORD))} if explained else {})
    )
    waiting: list[Record] = []

    def write(record: Record) -> None:
        if len(waiting) == _ROW_GROUP:
            writer.write_table(pa.Table.from_pylist(waiting, schema))
            waiting.clear()
        waiting.append(record)

    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        yield write
        writer.write_table(pa.Table.from_pylist(waiting, schema))


def _sheet(
    file: IO[bytes], delimiter: str, labels: list[str], explained: bool
) -> Callable[[Record], None]:
    sheet = Sheet(file, "".join(labels).isascii(), delimiter)
    sheet.add(["id", "labels", *["explanations"] * explained, *(_SCORE + name for name in labels)])

    def write(record: Record) -> None:
        cells = [record["id"], label_cell(record["labels"])]
        if explained:
            found = record["explanations"].items()
            cells.append(" | ".join(f"{k}: {', '.join(w['word'] for w in v)}" for k, v in found))
        sheet.add([*cells, *map(record["scores"].get, labels)])

    return write


def read_records(
    path: Path, separator: str | None
) -> Iterator[tuple[str | None, list[str] | None, dict[str, float]]]:
    """Yield each row's id and labels, where the file has those, and its scores."""
    with located(path):
        table = open_table(path, DataConfig(header=1))
        sample, rows = peek(table.rows, row_size)
        cells = [[_unguarded(row.cells.get("labels"))] for row in sample if not row.fault]
        notation = cache(lambda: detect_notation(cells, separator, None))
        for row in rows:
            try:
                if row.fault:
                    raise BadLabels(row.fault.rstrip("."))
                chosen, scores = None, dict(_scores(row.cells))
                if "labels" in row.cells:
                    cell = _unguarded(row.cells["labels"])
                    chosen = _as_we_write(cell, scores)
                    chosen = list(notation().read(cell)) if chosen is None else chosen
                if chosen is None and not scores:
                    raise BadLabels(
                        f"found {', '.join(list(row.cells)[:6])} but no labels or scores"
                    )
            except (BadLabels, json.JSONDecodeError) as error:
                raise Unreadable(
                    f"{error}. A prediction has an id, and `labels`, scores from 0 to 1, or both: "
                    '{"id": "7", "labels": ["a"], "scores": {"a": 0.9}}, or columns id, labels '
                    "and score:a.",
                    row.line,
                ) from None
            id_ = unguarded(as_text(row.cells["id"])) if "id" in row.cells else None
            yield id_, chosen, scores


def _unguarded(cell: Any) -> Any:
    return unguarded(cell) if isinstance(cell, str) else cell


def _as_we_write(cell: Any, scored: Container[str]) -> list[str] | None:
    """Read a cell as `predict` writes it, if that gives only labels that the row scores."""
    with suppress(ValueError, TypeError):
        if isinstance(cell, str):
            cell = json.loads(cell) if cell.startswith("[") else cell.split("|") if cell else []
        if all(name in scored for name in cell):
            return list(dict.fromkeys(cell))
    return None


def _scores(cells: dict[str, Any]) -> Iterable[tuple[str, float]]:
    given = cells.get("scores") or {
        name.removeprefix(_SCORE): cell for name, cell in cells.items() if name.startswith(_SCORE)
    }
    given = json.loads(given) if isinstance(given, str) else given
    if not isinstance(given, dict):
        raise BadLabels("`scores` does not name its labels")
    for name, cell in given.items():
        if cell in (None, ""):
            continue
        try:
            score = float(cell)
        except (TypeError, ValueError):
            score = math.nan
        if not 0 <= score <= 1:
            raise BadLabels(f"the score of {name} is {cell!r:.40}")
        yield name, abs(score)  # a negative zero would rank highest
