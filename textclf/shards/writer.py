"""Write a spooled corpus as TFRecord shards, a Parquet table and a tokenizer."""

import math
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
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
from textclf.shards.spool import Spool
from textclf.shards.summary import advice, summarise
from textclf.storage import write_arrays
from textclf.text.pretrained import Pretrained
from textclf.text.tokenizer import UNKNOWN, Tokenizer, choose_vocabulary


def write_shards(
    spool: Spool,
    files: Mapping[str, slice],
    tokenizer: Tokenizer,
    pretrained: Pretrained | None,
    config: Config,
) -> dict[str, Any]:
    """Write every file into the spool's folder, and return what the manifest says of them."""
    folder = spool.folder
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

    with ThreadPoolExecutor(1) as pool, (folder / "ids").open("w+b") as ids:
        table = pool.submit(_write_documents, spool, parts, folder / DOCUMENTS)
        training = ((tokens, parts[span] == 0) for span, tokens in spool.tokens())
        vocabulary = choose_vocabulary(training, config.tokenizer)
        if pretrained:
            vocabulary, vectors = pretrained.vectors(vocabulary, config.tokenizer.vocabulary_size)
            write_arrays(folder / VECTORS, {"vectors": vectors})
        tokenizer = replace(tokenizer, vocabulary=vocabulary)
        tokenizer.save(folder / TOKENIZER)
        unknown = np.zeros(len(spool), np.int64)
        for span, tokens in spool.tokens():
            encoded = tokenizer.ids(tokens)
            ids.write(encoded.astype("<i4").tobytes())
            starts = np.cumsum(tokens.lengths) - tokens.lengths
            unknown[span] = np.add.reduceat(encoded == UNKNOWN, starts, dtype=np.int64)
        ids.flush()

        offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64) * 4])
        order = np.random.default_rng([config.seed, 1]).permutation(len(spool))
        splits = {}
        for part in np.unique(parts):
            name, rows = PARTS[part], order[parts[order] == part]
            count = min(len(rows), math.ceil(config.shard.count * len(rows) / (parts == 0).sum()))
            shards = [
                _write_shard(
                    folder / f"{name}-{number:05}-of-{count:05}.tfrecord",
                    shard_rows,
                    ids.fileno(),
                    offsets,
                    labels,
                )
                for number, shard_rows in enumerate(np.array_split(rows, count))
            ]
            splits[name] = {
                "documents": len(rows),
                "tokens": int(lengths[rows].sum()),
                "longest": int(lengths[rows].max()),
                "labels": label_counts(rows),
                "shards": shards,
            }
        table.result()
    summary = summarise(names, labels, parts, texts, full_lengths, unknown, tokenizer.max_tokens)
    return {
        "documents": len(spool),
        "truncated": int((full_lengths > lengths).sum()),
        "vocabulary_size": len(tokenizer.vocabulary),
        "summary": summary,
        "notes": notes + advice(summary),
        "labels": label_counts(slice(None)),
        "splits": splits,
        "files": [
            describe_file(folder / name)
            for name in [DOCUMENTS, TOKENIZER] + [VECTORS] * bool(pretrained)
        ],
    }


def _write_shard(
    path: Path, rows: np.ndarray, ids: int, offsets: np.ndarray, labels: sparse.csr_array
) -> dict[str, Any]:
    """`ids` is an open file in which row r's token ids span offsets[r] to offsets[r + 1]."""
    firsts = range(0, len(rows), DOCUMENTS_PER_RECORD)
    own = labels[rows]
    packed, ends = (own.indices + 1).astype("<i4").tobytes(), (4 * own.indptr).tolist()
    with path.open("wb") as file:
        for first in firsts:
            chosen = rows[first : first + DOCUMENTS_PER_RECORD]
            spans = zip(offsets[chosen].tolist(), offsets[chosen + 1].tolist(), strict=True)
            tokens = (os.pread(ids, end - start, start) for start, end in spans)
            numbers = (packed[ends[n] : ends[n + 1]] for n in range(first, first + len(chosen)))
            file.write(encode_record(chosen.tolist(), tokens, numbers))
    return describe_file(path) | {"documents": len(rows), "records": len(firsts)}


def _write_documents(spool: Spool, parts: np.ndarray, path: Path) -> None:
    tables = (
        table.append_column("split", pa.array(PARTS).take(parts[span]))
        for span, table in spool.documents()
    )
    first = next(tables)
    with (
        path.open("wb") as file,
        pq.ParquetWriter(file, first.schema, compression="zstd") as writer,
    ):
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
