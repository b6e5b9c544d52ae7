"""Open a Parquet file for reading."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


@contextmanager
def open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    """Yield the file, read by Arrow alone.

    With a Python file object, Arrow's threads need the interpreter to free their buffers, and
    abort the process if it is already exiting.
    """
    with pa.OSFile(os.fsencode(path)) as file:
        yield pq.ParquetFile(file)
