"""Write a spooled corpus as TFRecord shards, a Parquet table and a tokenizer."""

import math
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from textclf.errors import DataError
from textclf.shards.folder import DOCUMENTS, TOKENIZER, UNLABELLED, VECTORS
from textclf.shards.manifest import Manifest, ShardFile, Split
from textclf.shards.part_names import PARTS, TRAIN
from textclf.shards.parts import assign_parts
from textclf.shards.records import DOCUMENTS_PER_RECORD, encode_record
from textclf.shards.settings import ShardSettings
from textclf.shards.spool import Chunk, Spool
from textclf.shards.summary import Summary, unseen_label_warnings
from textclf.system.records import StoredFile
from textclf.system.storage import write_arrays
from textclf.text.pretrained import Pretrained
from textclf.text.tokenizer import UNKNOWN, Tokenizer, choose_vocabulary

_IDS = "ids"  # a scratch file of all documents' token ids, end to end
_INT32 = np.dtype("<i4")
_CHUNKS_A_TASK = 16
_SHUFFLE_STREAM = 1  # tells this use of the seed from the others


def write_shards(
    spool: Spool,
    sources: Mapping[str, slice],
    pretrained: Pretrained | None,
    settings: ShardSettings,
    fingerprint: str,
) -> Manifest:
    """Write every file into the spool's folder, and return their manifest.

    sources: the spool's rows that were read for the corpus and for each ready-made part
    """
    folder, max_tokens = spool.folder, settings.tokenizer.max_tokens
    names, labels = spool.labels()
    if not labels[sources["train"]].nnz:
        raise DataError(
            f"{settings.data.path}: no document has a label. "
            "Name the labels' column with data.label_column=NAME."
        )

    def label_counts(rows: np.ndarray | slice) -> dict[str, int]:
        return dict(zip(names, labels[rows].sum(axis=0).tolist(), strict=True))

    texts, full_lengths = spool.text_numbers(), spool.full_lengths()
    lengths = np.minimum(full_lengths, max_tokens)
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64) * _INT32.itemsize])
    parts, notes = assign_parts(labels, texts, spool.keys(), sources, settings)
    table = spool.pool.submit(_write_documents, spool.chunks, parts, folder / DOCUMENTS)
    vocabulary_size = _write_tokenizer(spool, parts, pretrained, settings)
    unknown = _encode(spool, offsets)
    order = _shuffled(sources, len(spool), settings.seed)
    part_rows = {PARTS[part]: order[parts[order] == part] for part in np.unique(parts)}
    shards = {}
    for name, rows in part_rows.items():
        count = min(len(rows), math.ceil(settings.count * len(rows) / len(part_rows["train"])))
        shards[name] = _start_shards(spool, name, np.array_split(rows, count), offsets, labels)
    summary = Summary.of(
        names, labels, parts, texts, full_lengths, unknown, max_tokens, spool.unlabelled_count
    )
    table.result()
    other_files = [DOCUMENTS, TOKENIZER, VECTORS] if pretrained else [DOCUMENTS, TOKENIZER]
    if spool.unlabelled:
        tables = (chunk.documents().select(["id", "text"]) for chunk in spool.unlabelled)
        _write_tables(tables, folder / UNLABELLED)
        other_files.append(UNLABELLED)
    return Manifest(
        fingerprint=fingerprint,
        settings=settings.absolute(),
        documents=len(spool),
        truncated=int((full_lengths > lengths).sum()),
        vocabulary_size=vocabulary_size,
        summary=summary,
        notes=[*notes, *summary.warnings(), *unseen_label_warnings(names, labels, parts)],
        labels=label_counts(slice(None)),
        splits={
            name: Split(
                documents=len(rows),
                tokens=int(lengths[rows].sum()),
                longest=int(lengths[rows].max()),
                labels=label_counts(rows),
                shards=[shard.result() for shard in shards[name]],
            )
            for name, rows in part_rows.items()
        },
        files=[StoredFile.of(folder / name) for name in other_files],
        pretrained=pretrained.model.source if pretrained and pretrained.model else None,
    )


