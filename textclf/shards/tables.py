"""Write chunks of documents as one Parquet file, whose bytes do not depend on where they end."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from textclf.shards.chunks import Chunk, by_chunk
from textclf.shards.part_names import PARTS
from textclf.system.records import StoredFile

_GROUP_DOCUMENTS, _GROUP_CHARACTERS = 8192, 4_000_000  # A row group ends at either.


def write_documents(chunks: list[Chunk], parts: np.ndarray, path: Path) -> StoredFile:
    """Write ids, texts, labels and each document's part, which is an index into PARTS."""
    tables = (
        chunk.documents().append_column("split", pa.array(PARTS).take(own))
        for chunk, own in by_chunk(chunks, parts)
    )
    return _write(tables, path)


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
