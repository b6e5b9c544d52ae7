"""The Parquet files of a shard folder, which hold the documents whole."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import orjson

from textclf.corpus.documents import BATCH_BYTES, BATCH_ROWS, Documents, Labels
from textclf.corpus.spool import Spool
from textclf.datasets.split import PARTS
from textclf.system import arrow
from textclf.system.records import StoredFile
from textclf.system.storage import start_sync
from textclf.text.columns import Coded, Strings
from textclf.text.texts import Texts, rebatch

CELLS = "cells"  # the column with each document's feature columns, as JSON
MODEL_LABELS = "model_labels"  # the column with a language model's answers, or nulls
PLACE = ("file", "row")  # the columns that say where a document was read
_RECURRING = ["labels.list.element", "split", "file"]  # columns whose values are worth numbering


def write_documents(
    spool: Spool, labels: Coded[Labels], facts: Mapping[str, np.ndarray], path: Path
) -> StoredFile:
    """Write ids, texts and labels, and a column for each of the facts. `split` indexes PARTS."""
    lists = arrow.array(labels.values, arrow.list_(arrow.string()))

    def tables() -> Iterator[arrow.Table]:
        rows = slice(0, 0)
        for batch in rebatch(spool.batches(), BATCH_BYTES, BATCH_ROWS):
            rows = slice(rows.stop, rows.stop + len(batch))
            columns = _text_columns(batch) | {"labels": lists.take(labels.codes[rows])}
            columns |= {name: _as_column(values[rows]) for name, values in facts.items()}
            yield arrow.table(columns | {"split": arrow.array(PARTS).take(columns["split"])})

    return _write(tables(), path)


def write_unlabelled(spool: Spool, path: Path) -> StoredFile:
    """Write ids and texts."""
    batches = rebatch(spool.batches(), BATCH_BYTES, BATCH_ROWS)
    return _write(map(arrow.table, map(_text_columns, batches)), path)


def texts_in(table: arrow.Table) -> Texts:
    """Return the texts of some stored documents, with their cells if the table has those."""
    has_cells = CELLS in table.column_names and not table[CELLS].null_count
    cells = map(orjson.loads, Strings.from_arrow(table[CELLS]).views()) if has_cells else ()
    return Texts.of(Strings.from_arrow(table["text"]), list(cells))


def documents_in(table: arrow.Table) -> Documents:
    """Return some stored documents. Without a column of labels, they are unlabelled."""
    documents = Documents.of_texts(Strings.from_arrow(table["id"]), texts_in(table))
    if MODEL_LABELS in table.column_names and table[MODEL_LABELS].null_count < len(table):
        answers = (own if own is None else tuple(own) for own in table[MODEL_LABELS].to_pylist())
        documents = replace(documents, model_labels=Coded.of(answers))
    if "file" in table.column_names:
        files = table["file"].combine_chunks().dictionary_encode()
        coded = Coded(files.dictionary.to_pylist(), files.indices.to_numpy())
        documents = replace(documents, files=coded, rows=table["row"].to_numpy())
    if "labels" not in table.column_names:
        return replace(documents, is_labelled=~documents.is_labelled)
    if "suggested" in table.column_names:
        documents = replace(documents, is_suggested=table["suggested"].to_numpy())
    return replace(documents, labels=Coded.of(map(tuple, table["labels"].to_pylist())))


def _text_columns(batch: Documents) -> dict[str, arrow.Array]:
    columns = {"id": batch.ids.to_arrow(), "text": batch.texts.to_arrow()}
    answers = arrow.array(batch.model_labels.values, arrow.list_(arrow.string()))
    columns[MODEL_LABELS] = answers.take(batch.model_labels.codes)
    columns["file"] = arrow.array(batch.files.values, arrow.string()).take(batch.files.codes)
    columns["row"] = arrow.array(batch.rows)
    if batch.texts.cells:
        columns[CELLS] = arrow.array(map(orjson.dumps, batch.texts.cells_by_row()), arrow.binary())
    return columns


def _as_column(values: np.ndarray) -> arrow.Array:
    """Return a value for each document, or for a row of values their bytes."""
    if values.ndim == 1:
        return arrow.array(values)
    buffers = [None, arrow.py_buffer(values)]
    return arrow.Array.from_buffers(arrow.binary(values.strides[0]), len(values), buffers)


def _write(tables: Iterator[arrow.Table], path: Path) -> StoredFile:
    first = next(tables)
    options = {"compression": "none", "use_dictionary": _RECURRING, "write_statistics": False}
    with path.open("wb") as file, arrow.parquet.ParquetWriter(file, first.schema, **options) as out:
        for table in chain([first], tables):
            out.write_table(table)
    start_sync(path)
    return StoredFile.of(path)
