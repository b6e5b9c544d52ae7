"""Write chunks of documents as one Parquet file, whose bytes do not depend on where they end."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import starmap
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from textclf.corpus.relabelling import Relabelling
from textclf.shards.chunks import Chunk, by_chunk
from textclf.shards.part_names import PARTS
from textclf.system.records import StoredFile

_GROUP_DOCUMENTS, _GROUP_CHARACTERS = 8192, 4_000_000  # A row group ends at either.


def write_documents(
    chunks: list[Chunk], relabelling: Relabelling, facts: Mapping[str, np.ndarray], path: Path
) -> StoredFile:
    """Write ids, texts and labels, and a column for each of the facts. `split` indexes PARTS."""

    def table(chunk: Chunk, rows: np.ndarray) -> pa.Table:
        columns = dict(zip((found := chunk.documents()).column_names, found.columns, strict=True))
        columns |= {name: pa.array(values[rows]) for name, values in facts.items()}
        columns["split"] = pa.array(PARTS).take(columns["split"])
        if relabelling.changes_anything:
            labels = list(map(relabelling, found["labels"].to_pylist()))
            columns["labels"] = pa.array(labels, pa.list_(pa.string()))
        return pa.table(columns)

    return _write(starmap(table, by_chunk(chunks, np.arange(len(facts["split"])))), path)


def write_unlabelled(chunks: list[Chunk], path: Path) -> StoredFile:
    """Write ids and texts."""
    return _write((chunk.documents().select(["id", "text"]) for chunk in chunks), path)


def _write(tables: Iterable[pa.Table], path: Path) -> StoredFile:
    groups = _row_groups(tables)
    first = next(groups)
    with (
        path.open("wb") as file,
        pq.ParquetWriter(file, first.schema, compression="zstd") as writer,
    ):
        writer.write_table(first)
        for group in groups:
            writer.write_table(group)
    return StoredFile.of(path)


def _row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    documents = characters = 0
    for table in tables:
        lengths = pc.utf8_length(table["text"]).to_numpy()
        while len(table):
            full_at = np.searchsorted(np.cumsum(lengths), _GROUP_CHARACTERS - characters) + 1
            taken = min(int(full_at), _GROUP_DOCUMENTS - documents, len(table))
            waiting.append(table[:taken])
            documents, characters = documents + taken, characters + int(lengths[:taken].sum())
            table, lengths = table[taken:], lengths[taken:]
            if documents == _GROUP_DOCUMENTS or characters >= _GROUP_CHARACTERS:
                yield pa.concat_tables(waiting).combine_chunks()
                waiting, documents, characters = [], 0, 0
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks()
