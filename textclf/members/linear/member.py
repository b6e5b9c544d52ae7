"""The trained linear member, and its file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import sparse

from textclf import native
from textclf.corpus.feature_columns import FeatureColumns
from textclf.members.base import Member, StoredMember
from textclf.members.linear.features import Features
from textclf.members.linear.native import SPARE_ENTRIES, multiply
from textclf.members.linear.rounding import Weights
from textclf.native.arrays import Matrix, round_up, zeros
from textclf.scoring.scores import Scores
from textclf.system.storage import read_arrays, write_arrays
from textclf.text.texts import Texts

LOG_ODDS_OF_MARGIN = np.float32(4)  # An SVM's margin of 1 is about these log odds.
FILE = "linear.npz"
_FEW_ENTRIES = 5000  # not worth setting the quicker product up
_WIDEST_VECTOR = 16


@dataclass(frozen=True)
class LinearMember(Member):
    """Sparse weights for each label over TF-IDF features."""

    title = "linear baseline"
    main_file = FILE
    has_own_folder = False

    features: Features
    weights: Weights  # [features, labels]
    bias: np.ndarray  # float32[labels]

    def logits(self, texts: Texts) -> Scores:
        """Return the margins on the scale of log odds."""
        return self.logits_for(self.features.of(texts))

    def logits_for(self, vectors: sparse.csr_array) -> Scores:
        """Do what `logits` does for float32[texts, features]."""
        if vectors.nnz <= _FEW_ENTRIES or native.obstacle():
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

    @property
    def table(self) -> FeatureColumns | None:
        """Those of its features."""
        return self.features.table

    def save(self, folder: Path) -> None:
        """Write the features and the weights as one archive."""
        arrays = self.features.stored() | self.weights.stored()
        write_arrays(folder / FILE, arrays | {"bias": self.bias})

    @classmethod
    def load(cls, stored: StoredMember) -> Member:
        """Read the archive, which is the same in a run and in an export. It may hold a tree."""
        arrays = read_arrays(stored.folder / FILE)
        if len(arrays.get("tree_labels", arrays.get("bias", ()))) != len(stored.labels):
            raise ValueError(f"{FILE} is for other labels")
        if "tree_labels" in arrays:
            from textclf.members.linear.tree.member import TreeMember

            return TreeMember.restored(arrays)
        features = Features.restored(arrays)
        weights = Weights.restored(arrays, (features.width, len(arrays["bias"])))
        return cls(features, weights, arrays["bias"])
