"""The trained linear member, and its file."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from textclf.config import ExportConfig
from textclf.members.base import Exported, Member, StoredMember
from textclf.members.linear.features import Features
from textclf.members.linear.product import Product
from textclf.members.linear.rounding import LEVELS, nearest_levels
from textclf.system.storage import read_arrays, write_arrays
from textclf.text.words import FIRST_RULES

_FILE = "linear.npz"
_LOG_ODDS_OF_MARGIN = np.float32(4)  # An SVM's margin of 1 is about these log odds.
_TEXTS_A_TASK = 256  # few enough that their n-grams stay in the cache
_FEW_CHARACTERS = 10_000  # not worth threads, or setting the quicker product up


@dataclass(frozen=True)
class LinearMember(Member):
    """Sparse weights for each label over TF-IDF features."""

    title = "linear baseline"

    features: Features
    weights: sparse.csr_array  # float32[features, labels]
    bias: np.ndarray  # float32[labels]
    threads: int = 1

    def margins(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32[texts, labels], above 0 where a label is likelier than not."""
        if len(texts) <= 1 or sum(map(len, texts)) <= _FEW_CHARACTERS:
            return (self.features.of(texts) @ self.weights).toarray() + self.bias
        product, size = self.product, min(math.ceil(len(texts) / self.threads), _TEXTS_A_TASK)
        tasks = [texts[first : first + size] for first in range(0, len(texts), size)]
        with ThreadPoolExecutor(self.threads) as pool:
            blocks = pool.map(lambda task: product(self.features.of(task)), tasks)
            return np.concatenate(list(blocks)) + self.bias

    @cached_property
    def product(self) -> Product:
        """The quicker product, which takes a moment to set up and so is for many texts."""
        return Product(self.weights)

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """Return the margins on the scale of log odds."""
        return self.margins(texts) * _LOG_ODDS_OF_MARGIN

    def save(self, folder: Path) -> None:
        """Write the features and the weights as one archive, in no more bits than they have."""
        data, codes = self.weights.data, nearest_levels(self.weights.data)
        is_rounded = np.array_equal(LEVELS[codes], data)  # An earlier release's weights are not.
        matrix = {
            **({"levels": LEVELS, "data": codes} if is_rounded else {"data": data}),
            "indices": self.weights.indices.astype(np.min_scalar_type(len(self.bias) - 1)),
            "indptr": self.weights.indptr,
        }
        write_arrays(folder / _FILE, {**asdict(self.features), **matrix, "bias": self.bias})

    @classmethod
    def load(cls, stored: StoredMember) -> Self:
        """Read the archive, which is the same in a run and in an export."""
        arrays = read_arrays(stored.folder / _FILE)
        if len(arrays["bias"]) != len(stored.labels):
            raise ValueError(f"{_FILE} is for other labels")
        data = arrays["levels"][arrays["data"]] if "levels" in arrays else arrays["data"]
        weights = sparse.csr_array(
            (data, arrays["indices"].astype(np.int32), arrays["indptr"]),
            shape=(len(arrays["idf"]), len(arrays["bias"])),
        )
        weights.check_format()
        features = Features(
            arrays["columns"], arrays["idf"], int(arrays.get("word_rules", FIRST_RULES))
        )
        return cls(features, weights, arrays["bias"], stored.hardware.cores)

    def export(self, folder: Path, options: ExportConfig) -> Exported:
        """Write the archive as it is, since it needs only NumPy and SciPy."""
        self.save(folder)
        return Exported(_FILE, {})
