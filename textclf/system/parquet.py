"""Open a Parquet file for reading."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from textclf.system.remote import is_remote


@contextmanager
def open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    """Yield the file, read by Arrow alone if it is local.

    With a Python file object, Arrow's threads need the interpreter to free their buffers, and
    abort the process if it is already exiting. So a URL is read without those threads.
    """
    if is_remote(path):
        with path.open("rb") as stream:
            yield pq.ParquetFile(stream, pre_buffer=False)
        return
    with pa.OSFile(os.fsencode(path)) as file:
        yield pq.ParquetFile(file)
