"""Where each true label ranks among all scores.

Precision and recall only improve at a true label's score. So these few numbers for each true
label give every curve, average precision and best threshold exactly, without the score matrix.
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from textclf.scoring.scores import Scores, coordinates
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
        """Rank the true labels among scores, which must not be negative.

        truth: 0/1 [documents, labels]
        """
        rows, labels = coordinates(truth)
        true_scores = scores.at(rows, labels).astype(np.float32)
        order = np.lexsort((-true_scores, labels))
        labels, true_scores = labels[order], true_scores[order]
        within = _ranks(scores.labels, scores.values, labels, true_scores, len(scores))
        across = _ranks(0, scores.values, 0, true_scores, len(scores) * scores.label_count)
        ranks, below = map(np.stack, zip(within, across, strict=True))
        starts = np.searchsorted(labels, np.arange(scores.label_count + 1))
        return cls(len(scores), starts, true_scores, ranks, below)

    @classmethod
    def empty(cls, labels: int) -> Self:
        """Return the ranking of no documents."""
        pairs = np.empty(0, np.float32), np.empty((2, 0), int), np.empty((2, 0), np.float32)
        return cls(0, np.zeros(labels + 1, int), *pairs)

    @property
    def support(self) -> np.ndarray:
        """The number of documents that truly have each label, int[labels]."""
        return np.diff(self.starts)

    @property
    def average_precisions(self) -> np.ndarray:
        """Each label's `Curve.average_precision`, float64[labels]."""
        labels = np.repeat(np.arange(len(self.support)), self.support)
        falling = _sort_keys(labels, self.scores) ^ (2**_FLOAT32_BITS - 1)
        hits = np.searchsorted(falling, falling, side="right") - self.starts[labels]
        sums = np.bincount(labels, hits / self.ranks[_WITHIN_LABEL], len(self.support))
        return sums / np.maximum(self.support, 1)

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


def _ranks(
    groups: Any, values: np.ndarray, own_groups: Any, own_values: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Compare each of `own_values` with those of the `values` that are in its group.

    size: of each group, which zeros fill up
    Returns how many are at least as high, and the next lower one or 0.
    """
    keys = _sort_keys(groups, values).ravel()
    keys.sort()
    zero = np.zeros(1, np.float32)
    first, end = (np.searchsorted(keys, _sort_keys(own_groups + n, zero)) for n in (0, 1))
    places = np.searchsorted(keys, _sort_keys(own_groups, own_values))
    next_lower = keys[places - 1].astype(np.int32).view(np.float32)
    return np.where(own_values > 0, end - places, size), np.where(places > first, next_lower, 0)


def _sort_keys(groups: Any, values: np.ndarray) -> np.ndarray:
    """Make int64 keys that sort by group and then by value, so that one search serves all."""
    value_bits = values.view(np.int32)  # Non-negative floats sort as their bits do.
    return (np.asarray(groups, np.int64) << _FLOAT32_BITS) | value_bits
