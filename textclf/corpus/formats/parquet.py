"""Parquet, with the class names that Hugging Face keeps beside integer labels."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from textclf.corpus.limits import check_expansion
from textclf.corpus.rows import Row, Table
from textclf.system import arrow
from textclf.system.parquet import open_parquet

_BATCH_ROWS = 64  # few, so that a file that expands too far is refused early
_NO_CLASS = -1  # Hugging Face's number for an unlabelled row

_ClassNames = dict[int, str | None]


def read(path: Path) -> Table:
    """Open a Parquet file as a stream of rows."""
    types: dict[str, arrow.DataType] = {}
    records = enumerate(_records(path, types), 1)
    rows = (Row(number, number, cells, "", written) for number, (cells, written) in records)
    return Table("Parquet", rows, types=types)


def _records(path: Path, types: dict[str, Any]) -> Iterator[tuple[dict[str, Any], list[Any]]]:
    """Yield each row with its classes named, and as written. Note the columns' `types` first."""
    packed = path.stat().st_size
    with open_parquet(path) as parquet:
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        check_expansion(sum(group.total_byte_size for group in groups), packed)
        classes = _class_names(parquet.schema_arrow)
        types |= {field.name: field.type for field in parquet.schema_arrow}
        unpacked = 0
        for batch in parquet.iter_batches(_BATCH_ROWS, use_threads=False):
            unpacked += batch.nbytes
            check_expansion(unpacked, packed)
            for row in zip(*map(_values, batch.columns), strict=True):
                cells = dict(zip(batch.schema.names, row, strict=True))
                written = list(cells.values())
                for column, names in classes.items():
                    cells[column] = _name_classes(cells.get(column), names)
                yield cells, written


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
