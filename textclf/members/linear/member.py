"""The linear baseline: TF-IDF over hashed n-grams, and sparse weights for each label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from textclf.system.storage import read_arrays, write_arrays
from textclf.text.ngrams import WIDTH, count_ngrams


@dataclass(frozen=True)
class Features:
    columns: np.ndarray  # int32[features], the hashed columns in use, ascending
    idf: np.ndarray  # float32[features]

    def of(self, texts: Sequence[str]) -> sparse.csr_array:
        return self.weigh(count_ngrams(texts, bool(self.columns[-1] >= WIDTH // 2)))

    def weigh(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Return float32[texts, features]. Words and characters each have the same length."""
        places = self._places[counts.indices]
        known = places >= 0
        places = places[known]
        ends = np.append(0, np.cumsum(known))[counts.indptr].astype(np.int32)
        values = (1 + np.log(counts.data[known])) * self.idf[places]
        halves = 2 * np.repeat(np.arange(counts.shape[0]), np.diff(ends))
        halves += counts.indices[known] >= WIDTH // 2
        kinds = 1 + int(self.columns[-1] >= WIDTH // 2)
        values /= np.sqrt(kinds * np.bincount(halves, values**2))[halves]
        return sparse.csr_array((values, places, ends), shape=(counts.shape[0], len(self.idf)))

    @cached_property
    def _places(self) -> np.ndarray:
        places = np.full(WIDTH, -1, np.int32)
        places[self.columns] = np.arange(len(self.columns))
        return places


@dataclass(frozen=True)
class Linear:
    features: Features
    weights: sparse.csr_array  # float32[features, labels]
    bias: np.ndarray  # float32[labels]

    def margins(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32[texts, labels], above 0 where a label is likelier than not."""
        return (self.features.of(texts) @ self.weights).toarray() + self.bias

    def save(self, path: Path) -> None:
        matrix = {name: getattr(self.weights, name) for name in ("data", "indices", "indptr")}
        features = {"columns": self.features.columns, "idf": self.features.idf}
        write_arrays(path, {**features, **matrix, "bias": self.bias})

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = read_arrays(path)
        weights = sparse.csr_array(
            (arrays["data"], arrays["indices"], arrays["indptr"]),
            shape=(len(arrays["idf"]), len(arrays["bias"])),
        )
        weights.check_format()
        return cls(Features(arrays["columns"], arrays["idf"]), weights, arrays["bias"])
