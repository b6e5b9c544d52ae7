"""Parquet, with the class names that Hugging Face keeps beside integer labels."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from textclf.corpus.formats.row import Row, Table
from textclf.corpus.limits import check_expansion


def read(path: Path) -> Table:
    return Table("Parquet", _rows(path))


def _rows(path: Path) -> Iterator[Row]:
    with path.open("rb") as file:
        parquet, size, number, unpacked = pq.ParquetFile(file), path.stat().st_size, 0, 0
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        check_expansion(sum(group.total_byte_size for group in groups), size)
        classes = _class_names(parquet.schema_arrow)
        for batch in parquet.iter_batches(64, use_threads=False):
            unpacked += batch.nbytes
            check_expansion(unpacked, size)
            for cells in batch.to_pylist(maps_as_pydicts="lossy"):
                number += 1
                for column, names in classes.items():
                    cells[column] = _named(cells.get(column), names)
                yield Row(number, cells)


def _class_names(schema: pa.Schema) -> dict[str, dict[int, str | None]]:
    found: dict[str, dict[int, str | None]] = {}
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        for column, feature in features.items():
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if "names" in feature:
                found[column] = {-1: None, **dict(enumerate(feature["names"]))}
    return found


def _named(cell: Any, names: dict[int, str | None]) -> list[Any]:
    return [names.get(value, value) for value in (cell if isinstance(cell, list) else [cell])]
