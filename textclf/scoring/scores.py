"""A matrix of scores on disk, so that 10,000 labels need no more memory than ten."""

import os
import tempfile
from collections.abc import Iterator
from typing import Self

import numpy as np

BLOCK_CELLS = 2_000_000  # scores to hold in memory at once


class Scores:
    """float32[documents, labels] of scores or logits, in a file that vanishes on closing."""

    def __init__(self, labels: int) -> None:
        self.labels = labels
        self.documents = 0
        self._row_bytes = labels * np.dtype(np.float32).itemsize
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Delete the file."""
        self._file.close()

    def put(self, first_row: int, scores: np.ndarray) -> None:
        """Write [documents, labels] scores from `first_row` on. Calls may come in any order."""
        self._file.seek(first_row * self._row_bytes)
        self._file.write(np.ascontiguousarray(scores, np.float32).tobytes())
        self.documents = max(self.documents, first_row + len(scores))

    def append(self, scores: np.ndarray) -> None:
        """Write [documents, labels] scores after the last row."""
        self.put(self.documents, scores)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Read the matrix in order, as slices of rows with their float32[rows, labels] scores."""
        self._file.flush()
        rows_per_block = max(BLOCK_CELLS // self.labels, 1)
        block_bytes = rows_per_block * self._row_bytes
        for first_row in range(0, self.documents, rows_per_block):
            raw = os.pread(self._file.fileno(), block_bytes, first_row * self._row_bytes)
            block = np.frombuffer(raw, np.float32).reshape(-1, self.labels)
            yield slice(first_row, first_row + len(block)), block
