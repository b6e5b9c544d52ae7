"""A matrix of scores on disk, so that 10,000 labels need no more memory than ten."""

import os
import tempfile
from collections.abc import Iterator
from typing import Self

import numpy as np

BLOCK_CELLS = 2_000_000


class Scores:
    """float32[documents, labels] of scores or logits, in a file that vanishes on closing."""

    def __init__(self, labels: int) -> None:
        self.labels = labels
        self.documents = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def put(self, first_row: int, scores: np.ndarray) -> None:
        """Write consecutive rows, in any order of calls."""
        self._file.seek(first_row * self.labels * 4)
        self._file.write(np.ascontiguousarray(scores, np.float32).tobytes())
        self.documents = max(self.documents, first_row + len(scores))

    def append(self, scores: np.ndarray) -> None:
        self.put(self.documents, scores)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        self._file.flush()
        height, row_bytes = max(BLOCK_CELLS // self.labels, 1), self.labels * 4
        for first in range(0, self.documents, height):
            raw = os.pread(self._file.fileno(), height * row_bytes, first * row_bytes)
            block = np.frombuffer(raw, np.float32).reshape(-1, self.labels)
            yield slice(first, first + len(block)), block
