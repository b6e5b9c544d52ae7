"""From chunks of tokens in the corpus's order to shards of ids in a random one.

First each batch of chunks becomes a file of ids, sorted as the shards will have them. Then each
shard merges its own stretch of all those files. Nothing is written twice or read at random, so
this works in a bucket too.
"""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.datasets.chunks import Chunk
from textclf.datasets.manifest import ShardFile
from textclf.datasets.shards import TOKENIZER
from textclf.datasets.tfrecords import DOCUMENTS_PER_RECORD, encode_record
from textclf.system import arrow
from textclf.system.storage import read_range
from textclf.text.tokenizer import RESERVED, UNKNOWN, Tokenizer

INT32 = np.dtype("<i4")
_MERGED_DOCUMENTS = 256 * DOCUMENTS_PER_RECORD  # at once
_WRITTEN_DOCUMENTS = 1024


class Places(NamedTuple):
    """Where some documents' ids lie. Each field is int[documents]."""

    files: np.ndarray  # the number of the file of ids
    starts: np.ndarray  # in bytes
    sizes: np.ndarray  # in bytes

    def of(self, rows: np.ndarray | slice) -> "Places":
        """Return those of some of the documents."""
        return Places(*(values[rows] for values in self))


def write_ids(folder: Path, number: int, chunks: list[Chunk], order: np.ndarray) -> np.ndarray:
    """Write the chunks' documents in this order, and return their counts of unknown tokens."""
    vocabulary = arrow.array(
        Tokenizer.load(folder / TOKENIZER).vocabulary[len(RESERVED) :], arrow.string()
    )
    tokens = [chunk.tokens() for chunk in chunks]
    places = arrow.compute.index_in(
        arrow.concat_arrays([own.distinct for own in tokens]), vocabulary
    )
    known = arrow.compute.add(places, len(RESERVED)).fill_null(UNKNOWN).to_numpy().astype(INT32)
    by_chunk = np.split(known, np.cumsum([len(own.distinct) for own in tokens]))
    ids = np.concatenate(
        [ids.take(own.indices) for ids, own in zip(by_chunk, tokens, strict=False)]
    )
    starts = np.cumsum(np.concatenate([[0], *(own.lengths for own in tokens)]))
    documents = arrow.LargeListArray.from_arrays(starts, ids)
    with _ids_file(folder, number).open("wb") as file:
        for first in range(0, len(order), _WRITTEN_DOCUMENTS):
            file.write(
                documents.take(order[first : first + _WRITTEN_DOCUMENTS]).values.to_numpy().data
            )
    return np.diff(np.searchsorted(np.flatnonzero(ids == UNKNOWN), starts)).astype(np.int32)


def write_shard(
    path: Path, rows: np.ndarray, places: Places, labels: sparse.csr_array
) -> ShardFile:
    """Write one TFRecord file, beside the files of ids. `places` and `labels` are the rows' own."""
    firsts = range(0, len(rows), DOCUMENTS_PER_RECORD)
    label_bytes = (labels.indices + 1).astype(INT32).tobytes()  # 0 is left for padding
    documents = _merged(path.parent, places)
    with path.open("wb") as file:
        for first in firsts:
            own = rows[first : first + DOCUMENTS_PER_RECORD].tolist()
            ends = (INT32.itemsize * labels.indptr[first : first + len(own) + 1]).tolist()
            numbers = (label_bytes[ends[n] : ends[n + 1]] for n in range(len(own)))
            file.write(encode_record(own, [next(documents) for _ in own], numbers))
    return ShardFile.of(path, documents=len(rows), records=len(firsts))


def _merged(folder: Path, places: Places) -> Iterator[bytes]:
    """Yield each document's ids. Those that one file has follow each other there."""
    for first in range(0, len(places.files), _MERGED_DOCUMENTS):
        some, stretches = places.of(slice(first, first + _MERGED_DOCUMENTS)), {}
        for number in np.unique(some.files).tolist():
            _, starts, sizes = some.of(some.files == number)
            start, end = int(starts[0]), int(starts[-1] + sizes[-1])
            stretches[number] = io.BytesIO(read_range(_ids_file(folder, number), start, end))
        for number, size in zip(some.files.tolist(), some.sizes.tolist(), strict=True):
            yield stretches[number].read(size)


def _ids_file(folder: Path, number: int) -> Path:
    return folder / f"{number}.ids"
