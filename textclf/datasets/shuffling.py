"""From chunks of tokens in the corpus's order to shards of ids in a random one.

First each batch of chunks becomes a file of ids, sorted as the shards will have them. Then each
shard merges its own stretch of all those files. Nothing is written twice or read at random, so
this works in a bucket too.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import sparse

from textclf.corpus.spool import Spool
from textclf.datasets.intake import read_tokens
from textclf.datasets.manifest import ShardFile
from textclf.datasets.tfrecords import DOCUMENTS_PER_RECORD, encode_record
from textclf.system import arrow
from textclf.system.storage import read_range, start_sync
from textclf.text.columns import Columns, Strings, offsets_of
from textclf.text.tokenizer import RESERVED, UNKNOWN

INT32 = np.dtype("<i4")
_MERGED_DOCUMENTS = 256 * DOCUMENTS_PER_RECORD  # at once


@dataclass(frozen=True, eq=False)
class Locations(Columns):
    """Where some documents' ids lie. Each field is int[documents]."""

    files: np.ndarray  # the number of the file of ids
    starts: np.ndarray  # in bytes
    sizes: np.ndarray  # in bytes


def write_ids(
    folder: Path, number: int, spool: Spool, vocabulary: Strings, order: np.ndarray
) -> np.ndarray:
    """Write some documents' ids in an order, and return their counts of unknown tokens.

    vocabulary: without the reserved tokens
    """
    tokens = list(map(read_tokens, spool.chunks))
    distinct = Strings.concat([own.distinct for own in tokens]).to_arrow()
    places = arrow.compute.index_in(distinct, vocabulary.to_arrow())
    known = arrow.compute.add(places, len(RESERVED)).fill_null(UNKNOWN).to_numpy().astype(INT32)
    by_chunk = np.split(known, np.cumsum([len(own.distinct) for own in tokens]))
    ids = np.concatenate([ids[own.indices] for ids, own in zip(by_chunk, tokens, strict=False)])
    starts = offsets_of(np.concatenate([own.lengths for own in tokens]))
    with _ids_file(folder, number).open("wb") as file:
        file.write(Strings(ids.view(np.uint8), INT32.itemsize * starts)[order].data.data)
    return np.diff(np.searchsorted(np.flatnonzero(ids == UNKNOWN), starts)).astype(np.int32)


def write_shard(
    path: Path, rows: np.ndarray, where: Locations, labels: sparse.csr_array
) -> ShardFile:
    """Write one TFRecord file, beside the files of ids. `where` and `labels` are the rows' own."""
    numbers = (labels.indices + 1).astype(INT32)  # 0 is left for padding
    label_lists = map(
        bytes, Strings(numbers.view(np.uint8), INT32.itemsize * labels.indptr).views()
    )
    firsts, documents = range(0, len(rows), DOCUMENTS_PER_RECORD), _merge(path.parent, where)
    with path.open("wb") as file:
        for first in firsts:
            own = rows[first : first + DOCUMENTS_PER_RECORD].tolist()
            file.write(encode_record(own, *(islice(n, len(own)) for n in (documents, label_lists))))
    start_sync(path)
    return ShardFile.of(path, documents=len(rows), records=len(firsts))


def _merge(folder: Path, where: Locations) -> Iterator[bytes]:
    """Yield each document's ids. Those that one file has follow each other there."""
    for first in range(0, len(where), _MERGED_DOCUMENTS):
        some, stretches = where[first : first + _MERGED_DOCUMENTS], {}
        for number in np.unique(some.files).tolist():
            own = some[some.files == number]
            start, end = int(own.starts[0]), int(own.starts[-1] + own.sizes[-1])
            stretches[number] = io.BytesIO(read_range(_ids_file(folder, number), start, end))
        yield from map(
            io.BytesIO.read, map(stretches.__getitem__, some.files.tolist()), some.sizes.tolist()
        )


def _ids_file(folder: Path, number: int) -> Path:
    return folder / f"{number}.ids"
