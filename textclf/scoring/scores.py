"""A matrix of scores on disk, so that 10,000 labels need no more memory than ten."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np

from textclf.system.storage import damaged, replacing

BLOCK_CELLS = 2_000_000  # scores to hold in memory at once


class Scores:
    """float32[documents, labels] of scores or logits, in a file that vanishes on closing."""

    def __init__(self, labels: int) -> None:
        self.labels = labels
        self.documents = 0
        self._row_bytes = labels * np.dtype(np.float32).itemsize
        self._rows_per_block = max(BLOCK_CELLS // labels, 1)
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

    def where(self, is_wanted: np.ndarray) -> Self:
        """Return the rows for which bool[documents] is True, in a new file."""
        some = type(self)(self.labels)
        for rows, block in self.blocks():
            some.append(block[is_wanted[rows]])
        return some

    def save(self, path: Path) -> None:
        """Write the matrix as an .npy file, whole or not at all."""
        header = {"descr": "<f4", "fortran_order": False, "shape": (self.documents, self.labels)}
        with replacing(path) as partial, partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            for _, block in self.blocks():
                file.write(block.data)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Copy what `save` wrote into a new file."""
        try:
            with path.open("rb") as file:
                np.lib.format.read_magic(file)
                (documents, labels), _, _ = np.lib.format.read_array_header_1_0(file)
                scores = cls(labels)
                while block := file.read(scores._rows_per_block * scores._row_bytes):
                    scores.append(np.frombuffer(block, np.float32).reshape(-1, labels))
        except (OSError, ValueError, EOFError) as error:
            raise damaged(path, error) from error
        if scores.documents != documents:
            raise damaged(path, "it is cut short")
        return scores

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Read the matrix in order, as slices of rows with their float32[rows, labels] scores."""
        self._file.flush()
        block_bytes = self._rows_per_block * self._row_bytes
        for first_row in range(0, self.documents, self._rows_per_block):
            raw = os.pread(self._file.fileno(), block_bytes, first_row * self._row_bytes)
            block = np.frombuffer(raw, np.float32).reshape(-1, self.labels)
            yield slice(first_row, first_row + len(block)), block
