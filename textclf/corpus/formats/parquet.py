"""Parquet, with the class names that Hugging Face keeps beside integer labels."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from textclf.corpus.documents import BATCH_BYTES, BATCH_ROWS
from textclf.corpus.limits import check_expansion
from textclf.corpus.rows import Block, Row, Table
from textclf.system import arrow
from textclf.system.parquet import open_parquet

_BATCH_ROWS = 64  # few, so that a file that expands too far is refused early
_NO_CLASS = -1  # Hugging Face's number for an unlabelled row

_ClassNames = dict[int, str | None]


def read(path: Path) -> Table:
    """Open a Parquet file as a stream of rows."""
    file = _File(path)
    return Table("Parquet", file.rows(), types=file.types, next_block=file.next_block)


class _File:
    """Reads many rows at once, and gives them one by one or as a block."""

    def __init__(self, path: Path) -> None:
        self.types: dict[str, arrow.DataType] = {}  # known once the first row is read
        self._classes: dict[str, _ClassNames] = {}
        self._tables, self._waiting = self._read(path), None
        self._number = self._end = 0  # of the last row that was given, and that `rows` has taken

    def rows(self) -> Iterator[Row]:
        while table := self._waiting or next(self._tables, None):
            self._waiting, self._end = None, self._end + len(table)
            for written in zip(*map(_values, table.columns), strict=True):
                self._number += 1
                cells = self._named(table.column_names, written)
                yield Row(self._number, self._number, cells, "", list(written))

    def next_block(self, last: int, _sample: object) -> Block | None:
        if last != self._end or self._waiting:
            return None
        if not (table := next(self._tables, None)):
            return None
        self._waiting = table

        def skip() -> None:
            self._waiting, self._number = None, self._number + len(table)
            self._end = self._number

        return Block(table, self._cells, skip)

    def _cells(self, table: arrow.Table) -> Iterator[dict[str, Any]]:
        rows = zip(*map(_values, table.columns), strict=True)
        return (self._named(table.column_names, row) for row in rows)

    def _named(self, columns: list[str], row: Sequence[Any]) -> dict[str, Any]:
        """Return a row's cells, with its classes' names in place of their numbers."""
        cells = dict(zip(columns, row, strict=True))
        for column in self._classes.keys() & cells.keys():
            cells[column] = _name_classes(cells[column], self._classes[column])
        return cells

    def _read(self, path: Path) -> Iterator[arrow.Table]:
        packed, unpacked = path.stat().st_size, 0
        with open_parquet(path) as parquet:
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            check_expansion(sum(group.total_byte_size for group in groups), packed)
            self._classes = _class_names(parquet.schema_arrow)
            self.types |= {field.name: field.type for field in parquet.schema_arrow}
            batches, limit = [], BATCH_BYTES
            for batch in parquet.iter_batches(_BATCH_ROWS, use_threads=False):
                batches.append(batch)
                check_expansion(unpacked := unpacked + batch.nbytes, packed)
                if unpacked > limit or len(batches) * _BATCH_ROWS >= BATCH_ROWS:
                    yield arrow.Table.from_batches(batches).combine_chunks()
                    batches, limit = [], unpacked + BATCH_BYTES
            yield arrow.Table.from_batches(batches, parquet.schema_arrow).combine_chunks()


def _values(column: arrow.Array) -> list[Any]:
    """Return a column's cells. Times that Python cannot hold come as text."""
    try:
        return column.to_pylist(maps_as_pydicts="lossy")
    except (ValueError, OverflowError, arrow.ArrowException):
        for kind in (_zoneless, _textual):
            column = column.cast(_with_times(column.type, kind))
        return column.to_pylist(maps_as_pydicts="lossy")


def _zoneless(kind: arrow.DataType) -> arrow.DataType:
    return arrow.timestamp(kind.unit) if arrow.types.is_timestamp(kind) else kind


def _textual(_kind: arrow.DataType) -> arrow.DataType:
    return arrow.string()


def _with_times(
    kind: arrow.DataType, change: Callable[[arrow.DataType], arrow.DataType]
) -> arrow.DataType:
    """Return a type in which every date or time, at any depth, is changed."""
    if arrow.types.is_struct(kind):
        return arrow.struct({field.name: _with_times(field.type, change) for field in kind})
    if arrow.types.is_map(kind):
        return arrow.map_(kind.key_type, _with_times(kind.item_type, change))
    if arrow.types.is_list(kind) or arrow.types.is_large_list(kind):
        return arrow.list_(_with_times(kind.value_type, change))
    return change(kind) if arrow.types.is_temporal(kind) else kind


def _class_names(schema: arrow.Schema) -> dict[str, _ClassNames]:
    """Return the names of each column's classes, where the file's metadata has any."""
    classes: dict[str, _ClassNames] = {}
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        for column, feature in features.items():
            item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if "names" in item:
                classes[column] = {_NO_CLASS: None, **dict(enumerate(item["names"]))}
    return classes


def _name_classes(cell: Any, names: _ClassNames) -> list[Any]:
    numbers = cell if isinstance(cell, list) else [cell]
    return [names.get(number, number) for number in numbers]
