"""Write a spooled corpus as TFRecord shards, a Parquet table and a tokenizer."""

import math
import os
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from textclf.config import Config
from textclf.errors import DataError
from textclf.shards.folder import DOCUMENTS, TOKENIZER, VECTORS, describe_file
from textclf.shards.parts import PARTS, assign_parts
from textclf.shards.records import DOCUMENTS_PER_RECORD, encode_record
from textclf.shards.spool import Chunk, Spool
from textclf.shards.summary import advice, summarise
from textclf.system.storage import write_arrays
from textclf.text.pretrained import Pretrained
from textclf.text.tokenizer import UNKNOWN, Tokenizer, choose_vocabulary

_IDS = "ids"  # a scratch file of all documents' token ids, end to end
_CHUNKS_A_TASK = 16


def write_shards(
    spool: Spool,
    files: Mapping[str, slice],
    pretrained: Pretrained | None,
    config: Config,
) -> dict[str, Any]:
    """Write every file into the spool's folder, and return what the manifest says of them."""
    folder, tokenizer, pool = spool.folder, spool.tokenizer, spool.pool
    names, labels = spool.labels()
    if not labels[files["train"]].nnz:
        raise DataError(
            f"{config.data.path}: no document has a label. "
            "Name the labels' column with data.label_column=NAME."
        )
    texts = spool.text_numbers()
    parts, notes = assign_parts(labels, texts, spool.keys(), files, config)
    full_lengths = spool.full_lengths()
    lengths = np.minimum(full_lengths, tokenizer.max_tokens)

    def label_counts(rows: np.ndarray | slice) -> dict[str, int]:
        return dict(zip(names, labels[rows].sum(axis=0).tolist(), strict=True))

    table = pool.submit(_write_documents, spool.chunks, parts, folder / DOCUMENTS)
    training = ((chunk.tokens(), parts[chunk.rows] == 0) for chunk in spool.chunks)
    vocabulary = choose_vocabulary(training, config.tokenizer)
    if pretrained:
        vocabulary, vectors = pretrained.vectors(vocabulary, config.tokenizer.vocabulary_size)
        write_arrays(folder / VECTORS, {"vectors": vectors})
    replace(tokenizer, vocabulary=vocabulary).save(folder / TOKENIZER)
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64) * 4])
    (folder / _IDS).touch()
    groups = (
        spool.chunks[n : n + _CHUNKS_A_TASK] for n in range(0, len(spool.chunks), _CHUNKS_A_TASK)
    )
    encoded = [pool.submit(_write_ids, folder, own, offsets[own[0].rows.start]) for own in groups]
    unknown = np.concatenate([counts.result() for counts in encoded])

    def start_shard(name: str, rows: np.ndarray) -> Future[dict[str, Any]]:
        spans = np.stack([offsets[rows], offsets[rows + 1]], axis=1)
        return pool.submit(_write_shard, folder / name, rows, spans, labels[rows])

    order = np.random.default_rng([config.seed, 1]).permutation(len(spool))
    splits: dict[str, dict[str, Any]] = {}
    for part in np.unique(parts):
        name, rows = PARTS[part], order[parts[order] == part]
        count = min(len(rows), math.ceil(config.shard.count * len(rows) / (parts == 0).sum()))
        splits[name] = {
            "documents": len(rows),
            "tokens": int(lengths[rows].sum()),
            "longest": int(lengths[rows].max()),
            "labels": label_counts(rows),
            "shards": [
                start_shard(f"{name}-{number:05}-of-{count:05}.tfrecord", own)
                for number, own in enumerate(np.array_split(rows, count))
            ],
        }
    summary = summarise(names, labels, parts, texts, full_lengths, unknown, tokenizer.max_tokens)
    table.result()
    for split in splits.values():
        split["shards"] = [shard.result() for shard in split["shards"]]
    return {
        "documents": len(spool),
        "truncated": int((full_lengths > lengths).sum()),
        "vocabulary_size": len(vocabulary),
        "summary": summary,
        "notes": notes + advice(summary),
        "labels": label_counts(slice(None)),
        "splits": splits,
        "files": [
            describe_file(folder / name)
            for name in [DOCUMENTS, TOKENIZER] + [VECTORS] * bool(pretrained)
        ],
    }


def _write_ids(folder: Path, chunks: list[Chunk], offset: int) -> np.ndarray:
    """Return each document's count of unknown tokens."""
    tokenizer, unknown = Tokenizer.load(folder / TOKENIZER), []
    with (folder / _IDS).open("r+b") as file:
        file.seek(offset)
        for tokens in map(Chunk.tokens, chunks):
            ids = tokenizer.ids(tokens)
            file.write(ids.astype("<i4").tobytes())
            starts = np.cumsum(tokens.lengths) - tokens.lengths
            unknown.append(np.add.reduceat(ids == UNKNOWN, starts, dtype=np.int64))
    return np.concatenate(unknown)


def _write_shard(
    path: Path, rows: np.ndarray, spans: np.ndarray, labels: sparse.csr_array
) -> dict[str, Any]:
    """spans: int[rows, 2], where each document's bytes start and end in the file of ids"""
    firsts = range(0, len(rows), DOCUMENTS_PER_RECORD)
    packed, ends = (labels.indices + 1).astype("<i4").tobytes(), (4 * labels.indptr).tolist()
    with path.open("wb") as file, path.with_name(_IDS).open("rb") as ids:
        for first in firsts:
            own = slice(first, first + DOCUMENTS_PER_RECORD)
            tokens = (os.pread(ids.fileno(), end - at, at) for at, end in spans[own].tolist())
            numbers = (packed[ends[n] : ends[n + 1]] for n in range(len(rows))[own])
            file.write(encode_record(rows[own].tolist(), tokens, numbers))
    return describe_file(path) | {"documents": len(rows), "records": len(firsts)}


def _write_documents(chunks: list[Chunk], parts: np.ndarray, path: Path) -> None:
    tables = (
        chunk.documents().append_column("split", pa.array(PARTS).take(parts[chunk.rows]))
        for chunk in chunks
    )
    first = next(tables)
    with (
        path.open("wb") as file,
        pq.ParquetWriter(file, first.schema, compression="zstd") as writer,
    ):
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
