"""What a contender is given: the corpus as token ids, the same for every contender."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from textclf.datasets.dataset import Dataset
from textclf.datasets.shards import Shards
from textclf.system.storage import read_arrays, write_arrays

BATCH = 128
Figures = dict[str, Any]


@dataclass(frozen=True)
class Job:
    work: Path  # a scratch folder that holds shards/
    repeats: int
    seconds: float  # how long one repeat should last

    @cached_property
    def shards(self) -> Shards:
        return Shards.open(self.work / "shards")

    def part(self, *names: str) -> Dataset:
        return Dataset.of(self.shards).part(*names)

    @property
    def width(self) -> int:
        """The length that rivals pad to."""
        return self.shards.manifest.settings.tokenizer.max_tokens

    def write_arrays(self) -> None:
        """Store the training part, shuffled, for rivals that do not read shards."""
        tokenizer = self.shards.tokenizer()
        encoded = []
        for texts in self.part("train").pieces():
            encoded += tokenizer.encode(texts)
        order = np.random.default_rng(0).permutation(len(encoded))
        arrays = {
            "ids": np.concatenate([encoded[row] for row in order]),
            "lengths": np.array([len(encoded[row]) for row in order]),
            "targets": self.part("train").truth[order].astype(np.uint8).toarray(),
        }
        write_arrays(self.work / "train.npz", arrays)

    def documents(self, most: int | None = None) -> tuple[list[np.ndarray], np.ndarray]:
        """Return token ids and uint8[documents, labels] targets."""
        arrays = read_arrays(self.work / "train.npz")
        ends = np.cumsum(arrays["lengths"][:most])
        return np.split(arrays["ids"][: ends[-1]].copy(), ends[:-1]), arrays["targets"][:most]

    def rates(self, work: Callable[[], int]) -> list[float]:
        """Time `work`, which returns a count of documents, once for each repeat."""
        rates = []
        for _ in range(self.repeats):
            start = time.perf_counter()
            documents = work()
            rates.append(documents / (time.perf_counter() - start))
        return rates


def padded(documents: list[np.ndarray], width: int | None = None) -> np.ndarray:
    ids = np.zeros((len(documents), width or max(map(len, documents))), np.int32)
    for row, document in zip(ids, documents, strict=True):
        row[: len(document)] = document
    return ids
