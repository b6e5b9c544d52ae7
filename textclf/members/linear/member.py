"""The trained linear member, and its file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from textclf.config import ExportConfig
from textclf.members.base import Exported, Member, StoredMember
from textclf.members.linear.features import Features
from textclf.system.storage import read_arrays, write_arrays

_FILE = "linear.npz"
_LOG_ODDS_OF_MARGIN = np.float32(4)  # An SVM's margin of 1 is about these log odds.


@dataclass(frozen=True)
class LinearMember(Member):
    """Sparse weights for each label over TF-IDF features."""

    title = "linear baseline"

    features: Features
    weights: sparse.csr_array  # float32[features, labels]
    bias: np.ndarray  # float32[labels]

    def margins(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32[texts, labels], above 0 where a label is likelier than not."""
        return (self.features.of(texts) @ self.weights).toarray() + self.bias

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """Return the margins on the scale of log odds."""
        return self.margins(texts) * _LOG_ODDS_OF_MARGIN

    def save(self, folder: Path) -> None:
        """Write the features and the weights as one archive."""
        matrix = {name: getattr(self.weights, name) for name in ("data", "indices", "indptr")}
        features = {"columns": self.features.columns, "idf": self.features.idf}
        write_arrays(folder / _FILE, {**features, **matrix, "bias": self.bias})

    @classmethod
    def load(cls, stored: StoredMember) -> Self:
        """Read the archive, which is the same in a run and in an export."""
        arrays = read_arrays(stored.folder / _FILE)
        if len(arrays["bias"]) != len(stored.labels):
            raise ValueError(f"{_FILE} is for other labels")
        weights = sparse.csr_array(
            (arrays["data"], arrays["indices"], arrays["indptr"]),
            shape=(len(arrays["idf"]), len(arrays["bias"])),
        )
        weights.check_format()
        return cls(Features(arrays["columns"], arrays["idf"]), weights, arrays["bias"])

    def export(self, folder: Path, options: ExportConfig) -> Exported:
        """Write the archive as it is, since it needs only NumPy and SciPy."""
        self.save(folder)
        return Exported(_FILE, {})
