"""The trained linear member, and its file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import sparse

from textclf import native
from textclf.members.base import Member, StoredMember
from textclf.members.linear.archive import FILE, LOG_ODDS_OF_MARGIN, Baseline, read_archive
from textclf.members.linear.features import Features
from textclf.members.linear.native import SPARE_ENTRIES, multiply
from textclf.members.linear.rounding import Weights
from textclf.native.arrays import Matrix, round_up, zeros
from textclf.scoring.scores import Scores
from textclf.system.storage import write_arrays
from textclf.text.texts import Texts

_FEW_ENTRIES, _ENTRIES_A_TEXT = 5000, 10  # not worth setting the quicker product up
_WIDEST_VECTOR = 16


@dataclass(frozen=True)
class LinearMember(Baseline):
    """Sparse weights for each label over TF-IDF features."""

    features: Features
    weights: Weights  # [features, labels]
    bias: np.ndarray  # float32[labels]

    def logits(self, texts: Texts) -> Scores:
        """Return the margins on the scale of log odds."""
        return self.logits_for(self.features.of(texts))

    def logits_for(self, vectors: sparse.csr_array) -> Scores:
        """Do what `logits` does for float32[texts, features]."""
        if vectors.nnz + _ENTRIES_A_TEXT * vectors.shape[0] <= _FEW_ENTRIES or native.obstacle():
            products = self.weights.product(vectors, len(self.bias))
        else:
            padded = zeros((vectors.shape[0], round_up(len(self.bias), _WIDEST_VECTOR)))
            room = 2, int(np.diff(vectors.indptr).max()) + SPARE_ENTRIES
            scratch = np.zeros(room, np.int32), np.zeros(room, np.float32)
            multiply(Matrix.of(vectors), self.weights, self._dense_head, scratch, padded)
            products = padded[:, : len(self.bias)]
        return Scores.dense((products + self.bias) * LOG_ODDS_OF_MARGIN)

    @cached_property
    def _dense_head(self) -> tuple[np.ndarray, float]:
        return self.weights.dense_head(len(self.bias), round_up(len(self.bias), _WIDEST_VECTOR))

    def save(self, folder: Path) -> None:
        """Write the features and the weights as one archive."""
        arrays = self.features.to_stored() | self.weights.to_stored()
        write_arrays(folder / FILE, arrays | {"bias": self.bias})

    @classmethod
    def load(cls, stored: StoredMember) -> Member:
        """Read the archive, which may hold a tree instead."""
        arrays = read_archive(stored)
        if "tree_labels" in arrays:
            from textclf.members.linear.tree.member import TreeMember

            return TreeMember.from_stored(arrays)
        features = Features.from_stored(arrays)
        weights = Weights.from_stored(arrays, (features.width, len(arrays["bias"])))
        return cls(features, weights, arrays["bias"])
