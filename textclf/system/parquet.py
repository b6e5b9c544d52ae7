"""Open a Parquet file for reading."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from textclf.system import arrow
from textclf.system.remote import is_remote


@contextmanager
def open_parquet(path: Path) -> Iterator[arrow.parquet.ParquetFile]:
    """Yield the file, read by Arrow alone if it is local.

    With a Python file object, Arrow's threads need the interpreter to free their buffers, and
    abort the process if it is already exiting. So a URL is read without those threads.
    """
    if is_remote(path):
        with path.open("rb") as stream:
            yield arrow.parquet.ParquetFile(stream, pre_buffer=False)
        return
    with arrow.OSFile(os.fsencode(path)) as file:
        yield arrow.parquet.ParquetFile(file)
