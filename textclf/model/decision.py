"""The rule that turns scores into labels."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np


@dataclass(frozen=True)
class DecisionRule:
    """A label is chosen if it reaches its threshold and, with `top_k`, is among that many best."""

    thresholds: np.ndarray  # float64[labels]
    top_k: int | None = None

    def choose(self, scores: np.ndarray) -> list[list[int]]:
        """Return the labels chosen for float[documents, labels] scores, the surest first."""
        rows, labels = np.nonzero(scores >= self.thresholds)
        in_order = labels[np.lexsort((-scores[rows, labels], rows))].tolist()
        starts = np.searchsorted(rows, np.arange(len(scores) + 1)).tolist()
        return [in_order[start:end][: self.top_k] for start, end in pairwise(starts)]

    def at_most(self, top_k: int | None) -> Self:
        """Return the rule with a limit on a document's labels, on top of its thresholds."""
        return replace(self, top_k=top_k)

    def overruled(self, top_k: int | None, threshold: float | None = None) -> Self:
        """Return the rule for one request. A count without a threshold gives exactly that many."""
        if top_k is None and threshold is None:
            return self
        return type(self)(np.full(len(self.thresholds), threshold or 0, np.float32), top_k)