def _shuffled(sources: Mapping[str, slice], documents: int, seed: int) -> np.ndarray:
    """Return all rows in random order. A ready-made test part has no say in that of the others."""
    rng = np.random.default_rng([seed, _SHUFFLE_STREAM])
    others = sources["test"].start if "test" in sources else documents
    return np.concatenate([rng.permutation(others), others + rng.permutation(documents - others)])


def _write_tokenizer(
    spool: Spool, parts: np.ndarray, pretrained: Pretrained | None, settings: ShardSettings
) -> int:
    """Choose the vocabulary from the training part, store it, and return its size."""
    training = ((chunk.tokens(), parts[chunk.rows] == TRAIN) for chunk in spool.chunks)
    vocabulary = choose_vocabulary(training, settings.tokenizer)
    if pretrained:
        vocabulary, vectors = pretrained.vectors(vocabulary, settings.tokenizer.vocabulary_size)
        write_arrays(spool.folder / VECTORS, {"vectors": vectors})
    replace(spool.tokenizer, vocabulary=vocabulary).save(spool.folder / TOKENIZER)
    return len(vocabulary)


def _encode(spool: Spool, offsets: np.ndarray) -> np.ndarray:
    """Fill the file of ids, and return each document's count of unknown tokens."""
    (spool.folder / _IDS).touch()
    tasks = []
    for first in range(0, len(spool.chunks), _CHUNKS_A_TASK):
        chunks = spool.chunks[first : first + _CHUNKS_A_TASK]
        offset = offsets[chunks[0].rows.start]
        tasks.append(spool.pool.submit(_write_ids, spool.folder, chunks, offset))
    return np.concatenate([task.result() for task in tasks])


def _write_ids(folder: Path, chunks: list[Chunk], offset: int) -> np.ndarray:
    tokenizer, unknown = Tokenizer.load(folder / TOKENIZER), []
    with (folder / _IDS).open("r+b") as file:
        file.seek(offset)
        for tokens in map(Chunk.tokens, chunks):
            ids = tokenizer.ids(tokens)
            file.write(ids.astype(_INT32).tobytes())
            starts = np.cumsum(tokens.lengths) - tokens.lengths
            unknown.append(np.add.reduceat(ids == UNKNOWN, starts, dtype=np.int64))
    return np.concatenate(unknown)


def _start_shards(
    spool: Spool, part: str, shards: list[np.ndarray], offsets: np.ndarray, labels: sparse.csr_array
) -> list[Future[ShardFile]]:
    """Have the pool write one file for each array of rows in `shards`."""
    tasks = []
    for number, rows in enumerate(shards):
        path = spool.folder / f"{part}-{number:05}-of-{len(shards):05}.tfrecord"
        spans = np.stack([offsets[rows], offsets[rows + 1]], axis=1)
        tasks.append(spool.pool.submit(_write_shard, path, rows, spans, labels[rows]))
    return tasks


def _write_shard(
    path: Path, rows: np.ndarray, spans: np.ndarray, labels: sparse.csr_array
) -> ShardFile:
    """Write one TFRecord file.

    spans: int[rows, 2], where each document's bytes start and end in the file of ids
    """
    firsts = range(0, len(rows), DOCUMENTS_PER_RECORD)
    label_bytes = (labels.indices + 1).astype(_INT32).tobytes()  # 0 is left for padding
    ends = (_INT32.itemsize * labels.indptr).tolist()
    with path.open("wb") as file, path.with_name(_IDS).open("rb") as ids:
        for first in firsts:
            record = slice(first, first + DOCUMENTS_PER_RECORD)
            tokens = (os.pread(ids.fileno(), end - at, at) for at, end in spans[record].tolist())
            numbers = (label_bytes[ends[n] : ends[n + 1]] for n in range(len(rows))[record])
            file.write(encode_record(rows[record].tolist(), tokens, numbers))
    return ShardFile.of(path, documents=len(rows), records=len(firsts))


def _write_documents(chunks: list[Chunk], parts: np.ndarray, path: Path) -> None:
    tables = (
        chunk.documents().append_column("split", pa.array(PARTS).take(parts[chunk.rows]))
        for chunk in chunks
    )
    _write_tables(tables, path)


def _write_tables(tables: Iterator[pa.Table], path: Path) -> None:
    first = next(tables)
    with (
        path.open("wb") as file,
        pq.ParquetWriter(file, first.schema, compression="zstd") as writer,
    ):
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
