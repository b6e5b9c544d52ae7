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


class Curve(NamedTuple):
    """One point for each true label, from the highest score down."""

    thresholds: np.ndarray  # halfway from its score to the next lower one
    hits: np.ndarray  # true labels at or above the threshold
    chosen: np.ndarray  # all labels at or above it

    @property
    def precision(self) -> np.ndarray:
        return self.hits / self.chosen

    @property
    def recall(self) -> np.ndarray:
        return self.hits / len(self.hits)

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.hits / (self.chosen + len(self.hits))

    @property
    def average_precision(self) -> float:
        return float(self.precision.mean()) if len(self.hits) else 0.0


@dataclass(frozen=True)
class Ranking:
    """Arrays over the true (document, label) pairs, ordered by label."""

    documents: int
    starts: np.ndarray  # int[labels + 1], each label's first pair
    scores: np.ndarray
    ranks: np.ndarray  # int[2, pairs], scores at least as high: in its label, in all labels
    below: np.ndarray  # float32[2, pairs], the next lower score, or 0: likewise

    @classmethod
    def of(cls, scores: Scores, truth: sparse.csr_array) -> Self:
        labels = truth.indices.astype(np.int64)
        own = np.concatenate([block[_pairs(truth[rows])] for rows, block in scores.blocks()])
        order = np.lexsort((-own, labels))
        labels, own = labels[order], own[order]
        ranks, below = np.zeros((2, len(own)), np.int64), np.zeros((2, len(own)), np.float32)
        for _, block in scores.blocks():
            for kind, (lines, line) in enumerate([(block.T, labels), (block.reshape(1, -1), 0)]):
                lower, next_lower = _place(own, line, np.sort(lines, axis=1))
                ranks[kind] += lines.shape[1] - lower
                np.maximum(below[kind], next_lower, out=below[kind])
        starts = np.searchsorted(labels, np.arange(scores.labels + 1))
        return cls(scores.documents, starts, own, ranks, below)

    @property
    def support(self) -> np.ndarray:
        return np.diff(self.starts)

    def curve(self, label: int | None = None) -> Curve:
        """Return one label's curve, or that of all labels together."""
        if label is None:
            kind, pairs = 1, np.argsort(-self.scores, kind="stable")
        else:
            kind, pairs = 0, np.arange(self.starts[label], self.starts[label + 1])
        scores = self.scores[pairs].astype(np.float64)
        hits = np.searchsorted(-scores, -scores, side="right")
        return Curve((scores + self.below[kind, pairs]) / 2, hits, self.ranks[kind, pairs])

    def save(self, path: Path) -> None:
        write_arrays(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = read_arrays(path)
        return cls(int(arrays.pop("documents")), **arrays)


def _pairs(truth: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    return np.repeat(np.arange(truth.shape[0]), np.diff(truth.indptr)), truth.indices


def _place(values: np.ndarray, line: np.ndarray | int, lines: np.ndarray) -> tuple[np.ndarray, ...]:
    """Count the entries below each value in its sorted line, and find the highest of them."""
    # Non-negative floats sort as their bits do, so one search serves every line.
    keys = np.arange(len(lines))[:, None] << 32 | lines.view(np.int32)
    places = np.searchsorted(keys.ravel(), line << 32 | values.view(np.int32).astype(np.int64))
    lower = places - line * lines.shape[1]
    return lower, np.where(lower > 0, lines[line, lower - 1], 0)
