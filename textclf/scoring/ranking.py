"""Where each true label ranks among all scores.

Precision and recall only improve at a true label's score. So these few numbers for each true
label give every curve, average precision and best threshold exactly, without the score matrix.
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from textclf.scoring.scores import Scores
from textclf.system.storage import read_arrays, write_arrays

# The rows of a ranking's `ranks` and `below`: which scores a true label's score is compared with.
_WITHIN_LABEL, _ACROSS_LABELS = 0, 1
_FLOAT32_BITS = 32
ENOUGH_EXAMPLES = 10  # With fewer, a label's scores are mostly chance.


class Curve(NamedTuple):
    """A precision-recall curve, with one point for each true label, from the highest score down."""

    thresholds: np.ndarray  # float64[points], halfway from its score to the next lower one
    scores: np.ndarray  # float64[points]
    hits: np.ndarray  # int[points], true labels at or above the threshold
    chosen: np.ndarray  # int[points], all labels at or above it

    @property
    def precision(self) -> np.ndarray:
        """The share of the chosen labels that are true, float64[points]."""
        return self.hits / self.chosen

    @property
    def recall(self) -> np.ndarray:
        """The share of the true labels that are chosen, float64[points]."""
        return self.hits / len(self.hits)

    @property
    def f1(self) -> np.ndarray:
        """The harmonic mean of precision and recall, float64[points]."""
        return 2 * self.hits / (self.chosen + len(self.hits))

    @property
    def average_precision(self) -> float:
        """The mean precision over the points, or 0 if there are none."""
        return float(self.precision.mean()) if len(self.hits) else 0.0


@dataclass(frozen=True)
class Ranking:
    """The scores and ranks of the true (document, label) pairs, by label and then by falling score.

    `ranks` and `below` compare a pair's score first with its label's scores, and then with all.
    """

    documents: int
    starts: np.ndarray  # int[labels + 1], each label's first pair
    scores: np.ndarray  # float32[pairs]
    ranks: np.ndarray  # int[2, pairs], how many scores are at least as high
    below: np.ndarray  # float32[2, pairs], the next lower score, or 0

    @classmethod
    def of(cls, scores: Scores, truth: sparse.csr_array) -> Self:
        """Rank the true labels, in two passes over the scores, which must not be negative.

        truth: 0/1 [documents, labels]
        """
        labels = truth.indices.astype(np.int64)
        by_block = (block[_coordinates(truth[rows])] for rows, block in scores.blocks())
        true_scores = np.concatenate([np.empty(0, np.float32), *by_block])
        order = np.lexsort((-true_scores, labels))
        labels, true_scores = labels[order], true_scores[order]

        ranks = np.zeros((2, len(labels)), np.int64)
        below = np.zeros((2, len(labels)), np.float32)
        for _, block in scores.blocks():
            comparisons = {
                _WITHIN_LABEL: _rank_in_rows(true_scores, block.T, labels),
                _ACROSS_LABELS: _rank_in_rows(true_scores, block.reshape(1, -1), 0),
            }
            for scope, (at_least_as_high, next_lower) in comparisons.items():
                ranks[scope] += at_least_as_high
                below[scope] = np.maximum(below[scope], next_lower)
        starts = np.searchsorted(labels, np.arange(scores.labels + 1))
        return cls(scores.documents, starts, true_scores, ranks, below)

    @property
    def support(self) -> np.ndarray:
        """The number of documents that truly have each label, int[labels]."""
        return np.diff(self.starts)

    def curve(self, label: int | None = None) -> Curve:
        """Return one label's curve, or that of all labels together."""
        if label is None:
            scope, pairs = _ACROSS_LABELS, np.argsort(-self.scores, kind="stable")
        else:
            scope, pairs = _WITHIN_LABEL, np.arange(self.starts[label], self.starts[label + 1])
        scores = self.scores[pairs].astype(np.float64)
        return Curve(
            thresholds=(scores + self.below[scope, pairs]) / 2,
            scores=scores,
            hits=np.searchsorted(-scores, -scores, side="right"),  # Equal scores pass together.
            chosen=self.ranks[scope, pairs],
        )

    def save(self, path: Path) -> None:
        """Write the ranking as an .npz file."""
        write_arrays(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a ranking that `save` wrote."""
        arrays = read_arrays(path)
        return cls(int(arrays.pop("documents")), **arrays)


def _coordinates(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of a matrix's entries, in the order in which it stores them."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), matrix.indices


def _rank_in_rows(
    values: np.ndarray, matrix: np.ndarray, rows: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """Compare each value with one row of a matrix.

    values: float32[values]
    matrix: float32[rows, columns]
    rows: int64[values], each value's row, or one row for all
    Returns how many entries are at least as high as each value, and the next lower entry or 0.
    """
    matrix = np.sort(matrix, axis=1)
    height, width = matrix.shape
    keys = _search_keys(np.arange(height)[:, None], matrix).ravel()
    lower_count = np.searchsorted(keys, _search_keys(rows, values)) - rows * width
    next_lower = np.where(lower_count > 0, matrix[rows, lower_count - 1], 0)
    return width - lower_count, next_lower


def _search_keys(rows: np.ndarray | int, values: np.ndarray) -> np.ndarray:
    """Make int64 keys that sort by row and then by value, so that one search serves every row."""
    value_bits = values.view(np.int32)  # Non-negative floats sort as their bits do.
    return (np.asarray(rows, np.int64) << _FLOAT32_BITS) | value_bits
