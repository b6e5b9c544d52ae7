"""The rule that turns scores into labels."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from textclf.scoring.structure import FREE, LabelStructure


@dataclass(frozen=True)
class DecisionRule:
    """A label is chosen if it reaches its threshold and, with `top_k`, is among that many best.

    The structure may ask for exactly one label instead, or add the chosen labels' parents.
    """

    thresholds: np.ndarray  # float64[labels]
    structure: LabelStructure = FREE
    top_k: int | None = None

    def choose(self, scores: np.ndarray) -> list[list[int]]:
        """Return the labels chosen for float[documents, labels] scores, the surest first."""
        chosen = _surest_first(self.structure.chosen(scores, self.thresholds), scores)
        if self.top_k is None:
            return chosen
        is_kept = np.zeros(scores.shape, bool)
        for row, labels in zip(is_kept, chosen, strict=True):
            row[labels[: self.top_k]] = True
        return _surest_first(self.structure.with_ancestors(is_kept), scores)

    def at_most(self, top_k: int | None) -> Self:
        """Return the rule with a limit on a document's labels, on top of its thresholds."""
        return replace(self, top_k=top_k)

    def overruled(self, top_k: int | None, threshold: float | None = None) -> Self:
        """Return the rule for one request. A count without a threshold gives exactly that many."""
        if top_k is None and threshold is None:
            return self
        thresholds = np.full(len(self.thresholds), threshold or 0, np.float32)
        return type(self)(thresholds, replace(self.structure, is_single=False), top_k)


def _surest_first(is_chosen: np.ndarray, scores: np.ndarray) -> list[list[int]]:
    rows, labels = np.nonzero(is_chosen)
    in_order = labels[np.lexsort((-scores[rows, labels], rows))].tolist()
    starts = np.searchsorted(rows, np.arange(len(scores) + 1)).tolist()
    return [in_order[start:end] for start, end in pairwise(starts)]
